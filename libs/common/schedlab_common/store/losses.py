"""What NATS should hold, and the record of what it has lost."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, case, func, select, tuple_, update

from schedlab_common.store.schema import Loss, State, inputs, run_inputs, trials
from schedlab_common.streams import PART_BYTES
from schedlab_common.wire.platform_pb2 import Blob

_PAGE = 1000


class Kept(NamedTuple):
    """An input file, or all the tables of a trial: what lies under one subject."""

    trial: tuple[str, int] | None
    """Its run's id and its number. An input has none."""
    subject: str
    places: Collection[Sequence[Any]]
    """Each file's first sequence, size and SHA-256."""
    loss: Loss | None
    """As it is recorded."""

    def blobs(self) -> list[Blob]:
        return [
            Blob(subject=self.subject, first_sequence=first, size_bytes=size, sha256=sha256)
            for first, size, sha256 in self.places
        ]


def chunks_in(size_bytes: int) -> int:
    return -(-size_bytes // PART_BYTES)


def kept_inputs(db: Connection, run_id: str | None = None) -> list[Kept]:
    query = select(inputs)
    if run_id:
        named = select(run_inputs.c.sha256).where(run_inputs.c.run_id == run_id)
        query = query.where(inputs.c.sha256.in_(named))
    return [
        Kept(None, row.subject, [(row.first_sequence, row.size_bytes, row.sha256)], row.lost)
        for row in db.execute(query)
    ]


def kept_tables(db: Connection, after: tuple[str, int]) -> list[Kept]:
    """The next page of all runs' tables."""
    return _tables(db, tuple_(trials.c.run_id, trials.c.trial) > after, _PAGE)


def tables_of(db: Connection, run_id: str) -> list[Kept]:
    return _tables(db, trials.c.run_id == run_id, None)


def _tables(db: Connection, which: ColumnElement[bool], limit: int | None) -> list[Kept]:
    query = select(*trials.c["run_id", "trial", "tables_subject", "tables", "lost"])
    query = query.where(which, trials.c.tables_subject.is_not(None))
    rows = db.execute(query.order_by(trials.c.run_id, trials.c.trial).limit(limit))
    return [
        Kept((run, trial), subject, tables.values(), lost)
        for run, trial, subject, tables, lost in rows
    ]


def record_losses(db: Connection, findings: Sequence[tuple[Kept, Loss | None]]) -> None:
    """Goes by subject, so a finding does not touch a file that has been stored again since."""
    of_tables = []
    for kept, loss in findings:
        if kept.trial:
            run, number = kept.trial
            of_tables.append({"run": run, "number": number, "subject": kept.subject, "loss": loss})
        else:
            db.execute(update(inputs).where(inputs.c.subject == kept.subject).values(lost=loss))
    if of_tables:
        found = update(trials).where(
            trials.c.run_id == bindparam("run"),
            trials.c.trial == bindparam("number"),
            trials.c.tables_subject == bindparam("subject"),
        )
        # A new loss has had no rerun yet, so the error of an earlier one no longer holds.
        is_new = (trials.c.state == State.SUCCEEDED) & trials.c.lost.is_(None)
        error = case((is_new, None), else_=trials.c.error)
        db.execute(found.values(lost=bindparam("loss"), error=error), of_tables)


def count_losses(db: Connection) -> dict[str, int]:
    in_use = inputs.c.sha256.in_(select(run_inputs.c.sha256))
    counts = {
        "lost_trials": select(func.count()).where(trials.c.lost.is_not(None)),
        "lost_inputs": select(func.count()).where(inputs.c.lost.is_not(None), in_use),
    }
    return {name: db.scalar(query) or 0 for name, query in counts.items()}


def lost_inputs(db: Connection, run_ids: Collection[str]) -> list[tuple[str, str]]:
    """The input files that these runs have lost, as (run id, name)."""
    query = select(run_inputs.c.run_id, run_inputs.c.name).join(inputs)
    query = query.where(run_inputs.c.run_id.in_(run_ids), inputs.c.lost.is_not(None))
    return [(run_id, name) for run_id, name in db.execute(query.order_by(run_inputs.c.name))]
