"""Going through a window's events in order, as a scheduler does and the engine then does again.

A window that closes with an END row is *open*: between the events that it lists, the cursor also
gives the finishes on its agenda that come before that row's time, and the timers among those.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, inline_kernel, integer, nested, small_kernel
from schedlab_core.protocol.agenda import (
    FINISH,
    Agenda,
    entry_at,
    next_task_event,
    next_wake_up,
    take,
)
from schedlab_core.protocol.events import END, EVENT, TASK_FINISHED, TIMER
from schedlab_core.records import NONE, Records
from schedlab_core.units import NEVER

MAX_INSTANTS = 4096
"""A reply consumes no more, so that each takes a short while."""


class Cursor(Struct):
    agenda: Agenda = nested(Agenda)
    events: Records = array(EVENT)
    listed: int = integer()  # the window's rows, less an END
    at: int = integer()  # the first of those that was not given
    end: int = integer()  # the time of the END, or 0 if the window is not open
    event: Records = array(EVENT)  # one row: the event given last

    def __init__(self, agenda: Agenda, events: Records) -> None:
        super().__init__(agenda=agenda, events=events, event=np.zeros(1, EVENT))


@inline_kernel
def rewind(cursor: Cursor, rows: int) -> None:
    """Begin a window of so many rows."""
    cursor.listed, cursor.at, cursor.end = rows, 0, 0
    if rows and cursor.events[rows - 1]["kind"] == END:
        cursor.listed, cursor.end = rows - 1, cursor.events[rows - 1]["time"]


@inline_kernel
def next_time(cursor: Cursor) -> int:
    """Return the time of the window's next event, or NEVER."""
    time: int = cursor.events[cursor.at]["time"] if cursor.at < cursor.listed else NEVER
    if cursor.end:
        if next_task_event(cursor.agenda) < cursor.end:
            time = min(time, next_task_event(cursor.agenda))
        if time < NEVER:  # only the engine can judge a timer after which nothing is to come
            time = min(time, next_wake_up(cursor.agenda))
    return time


@small_kernel
def step(cursor: Cursor, now: int) -> bool:
    """Put the next event at this time in `cursor.event`, and return whether there is one."""
    is_listed = cursor.at < cursor.listed and cursor.events[cursor.at]["time"] == now
    if is_listed and not _finish_is_first(cursor, now):
        cursor.event[0] = cursor.events[cursor.at]
        cursor.at += 1
        return True
    if not cursor.end:
        return False
    source, task = take(cursor.agenda, now)
    event = cursor.event[0]
    event["time"], event["task"] = now, task
    event["kind"] = TASK_FINISHED if source == FINISH else TIMER
    return source != NONE


@inline_kernel
def _finish_is_first(cursor: Cursor, now: int) -> bool:
    """Return whether a finish on the agenda comes before the next listed event."""
    if not (cursor.end and cursor.agenda.count and cursor.agenda.heap[0]["time"] == now):
        return False
    listed = cursor.events[cursor.at]
    first: bool = listed["kind"] != TASK_FINISHED or entry_at(cursor.agenda, 0)[1] < listed["task"]
    return first
