"""Working through a window: each instant's events, then a pass."""

from schedlab_core.compiled import entry, fire, kernel
from schedlab_core.protocol.events import (
    LINK_REPAIRED,
    TASK_INTERRUPTED,
    TASK_SUBMITTED,
)
from schedlab_core.records import NONE, Record
from schedlab_core.scheduling.basic.claimants import relist
from schedlab_core.scheduling.basic.passes import make_pass
from schedlab_core.scheduling.basic.starts import forget, stop_waiting
from schedlab_core.scheduling.basic.state import (
    EASY,
    SchedulerState,
)
from schedlab_core.scheduling.parts.reservation import change_future_node
from schedlab_core.scheduling.parts.tasks import WAITING
from schedlab_core.scheduling.parts.view import (
    next_event,
    next_instant,
    open_window,
)
from schedlab_core.scheduling.parts.waiting import ANY_LENGTH, join, next_task, rewind


@entry
def decide_window(state: SchedulerState) -> int:
    view = state.view
    open_window(view)
    while next_instant(view):
        while next_event(view):
            _note_event(state, view.events[view.at_event - 1])
        if not view.bad_event:
            _update_order(state)
            make_pass(state)
    return 0


@kernel
def _note_event(state: SchedulerState, event: Record) -> None:
    kind, number = event["kind"], event["task"]
    if kind == TASK_SUBMITTED:
        if state.tasks.rows[number]["state"] == WAITING:
            _line_up(state, number)
    elif kind <= TASK_INTERRUPTED:
        forget(state, number)
    elif kind <= LINK_REPAIRED and state.backfill == EASY:
        change_future_node(state.future, event)


@kernel
def _line_up(state: SchedulerState, number: int) -> None:
    if state.keys_tasks and not state.placer.failed:
        state.ranking.task = number
        state.placer.failed = fire(state.find_key) != 0
    _join(state, number)


@kernel
def _update_order(state: SchedulerState) -> None:
    """Ask an order that reads the clock again, and sort the line anew if keys have changed."""
    ranking, waiting = state.ranking, state.waiting
    if ranking.reads_clock and waiting.count > 1 and not state.placer.failed:
        state.placer.failed = fire(state.refresh_keys) != 0
    if not ranking.rekeyed:
        return
    ranking.rekeyed, waiting.reach, last = 0, ANY_LENGTH, NONE
    rewind(waiting)
    while waiting.count:
        number = next_task(waiting)
        stop_waiting(state, number)
        waiting.places[number]["next"], last = last, number
    while last != NONE:
        _join(state, last)
        last = waiting.places[last]["next"]


@kernel
def _join(state: SchedulerState, number: int) -> None:
    task, ranking = state.tasks.rows[number], state.ranking
    line = state.cluster.requests[task["request"]]["queue"] if state.ranks_queues else 0
    length = task["setup"] + task["estimate"]
    join(state.waiting, number, task["request"], line, ranking.keys[number], length)
    if state.lists_claimants:
        relist(state.claimants, task["request"])
