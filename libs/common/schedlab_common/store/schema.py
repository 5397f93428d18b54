"""The tables. A change here needs a migration. Times are microseconds since 1970 UTC."""

import json
from enum import StrEnum
from typing import Any, TypeAlias

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Row,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

AnyRow: TypeAlias = Row[*tuple[Any, ...]]


class State(StrEnum):
    WAITING = "waiting"  # a trial that waits for its turn
    QUEUED = "queued"  # a run that has not begun, or a trial whose order is on its way
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNDER_WAY = (State.QUEUED, State.RUNNING)
UNFINISHED = (State.WAITING, *UNDER_WAY)


class Loss(StrEnum):
    """How NATS has lost an input, or a trial's tables."""

    GONE = "gone"  # no chunk is left
    DAMAGED = "damaged"  # some chunk is missing or wrong, so only reading shows that it is back


class _Text(TypeDecorator[str]):
    """Users' text, less the NULs and lone surrogates that PostgreSQL or UTF-8 would refuse."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "?").encode(errors="replace").decode()


class _Json(TypeDecorator[Any]):
    """JSON kept as text, so that floats come back exactly on every database."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else json.dumps(value, separators=(",", ":"))

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


RUN_TIMES = tuple(
    f"{point}_us"
    for point in ("received", "parsed", "validated", "committed", "started", "last_trial", "ended")
)
ATTEMPT_TIMES = tuple(
    f"{point}_us" for point in ("enqueued", "taken", "asked", "accepted", "first_event", "finished")
)
"""T3 to T8. They are written once, with the trial's outcome; T1 and T2 are its run's."""

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

runs = Table(
    "runs",
    metadata,
    Column("number", Integer, primary_key=True),  # the order of submission
    Column("run_id", _Text, nullable=False, unique=True),
    Column("name", _Text, nullable=False),
    Column("user_name", _Text, nullable=False),
    Column("request_id", _Text),
    Column("request_hash", _Text, nullable=False),
    Column("experiment", _Text, nullable=False),  # resolved, as YAML
    Column("schedlab_version", _Text, nullable=False),
    Column("state", _Text, nullable=False, index=True),
    Column("error", _Text),
    *(Column(name, BigInteger, index=name == "ended_us") for name in RUN_TIMES),
    # The number of its latest turn, counted over all runs.
    Column("turn", BigInteger, nullable=False, server_default="0", index=True),
    # The same among large trials, whose places are scarce.
    Column("large_turn", BigInteger, nullable=False, server_default="0", index=True),
    # While it runs only to make lost tables again: when it had ended, which it keeps.
    Column("earlier_ended_us", BigInteger),
    UniqueConstraint("user_name", "request_id"),
)
Index(
    "ix_runs_in_line",
    *runs.c["user_name", "turn", "number"],
    sqlite_where=runs.c.ended_us.is_(None),
    postgresql_where=runs.c.ended_us.is_(None),
)

trials = Table(
    "trials",
    metadata,
    Column("run_id", ForeignKey(runs.c.run_id, ondelete="CASCADE"), primary_key=True),
    Column("trial", Integer, primary_key=True),
    Column("policy", _Text, nullable=False),
    Column("label", _Text, nullable=False),  # the policy's
    Column("scheduler_name", _Text, nullable=False, server_default="basic"),
    Column("scheduler_label", _Text, nullable=False, server_default="basic"),
    Column("features", _Text, nullable=False, server_default=""),  # sorted, between spaces
    Column("scenario", _Text, nullable=False),
    Column("seed", BigInteger, nullable=False),
    Column("sweep", _Json, nullable=False),
    Column("large", Boolean, nullable=False),
    Column("telemetry", Boolean, nullable=False),
    Column("state", _Text, nullable=False),
    Column("attempt", Integer, nullable=False, default=0),  # times ordered
    Column("starts", Integer, nullable=False, default=0),  # times taken by a simulator
    Column("losses", Integer, nullable=False, default=0),  # attempts lost since the last retry
    # Waiting: since when, if it has started over. Queued or running: when its simulator is overdue.
    Column("due_us", BigInteger),
    Column("parked_us", BigInteger, index=True),  # since when no replica has met its need
    Column("simulator", _Text),
    Column("scheduler", _Text),  # the replica
    Column("error", _Text),
    Column("summary", _Json),
    Column("queues", _Json),
    Column("tables_subject", _Text),
    Column("tables", _Json),  # name: [first sequence, bytes, SHA-256]
    *(Column(name, BigInteger) for name in ATTEMPT_TIMES),
    Column("stored_us", BigInteger, index=True),
    Column("lost", _Text),  # a Loss of its tables. It keeps its summary, also through a rerun
    Index(None, "state", "run_id", "trial"),
    Index(None, "run_id", "state", "large", "policy", "scheduler_name"),
    Index(None, "telemetry", "state", "stored_us"),
)
NEED = ("policy", "scheduler_name", "features")
"""The columns that say what a trial needs of a scheduler replica."""
Index(
    "ix_trials_lost",
    trials.c.run_id,
    sqlite_where=trials.c.lost.is_not(None),
    postgresql_where=trials.c.lost.is_not(None),
)

inputs = Table(
    "inputs",
    metadata,
    Column("sha256", _Text, primary_key=True),
    Column("size_bytes", BigInteger, nullable=False),
    Column("subject", _Text, nullable=False),
    Column("first_sequence", BigInteger, nullable=False),
    Column("uploaded_us", BigInteger, nullable=False),  # the latest upload of this content
    Column("lost", _Text),  # a Loss
)

run_inputs = Table(
    "run_inputs",
    metadata,
    Column("run_id", ForeignKey(runs.c.run_id, ondelete="CASCADE"), primary_key=True),
    Column("name", _Text, primary_key=True),
    Column("sha256", ForeignKey(inputs.c.sha256), nullable=False, index=True),
)

totals = Table(  # counts that outlive deleted runs, for Prometheus's counters
    "totals",
    metadata,
    Column("name", _Text, primary_key=True),
    Column("value", BigInteger, nullable=False),
)

identity = Table(  # one row, which tells this database from any other
    "identity",
    metadata,
    Column("id", _Text, primary_key=True),
)
