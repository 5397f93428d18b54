"""Whose trial is next. Users take turns, and each user's runs take turns."""

from sqlalchemy import ColumnElement, Connection, and_, exists, false, or_, select, update

from schedlab_common.clock import now_us
from schedlab_common.store.attempts import Rules, withdraw_orders
from schedlab_common.store.inputs import inputs_of
from schedlab_common.store.outcomes import is_trial
from schedlab_common.store.schema import AnyRow, State, runs, trials
from schedlab_common.wire.platform_pb2 import Attempt, OrderRequest, TrialOrder

SUSPECT_LOSSES = 2
"""A trial that has lost this many workers may be what kills them."""


def any_waits(db: Connection, rules: Rules) -> bool:
    return bool(db.scalar(select(1).where(_waits(rules.max_attempts)).limit(1)))


def next_order(db: Connection, request: OrderRequest, rules: Rules) -> TrialOrder | None:
    """Gives the simulator the next trial that it has room for. It must then ask for the lease."""
    withdraw_orders(db, trials.c.simulator == request.simulator)
    most_losses = rules.max_attempts
    waits = _waits(most_losses if request.takes_suspect else min(most_losses, SUSPECT_LOSSES))
    for full in request.full_policies:
        waits &= (trials.c.run_id != full.run_id) | (trials.c.policy != full.policy)
    latest = select(runs.c.user_name, runs.c.turn).order_by(runs.c.turn.desc()).limit(1)
    last_user, last_turn = db.execute(latest).first() or ("", 0)
    run = _next_run(db, request, waits, last_user)
    if run is None:
        return None

    query = select(*trials.c["trial", "policy", "attempt", "large", "losses", "due_us"])
    query = query.where(trials.c.run_id == run.run_id, waits)
    if not request.takes_large or run.user_name in request.full_large_users:
        query = query.where(trials.c.large == false())
    trial = db.execute(query.order_by(trials.c.trial).limit(1)).one()
    ordered = update(trials).where(is_trial(run.run_id, trial.trial))
    db.execute(
        ordered.values(
            state=State.QUEUED,
            attempt=trial.attempt + 1,
            simulator=request.simulator,
            due_us=now_us() + rules.lease_us,
        )
    )
    db.execute(update(runs).where(runs.c.run_id == run.run_id).values(turn=last_turn + 1))
    return TrialOrder(
        attempt=Attempt(run_id=run.run_id, trial=trial.trial, number=trial.attempt + 1),
        experiment_yaml=run.experiment,
        inputs=inputs_of(db, run.run_id),
        enqueued_us=trial.due_us or run.committed_us,
        large=trial.large,
        suspect=trial.losses >= SUSPECT_LOSSES,
        user=run.user_name,
        policy=trial.policy,
    )


def _waits(most_losses: int) -> ColumnElement[bool]:
    return and_(
        trials.c.state == State.WAITING, trials.c.parked_us.is_(None), trials.c.losses < most_losses
    )


def _next_run(
    db: Connection, request: OrderRequest, waits: ColumnElement[bool], last_user: str
) -> AnyRow | None:
    """Of the user whose name comes next, the run whose latest turn is longest ago."""
    has_trial = exists().where(trials.c.run_id == runs.c.run_id, waits)
    has_room: ColumnElement[bool] = has_trial.where(trials.c.large == false())
    if request.takes_large:
        has_room = or_(has_room, runs.c.user_name.not_in([*request.full_large_users]) & has_trial)
    query = select(*runs.c["run_id", "user_name", "experiment", "committed_us"]).where(
        runs.c.ended_us.is_(None),
        runs.c.run_id.not_in([*request.full_runs]),
        runs.c.user_name.not_in([*request.full_users]),
        has_room,
    )
    query = query.order_by(*runs.c["user_name", "turn", "number"]).limit(1)
    return (
        db.execute(query.where(runs.c.user_name > last_user)).first()
        or db.execute(query.where(runs.c.user_name <= last_user)).first()
    )
