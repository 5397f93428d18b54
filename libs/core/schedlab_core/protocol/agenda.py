"""The agenda gives a trial's coming events in order.

Within an instant the order is: finishes, returns, arrivals, and then the timer. Each kind goes by
task number. Arrivals are known from the start and stay in a sorted list. Whatever else is to
happen to a task is an entry in a binary heap.

Invariant: a task has at most one entry, and `places` says where. Between windows the engine's
agenda has the finish of every running task, at NEVER if it never ends. A scheduler's has only its
timers, and the finishes that it foresees in the window under way.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, inline_kernel, integer, small_kernel
from schedlab_core.records import NONE, Ints, Record, Records, record
from schedlab_core.units import NEVER

# Where an event comes from, in their order within an instant.
FINISH, RETURN, ARRIVAL, WAKE_UP = range(4)

ENTRY = record("time key")  # the key is the source, above the task's number
_TASK_BITS = 40
_TASK_MASK = (1 << _TASK_BITS) - 1


class Agenda(Struct):
    heap: Records = array(ENTRY)
    count: int = integer()
    places: Ints = array()  # by task: where in the heap, or NONE
    arrivals: Ints = array()  # the tasks that reach the scheduler, in order
    arrival_times: Ints = array()  # theirs, and then NEVER
    arrived: int = integer()
    timer: int = integer()  # when it is due, or NEVER
    tick: int = integer()  # likewise
    period: int = integer()  # of the tick

    def __init__(self, tasks: int, arrivals: Ints, arrival_times: Ints) -> None:
        super().__init__(
            heap=np.empty(tasks, ENTRY),
            places=np.full(tasks, NONE),
            arrivals=arrivals,
            arrival_times=np.append(arrival_times, NEVER),
            timer=NEVER,
            tick=NEVER,
        )


@inline_kernel
def next_task_event(agenda: Agenda) -> int:
    """Return the time of the next finish, return or arrival, or NEVER."""
    time: int = agenda.arrival_times[agenda.arrived]
    if agenda.count:
        time = min(time, agenda.heap[0]["time"])
    return time


@inline_kernel
def next_wake_up(agenda: Agenda) -> int:
    """Return when the timer or the tick is next due, or NEVER."""
    return min(agenda.timer, agenda.tick)


@inline_kernel
def take(agenda: Agenda, time: int) -> tuple[int, int]:
    """Remove the next event at this time, and return its source (or NONE) and its task."""
    if agenda.count and agenda.heap[0]["time"] == time:
        source, task = entry_at(agenda, 0)
        cancel(agenda, task)
        return source, task
    if agenda.arrival_times[agenda.arrived] == time:
        agenda.arrived += 1
        return ARRIVAL, agenda.arrivals[agenda.arrived - 1]
    if next_wake_up(agenda) == time:
        pass_timers(agenda, time)
        return WAKE_UP, 0
    return NONE, 0


@inline_kernel
def put_back(agenda: Agenda, source: int, task: int, time: int) -> None:
    """Undo the taking of a task's event. Arrivals must be put back latest first."""
    if source == ARRIVAL:
        agenda.arrived -= 1
    else:
        add(agenda, source, task, time)


@small_kernel
def replace_timer(agenda: Agenda, repeats: bool, now: int, delay: int) -> int:
    """Set the tick or the timer, or cancel it with no delay. Return the first time this changes."""
    time = min(now + delay, NEVER) if delay else NEVER
    if repeats:
        replaced, agenda.tick, agenda.period = agenda.tick, time, delay
    else:
        replaced, agenda.timer = agenda.timer, time
    return min(time, replaced)


@small_kernel
def pass_timers(agenda: Agenda, now: int) -> None:
    """Clear the timer and advance the tick, whichever is due now."""
    if agenda.timer == now:
        agenda.timer = NEVER
    if agenda.tick == now:
        agenda.tick = min(now + agenda.period, NEVER)


@inline_kernel
def entry_at(agenda: Agenda, place: int) -> tuple[int, int]:
    """Return the source and the task of an entry of the heap."""
    key = agenda.heap[place]["key"]
    return key >> _TASK_BITS, key & _TASK_MASK


@small_kernel
def add(agenda: Agenda, source: int, task: int, time: int) -> None:
    agenda.count += 1
    _rise(agenda, agenda.count - 1, source << _TASK_BITS | task, time)


@small_kernel
def cancel(agenda: Agenda, task: int) -> None:
    """Remove a task's entry, if it has one."""
    heap, place = agenda.heap, agenda.places[task]
    if place == NONE:
        return
    agenda.places[task] = NONE
    agenda.count -= 1
    count = agenda.count
    if place == count:
        return
    # Move the gap down to a leaf, and let the last entry rise from there.
    while 2 * place + 1 < count:
        child = 2 * place + 1
        sibling = heap[child + 1]
        child += (child + 1 < count) & _is_after(heap[child], sibling["key"], sibling["time"])
        _put(agenda, place, heap[child]["key"], heap[child]["time"])
        place = child
    _rise(agenda, place, heap[count]["key"], heap[count]["time"])


@inline_kernel
def _is_after(entry: Record, key: int, time: int) -> bool:
    later: bool = (entry["time"] > time) | ((entry["time"] == time) & (entry["key"] > key))
    return later


@inline_kernel
def _put(agenda: Agenda, place: int, key: int, time: int) -> None:
    agenda.heap[place]["time"], agenda.heap[place]["key"] = time, key
    agenda.places[key & _TASK_MASK] = place


@inline_kernel
def _rise(agenda: Agenda, place: int, key: int, time: int) -> None:
    while place:
        parent = agenda.heap[(place - 1) >> 1]
        if not _is_after(parent, key, time):
            break
        _put(agenda, place, parent["key"], parent["time"])
        place = (place - 1) >> 1
    _put(agenda, place, key, time)
