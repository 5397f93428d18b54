"""Calling a trial's plugins from the compiled pass, and checking what they return."""

import copy
import inspect
import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from schedlab_core.compiled import Entry, Hook
from schedlab_core.errors import InputError, TrialError
from schedlab_core.inputs import Stream, random_stream
from schedlab_core.plugins.errors import describe_exception, filename_of, where_it_returns
from schedlab_core.plugins.plugin import Plugin
from schedlab_core.plugins.views import Candidates, Viewer
from schedlab_core.policies.base import Choice, Scorer
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE
from schedlab_core.units import MICROS, MILLI


class PluginCalls:
    def __init__(self, opening: Opening, choice: Choice, errors: list[BaseException]) -> None:
        self.count = 0
        self.invoke: Callable[..., Any] = operator.call
        """Every call of a plugin's code goes through this, so that a profile can measure it."""
        self._opening, self._choice, self._errors = opening, choice, errors
        self.viewer = Viewer(opening, choice)

    def prepare(self, plugin: Plugin, given: dict[str, Any], stream: Stream) -> Any:
        """The plugin's function with its parameters filled in, or an instance of its class."""
        # A copy, or what a plugin does to a list would reach later trials and the manifest.
        params = plugin.params_with(copy.deepcopy(given))
        named = {one.name for one in plugin.arguments}
        if "rng" in named:
            params["rng"] = random_stream(self._opening.seed, stream)
        if "profile" in named:
            params["profile"] = self.viewer.profile()
        prepared = partial(plugin.target, **params) if params else plugin.target
        return self.call(plugin, prepared) if inspect.isclass(plugin.target) else prepared

    def scorer(self, plugin: Plugin) -> Scorer:
        if plugin.compiled:
            params = plugin.params_with(self._opening.params)
            values = tuple(_frozen(plugin, name, value) for name, value in params.items())
            return Scorer(
                _compiled(plugin, values).bind(self._choice),
                local=True,
                may_decline=True,
                reads_whole_request=True,
            )
        score = self.prepare(plugin, self._opening.params, "policy")
        if inspect.isclass(plugin.target):
            score = score.score
        hook = self.hook(partial(self._score, plugin, score))
        return Scorer(
            hook, per_task=True, picks_device=True, may_decline=True, reads_whole_request=True
        )

    def hook(self, function: Callable[[], int]) -> Hook:
        """A hook by which kernels call the function. What it raises fails the trial."""
        return Hook.of_python(function, self._errors)

    def wrong(self, plugin: Plugin, what: str, task: int = NONE, now: int = 0) -> TrialError:
        """The error for a plugin's bad answer; by default, about the latest task to place."""
        if task == NONE:
            task, now = self._choice.task, self._choice.now
        return TrialError(
            f"the plugin {plugin.name!r} {what}, for task number {task} at "
            f"{now / MICROS:g} s ({where_it_returns(plugin.target)})"
        )

    def call(self, plugin: Plugin, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self.invoke(function, *arguments)
        except (Exception, SystemExit) as error:
            text = describe_exception(error, filename_of(plugin.target))
            raise TrialError(f"the plugin {plugin.name!r} raised {text}") from error
        finally:
            self.count += 1

    def _score(self, plugin: Plugin, score: Callable[..., Any]) -> int:
        choice, viewer = self._choice, self.viewer
        count = choice.count
        answer, devices = (
            self.call(
                plugin, score, Candidates(viewer, choice.candidates[:count].copy()), viewer.task()
            ),
            None,
        )
        if type(answer) is tuple and len(answer) == 2 and np.ndim(answer[0]):
            answer, devices = answer
        choice.scores[:count] = self._array(plugin, answer, "score", "biuf")
        if devices is None:
            choice.devices[:count] = NONE
        else:
            choice.devices[:count] = self._array(plugin, devices, "device", "iu")
            self._check_device(plugin)
        return 0

    def _array(self, plugin: Plugin, values: Any, what: str, kinds: str) -> Any:
        try:
            array = np.asarray(values)
        except ValueError:
            array = np.asarray(None)
        if array.dtype.kind not in kinds:
            number = "a number" if "f" in kinds else "an integer"
            raise self.wrong(plugin, f"returned {values!r:.60} where each {what} is {number}")
        if array.shape != (count := self._choice.count,):
            raise self.wrong(
                plugin, f"returned the shape {array.shape}, not a {what} for each of {count} nodes"
            )
        return array

    def _check_device(self, plugin: Plugin) -> None:
        choice = self._choice
        cluster, best = choice.cluster, int(choice.scores[: choice.count].argmax())
        node, device = choice.candidates[best], choice.devices[best]
        share = cluster.requests[choice.request]["gpu_share"]
        if not 0 < share < MILLI or device == NONE or not choice.scores[best] > -np.inf:
            return
        shares = cluster.shares[node]
        if shares.max() >= share and not (0 <= device < len(shares) and shares[device] >= share):
            name = self._opening.node_names[node]
            raise self.wrong(plugin, f"chose device {device} of {name!r}, which lacks the room")


def _frozen(plugin: Plugin, name: str, value: Any) -> Any:
    """A parameter as a constant of compiled code."""
    try:
        frozen = tuple(map(float, value)) if isinstance(value, list | tuple) else value
        hash(frozen)
    except (TypeError, ValueError):
        raise InputError(
            f"the parameter {name} of the compiled policy {plugin.name!r} is {value!r:.60}; "
            "give a number or a list of numbers"
        ) from None
    return frozen


@cache
def _compiled(plugin: Plugin, values: tuple[Any, ...]) -> Entry[Choice]:
    from schedlab_core.compiled import users_kernel

    score_node = users_kernel(plugin.target)

    def score_plugin(choice: Choice) -> int:
        request = choice.cluster.requests[choice.request]
        for at in range(choice.count):
            node = choice.cluster.nodes[choice.candidates[at]]
            choice.scores[at] = score_node(node, request, *values)
        return 0

    entry = Entry(score_plugin, cached=False)
    try:
        entry.compile()
    except Exception as error:
        raise TrialError(
            f"Numba cannot compile the plugin {plugin.name!r} "
            f"({where_it_returns(plugin.target)}): {_gist(error)}"
        ) from error
    return entry


def _gist(error: Exception) -> str:
    """Numba nests its messages; the cause is the line after the last that names a pipeline."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    failed = [at for at, line in enumerate(lines[:-1]) if "Failed in" in line]
    return lines[failed[-1] + 1] if failed else " ".join(lines[:2])
