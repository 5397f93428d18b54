"""A plugin, and those that are loaded."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from schedlab_core.units import SECONDS_PER, parse_quantity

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

    def params_with(self, given: dict[str, Any]) -> dict[str, Any]:
        """Its defaults under those given. A time such as `round_s: 5m` becomes seconds."""
        defaults = self.params
        params = defaults | given
        for name, value in given.items():
            if not isinstance(defaults.get(name), str):
                params[name] = _with_infinities(value)
            if name.endswith("_s") and isinstance(defaults.get(name), int | float):
                with suppress(ValueError):  # other text is the plugin's to judge
                    params[name] = parse_quantity(params[name], SECONDS_PER, "5m")
        return params


def _with_infinities(value: Any) -> Any:
    """An experiment holds infinity as text, since JSON has no number for it."""
    if isinstance(value, str):
        return float(value) if value in ("inf", "-inf") else value
    if type(value) is list:
        return [_with_infinities(item) for item in value]
    if type(value) is dict:
        return {key: _with_infinities(item) for key, item in value.items()}
    return value


POLICIES: dict[str, Plugin] = {}
ORDERS: dict[str, Plugin] = {}
SCHEDULERS: dict[str, Plugin] = {}
