"""How the platform is doing, for the metrics service and for GetPlatform."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from schedlab_common.clock import now_us
from schedlab_common.store.losses import count_losses
from schedlab_common.store.schema import (
    ATTEMPT_TIMES,
    RUN_TIMES,
    UNFINISHED,
    AnyRow,
    State,
    runs,
    totals,
    trials,
)
from schedlab_common.wire.gateway_pb2 import Backlog


@dataclass(frozen=True)
class Observations:
    runs: Sequence[AnyRow]
    """Those that ended lately."""
    trials: Sequence[AnyRow]
    """Those that ended lately: names, then T1 to T8, then when the outcome was stored."""
    backlog: Backlog
    totals: dict[str, int]
    losses: dict[str, int]


def observe(db: Connection, since_us: int, limit: int) -> Observations:
    ended_runs = select(*runs.c[("run_id", "request_id", "user_name", "state", *RUN_TIMES)])
    ended_runs = ended_runs.where(runs.c.ended_us >= since_us).order_by(runs.c.ended_us.desc())
    ended_trials = select(
        *trials.c["run_id", "trial", "scheduler_label", "label", "state"],
        *runs.c["user_name", "received_us", "committed_us"],
        *trials.c[(*ATTEMPT_TIMES, "stored_us")],
    )
    ended_trials = ended_trials.join_from(trials, runs).where(trials.c.stored_us >= since_us)
    # A trial that runs again for its lost tables keeps its times.
    ended_trials = ended_trials.where(trials.c.state.not_in(UNFINISHED))
    return Observations(
        runs=db.execute(ended_runs.limit(limit)).all(),
        trials=db.execute(ended_trials.order_by(trials.c.stored_us.desc()).limit(limit)).all(),
        backlog=read_backlog(db),
        totals=dict(db.execute(select(totals.c.name, totals.c.value)).all()),
        losses=count_losses(db),
    )


def read_backlog(db: Connection) -> Backlog:
    counts = select(trials.c.state, func.count()).where(trials.c.state.in_(UNFINISHED))
    by_state = dict(db.execute(counts.group_by(trials.c.state)).all())
    running = by_state.pop(State.RUNNING, 0)
    parked = db.scalar(select(func.count()).where(trials.c.parked_us.is_not(None))) or 0
    unfinished = select(func.count(), func.min(runs.c.committed_us))
    number, oldest_us = db.execute(unfinished.where(runs.c.state.in_(UNFINISHED))).one()
    return Backlog(
        runs=number,
        queued=sum(by_state.values()) - parked,
        parked=parked,
        running=running,
        oldest_run_age_s=(now_us() - oldest_us) / 1e6 if oldest_us else 0,
    )


def latest_time_points(db: Connection, limit: int) -> Sequence[AnyRow]:
    """T1 to T8 and the storing, of the latest trials that succeeded."""
    points = (*runs.c["received_us", "committed_us"], *trials.c[(*ATTEMPT_TIMES, "stored_us")])
    query = select(*points).join_from(trials, runs)
    # A test of the state would lead SQLite to that index, and so to sort every trial.
    query = query.where(trials.c.stored_us > 0, trials.c.summary.is_not(None))
    return db.execute(query.order_by(trials.c.stored_us.desc()).limit(limit)).all()


def latest_with_telemetry(db: Connection) -> AnyRow | None:
    columns = trials.c["run_id", "trial", "summary", "tables_subject", "tables"]
    query = select(*columns, runs.c.experiment).join_from(trials, runs)
    query = query.where(trials.c.telemetry.is_(True), trials.c.state == State.SUCCEEDED)
    return db.execute(query.order_by(trials.c.stored_us.desc()).limit(1)).first()
