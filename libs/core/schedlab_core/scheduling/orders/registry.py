"""Every queue order by name: those built in, and those that plugins add."""

import importlib
from typing import TYPE_CHECKING, Any

from schedlab_core.errors import InputError, suggest
from schedlab_core.plugins.plugin import ORDERS
from schedlab_core.plugins.policies import PolicyInfo, check_params

if TYPE_CHECKING:
    from schedlab_core.scheduling.orders.base import BuiltInOrder

BUILT_IN_ORDERS = ("fifo", "sjf", "priority", "fair")
"""Each names the file that holds its ORDER."""


def built_in_order(name: str) -> "BuiltInOrder":
    definition: BuiltInOrder = importlib.import_module(f"{__package__}.{name}").ORDER
    return definition


def plugin_orders() -> list[str]:
    return list(ORDERS)


def check_order(name: str, params: dict[str, Any] | None = None) -> None:
    if name not in (known := [*BUILT_IN_ORDERS, *ORDERS]):
        raise InputError(
            f"there is no queue order {name!r}; {suggest(name, known)} "
            "(an order of your own needs --plugin FILE)"
        )
    defaults = ORDERS[name].params if params and name in ORDERS else {}
    check_params(PolicyInfo(name, "", defaults), params or {}, None)
