"""A plugin, and those that are loaded."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

PROVIDED = ("rng", "profile")
"""Arguments that schedlab fills in, if a plugin names them."""


@dataclass(frozen=True)
class Plugin:
    name: str
    target: Callable[..., Any]
    compiled: bool = False
    leading: int = 2
    """How many arguments schedlab passes by position."""

    @property
    def summary(self) -> str:
        return (self.target.__doc__ or "").strip().partition("\n")[0]

    @property
    def arguments(self) -> list[inspect.Parameter]:
        """Those after the leading ones; for a class, its constructor's."""
        try:
            arguments = list(inspect.signature(self.target).parameters.values())
        except ValueError:  # some callables that are written in C, such as an attrgetter, have none
            return []
        named = arguments if inspect.isclass(self.target) else arguments[self.leading :]
        return [one for one in named if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]

    @property
    def params(self) -> dict[str, Any]:
        return {one.name: one.default for one in self.arguments if one.name not in PROVIDED}


POLICIES: dict[str, Plugin] = {}
ORDERS: dict[str, Plugin] = {}
SCHEDULERS: dict[str, Plugin] = {}
