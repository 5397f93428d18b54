"""Whose trial is next. Users take turns, and each user's runs take turns."""

from collections import defaultdict

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    and_,
    exists,
    false,
    select,
    true,
    tuple_,
    update,
)

from schedlab_common.clock import now_us
from schedlab_common.store.attempts import Rules, withdraw_orders
from schedlab_common.store.inputs import inputs_of
from schedlab_common.store.outcomes import is_trial
from schedlab_common.store.schema import AnyRow, State, runs, trials
from schedlab_common.wire.platform_pb2 import Attempt, OrderRequest, RunPolicy, TrialOrder
from schedlab_core.settings.trial import BASIC

_PAIR = (trials.c.policy, trials.c.scheduler_name)
SUSPECT_LOSSES = 2
"""A trial that has lost this many attempts may be their cause. So may one on its last try."""


def any_waits(db: Connection, rules: Rules) -> bool:
    return bool(db.scalar(select(1).where(_waits(rules.max_attempts)).limit(1)))


def next_order(db: Connection, request: OrderRequest, rules: Rules) -> TrialOrder | None:
    """Gives the simulator the next trial that it has room for. It must then ask for the lease."""
    withdraw_orders(db, trials.c.simulator == request.simulator)
    suspect_losses = max(min(SUSPECT_LOSSES, rules.max_attempts - 1), 1)
    waits = _waits(rules.max_attempts if request.takes_suspect else suspect_losses)
    may_run: ColumnElement[bool] = runs.c.user_name.not_in([*request.full_users])
    may_run &= runs.c.run_id.not_in([*request.full_runs, *_wholly_full(db, request)])
    for full in request.full_policies:
        waits &= (trials.c.run_id != full.run_id) | (tuple_(*_PAIR) != _pair(full))
    small, large = waits & (trials.c.large == false()), waits & (trials.c.large == true())
    has_trial = exists().where(trials.c.run_id == runs.c.run_id)
    has_small, has_large = has_trial.where(small), has_trial.where(large)
    may_be_large = (
        runs.c.user_name.not_in([*request.full_large_users]) if request.takes_large else false()
    )

    run = _take_turn(db, runs.c.turn, may_run & (has_small | (may_be_large & has_large)))
    if run is None:
        return None
    takes_large = request.takes_large and run.user_name not in request.full_large_users
    trial = _first_trial(db, run.run_id, waits if takes_large else small)
    if trial.large:
        # Or the users whose names follow that of a busy one would get every such place.
        run = _take_turn(db, runs.c.large_turn, may_run & may_be_large & has_large) or run
        trial = _first_trial(db, run.run_id, large)
    ordered = update(trials).where(is_trial(run.run_id, trial.trial))
    db.execute(
        ordered.values(
            state=State.QUEUED,
            attempt=trial.attempt + 1,
            simulator=request.simulator,
            due_us=now_us() + rules.lease_us,
        )
    )
    return TrialOrder(
        attempt=Attempt(run_id=run.run_id, trial=trial.trial, number=trial.attempt + 1),
        experiment_yaml=run.experiment,
        inputs=inputs_of(db, run.run_id),
        enqueued_us=trial.due_us or run.committed_us,
        large=trial.large,
        suspect=trial.losses >= suspect_losses,
        user=run.user_name,
        policy=trial.policy,
        scheduler=trial.scheduler_name,
    )


def _waits(most_losses: int) -> ColumnElement[bool]:
    return and_(
        trials.c.state == State.WAITING, trials.c.parked_us.is_(None), trials.c.losses < most_losses
    )


def _take_turn(db: Connection, turn: Column[int], which: ColumnElement[bool]) -> AnyRow | None:
    """Of the user whose name comes next, the run whose latest turn is longest ago."""
    latest = select(runs.c.user_name, turn).order_by(turn.desc()).limit(1)
    last_user, last_turn = db.execute(latest).first() or ("", 0)
    query = select(*runs.c["run_id", "user_name", "experiment", "committed_us"])
    query = query.where(runs.c.ended_us.is_(None), which)
    query = query.order_by(runs.c.user_name, turn, runs.c.number).limit(1)
    for names in (runs.c.user_name > last_user, runs.c.user_name <= last_user):
        if run := db.execute(query.where(names)).first():
            db.execute(
                update(runs).where(runs.c.run_id == run.run_id).values({turn: last_turn + 1})
            )
            return run
    return None


def _first_trial(db: Connection, run_id: str, which: ColumnElement[bool]) -> AnyRow:
    query = select(*_PAIR, *trials.c["trial", "attempt", "large", "losses", "due_us"])
    query = query.where(trials.c.run_id == run_id, which)
    return db.execute(query.order_by(trials.c.trial).limit(1)).one()


def _pair(full: RunPolicy) -> tuple[str, str]:
    return full.policy, full.scheduler or BASIC


def _wholly_full(db: Connection, request: OrderRequest) -> list[str]:
    """The runs in which only full pairs of policy and scheduler wait. A search of their trials
    would read them all; this steps through the index from pair to pair."""
    full: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
    for each in request.full_policies:
        full[each.run_id].add(_pair(each))

    def another_waits(run_id: str, large: bool) -> bool:
        query = select(*_PAIR).where(
            trials.c.run_id == run_id, trials.c.state == State.WAITING, trials.c.large == large
        )
        query = query.order_by(*_PAIR).limit(1)
        row = db.execute(query).first()
        while row and tuple(row) in full[run_id]:
            # Not one comparison of pairs, for which SQLite reads all the rows that equal it.
            same_policy = (
                trials.c.policy == row.policy,
                trials.c.scheduler_name > row.scheduler_name,
            )
            later_policy = query.where(trials.c.policy > row.policy)
            row = db.execute(query.where(*same_policy)).first() or db.execute(later_policy).first()
        return row is not None

    return [run for run in full if not (another_waits(run, False) or another_waits(run, True))]
