"""What a queue order is asked, and what it must provide."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from schedlab_core.compiled import Entry, Hook, Struct, array, integer, nested, real
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import Ints
from schedlab_core.scheduling.parts.view import View


class Ranking(Struct):
    """Tasks go by their queue's rank, then their own key, then their number: the least first."""

    view: View = nested(View)
    task: int = integer()
    keys: Ints = array()  # by task
    rekeyed: int = integer()  # set by an order that changed the keys of tasks already waiting
    reads_clock: int = integer()  # set by an order whose keys may change as time passes
    queue: int = integer()
    rank: float = real()

    def __init__(self, view: View) -> None:
        super().__init__(view=view, keys=np.zeros(len(view.tasks.rows), np.int64))


class Order(NamedTuple):
    """A queue order, made ready for one trial."""

    ranking: Ranking
    key: Hook | None = None
    """Sets the key of `task`, which is joining the queue."""
    rank: Hook | None = None
    """Sets `rank` for `queue`, one of whose tasks has started or stopped. It begins at 0."""
    refresh: Hook | None = None
    """Brings the keys of all waiting tasks up to date. It runs before a pass, if `reads_clock`."""


@dataclass(frozen=True)
class BuiltInOrder:
    prepare: Callable[[Ranking, Opening], Order]
    entries: tuple[Entry[Any], ...] = ()


def by_key(entry: Entry[Ranking]) -> BuiltInOrder:
    """An order that needs nothing but the view."""
    return BuiltInOrder(lambda ranking, _: Order(ranking, key=entry.bind(ranking)), (entry,))
