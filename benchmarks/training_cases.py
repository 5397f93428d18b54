"""The workloads of Pollux and of Gavel, each on its authors' cluster and with their settings."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from benchmarks import trials
from schedlab_core.inputs import TrialInputs
from schedlab_core.trial import run_trial
from schedlab_core.units import MICROS

TIRESIAS: dict[str, Any] = {"thresholds": [57_600], "round_s": 60}
"""As Pollux's authors ran it."""
GAVEL_MODELS = ("V100", "P100", "K80")
TUNED_ON = ("load1.0-workload1", "load2.0-workload1", "physical96")


class Outcome(NamedTuple):
    mean_jct_s: float
    worst_fairness: float
    worst_fairness_as_asked: float
    """JCT over duration × max(1, GPUs × N / the cluster's GPUs), whatever the task's range."""

    def unfairness_over(self, other: "Outcome") -> float:
        """The greater of the two ratios of worst fairness."""
        as_asked = self.worst_fairness_as_asked / other.worst_fairness_as_asked
        return round(max(self.worst_fairness / other.worst_fairness, as_asked), 6)


@dataclass(frozen=True)
class Case:
    name: str
    folder: Path
    pools: list[dict[str, Any]]
    resume_s: float
    round_s: float
    published: dict[str, float]
    """Mean JCT, by scheduler."""
    measured: slice

    @property
    def tasks(self) -> Path:
        return self.folder / f"{self.name}.tasks.csv"

    def inputs(self, scheduler: str, **params: Any) -> TrialInputs:
        experiment = {
            "cluster": {"pools": self.pools},
            "workload": {"file": self.tasks.name, "speeds": "speeds.csv"},
            "model": {"resume_s": self.resume_s},
            "schedulers": [{"name": scheduler, "params": params}],
            "policies": ["compact"],
        }
        return next(trials.inputs(experiment, self.folder))

    def run(self, scheduler: str, *, error: float = 1, **params: Any) -> Outcome:
        """Estimates are off by a log-normal factor, whose standard deviation is `error`."""
        inputs = self.inputs(scheduler, **params)
        given = inputs.tasks
        durations = given["duration_us"].to_numpy()
        if error != 1:
            factors = error ** np.random.default_rng(1).standard_normal(len(given))
            estimates = pa.array((durations * factors).astype(np.int64))
            place = given.column_names.index("estimate_us")
            inputs = replace(inputs, tasks=given.set_column(place, "estimate_us", estimates))
        tasks = run_trial(inputs).tables["tasks"]
        submits, finishes = tasks["submit_s"].to_numpy(), tasks["finish_s"].to_numpy()
        jcts = finishes - submits
        together = np.minimum.outer(finishes, finishes) - np.maximum.outer(submits, submits)
        present = together.clip(0).sum(axis=1) / jcts
        share = given["workers"].to_numpy() / sum(p["count"] * p["gpus"] for p in self.pools)
        as_asked = jcts / (durations / MICROS * np.maximum(1, share * present))
        return Outcome(
            float(jcts[self.measured].mean()),
            float(tasks["finish_time_fairness"].to_numpy()[self.measured].max()),
            float(as_asked[self.measured].max()),
        )


def pollux_cases(folder: Path) -> dict[str, Case]:
    published: dict[str, dict[str, float]] = {}
    for row in _expected(folder):
        published.setdefault(row["case"], {})[row["scheduler"]] = float(row["mean_jct_s"])
    pools = [_pool("T4", nodes=16, gpus=4)]
    return {
        name: Case(name, folder, pools, 30, 60, figures, slice(None))
        for name, figures in published.items()
    }


class GavelRun(NamedTuple):
    """One of Gavel's own simulator."""

    case: Case
    heterogeneity: bool
    cpu_s: float


def gavel_runs(folder: Path) -> list[GavelRun]:
    return [
        GavelRun(_gavel_case(folder, row), row["heterogeneity"] == "true", float(row["peer_cpu_s"]))
        for row in _expected(folder)
    ]


def gavel_cases(folder: Path) -> dict[str, Case]:
    return {run.case.name: run.case for run in gavel_runs(folder) if run.heterogeneity}


def _gavel_case(folder: Path, row: dict[str, str]) -> Case:
    pools = [_pool(model, nodes=1, gpus=int(row[model.lower()])) for model in GAVEL_MODELS]
    measured = slice(*(int(row[end]) if row[end] else None for end in ("from_task", "to_task")))
    return Case(row["case"], folder, pools, 0, 360, {"gavel": float(row["mean_jct_s"])}, measured)


def _pool(model: str, nodes: int, gpus: int) -> dict[str, Any]:
    return {"name": model.lower(), "count": nodes, "cpu": 64, "gpus": gpus, "gpu_model": model}


def _expected(folder: Path) -> list[dict[str, str]]:
    with (folder / "expected.csv").open(newline="") as file:
        return list(csv.DictReader(file))
