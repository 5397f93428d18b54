"""All the times at which a Python scheduler wants to be called, as the protocol's two timers."""

import heapq

from schedlab_core.protocol.decisions import TICK, WAKE
from schedlab_core.scheduling.parts.view import View, set_timer
from schedlab_core.units import NEVER


class Timers:
    """Times are microseconds, and NEVER is no timer."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._times: list[int] = []  # a heap
        self._known: set[int] = set()  # the same times
        self.countdown = NEVER
        self.period = NEVER
        self.is_between_rounds = False
        """Then a task that waits has had no chance to start."""
        self.spins = 0
        """Calls in a row that asked for the very next microsecond."""
        self._period = NEVER  # as the engine has it
        self._agenda = view.cursor.agenda

    def keep_rounds(self, length: int, *, are_needed: bool) -> None:
        """Tick at the multiples of this length. The tick can only be set at one of those."""
        past = self._view.now % length
        self.is_between_rounds = bool(past)
        if not (are_needed and past):
            self.period = length if are_needed else NEVER
        elif self.period != length:
            self.add(min(self._view.now - past + length, NEVER))

    def add(self, time: int) -> None:
        if time not in self._known:
            self._known.add(time)
            heapq.heappush(self._times, time)

    def decide(self) -> None:
        """Tell the engine of what has changed at this instant."""
        now, times = self._view.now, self._times
        while times and times[0] <= now:
            self._known.remove(heapq.heappop(times))
        if self.countdown <= now:
            self.countdown = NEVER
        if (timer := min(self.countdown, times[0] if times else NEVER)) != self._agenda.timer:
            set_timer(self._view, WAKE, timer)
        self.spins = self.spins + 1 if timer == now + 1 or self.period == 1 else 0
        if self.period != self._period:
            self._period = self.period
            set_timer(self._view, TICK, min(now + self.period, NEVER))
