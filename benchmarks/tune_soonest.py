"""Finds the defaults of `soonest`, on three of the seven workloads and on samples of those three.

A workload's cost is its mean JCT over that of `srtf`, plus a tenth of its worst fairness over that
of `srtf`, so that a margin counts. A point weighs more in the family whose target is smaller.
"""

import csv
import random
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from benchmarks.harness import Options
from benchmarks.soonest import TARGETS
from benchmarks.training_cases import TUNED_ON, Case, Outcome, gavel_cases, pollux_cases
from benchmarks.tuner import Parameter, Point, tune

PARAMETERS = {
    "crowding": Parameter(0.5, 4, 30, log=True),
    "patience": Parameter(0.5, 1, 2, log=True),  # none of these workloads needs the guard much
    "horizon_s": Parameter(200, 2000, 20_000, log=True),
}
LOADS = {"pollux": (0.5, 1), "gavel": (0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.2, 1.5)}
"""Of a workload's samples, each as a share of its tasks."""


def run(options: Options) -> None:
    data = options.data_with("training") / "training"
    families = {}
    for name, cases in (("pollux", pollux_cases), ("gavel", gavel_cases)):
        own = [case for case in cases(data / name).values() if case.name in TUNED_ON]
        made = [new for case in own for new in _samples(case, LOADS[name], options.scratch / name)]
        families[name] = [(case, case.run("srtf")) for case in own + made]

    def cost(point: Point) -> float:
        return sum(
            fmean(_cost(case.run("soonest", **point), srtf) for case, srtf in family)
            / TARGETS[name]
            for name, family in families.items()
        )

    tune(cost, PARAMETERS, options.scaled(40), digits=1)


def _cost(ours: Outcome, srtf: Outcome) -> float:
    return ours.mean_jct_s / srtf.mean_jct_s + ours.worst_fairness / srtf.worst_fairness / 10


def _samples(case: Case, loads: tuple[float, ...], folder: Path) -> Iterator[Case]:
    """Tasks and times of submission are drawn apart, with replacement."""
    folder.mkdir(exist_ok=True)
    shutil.copyfile(case.folder / "speeds.csv", folder / "speeds.csv")
    with case.tasks.open(newline="") as file:
        rows = list(csv.DictReader(file))
    for load in loads:
        name = f"{case.name}-{load}"
        draw = random.Random(name)
        times = sorted(float(draw.choice(rows)["submit_s"]) for _ in range(round(load * len(rows))))
        with (folder / f"{name}.tasks.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            for number, time in enumerate(times):
                writer.writerow(draw.choice(rows) | {"task": number, "submit_s": time})
        yield replace(case, name=name, folder=folder, published={})
