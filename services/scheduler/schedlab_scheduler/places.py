"""Who gets a replica's places. When they are scarce, turns go by user and then by run."""

import itertools
import time
from collections.abc import Collection
from typing import NamedTuple

_PATIENCE_S = 0.3
"""A simulator that was told `busy` asks again within half of this."""
_TURNS_KEPT = 1000


class Claim(NamedTuple):
    user: str
    run: str
    plugin: str | None
    """The plugin whose limit of processes the trial counts against, if it needs one."""


class Places:
    def __init__(self, trials: int, plugin_trials: int) -> None:
        self._trials, self._plugin_trials = trials, plugin_trials
        self._waiting: dict[Claim, float] = {}
        """When each last asked."""
        self._turns: dict[object, int] = {}
        """The latest of users and of their runs, oldest first."""
        self._numbers = itertools.count(1)

    def grant(self, claim: Claim, held: Collection[Claim]) -> bool:
        now = time.monotonic()
        self._waiting = {each: at for each, at in self._waiting.items() if now - at < _PATIENCE_S}
        free = self._free_for(claim, held)
        ahead = (
            each
            for each in self._waiting
            if each.plugin == claim.plugin
            and self._latest_turns(each) < self._latest_turns(claim)
            and self._free_for(each, held) > 0
        )
        if free <= 0 or free <= sum(1 for _ in ahead):
            self._waiting[claim] = now
            return False
        self._waiting.pop(claim, None)
        for whose in ((claim.plugin, claim.user), claim):
            self._turns.pop(whose, None)
            self._turns[whose] = next(self._numbers)
        while len(self._turns) > _TURNS_KEPT:
            del self._turns[next(iter(self._turns))]
        return True

    def _latest_turns(self, claim: Claim) -> tuple[int, int]:
        return self._turns.get((claim.plugin, claim.user), 0), self._turns.get(claim, 0)

    def _free_for(self, claim: Claim, held: Collection[Claim]) -> int:
        """The last quarter is for runs that have no trial here, and half of that for such users."""
        free = self._trials - len(held)
        if any(each.run == claim.run for each in held):
            free -= self._trials // 4
        elif any(each.user == claim.user for each in held):
            free -= self._trials // 8
        if claim.plugin is None:
            return free
        return min(free, self._plugin_trials - sum(each.plugin == claim.plugin for each in held))
