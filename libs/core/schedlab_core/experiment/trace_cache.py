"""Parsed files that outlast a run. They are known by content, so none can be stale."""

from collections.abc import Collection, Hashable
from typing import NamedTuple, TypeAlias

from schedlab_core.memory import MemoryLimit
from schedlab_core.slurm.entries import Exports
from schedlab_core.traces.trace import Trace

_RUNS_KEPT = 3
"""A trace that none of this many last runs used is dropped."""
KEPT_SHARE = 1 / 8
"""Of the limit on memory: the most that is kept from one run for the next."""


class Parsed(NamedTuple):
    content: Trace | Exports
    reading: int = 0
    """The bytes that reading it took, at the peak."""

    @property
    def size(self) -> int:
        """The bytes that it keeps."""
        if isinstance(self.content, Exports):
            return self.reading
        return int(self.content.table.get_total_buffer_size())


Key: TypeAlias = tuple[str, Hashable]
"""A file's SHA-256, and how it is read."""


class TraceCache:
    """Threads may share one. It has no lock, which a fork could copy while it is held."""

    def __init__(self) -> None:
        self._entries: dict[Key, tuple[Parsed, int]] = {}  # each with the run of its last use
        self._runs = 0

    def get(self, key: Key) -> Parsed | None:
        if (entry := self._entries.get(key)) is None:
            return None
        self.put(key, entry[0])
        return entry[0]

    def put(self, key: Key, parsed: Parsed) -> None:
        self._entries[key] = parsed, self._runs

    def of_files(self, sha256s: Collection[str]) -> dict[Key, Parsed]:
        entries = self._entries.copy().items()
        return {key: parsed for key, (parsed, _) in entries if key[0] in sha256s}

    def end_run(self, limit: MemoryLimit) -> None:
        """Drop what has gone unused, and then the oldest until the rest is a share of the limit."""
        self._runs += 1
        room = limit.most * KEPT_SHARE
        newest_first = sorted(self._entries.copy().items(), key=lambda item: -item[1][1])
        for key, (parsed, run) in newest_first:
            size = parsed.size
            if run < self._runs - _RUNS_KEPT or size > room:
                self._entries.pop(key, None)
            else:
                room -= size

    def clear(self) -> None:
        self._entries.clear()
