"""Leasing trials to simulators, and taking them back.

waiting ──order──> queued ──lease──> running ──report──> succeeded or failed
   ^─────────────────┴─────────────────┘ order lost, lease over, or handed back
"""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, func, select, update

from schedlab_common.clock import now_us
from schedlab_common.protocol.need import Need
from schedlab_common.protocol.replicas import Replica
from schedlab_common.store.outcomes import end_trials, has_need_of, is_trial, settle_run, start_over
from schedlab_common.store.schema import NEED, AnyRow, State, runs, trials
from schedlab_common.wire.platform_pb2 import LeaseRequest


@dataclass(frozen=True)
class Rules:
    lease_us: int
    max_attempts: int


@dataclass(frozen=True)
class Lease:
    granted: bool
    is_new: bool


def lease(db: Connection, request: LeaseRequest, rules: Rules) -> Lease:
    attempt, now = request.attempt, now_us()
    current = update(trials).where(
        is_trial(attempt.run_id, attempt.trial),
        trials.c.attempt == attempt.number,
        trials.c.simulator == request.simulator,
    )
    current = current.values(due_us=now + rules.lease_us)
    taken = current.where(trials.c.state == State.QUEUED).values(
        state=State.RUNNING, starts=trials.c.starts + 1
    )
    if not db.execute(taken).rowcount:
        held = current.where(trials.c.state == State.RUNNING)
        return Lease(bool(db.execute(held).rowcount), is_new=False)
    first = update(runs).where(runs.c.run_id == attempt.run_id, runs.c.state == State.QUEUED)
    db.execute(first.values(state=State.RUNNING, started_us=func.coalesce(runs.c.started_us, now)))
    return Lease(granted=True, is_new=True)


def withdraw_orders(db: Connection, which: ColumnElement[bool]) -> None:
    """Puts trials back in line whose order did not reach its simulator."""
    query = select(trials.c.run_id, trials.c.trial).where(trials.c.state == State.QUEUED, which)
    for row in db.execute(query).all():
        start_over(db, row.run_id, row.trial, "order_lost")


def take_back(db: Connection, orders_until_us: int, leases_until_us: int) -> list[tuple[str, int]]:
    """Starts over with trials whose order or whose simulator is overdue. Returns the latter."""
    withdraw_orders(db, trials.c.due_us < orders_until_us)
    silent = select(*trials.c["run_id", "trial", "simulator"]).where(
        trials.c.state == State.RUNNING, trials.c.due_us < leases_until_us
    )
    abandoned = db.execute(silent).all()
    for row in abandoned:
        cause = f"the simulator {row.simulator} died or went silent"
        losses = trials.c.losses + 1
        start_over(db, row.run_id, row.trial, "simulator_lost", losses=losses, error=cause)
    return [(row.run_id, row.trial) for row in abandoned]


def give_up(db: Connection, rules: Rules) -> set[str]:
    """Fails trials that have lost too many attempts. Returns their runs."""
    query = select(*trials.c["run_id", "trial", "losses", "error"])
    query = query.where(trials.c.state == State.WAITING, trials.c.losses >= rules.max_attempts)
    hopeless = db.execute(query).all()
    for row in hopeless:
        error = (
            f"its simulator or scheduler was lost {row.losses} times, so it may be what kills them "
            f"(out of memory, or a crash in a plugin); the last time, {row.error}"
        )
        end_trials(db, State.FAILED, is_trial(row.run_id, row.trial), error=error)
        settle_run(db, row.run_id)
    return {row.run_id for row in hopeless}


def has_parked(db: Connection) -> bool:
    return bool(db.scalar(select(1).where(trials.c.parked_us.is_not(None)).limit(1)))


def unpark(db: Connection, live: Collection[Replica], since_us: int, wait_s: float) -> set[str]:
    """Frees trials whose need a live replica meets, and fails those parked before `since_us`."""
    parked = trials.c.parked_us.is_not(None)
    for row in db.execute(select(*trials.c[NEED]).where(parked).distinct()).all():
        if any(replica.meets(_need(row)) for replica in live):
            db.execute(update(trials).where(parked, has_need_of(row)).values(parked_us=None))
    query = select(trials.c.run_id, *trials.c[NEED]).where(trials.c.parked_us < since_us)
    starved = db.execute(query.distinct()).all()
    for row in starved:
        need = _need(row)
        error = (
            f"no scheduler replica has served the {need.name_and_features} for {wait_s:g} s; "
            f"start one ({need.command}), then retry the run"
        )
        alike = (trials.c.run_id == row.run_id, has_need_of(row), parked)
        end_trials(db, State.FAILED, *alike, error=error)
        settle_run(db, row.run_id)
    return {row.run_id for row in starved}


def _need(row: AnyRow) -> Need:
    return Need(row.policy, row.scheduler_name, frozenset(row.features.split()))
