"""Finds the default weights of `least-waste`, for allocation and waiting together.

It sees only the five variants of TUNED_ON, and seeds from 101. No two trials share a seed.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from benchmarks import fgd, trials
from benchmarks.harness import Options, note
from benchmarks.least_waste import TUNED_ON, WAITING_ROWS, waiting_experiment
from benchmarks.tuner import Parameter, Point, tune
from schedlab_core.inputs import TrialInputs
from schedlab_core.policies.least_waste import Params
from schedlab_core.records import Floats
from schedlab_core.scheduling.registry import make_scheduler
from schedlab_core.settings.trial import Policy
from schedlab_core.trial import Trial, run_trial, simulate

PARAMETERS = {
    "hole_discount": Parameter(0, 0.016, 0.05),
    "cpu_weight": Parameter(0.2, 0.7, 2, log=True),
    "memory_weight": Parameter(0.1, 0.4, 1.5, log=True),
    "cpu_reach": Parameter(0.8, 1.1, 1.5),
    "memory_reach": Parameter(0.6, 0.92, 1.4),
    "device_weight": Parameter(0.01, 0.05, 0.3, log=True),
    "together_weight": Parameter(0.02, 0.15, 0.6, log=True),
    "scarcity_weight": Parameter(0.1, 0.6, 2, log=True),
    "order_toll": Parameter(0.05, 0.35, 2, log=True),
    "empty_toll": Parameter(0.02, 0.15, 1, log=True),
    "free_gpu_weight": Parameter(1e-4, 2e-3, 5e-2, log=True),
    "free_cpu_weight": Parameter(4e-6, 4e-5, 4e-4, log=True),
}
EVALUATIONS = 144
ALLOCATION_SEEDS = 2
WAITING_SEEDS = {"greedy": 3, "easy": 6}  # the margin is narrower under EASY
SHORT_WAIT_S = 60  # added to both sides of a ratio, so that a few seconds decide nothing
MOST_POINTS = 2  # a greater gain counts as this, or gpuspec33 at 100% would outweigh the rest


def run(options: Options) -> None:
    data, seeds = options.data_with("openb"), itertools.count(101)

    def draw(experiment: trials.Document, count: int) -> list[TrialInputs]:
        own = list(itertools.islice(seeds, options.scaled(count)))
        return list(trials.inputs({**experiment, "policies": ["fgd"], "seeds": own}, data))

    filling = [draw(fgd.experiment(trace, "fgd", 1), ALLOCATION_SEEDS) for trace in TUNED_ON]
    waiting = [draw(waiting_experiment(*row), WAITING_SEEDS[row[2]]) for row in WAITING_ROWS]

    def measure(policy: Policy) -> tuple[Floats, list[Floats]]:
        allocated = np.array([_each(_allocated, row, policy) for row in filling])
        return allocated, [_each(_mean_wait, row, policy) + SHORT_WAIT_S for row in waiting]

    fgd_allocated, fgd_waits = measure(Policy(name="fgd"))

    def cost(point: Point) -> float:
        """The mean and the worst row's wait over fgd's, less twice the points gained."""
        allocated, waits = measure(Policy(name="least-waste", params=point))
        ratios = [(ours / theirs).mean() for ours, theirs in zip(waits, fgd_waits, strict=True)]
        gain = np.minimum(allocated - fgd_allocated, MOST_POINTS).mean()
        return float(np.mean(ratios) + max(ratios) - 2 * gain)

    best = tune(cost, PARAMETERS, options.scaled(EVALUATIONS, least=2))
    note(f"these are {'' if Params(**best) == Params() else 'not '}the policy's defaults")


def _each(
    measure: Callable[[TrialInputs], object], row: Sequence[TrialInputs], policy: Policy
) -> Floats:
    return np.array([measure(replace(inputs, policy=policy)) for inputs in row])


def _allocated(inputs: TrialInputs) -> list[float]:
    return list(fgd.allocated_percent(run_trial(inputs, tables=["tasks"])).values())


def _mean_wait(inputs: TrialInputs) -> float:
    trial = Trial(inputs)
    simulate(trial, make_scheduler(trial.opening))
    return float(trial.summary()["mean_wait_s"])
