"""Parsed files that outlast a run. They are known by content, so none can be stale."""

from collections.abc import Hashable
from typing import NamedTuple

from schedlab_core.memory import MemoryLimit
from schedlab_core.traces.trace import Trace

_RUNS_KEPT = 3
"""A trace that none of this many last runs used is dropped."""
KEPT_SHARE = 1 / 8
"""Of the limit on memory: the most that is kept from one run for the next."""


class Parsed(NamedTuple):
    trace: Trace
    reading: int = 0
    """The bytes that reading it took, at the peak."""


class TraceCache:
    """Threads may share one. It has no lock, which a fork could copy while it is held."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[Parsed, int]] = {}  # each with the run of its last use
        self._runs = 0

    def get(self, key: Hashable) -> Parsed | None:
        if (entry := self._entries.get(key)) is None:
            return None
        self.put(key, entry[0])
        return entry[0]

    def put(self, key: Hashable, parsed: Parsed) -> None:
        self._entries[key] = parsed, self._runs

    def end_run(self, limit: MemoryLimit) -> None:
        """Drop what has gone unused, and then the oldest until the rest is a share of the limit."""
        self._runs += 1
        room = limit.most * KEPT_SHARE
        newest_first = sorted(self._entries.copy().items(), key=lambda item: -item[1][1])
        for key, (parsed, run) in newest_first:
            size = parsed.trace.table.get_total_buffer_size()
            if run < self._runs - _RUNS_KEPT or size > room:
                self._entries.pop(key, None)
            else:
                room -= size

    def clear(self) -> None:
        self._entries.clear()
