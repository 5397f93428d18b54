"""A queue order that a plugin defines."""

import math
import struct
from collections.abc import Callable
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from schedlab_core.errors import TrialError
from schedlab_core.plugins.calls import PluginCalls
from schedlab_core.plugins.plugin import Plugin
from schedlab_core.protocol.opening import Opening
from schedlab_core.scheduling.orders.base import Order, Ranking
from schedlab_core.scheduling.parts.tasks import WAITING

if TYPE_CHECKING:
    from schedlab_core.scheduling.orders.labels import Labels

_EXACT = 2**53
"""A float holds every whole number up to this."""
_FLOAT, _INTEGER = struct.Struct("<d"), struct.Struct("<q")


def plugin_order(plugin: Plugin, ranking: Ranking, opening: Opening, calls: PluginCalls) -> Order:
    keys = _Keys(plugin, ranking, opening, calls)
    return Order(ranking, key=calls.hook(keys.add), refresh=calls.hook(keys.refresh))


class _Keys:
    """Asks the plugin for keys, and gives the ranking integers that sort as they do.

    While every key is a float, its bits serve. From the first that is not, `Labels` do.
    Invariant: `_known` has the key of each waiting task, and any `_labels` have all of `_known`.
    """

    def __init__(
        self, plugin: Plugin, ranking: Ranking, opening: Opening, calls: PluginCalls
    ) -> None:
        self._plugin, self._ranking, self._calls, self._view = plugin, ranking, calls, ranking.view
        self._key_of: Callable[..., Any] = calls.prepare(plugin, opening.order_params, "scheduler")
        self._source = calls.viewer.task_source()
        rows = ranking.view.tasks.rows
        # A memoryview gives one number several times as fast as an array does.
        self._integers, self._state = ranking.keys.data, rows["state"].data
        self._request, self._submit = rows["request"].data, rows["submit"].data
        self._estimate, self._time_held = rows["estimate"].data, rows["time_held"].data
        self._known: dict[int, Any] = {}
        self._forget_at = 0
        self._labels: Labels | None = None
        self._asked_at: dict[int, int] = {}  # by task, since the plugin first read the clock

    def add(self) -> int:
        """Key the task that is joining the queue."""
        ranking, known = self._ranking, self._known
        number = ranking.task
        if len(known) > self._forget_at:
            self._forget_those_gone()
        if self._labels and number in known:
            self._labels.remove((known[number], number))
        known[number] = key = self._ask(number, self._view.now)
        if self._labels:
            try:
                self._labels.add((key, number))
            except TypeError as error:
                raise self._unlike(error, number) from None
        elif type(key) is float:
            self._integers[number] = _in_same_order(key)
        else:
            self._rank_all(number)
        return 0

    def refresh(self) -> int:
        """Ask again for each waiting task that was not asked at this instant."""
        self._labels = None
        self._forget_those_gone()
        now, known = self._view.now, self._known
        for number in sorted(known):
            if self._asked_at.get(number) != now:
                known[number] = self._ask(number, now)
        self._rank_all(max(known, default=0))
        return 0

    def _ask(self, number: int, now: int) -> Any:
        calls, source, submit = self._calls, self._source, self._submit[number]
        task = calls.viewer.make_task(
            number,
            self._request[number],
            submit,
            self._estimate[number],
            now - submit - self._time_held[number],
            now,
            source,
        )
        answer = calls.call(self._plugin, self._key_of, task)
        if source.clock_was_read:
            self._ranking.reads_clock, self._asked_at[number] = 1, now
        if type(answer) is float and not math.isnan(answer):
            return answer
        try:
            return _plain(answer, is_whole_key=True)
        except ValueError as error:
            raise self._wrong(f"returned {answer!r:.60}, {error}", number) from None

    def _rank_all(self, last_asked: int) -> None:
        known = self._known
        if all(type(key) is float for key in known.values()):
            for number, key in known.items():
                self._integers[number] = _in_same_order(key)
        else:
            from schedlab_core.scheduling.orders.labels import Labels  # slow to import

            try:
                self._labels = Labels(self._integers, zip(known.values(), known, strict=True))
            except TypeError as error:
                raise self._unlike(error, last_asked) from None
        self._ranking.rekeyed = 1

    def _forget_those_gone(self) -> None:
        """Called when the keys have doubled, so it costs each task a constant."""
        for number in [number for number in self._known if self._state[number] != WAITING]:
            key = self._known.pop(number)
            self._asked_at.pop(number, None)
            if self._labels:
                self._labels.remove((key, number))
        self._forget_at = 2 * len(self._known) + 64

    def _unlike(self, error: TypeError, number: int) -> TrialError:
        return self._wrong(f"returned keys that cannot be compared ({error})", number)

    def _wrong(self, what: str, number: int) -> TrialError:
        return self._calls.wrong(self._plugin, what, number, self._view.now)


def _plain(key: Any, is_whole_key: bool = False) -> Any:
    """The key in Python's own types, which compare exactly. Raises ValueError if it is none."""
    if isinstance(key, tuple):
        return tuple([part if type(part) is int else _plain(part) for part in key])
    if isinstance(key, np.generic):
        key = key.item()
    if isinstance(key, float):
        if math.isnan(key):
            raise ValueError("but NaN has no place in an order (a blank cell is NaN)")
        return float(key)
    if isinstance(key, int):
        return float(key) if is_whole_key and abs(key) <= _EXACT else key
    if isinstance(key, Real) or (isinstance(key, str) and not is_whole_key):
        return key
    raise ValueError("not a number or a tuple of numbers and texts")


def _in_same_order(number: float) -> int:
    """An integer that sorts as the float does."""
    bits: int = _INTEGER.unpack(_FLOAT.pack(abs(number)))[0]
    return bits if number >= 0 else -bits
