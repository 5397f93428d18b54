"""Uploaded files: one row for each distinct content, shared by the runs that name it."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, Connection, delete, exists, insert, select, update

from schedlab_common.clock import now_us
from schedlab_common.store.schema import AnyRow, inputs, run_inputs, trials
from schedlab_common.wire.platform_pb2 import Blob


def _blob(row: AnyRow) -> Blob:
    return Blob(
        subject=row.subject,
        first_sequence=row.first_sequence,
        size_bytes=row.size_bytes,
        sha256=row.sha256,
    )


def find_inputs(db: Connection, hashes: Iterable[str]) -> dict[str, Blob]:
    rows = db.execute(select(inputs).where(inputs.c.sha256.in_(list(hashes))))
    return {row.sha256: _blob(row) for row in rows}


def inputs_of(db: Connection, run_id: str) -> dict[str, Blob]:
    """By the names that the experiment gives them."""
    query = select(run_inputs.c.name, inputs).join(inputs).where(run_inputs.c.run_id == run_id)
    return {row.name: _blob(row) for row in db.execute(query.order_by(run_inputs.c.name))}


def record_upload(db: Connection, blob: Blob, *, replace: bool = False) -> Blob:
    """Returns the copy that is kept: an earlier one, unless it is to be replaced."""
    earlier = find_inputs(db, [blob.sha256]).get(blob.sha256)
    kept = blob if earlier is None or replace else earlier
    values: dict[str, object] = {
        "subject": kept.subject,
        "first_sequence": kept.first_sequence,
        "size_bytes": kept.size_bytes,
        "uploaded_us": now_us(),
    }
    if replace:
        values["lost"] = None
    if earlier is None:
        db.execute(insert(inputs).values(sha256=blob.sha256, **values))
    else:
        db.execute(update(inputs).where(inputs.c.sha256 == blob.sha256).values(values))
    return kept


def record_intact(db: Connection, blob: Blob) -> None:
    db.execute(update(inputs).where(inputs.c.subject == blob.subject).values(lost=None))


def forget_unused(db: Connection, before_us: int, among: list[str] | None = None) -> list[str]:
    """Drops inputs that no run names and nobody has uploaded since. Returns their subjects."""
    unused: list[ColumnElement[bool]] = [
        inputs.c.uploaded_us <= before_us,
        ~exists().where(run_inputs.c.sha256 == inputs.c.sha256),
    ]
    if among is not None:
        unused.append(inputs.c.sha256.in_(among))
    subjects = list(db.scalars(select(inputs.c.subject).where(*unused)))
    db.execute(delete(inputs).where(*unused))
    return subjects


def subjects_in_use(db: Connection) -> set[str]:
    tables = select(trials.c.tables_subject).where(trials.c.tables_subject.is_not(None))
    return {*db.scalars(tables), *db.scalars(select(inputs.c.subject))}
