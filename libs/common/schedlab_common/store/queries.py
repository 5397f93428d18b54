"""Runs and trials as the gateway's API shows them."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, case, exists, func, select

from schedlab_common.measures import message_of
from schedlab_common.store.inputs import inputs_of
from schedlab_common.store.losses import lost_inputs
from schedlab_common.store.schema import (
    ATTEMPT_TIMES,
    RUN_TIMES,
    AnyRow,
    Loss,
    State,
    inputs,
    run_inputs,
    runs,
    trials,
)
from schedlab_common.wire import gateway_pb2 as wire
from schedlab_common.wire.platform_pb2 import Blob
from schedlab_common.wire.results_pb2 import QueueSummary, Summary, TrialTimes
from schedlab_core.errors import SchedlabError
from schedlab_core.plurals import counted
from schedlab_core.results.measures.registry import QUEUES, SUMMARY
from schedlab_core.results.upgrade import upgrade_row

_PAGE_BYTES = 3 * 2**20
"""Under gRPC's 4 MiB a message."""
_HAS_LOSS = exists().where(trials.c.run_id == runs.c.run_id, trials.c.lost.is_not(None)) | exists(
    select(1)
    .join_from(run_inputs, inputs)
    .where(run_inputs.c.run_id == runs.c.run_id, inputs.c.lost.is_not(None))
)
_RUN_STATE = case(((runs.c.state == State.SUCCEEDED) & _HAS_LOSS, State.FAILED), else_=runs.c.state)
"""A run with a loss shows as failed, a state that every client knows and none takes for whole.
The stored state stays, so the run has succeeded again as soon as its files are back."""


class UnknownRun(SchedlabError):
    def __init__(self, run_id: str) -> None:
        super().__init__(f"there is no run {run_id[:64]!r}; `schedlab runs list` shows them")


def _public(state: str) -> str:
    """Users need not know whether a trial that waits has been ordered yet."""
    return State.QUEUED if state == State.WAITING else state


def _runs(db: Connection, *which: ColumnElement[bool], limit: int) -> list[tuple[int, wire.Run]]:
    columns = (column for column in runs.c if column is not runs.c.experiment)
    query = select(*columns, _RUN_STATE.label("shown")).where(*which)
    query = query.order_by(runs.c.number.desc()).limit(limit)
    rows = db.execute(query).all()
    found = {
        row.run_id: wire.Run(
            run_id=row.run_id,
            name=row.name,
            user=row.user_name,
            request_id=row.request_id,
            state=wire.RunState.Value(f"RUN_STATE_{row.shown.upper()}"),
            error=row.error,
            times=wire.RunTimes(**{name: getattr(row, name) for name in RUN_TIMES}),
        )
        for row in rows
    }
    groups = (trials.c.run_id, trials.c.state)
    counts = select(*groups, func.count()).where(trials.c.run_id.in_(found)).group_by(*groups)
    for run_id, state, number in db.execute(counts):
        for field in ("total", _public(state)):
            setattr(found[run_id].trials, field, getattr(found[run_id].trials, field) + number)
    _add_losses(db, found)
    return [(row.number, found[row.run_id]) for row in rows]


def _add_losses(db: Connection, found: dict[str, wire.Run]) -> None:
    for run_id, name in lost_inputs(db, found):
        found[run_id].lost_inputs.append(name)
    is_lost = trials.c.lost.is_not(None)
    counts = select(trials.c.run_id, func.count()).where(trials.c.run_id.in_(found), is_lost)
    for run_id, number in db.execute(counts.group_by(trials.c.run_id)):
        found[run_id].trials.lost = number
    for run in found.values():
        if run.times.ended_us and (run.trials.lost or run.lost_inputs):
            errors = select(func.min(trials.c.error)).where(trials.c.run_id == run.run_id, is_lost)
            loss = _describe_loss(run, db.scalar(errors))
            run.error = f"{run.error}; and {loss}" if run.error else loss


def _describe_loss(run: wire.Run, rerun_error: str | None) -> str:
    lost, mend = [], "retry the run"
    if run.trials.lost:
        lost.append(f"tables of {run.trials.lost:,} of {counted(run.trials.total, 'trial')}")
    if rerun_error:
        mend = f"a trial was not made again: {rerun_error}"
    if names := run.lost_inputs:
        lost.append(f"the input {names[0]!r}" + f" and {len(names) - 1} more" * (len(names) > 1))
        mend = "upload the lost inputs again" + ", and retry the run" * bool(run.trials.lost)
    return f"NATS's store has lost {' and '.join(lost)}; {mend}"


def get_run(db: Connection, run_id: str) -> wire.Run:
    for _, run in _runs(db, runs.c.run_id == run_id, limit=1):
        return run
    raise UnknownRun(run_id)


def _run_row(db: Connection, run_id: str, *columns: str) -> AnyRow:
    row = db.execute(select(*runs.c[columns]).where(runs.c.run_id == run_id)).first()
    if row is None:
        raise UnknownRun(run_id)
    return row


def describe_run(db: Connection, run_id: str) -> wire.GetRunResponse:
    row = _run_row(db, run_id, "experiment", "schedlab_version")
    return wire.GetRunResponse(
        run=get_run(db, run_id),
        experiment_yaml=row.experiment,
        schedlab_version=row.schedlab_version,
        inputs=[
            wire.Input(name=name, sha256=blob.sha256, size_bytes=blob.size_bytes)
            for name, blob in inputs_of(db, run_id).items()
        ],
    )


def list_runs(
    db: Connection, size: int, start: int | None, user: str, state: str | None
) -> wire.ListRunsResponse:
    which = [] if start is None else [runs.c.number <= start]
    if user:
        which.append(runs.c.user_name == user)
    if state:
        which.append(_RUN_STATE.in_([state]))
    page, used = wire.ListRunsResponse(), 0
    for number, run in _runs(db, *which, limit=size + 1):
        used += run.ByteSize()
        if len(page.runs) == size or (page.runs and used > _PAGE_BYTES):
            page.next_page_token = str(number)
            break
        page.runs.append(run)
    return page


def list_trials(
    db: Connection, request: wire.ListTrialsRequest, size: int, start: int | None, state: str | None
) -> wire.ListTrialsResponse:
    run_id = request.run_id
    run = _run_row(db, run_id, "received_us", "committed_us")
    query = select(trials).where(trials.c.run_id == run_id, trials.c.trial >= (start or 0))
    if state:
        query = query.where(trials.c.state.in_([each for each in State if _public(each) == state]))
    if request.scheduler_label:
        query = query.where(trials.c.scheduler_label == request.scheduler_label)
    if request.policy:
        query = query.where(trials.c.label == request.policy)
    page, used = wire.ListTrialsResponse(), 0
    with db.execute(query.order_by(trials.c.trial).limit(size + 1)) as rows:
        for row in rows:
            trial = _trial(run, row)
            used += trial.ByteSize()
            if len(page.trials) == size or (page.trials and used > _PAGE_BYTES):
                page.next_page_token = str(row.trial)
                break
            page.trials.append(trial)
    return page


def _trial(run: AnyRow, row: AnyRow) -> wire.Trial:
    times = {name: getattr(row, name) for name in (*ATTEMPT_TIMES, "stored_us")}
    has_error = row.state == State.FAILED or (row.state == State.SUCCEEDED and row.lost)
    return wire.Trial(
        trial=row.trial,
        scheduler_label=row.scheduler_label,
        policy=row.label,
        scenario=row.scenario,
        seed=row.seed,
        sweep={key: json.dumps(value) for key, value in row.sweep.items()},
        state=wire.TrialState.Value(f"TRIAL_STATE_{_public(row.state).upper()}"),
        error=row.error if has_error else "",
        attempts=row.starts,
        summary=message_of(Summary, upgrade_row(row.summary, SUMMARY)) if row.summary else None,
        queues=[message_of(QueueSummary, upgrade_row(each, QUEUES)) for each in row.queues or ()],
        times=TrialTimes(received_us=run.received_us, committed_us=run.committed_us, **times),
        simulator=row.simulator,
        scheduler=row.scheduler,
        lost=row.lost is not None,
    )


def table_blobs(row: AnyRow) -> dict[str, Blob]:
    return {
        name: Blob(subject=row.tables_subject, first_sequence=first, size_bytes=size, sha256=sha256)
        for name, (first, size, sha256) in row.tables.items()
    }


class StoredTable(NamedTuple):
    blob: Blob
    loss: Loss | None
    """Of any of its trial's tables."""


def find_tables(
    db: Connection, run_id: str, name: str, numbers: Sequence[int]
) -> dict[int, StoredTable]:
    """One table of those of these trials that have succeeded, or of all that have, in order."""
    _run_row(db, run_id, "run_id", "state")
    query = select(*trials.c["trial", "tables_subject", "tables", "lost"])
    query = query.where(trials.c.run_id == run_id, trials.c.tables_subject.is_not(None))
    wanted = set(numbers)
    if wanted:
        query = query.where(trials.c.trial.between(min(wanted), max(wanted)))
    rows = db.execute(query.order_by(trials.c.trial))
    return {
        row.trial: StoredTable(table_blobs(row)[name], row.lost)
        for row in rows
        if row.trial in wanted or not wanted
    }
