"""A user's scheduler: a function or a class of the form that `@schedlab.scheduler` takes."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from schedlab_core.errors import TrialError
from schedlab_core.plugins.errors import quote_line, where_it_returns
from schedlab_core.plugins.plugin import Plugin
from schedlab_core.protocol.decisions import Reply
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import Records
from schedlab_core.scheduling.python.cluster import Cluster
from schedlab_core.scheduling.python.scheduler import PythonScheduler


class PluginScheduler(PythonScheduler):
    def __init__(self, opening: Opening, plugin: Plugin) -> None:
        super().__init__(opening)
        self._own = plugin
        # `prepare` copies what it is given, so state that is kept in a default stays in its trial.
        mutable = {
            name: default
            for name, default in plugin.params.items()
            if isinstance(default, list | dict | set | deque)
        }
        prepared = self.calls.prepare(plugin, mutable | opening.scheduler_params, "scheduler")
        self._call = getattr(prepared, "decide", prepared)
        self._explain = getattr(prepared, "why_waiting", None)

    def decide(self, window: Records) -> Reply:
        reply = super().decide(window)
        filename, line = self._cluster._timer_line
        return reply._replace(timer_source=quote_line(filename, line)) if line else reply

    def schedule(self, cluster: Cluster) -> None:
        answer = self.calls.call(self._own, self._call, cluster)
        # A policy returns its scores, so a scheduler's author may well return an order.
        if answer is not None and isinstance(answer, np.ndarray | list | range | Iterator):
            raise TrialError(
                f"the scheduler {self._own.name!r} returned {type(answer).__name__!r}, which "
                "decides nothing; pass it to cluster.run_in_order, or call cluster.start "
                f"({where_it_returns(self._own.target)})"
            )

    def explain(self, cluster: Cluster, task: int) -> str:
        words = self._explain and self.calls.call(self._own, self._explain, cluster, task)
        return str(words or "")
