"""One trial's scheduler: it is given windows of events, and replies with decisions."""

from collections.abc import Callable
from functools import cached_property, partial
from time import perf_counter_ns

import numpy as np

from schedlab_core.compiled import Hook
from schedlab_core.errors import TrialError
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.fit import FITS
from schedlab_core.model.protocol import Ints, Opening, Records, Reply
from schedlab_core.model.settings import Policy
from schedlab_core.model.verdicts import reasons_against
from schedlab_core.policies import registry
from schedlab_core.policies.base import Choice, Scorer
from schedlab_core.policies.plugin import ORDERS, POLICIES
from schedlab_core.policies.plugin_calls import PluginCalls
from schedlab_core.scheduling.instants import BAD_EVENT, DONE, decide_window
from schedlab_core.scheduling.opening_checks import check_opening
from schedlab_core.scheduling.state import SchedulerState
from schedlab_core.scheduling.waiting import next_task, rewind


class Scheduler:
    """Raises InputError for an unknown policy or parameter, and TrialError for all else."""

    def __init__(self, opening: Opening) -> None:
        check_opening(opening)
        registry.check_policy(Policy(name=opening.policy, params=opening.params))
        registry.check_order(opening.scheduling.order)
        self._opening = opening
        self._errors: list[BaseException] = []
        self._plugin = POLICIES.get(opening.policy)
        choosy = not self._plugin and registry.built_in(opening.policy).accepted_models_only
        self._choice = Choice(Cluster(opening, accepted_models_only=choosy))
        self._state = SchedulerState(opening, self._choice, self._scorer(), self._hopeless(choosy))
        if order := ORDERS.get(opening.scheduling.order):
            self._state.find_key = self._calls.order(
                order, partial(setattr, self._state, "order_key")
            )
        self._runs_python = bool(order or (self._plugin and not self._plugin.compiled))
        self._decide = decide_window.bind(self._state).run

    @property
    def plugin_calls(self) -> int:
        """Rises each time that a plugin's code returns."""
        return self._calls.count if self._runs_python else 0

    def decide(self, window: Records) -> Reply:
        """The reply's decisions are valid until the next call."""
        state = self._state
        state.events = window
        started = perf_counter_ns()
        outcome = self._decide()
        elapsed = perf_counter_ns() - started
        if outcome != DONE:
            raise self._failure(outcome)
        return Reply(state.consumed, state.decisions[: state.decision_count], elapsed)

    def watch(self, observer: Callable[[Choice], None]) -> None:
        """From now on score every node that fits, and show each answer to the observer."""
        placer = self._state.placer
        policy = placer.policy

        def observed() -> int:
            outcome = policy.run()
            observer(self._choice)
            return outcome

        placer.policy, placer.slots = Hook.of_python(observed, self._errors), placer.slots[:0]

    @property
    def cluster(self) -> Cluster:
        return self._choice.cluster

    def first_waiting(self) -> int:
        rewind(self._state.waiting)
        return int(next_task(self._state.waiting))

    @cached_property
    def _calls(self) -> PluginCalls:
        return PluginCalls(self._opening, self._choice, self._errors)

    def _scorer(self) -> Scorer:
        if self._plugin:
            return self._calls.scorer(self._plugin)
        opening, definition = self._opening, registry.built_in(self._opening.policy)
        params = definition.params.model_validate(opening.params)
        return definition.prepare(self._choice, opening, params)

    def _hopeless(self, choosy: bool) -> Ints:
        """The requests that fit the idle cluster only on GPU models that the policy never takes."""
        if choosy and self._opening.gpu_shortfall != "forbid":
            return np.where(reasons_against(self._choice.cluster) == FITS, 0, 1)
        return np.zeros(len(self._opening.requests), np.int64)

    def _failure(self, outcome: int) -> BaseException:
        if self._errors:
            return self._errors[0]
        if outcome == BAD_EVENT:
            return TrialError(
                f"event {self._state.at_event} of a window is missing, out of range, or at odds "
                "with earlier ones"
            )
        if self._plugin:
            what = "raised or gave" if self._plugin.compiled else "returned"
            return self._calls.wrong(self._plugin, f"{what} a score of NaN")
        return TrialError(f"the policy {self._opening.policy!r} gave a score of NaN")
