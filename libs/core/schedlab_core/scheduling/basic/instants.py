"""Working through a window: each instant's events, then a pass."""

from schedlab_core.compiled import entry, fire, kernel
from schedlab_core.model.speed import can_run
from schedlab_core.model.uneven import is_uneven
from schedlab_core.protocol.events import LINK_REPAIRED, TASK_INTERRUPTED, TASK_SUBMITTED
from schedlab_core.records import NONE, Record
from schedlab_core.scheduling.basic.passes import make_pass
from schedlab_core.scheduling.basic.starts import forget
from schedlab_core.scheduling.basic.state import EASY, NO_PREEMPTION, BasicState
from schedlab_core.scheduling.basic.unschedulable import group_may_fit
from schedlab_core.scheduling.parts.downtime import is_carried, may_meet
from schedlab_core.scheduling.parts.planner import (
    PASS_TIME,
    WAKE_UP,
    admit,
    ask,
    is_joint,
    job_end,
    leader_of,
)
from schedlab_core.scheduling.parts.reservation import apply_node_event
from schedlab_core.scheduling.parts.view import begin_window, last_event, next_event, next_instant
from schedlab_core.scheduling.parts.waiting import (
    ANY_MODELS,
    JOINT,
    PICKS_MODEL,
    UNEVEN,
    join,
    resort,
)
from schedlab_core.scheduling.parts.walk import look_at

_MOST_MODELS = 63  # the bits of an integer


@entry
def decide_window(state: BasicState) -> int:
    view = state.view
    begin_window(view)
    while next_instant(view):
        while next_event(view):
            _note_event(state, last_event(view))
        if not view.bad_event:
            if state.planner.enabled:
                if len(state.deferred) and view.now == 0:
                    _carry_on(state)
                _look_ahead(state)
            _update_order(state)
            make_pass(state)
            if state.planner.enabled and state.waiting.count:
                ask(state.planner, WAKE_UP, NONE)
    return 0


@kernel
def _note_event(state: BasicState, event: Record) -> None:
    kind, number = event["kind"], event["task"]
    if kind == TASK_SUBMITTED:
        if admit(state.planner, number):
            leader, downtime = leader_of(state.planner, number), state.planner.downtime
            if len(state.deferred) and state.view.now == 0 and not is_carried(downtime, leader, 0):
                state.deferred[state.deferred_count] = leader
                state.deferred_count += 1
            else:
                _line_up(state, leader)
    elif kind <= TASK_INTERRUPTED:
        forget(state, number)
    elif kind <= LINK_REPAIRED and state.backfill == EASY:
        apply_node_event(state.reservation, event)


@kernel
def _line_up(state: BasicState, number: int) -> None:
    if state.keys_tasks and not state.placer.failed:
        state.ranking.task = number
        state.placer.failed = fire(state.find_key) != 0
    task = state.tasks.rows[number]
    odd = JOINT * is_joint(state.planner, number)
    odd |= UNEVEN * is_uneven(state.cluster.requests[task["request"]])
    odd |= PICKS_MODEL * state.planner.picks_model[task["request"]]
    models = _able_models(state, task["request"]) if odd & PICKS_MODEL else ANY_MODELS
    join(state.waiting, number, task["request"], task["setup"] + task["estimate"], odd, models)
    state.joined, state.newcomer = state.joined + 1, number


@kernel
def _able_models(state: BasicState, number: int) -> int:
    cluster, request, models = state.cluster, state.cluster.requests[number], 0
    if cluster.models > _MOST_MODELS:
        return ANY_MODELS
    for model in range(cluster.models):
        models |= int(can_run(cluster, request, request["workers"], model)) << model
    return models


@kernel
def _carry_on(state: BasicState) -> None:
    """Line up the deferred tasks. If a downtime is near, the carried ones have a pass first.

    A task that waits for the downtime could otherwise hold them back.
    """
    _look_ahead(state)
    near, rows = state.drains != 0, state.tasks.rows
    for at in range(state.deferred_count):
        for number in range(state.deferred[at], job_end(state.planner, state.deferred[at])):
            length = rows[number]["setup"] + rows[number]["estimate"]
            near |= may_meet(state.planner.downtime, length)
    if near:
        state.drains = 0
        _update_order(state)
        make_pass(state)
    for at in range(state.deferred_count):
        _line_up(state, state.deferred[at])
    state.deferred_count = 0


@kernel
def _look_ahead(state: BasicState) -> None:
    ask(state.planner, PASS_TIME, NONE)
    waiting = state.waiting
    longest = waiting.groups[waiting.root]["longest"] if waiting.count else 0
    state.drains = int(may_meet(state.planner.downtime, longest))


@kernel
def _update_order(state: BasicState) -> None:
    """Ask an order that reads the clock again, and sort the queue anew if keys have changed."""
    ranking, waiting = state.ranking, state.waiting
    if ranking.reads_clock and waiting.count > 1 and not state.placer.failed:
        look_at(waiting, waiting.root)
        if state.rejects or state.preemption != NO_PREEMPTION or group_may_fit(state):
            state.placer.failed = int(fire(state.refresh_keys) != 0)
    if ranking.rekeyed:
        ranking.rekeyed = 0
        resort(waiting)
