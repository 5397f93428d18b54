"""Calling a user's scheduler at each instant."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from schedlab_core.errors import TrialError
from schedlab_core.model.cluster import Cluster as ClusterState
from schedlab_core.plugins.errors import quote_line, where_it_returns
from schedlab_core.plugins.plugin import Plugin
from schedlab_core.plugins.views import Nodes
from schedlab_core.protocol.decisions import DECISION, MAX_IDLE_WAKES, Reply
from schedlab_core.protocol.opening import Opening
from schedlab_core.protocol.reasons import BLOCKED
from schedlab_core.records import Records
from schedlab_core.scheduling.parts.answers import make_planner, obstacle_words
from schedlab_core.scheduling.parts.view import open_window
from schedlab_core.scheduling.python.cluster import Cluster
from schedlab_core.scheduling.python.commands import NEXT_INSTANT, REJECT_WAITING, obey
from schedlab_core.scheduling.python.state import Commands
from schedlab_core.scheduling.scheduler import Obstacle, Scheduler


class PythonScheduler(Scheduler):
    """Runs a function or a class of the form that `@schedlab.scheduler` takes."""

    entries = (obey,)
    chooses_nodes = True

    def __init__(self, opening: Opening, plugin: Plugin) -> None:
        super().__init__(opening)
        empty = ClusterState(opening, accepted_models_only=bool(self.view.cluster.needs_model))
        may_decline = self._scorer.may_decline
        self._planner = make_planner(opening, self.view, empty, may_decline=may_decline)
        self._commands = Commands(self._planner, opening, empty)
        self._run_command = obey.bind(self._commands).run
        self._cluster = Cluster(opening, self._commands, self._obey, self._all_nodes)
        # The most that one command decides, and the two timers after it.
        self._most_rows = len(self.view.tasks.workers) + opening.task_count + 2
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

    def why_waiting(self, task: int) -> Obstacle:
        obstacle, words = super().why_waiting(task), None
        if self._explain:
            row = int(np.searchsorted(self._cluster.tasks.number, task))
            words = self.calls.call(self._own, self._explain, self._cluster, row)
        if not words and obstacle.reason == BLOCKED:
            words = (
                obstacle_words(self._planner, task)
                or "it fits, but the scheduler did not start it, or the policy refused"
            )
        return obstacle._replace(words=str(words or ""))

    def _consume_window(self) -> None:
        cluster, rejects = self._cluster, self.opening.scheduling.when_full == "reject"
        open_window(self.view)
        while self._obey(NEXT_INSTANT):
            cluster._begin_call()
            try:
                answer = self.calls.call(self._own, self._call, cluster)
            except Exception:
                if not self.view.placer.failed:  # or else the policy is to blame
                    raise
                return
            if answer is not None:
                self._check_answer(answer)
            if rejects:
                self._obey(REJECT_WAITING)
            if len(self.opening.downtime):
                cluster._wake_after_downtime()
            cluster._timers.decide()
            if cluster._timers.spins >= MAX_IDLE_WAKES:
                raise TrialError(
                    f"the scheduler {self._own.name!r} woke every microsecond, {MAX_IDLE_WAKES:,} "
                    f"times in a row up to {cluster.now_s:.12g} s; it must set a later timer "
                    f"({quote_line(*cluster._timer_line)})"
                )

    def _check_answer(self, answer: object) -> None:
        """A policy returns its scores, so a scheduler's author may well return an order."""
        if isinstance(answer, np.ndarray | list | range | Iterator):
            raise TrialError(
                f"the scheduler {self._own.name!r} returned {type(answer).__name__!r}, which "
                "decides nothing; pass it to cluster.run_in_order, or call cluster.start "
                f"({where_it_returns(self._own.target)})"
            )

    def _obey(self, command: int) -> bool:
        view = self.view
        if view.decision_count + self._most_rows > len(view.decisions):
            grown = np.empty(2 * (view.decision_count + self._most_rows), DECISION)
            grown[: view.decision_count] = view.decisions[: view.decision_count]
            view.decisions = grown
        self._commands.command = command
        done = bool(self._run_command())
        if view.placer.failed:
            raise self._failure()
        return done

    def _all_nodes(self) -> Nodes:
        return Nodes(self.calls.viewer, np.arange(len(self.opening.nodes)))
