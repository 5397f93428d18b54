"""Putting trials on the work queue, leasing them to simulators, and taking them back.

waiting ──enqueue──> queued ──lease──> running ──report──> succeeded or failed
   ^───────────────────┴─────────────────┘ order lost, lease over, or handed back
"""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, exists, func, select, update

from schedlab_common.clock import now_us
from schedlab_common.store.inputs import inputs_of
from schedlab_common.store.outcomes import end_trials, is_trial, settle_run, start_over
from schedlab_common.store.schema import UNFINISHED, State, runs, trials
from schedlab_common.wire.platform_pb2 import Attempt, LeaseRequest, TrialOrder

QUEUED_PER_RUN = 2
"""The most trials of one run on the work queue, and so ahead of a run that comes later."""


@dataclass(frozen=True)
class Rules:
    lease_us: int
    max_attempts: int


@dataclass(frozen=True)
class Lease:
    granted: bool
    is_new: bool
    orders: list[TrialOrder]
    """Those that take the trial's place on the queue."""


def enqueue(db: Connection, run_id: str, rules: Rules) -> list[TrialOrder]:
    """Marks the run's next trials as queued. The caller publishes the orders."""
    of_run = trials.c.run_id == run_id
    queued = db.scalar(select(func.count()).where(of_run, trials.c.state == State.QUEUED)) or 0
    waiting = select(*trials.c["trial", "attempt", "large", "losses"]).where(
        of_run,
        trials.c.state == State.WAITING,
        trials.c.parked_us.is_(None),
        trials.c.losses < rules.max_attempts,
    )
    room = max(QUEUED_PER_RUN - queued, 0)
    chosen = db.execute(waiting.order_by(trials.c.trial).limit(room)).all()
    if not chosen:
        return []
    marked = update(trials).where(of_run, trials.c.trial.in_([row.trial for row in chosen]))
    due_us = now_us() + rules.lease_us
    db.execute(marked.values(state=State.QUEUED, attempt=trials.c.attempt + 1, due_us=due_us))
    experiment = db.scalar(select(runs.c.experiment).where(runs.c.run_id == run_id))
    inputs = inputs_of(db, run_id)
    return [
        TrialOrder(
            attempt=Attempt(run_id=run_id, trial=row.trial, number=row.attempt + 1),
            experiment_yaml=experiment or "",
            inputs=inputs,
            # So that a trial that kills its simulator takes no others with it twice.
            alone=row.large or row.losses > 0,
        )
        for row in chosen
    ]


def enqueue_all(db: Connection, rules: Rules) -> list[TrialOrder]:
    of_run = trials.c.run_id == runs.c.run_id
    queued = select(func.count()).where(of_run, trials.c.state == State.QUEUED).scalar_subquery()
    short = select(runs.c.run_id).where(
        runs.c.state.in_(UNFINISHED),
        queued < QUEUED_PER_RUN,
        exists().where(of_run, trials.c.state == State.WAITING, trials.c.parked_us.is_(None)),
    )
    run_ids = db.scalars(short.order_by(runs.c.number)).all()
    return [order for run_id in run_ids for order in enqueue(db, run_id, rules)]


def lease(db: Connection, request: LeaseRequest, rules: Rules) -> Lease:
    attempt, now = request.attempt, now_us()
    current = update(trials).where(
        is_trial(attempt.run_id, attempt.trial), trials.c.attempt == attempt.number
    )
    current = current.values(due_us=now + rules.lease_us)
    taken = current.where(trials.c.state == State.QUEUED).values(
        state=State.RUNNING, simulator=request.simulator, starts=trials.c.starts + 1
    )
    if not db.execute(taken).rowcount:
        held = current.where(
            trials.c.state == State.RUNNING, trials.c.simulator == request.simulator
        )
        return Lease(bool(db.execute(held).rowcount), is_new=False, orders=[])
    first = update(runs).where(runs.c.run_id == attempt.run_id, runs.c.state == State.QUEUED)
    db.execute(first.values(state=State.RUNNING, started_us=func.coalesce(runs.c.started_us, now)))
    return Lease(granted=True, is_new=True, orders=enqueue(db, attempt.run_id, rules))


def take_back(db: Connection, orders_until_us: int, leases_until_us: int) -> list[tuple[str, int]]:
    """Starts over with trials whose order or whose simulator is overdue. Returns the latter."""
    overdue = select(*trials.c["run_id", "trial", "simulator"])
    unsent = overdue.where(trials.c.state == State.QUEUED, trials.c.due_us < orders_until_us)
    for row in db.execute(unsent).all():
        start_over(db, row.run_id, row.trial, "order_lost")
    silent = overdue.where(trials.c.state == State.RUNNING, trials.c.due_us < leases_until_us)
    abandoned = db.execute(silent).all()
    for row in abandoned:
        cause = f"the simulator {row.simulator} died or went silent"
        losses = trials.c.losses + 1
        start_over(db, row.run_id, row.trial, "simulator_lost", losses=losses, error=cause)
    return [(row.run_id, row.trial) for row in abandoned]


def give_up(db: Connection, rules: Rules) -> set[str]:
    """Fails trials that have lost too many workers. Returns their runs."""
    query = select(*trials.c["run_id", "trial", "losses", "error"])
    query = query.where(trials.c.state == State.WAITING, trials.c.losses >= rules.max_attempts)
    hopeless = db.execute(query).all()
    for row in hopeless:
        error = (
            f"its worker was lost {row.losses} times, so it may be what kills them (out of memory, "
            f"or a crash in its policy); the last time, {row.error}"
        )
        end_trials(db, State.FAILED, is_trial(row.run_id, row.trial), error=error)
        settle_run(db, row.run_id)
    return {row.run_id for row in hopeless}


def has_parked(db: Connection) -> bool:
    return bool(db.scalar(select(1).where(trials.c.parked_us.is_not(None)).limit(1)))


def unpark(db: Connection, live: Collection[str], since_us: int, wait_s: float) -> set[str]:
    """Frees trials whose policy is live, and fails those parked before `since_us`."""
    parked = trials.c.parked_us.is_not(None)
    db.execute(update(trials).where(parked, trials.c.policy.in_(live)).values(parked_us=None))
    query = select(trials.c.run_id, trials.c.policy).where(trials.c.parked_us < since_us)
    starved = db.execute(query.distinct()).all()
    for run_id, policy in starved:
        error = (
            f"no scheduler replica has served the policy {policy!r} for {wait_s:g} s; start one "
            f"(schedlab-scheduler --policy {policy}), then retry the run"
        )
        alike = (trials.c.run_id == run_id, trials.c.policy == policy, parked)
        end_trials(db, State.FAILED, *alike, error=error)
        settle_run(db, run_id)
    return {run_id for run_id, _ in starved}
