"""The running tasks, in a binary heap by finish time and then number."""

import numpy as np

from schedlab_core.compiled import Struct, array, inline_kernel, integer, small_kernel
from schedlab_core.records import NONE, Ints, Record, Records, record

FINISH = record("time task")


class Finishes(Struct):
    heap: Records = array(FINISH)
    count: int = integer()
    places: Ints = array()  # by task: where in the heap, or NONE

    def __init__(self, tasks: int) -> None:
        super().__init__(heap=np.empty(tasks, FINISH), places=np.full(tasks, NONE))


@small_kernel
def expect(finishes: Finishes, task: int, time: int) -> None:
    finishes.count += 1
    _rise(finishes, finishes.count - 1, task, time)


@small_kernel
def withdraw(finishes: Finishes, task: int) -> None:
    """Take a task out, if it is in."""
    heap, place = finishes.heap, finishes.places[task]
    if place == NONE:
        return
    finishes.places[task] = NONE
    finishes.count -= 1
    count = finishes.count
    if place == count:
        return
    # Move the gap down to a leaf, and let the last entry rise from there.
    while 2 * place + 1 < count:
        child = 2 * place + 1
        sibling = heap[child + 1]
        child += (child + 1 < count) & _is_after(heap[child], sibling["task"], sibling["time"])
        _put(finishes, place, heap[child]["task"], heap[child]["time"])
        place = child
    _rise(finishes, place, heap[count]["task"], heap[count]["time"])


@inline_kernel
def _is_after(entry: Record, task: int, time: int) -> bool:
    later: bool = (entry["time"] > time) | ((entry["time"] == time) & (entry["task"] > task))
    return later


@inline_kernel
def _put(finishes: Finishes, place: int, task: int, time: int) -> None:
    finishes.heap[place]["time"], finishes.heap[place]["task"] = time, task
    finishes.places[task] = place


@inline_kernel
def _rise(finishes: Finishes, place: int, task: int, time: int) -> None:
    while place:
        parent = finishes.heap[(place - 1) >> 1]
        if not _is_after(parent, task, time):
            break
        _put(finishes, place, parent["task"], parent["time"])
        place = (place - 1) >> 1
    _put(finishes, place, task, time)
