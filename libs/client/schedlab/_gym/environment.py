"""`schedlab:Scheduling-v0`."""

import operator
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, SupportsIndex, TypeAlias

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box, Discrete
from gymnasium.utils import EzPickle
from numpy.typing import NDArray

from schedlab._api.tables import open_with_tables, plugin_paths
from schedlab._gym.choice import choose_trial
from schedlab._local.check import check_opening
from schedlab_core.admission.check import Limits, admit_trial
from schedlab_core.episode import COSTS, Episode
from schedlab_core.errors import InputError, suggest
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import TrialSpec
from schedlab_core.memory import local_limit
from schedlab_core.plugins.loading import load_plugins
from schedlab_core.scheduling.agent.state import CLUSTER_FEATURES, TASK_FEATURES, observation_size

Observation: TypeAlias = NDArray[np.float32]
Info: TypeAlias = dict[str, Any]

_MOST_SLOTS = 4096
_SEED_LIMIT = 2**63


class SchedulingEnv(gymnasium.Env[Observation, Any], EzPickle):
    """A trial in which an agent picks the waiting task that starts next, or waits.

    Args:
        experiment: As for `schedlab.run`, like `overrides`, `nodes`, `tasks` and `plugins`.
        scenario: Which to run, if the experiment has several that differ for an agent. Of a
            calibration's models, the first is taken.
        policy: What places the tasks: a label of the experiment's, or any policy's name.
        slots: How many of the waiting tasks the agent sees, and picks from.
        reward: `wait` or `jct`, for minus the tasks' total in hours, or `rejected`, for minus
            their number. By default `wait`, or `rejected` under `when_full: reject`.

    Raises:
        InputError: The experiment or an argument is wrong.
    """

    task_features = TASK_FEATURES
    cluster_features = CLUSTER_FEATURES

    def __init__(
        self,
        experiment: str | os.PathLike[str] | Mapping[str, Any],
        *,
        overrides: Mapping[str, Any] | None = None,
        nodes: object = None,
        tasks: object = None,
        speeds: object = None,
        plugins: Sequence[str | os.PathLike[str]] = (),
        scenario: str | None = None,
        policy: str | None = None,
        slots: int = 16,
        reward: str | None = None,
        render_mode: None = None,
    ) -> None:
        EzPickle.__init__(
            self,
            experiment,
            overrides=overrides,
            nodes=nodes,
            tasks=tasks,
            speeds=speeds,
            plugins=plugins,
            scenario=scenario,
            policy=policy,
            slots=slots,
            reward=reward,
        )
        if not isinstance(slots, int | np.integer) or not 1 <= slots <= _MOST_SLOTS:
            raise InputError(f"slots is {slots!r}; give a whole number from 1 to {_MOST_SLOTS:,}")
        load_plugins(plugin_paths(plugins))
        with tempfile.TemporaryDirectory(prefix="schedlab-") as scratch:
            source = open_with_tables(experiment, overrides, nodes, tasks, speeds, Path(scratch))
            self._trial = choose_trial(source.plan, scenario, policy)
            self._builder = InputBuilder(source.files, local_limit())
            admit_trial(self._trial, self._builder, Limits(local_limit()))  # reads every file
        check_opening(self._trial, self._builder)
        if self._trial.experiment.model.decision_time_scale:
            raise self._trial.point.draft.error(
                ("model", "decision_time_scale"), "an agent's time is not measured; set it to 0"
            )
        self._slots, self._reward = int(slots), _choose_reward(self._trial, reward)
        self._episode: Episode | None = None
        self._mask: NDArray[np.int8] | None = None
        self.observation_space = Box(0, 1, (observation_size(self._slots),), np.float32)
        self.action_space = Discrete(self._slots + 1)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        """Begin that seed's trial. With no seed, one is drawn, and `info["seed"]` tells it."""
        if options:
            raise InputError(f"reset takes no options, and was given {options!r:.60}")
        super().reset(seed=seed)
        if seed is None:
            seed = int(self.np_random.integers(_SEED_LIMIT))
        elif seed >= _SEED_LIMIT:
            raise InputError(f"seed is {seed}; give one below 2**63")
        self.close()  # first, so that two trials are never in memory
        inputs = self._builder.build(replace(self._trial, seed=seed))
        self._episode = episode = Episode(inputs, self._slots, self._reward)
        self._mask = episode.mask
        info = {"action_mask": episode.mask.copy(), "time_s": episode.time_s, "seed": seed}
        return episode.observation.copy(), info

    def step(self, action: SupportsIndex) -> tuple[Observation, float, bool, bool, Info]:
        """Start the task in that slot. The last action waits, and so does a masked one.

        With no task left to arrive or finish, waiting is masked, and starts the first if it can.
        """
        if (episode := self._episode) is None:
            raise ResetNeeded("no episode is under way; call reset")
        try:
            slot = operator.index(action)
        except TypeError:
            slot = -1
        if not 0 <= slot <= self._slots:
            raise InputError(f"the action is {action!r:.60}; give an integer, 0 to {self._slots}")
        self._episode = None  # a step that raises leaves the trial half changed
        reward = episode.step(slot)
        info = {"action_mask": episode.mask.copy(), "time_s": episode.time_s}
        if episode.summary is None:
            self._episode = episode
            return episode.observation.copy(), reward, False, False, info
        info |= {"digest": episode.summary["digest"], "summary": episode.summary}
        truncated = episode.is_truncated
        return episode.observation.copy(), reward, not truncated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """For each action, whether it does what it says."""
        if self._mask is None:
            raise ResetNeeded("no episode has begun; call reset")
        return self._mask.astype(np.bool_)

    def close(self) -> None:
        self._episode = self._mask = None


def _choose_reward(trial: TrialSpec, name: str | None) -> str:
    rejects = trial.experiment.scheduling.when_full == "reject"
    if name is None:
        return "rejected" if rejects else "wait"
    if name not in COSTS:
        raise InputError(f"there is no reward {name!r}; {suggest(str(name), COSTS)}")
    if rejects and name != "rejected":
        raise InputError(
            f"under when_full: reject, the reward {name!r} is highest when no task starts; "
            "take reward='rejected'"
        )
    if name == "rejected" and not rejects:
        raise InputError("the reward 'rejected' is always 0 unless scheduling.when_full is reject")
    return name
