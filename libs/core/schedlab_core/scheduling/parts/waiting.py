"""The waiting queue, and a walk along it that skips tasks which would fare like an earlier one.

Tasks with the same request fit or fail together. So each request keeps its tasks in a tree, and
only the first of them has to stand in line. Under `fair` each queue has a line of its own.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, inline_kernel, integer, kernel, nested
from schedlab_core.compiled.forest import Forest, after, first, insert, precedes, remove
from schedlab_core.records import NONE, Floats, Ints, Records, record
from schedlab_core.units import NEVER

ANY_LENGTH = 2 * NEVER
AWAKE = 0
PLACE = record("request line in_line next")


class Waiting(Struct):
    alike: Forest = nested(Forest)  # a tree a request; a task's value is its estimated length
    heads: Ints = array()  # by request: its first task
    lines: Forest = nested(Forest)  # a task's value is AWAKE, or as `sleepers` sets it
    places: Records = array(PLACE)  # by task
    cursors: Ints = array()  # by line: the next task of the walk
    ranks: Floats = array(np.float64)  # by line: the least goes first
    count: int = integer()
    reach: int = integer()  # the walk skips tasks whose value is greater

    def __init__(self, tasks: int, requests: int, lines: int) -> None:
        super().__init__(
            alike=Forest(requests, tasks),
            heads=np.full(requests, NONE),
            lines=Forest(lines, tasks),
            places=np.zeros(tasks, PLACE),
            cursors=np.full(lines, NONE),
            ranks=np.zeros(lines),
        )


@kernel
def join(waiting: Waiting, task: int, request: int, line: int, key: int, length: int) -> None:
    place = waiting.places[task]
    place["request"], place["line"] = request, line
    waiting.count += 1
    insert(waiting.alike, request, task, key, length)
    head = waiting.heads[request]
    if head == NONE or precedes(waiting.alike, task, head):
        waiting.heads[request] = task
        _line_up(waiting, task)


@kernel
def _line_up(waiting: Waiting, task: int) -> None:
    if task != NONE and not waiting.places[task]["in_line"]:
        place = waiting.places[task]
        place["in_line"] = 1
        insert(waiting.lines, place["line"], task, waiting.alike.links[task]["key"], AWAKE)


@kernel
def rewind(waiting: Waiting) -> None:
    for line in range(len(waiting.cursors)):
        waiting.cursors[line] = first(waiting.lines, line)


@inline_kernel
def next_task(waiting: Waiting) -> int:
    """The task that the walk has reached, or NONE. It stays there until it is passed or leaves."""
    best, least = NONE, np.inf
    for line in range(len(waiting.cursors)):
        task, rank = waiting.cursors[line], waiting.ranks[line]
        if task != NONE and (best == NONE or rank < least or (rank == least and task < best)):
            best, least = task, rank
    return best


@kernel
def pass_over(waiting: Waiting, task: int, longest: int) -> None:
    """Walk on. Of the later tasks with its request, the walk meets the first no longer than
    `longest`, or none if that is NONE."""
    if longest != NONE:
        _line_up(waiting, after(waiting.alike, task, longest))
    place = waiting.places[task]
    waiting.cursors[place["line"]] = after(waiting.lines, task, waiting.reach)
    if waiting.heads[place["request"]] != task:
        remove(waiting.lines, place["line"], task)
        place["in_line"] = 0


@kernel
def leave(waiting: Waiting, task: int) -> None:
    """Take out a task that stands in line. The walk goes on from there."""
    request = waiting.places[task]["request"]
    if waiting.heads[request] == task:
        waiting.heads[request] = after(waiting.alike, task, ANY_LENGTH)
    pass_over(waiting, task, ANY_LENGTH)
    remove(waiting.alike, request, task)
    waiting.count -= 1
