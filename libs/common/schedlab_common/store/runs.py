"""What users do to runs: add, cancel, retry and delete them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, case, delete, func, insert, select, update

from schedlab_common.clock import now_us
from schedlab_common.store.inputs import find_inputs, forget_unused, inputs_of
from schedlab_common.store.losses import lost_inputs
from schedlab_common.store.outcomes import count, end_trials, settle_run
from schedlab_common.store.schema import (
    ATTEMPT_TIMES,
    UNFINISHED,
    State,
    run_inputs,
    runs,
    trials,
)
from schedlab_core.errors import SchedlabError


class BacklogFull(SchedlabError):
    """The platform has as many unfinished trials as it may."""


class NotUploaded(SchedlabError):
    """A run names content that the store does not hold."""

    def __init__(self, name: str) -> None:
        super().__init__(f"the file {name!r} has not been uploaded; send it with UploadInput first")


class InputsLost(SchedlabError):
    """No trial of a run can be run again, for want of its files."""

    def __init__(self, run_id: str, names: Sequence[str]) -> None:
        # The mend comes first, since a status is cut short and a run may have 500 files.
        super().__init__(
            f"upload the lost inputs again (`schedlab runs retry {run_id} --input FILE`, or "
            f"UploadInput); NATS's store has lost {', '.join(map(repr, names))}"
        )


class RequestReused(SchedlabError):
    """A request id came again with other content."""


@dataclass(frozen=True)
class NewRun:
    run: dict[str, Any]
    """Columns of `runs`."""
    trials: Sequence[dict[str, Any]]
    """Columns of `trials`."""
    inputs: Mapping[str, str]
    """Hashes by file name."""


def earlier_run(db: Connection, user: str, request_id: str | None, request_hash: str) -> str | None:
    """The id of the run that this request made before."""
    if not request_id:
        return None
    query = select(runs.c.run_id, runs.c.request_hash)
    row = db.execute(query.where(runs.c.user_name == user, runs.c.request_id == request_id)).first()
    if row and row.request_hash != request_hash:
        raise RequestReused(
            f"request_id {request_id!r} already made run {row.run_id}, from another experiment; "
            "use a new id for each"
        )
    return str(row.run_id) if row else None


def check_backlog(db: Connection, user: str, more: int, limit: int) -> None:
    """So that no user can shut the others out, a full backlog still takes a hundredth from each.

    That ends at twice the limit, since without tokens a caller may take any number of names.
    """
    unfinished = select(func.count()).where(trials.c.state.in_(UNFINISHED))
    backlog = db.scalar(unfinished) or 0
    if backlog + more <= limit:
        return
    own_runs = select(runs.c.run_id).where(runs.c.user_name == user)
    own, share = db.scalar(unfinished.where(trials.c.run_id.in_(own_runs))) or 0, limit // 100
    if own + more > share or backlog + more > 2 * limit:
        raise BacklogFull(
            f"{backlog:,} trials are unfinished, {own:,} of them this user's, and {more:,} more "
            f"would pass the limit of {limit:,} (--max-backlog); try again later"
        )


def add_run(db: Connection, new: NewRun, max_backlog: int) -> str:
    """Returns the run's id, which is an earlier run's if this request made one."""
    run = new.run
    if earlier := earlier_run(db, run["user_name"], run["request_id"], run["request_hash"]):
        return earlier
    check_backlog(db, run["user_name"], len(new.trials), max_backlog)
    held = find_inputs(db, new.inputs.values()) if new.inputs else {}
    run_id = str(run["run_id"])
    db.execute(insert(runs), {**run, "state": State.QUEUED})
    db.execute(insert(trials).values(run_id=run_id, state=State.WAITING), new.trials)
    for name, sha256 in new.inputs.items():
        if sha256 not in held:
            raise NotUploaded(name)
        db.execute(insert(run_inputs).values(run_id=run_id, name=name, sha256=sha256))
    # As near to the commit as a value within it can be.
    db.execute(update(runs).where(runs.c.run_id == run_id).values(committed_us=now_us()))
    return run_id


def cancel_run(db: Connection, run_id: str) -> None:
    end_trials(db, State.CANCELLED, trials.c.run_id == run_id, error=None)
    settle_run(db, run_id)


def check_inputs_kept(db: Connection, run_id: str) -> None:
    if lost := lost_inputs(db, [run_id]):
        raise InputsLost(run_id, [name for _, name in lost])


def retry_run(db: Connection, run_id: str, max_backlog: int) -> int:
    """Returns the number of trials that will run again."""
    of_run = trials.c.run_id == run_id
    undone = trials.c.state.in_((State.FAILED, State.CANCELLED))
    lost = (trials.c.state == State.SUCCEEDED) & trials.c.lost.is_not(None)
    number = db.scalar(select(func.count()).where(of_run, undone | lost)) or 0
    if number:
        owner = db.execute(select(runs.c.user_name).where(runs.c.run_id == run_id)).scalar_one()
        check_backlog(db, owner, number, max_backlog)
        again = update(trials).where(of_run)
        again = again.values(state=State.WAITING, losses=0, due_us=now_us(), error=None)
        blank = dict.fromkeys((*ATTEMPT_TIMES, "stored_us", "scheduler"))
        db.execute(again.where(undone).values(blank))
        db.execute(again.where(lost))
        ended = update(runs).where(runs.c.run_id == run_id, runs.c.state.not_in(UNFINISHED))
        ended = ended.values(
            earlier_ended_us=case((runs.c.state == State.SUCCEEDED, runs.c.ended_us))
        )
        db.execute(ended.values(state=State.QUEUED, error=None, last_trial_us=None, ended_us=None))
        count(db, "retries.requested", number)
    return number


def delete_run(db: Connection, run_id: str) -> list[str]:
    """Returns the subjects of the inputs that went with it."""
    hashes = [blob.sha256 for blob in inputs_of(db, run_id).values()]
    committed_us = db.scalar(select(runs.c.committed_us).where(runs.c.run_id == run_id))
    cancel_run(db, run_id)
    db.execute(delete(runs).where(runs.c.run_id == run_id))
    # An upload since then may be for a run that is about to be submitted.
    return forget_unused(db, committed_us or 0, hashes)
