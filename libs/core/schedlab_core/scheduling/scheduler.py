"""What every scheduler is: it is given windows of events, and replies with decisions."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from time import perf_counter_ns
from typing import Any, ClassVar, NamedTuple

import numpy as np

from schedlab_core.compiled import Entry, Hook
from schedlab_core.errors import TrialError
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.fit import FITS
from schedlab_core.model.verdicts import reasons_against
from schedlab_core.plugins.calls import PluginCalls
from schedlab_core.plugins.plugin import POLICIES
from schedlab_core.plugins.policies import check_policy
from schedlab_core.policies.base import Choice, NoParams, Scorer
from schedlab_core.policies.registry import built_in
from schedlab_core.protocol.decisions import Reply
from schedlab_core.protocol.opening import Opening
from schedlab_core.protocol.reasons import BLOCKED
from schedlab_core.records import NONE, Ints, Records
from schedlab_core.scheduling.parts.opening_checks import check_opening
from schedlab_core.scheduling.parts.tasks import Tasks
from schedlab_core.scheduling.parts.view import View
from schedlab_core.settings.section import Section
from schedlab_core.settings.trial import Policy


class Obstacle(NamedTuple):
    """Why a task waits."""

    reason: int
    ahead: int = NONE
    """The task that holds it back, if one does."""
    words: str = ""
    """The scheduler's own reason, in place of that of the code."""


class Standing(NamedTuple):
    """A waiting task's priority, under a scheduler that works one out."""

    priority: int
    parts: dict[str, float]
    """What it is the sum of, by the scheduler's own names."""
    place: int
    """In the queue, from 1."""
    waiting: int


class Scheduler(ABC):
    """One trial's scheduler. The first line of a subclass's docstring is what users read of it.

    Raises InputError for an unknown name or parameter, and TrialError for all else.
    """

    params: ClassVar[type[Section]] = NoParams
    features: ClassVar[frozenset[str]] = frozenset()
    """Those of the protocol that it uses."""
    entries: ClassVar[tuple[Entry[Any], ...]] = ()
    """Its kernels, so that they can be compiled ahead."""
    chooses_nodes: ClassVar[bool] = False
    """Whether it may put a task's workers on nodes in any order, whatever the policy."""

    def __init__(self, opening: Opening) -> None:
        check_opening(opening)
        check_policy(Policy(name=opening.policy, params=opening.params))
        self.opening = opening
        self._errors: list[BaseException] = []
        self._plugin = POLICIES.get(opening.policy)
        choosy = not self._plugin and built_in(opening.policy).accepted_models_only
        self._choice = Choice(Cluster(opening, accepted_models_only=choosy))
        self._scorer = self._make_scorer()
        tasks = Tasks(opening, fills=self._scorer.fills and not self.chooses_nodes)
        self.view = View(tasks, self._choice, self._scorer, self._hopeless(choosy))

    @abstractmethod
    def _consume_window(self) -> object:
        """Work through the window, as the view's module shows."""

    def decide(self, window: Records) -> Reply:
        """The reply's decisions are valid until the next call."""
        view = self.view
        view.cursor.events = window
        started = perf_counter_ns()
        self._consume_window()
        elapsed = perf_counter_ns() - started
        if view.placer.failed or view.bad_event or not view.consumed:
            raise self._failure()
        return Reply(view.consumed, view.decisions[: view.decision_count], elapsed)

    def why_waiting(self, task: int) -> Obstacle:
        """Asked between two windows, of a task that waits."""
        request = self.view.tasks.rows[task : task + 1]["request"]
        reason = int(reasons_against(self.view.cluster, request)[0])
        return Obstacle(BLOCKED if reason == FITS else reason)

    def standing(self, task: int) -> Standing | None:
        """Asked between two windows, of a task that waits or has just started."""
        return None

    @property
    def steps(self) -> int:
        """Rises at each instant, and when a plugin's Python returns. Any thread may read it."""
        return self.view.now + (self.calls.count if "calls" in vars(self) else 0)

    def watch(self, observer: Callable[[Choice], None]) -> None:
        """From now on score every node that fits, and show each answer to the observer."""
        placer = self.view.placer
        policy = placer.policy

        def observed() -> int:
            outcome = policy.run()
            observer(self._choice)
            return outcome

        placer.policy, placer.slots = Hook.of_python(observed, self._errors), placer.slots[:0]

    @cached_property
    def calls(self) -> PluginCalls:
        return PluginCalls(self.opening, self._choice, self._errors)

    def _make_scorer(self) -> Scorer:
        if self._plugin:
            return self.calls.scorer(self._plugin)
        definition = built_in(self.opening.policy)
        params = definition.params.model_validate(self.opening.params)
        scorer = definition.prepare(self._choice, self.opening, params)
        return scorer._replace(fills=definition.fills)

    def _hopeless(self, choosy: bool) -> Ints:
        """The requests that fit the idle cluster only on GPU models that the policy never takes."""
        if choosy and self.opening.gpu_shortfall != "forbid":
            return np.where(reasons_against(self._choice.cluster) == FITS, 0, 1)
        return np.zeros(len(self.opening.requests), np.int64)

    def _failure(self) -> BaseException:
        if self._errors:
            return self._errors[0]
        if not self.view.placer.failed:
            return TrialError(
                f"event {self.view.cursor.at} of a window is missing, out of range, or at odds "
                "with earlier ones"
            )
        if self._plugin:
            what = "raised or gave" if self._plugin.compiled else "returned"
            return self.calls.wrong(self._plugin, f"{what} a score of NaN")
        return TrialError(f"the policy {self.opening.policy!r} gave a score of NaN")
