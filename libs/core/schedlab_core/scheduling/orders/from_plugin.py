"""A queue order that a plugin defines."""

from functools import partial

from schedlab_core.compiled import Hook
from schedlab_core.plugins.calls import PluginCalls
from schedlab_core.plugins.plugin import Plugin
from schedlab_core.protocol.opening import Opening
from schedlab_core.scheduling.orders.base import Order, Ranking
from schedlab_core.scheduling.parts.placement import present


def plugin_order(plugin: Plugin, ranking: Ranking, opening: Opening, calls: PluginCalls) -> Order:
    def store(key: int) -> None:
        ranking.keys[ranking.task] = key

    ask: Hook = calls.order(plugin, store, partial(_present, ranking))
    return Order(ranking, key=ask)


def _present(ranking: Ranking) -> None:
    present(ranking.view, ranking.task)
