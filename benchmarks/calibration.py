"""`calibrate` on real logs as `init` writes them, and on their jobs with waits of a known share."""

import gzip
import statistics
from pathlib import Path
from typing import Any

import numpy as np

import schedlab
from benchmarks.harness import Options, note, require_same
from schedlab._starter.experiment import starter_experiment
from schedlab._starter.exports import named_exports

LOGS = {"KTH-SP2": 0.87, "HPC2N-sample": 0.725, "Curie-sample": 0.75, "Theta-2022": 0.925}
"""Each with the share for its made-up waits."""
JOB, SUBMIT, WAIT = 0, 1, 2


def run(options: Options) -> None:
    errors: dict[str, list[float]] = {"held_out_as_written": [], "held_out": []}
    for name, share in LOGS.items():
        path = options.data_with("swf") / f"swf/{name}.swf.gz"
        lines = gzip.decompress(path.read_bytes()).decode().splitlines()
        head = [line for line in lines if line.startswith(";")]
        jobs = [line.split() for line in lines if line.strip()[:1].isdigit()]
        jobs = jobs[: options.scaled(len(jobs), least=300)]
        experiment = _write(options, head, jobs)
        real = schedlab.calibrate(experiment).to_dict()
        note(f"{name}: {real['parameters']}, {real['trials']} trials")
        for key, found in errors.items():
            mean, p95 = (real[key][f"{each}_wait_error"] or 0 for each in ("mean", "p95"))
            note(f"  {key}: mean wait {mean:+.0%}, p95 {p95:+.0%}")
            found += [abs(mean), abs(p95)]

        made = _simulated(experiment, share)
        scrambled = schedlab.calibrate(_write(options, head, _scrambled(jobs, real)))
        require_same("parameters with scrambled waits", scrambled.parameters, real["parameters"])
        known = [[*job[:WAIT], made.get(job[JOB], "-1"), *job[WAIT + 1 :]] for job in jobs]
        fitted = schedlab.calibrate(_write(options, head, known)).parameters["cluster.usable"]
        note(f"  with waits simulated at a share of {share}, it finds {fitted}")
    before, after = (100 * statistics.median(each) for each in errors.values())
    options.show("median error of the held-out mean and p95, as written", before, "%")
    options.show("the same, calibrated", after, "%", at_most=25)


def _write(options: Options, head: list[str], jobs: list[list[str]]) -> Path:
    log, experiment = options.scratch / "log.swf", options.scratch / "log.yaml"
    log.write_text("\n".join([*head, *map(" ".join, jobs), ""]))
    experiment.write_text(starter_experiment(named_exports(None, log), "log", options.scratch).text)
    return experiment


def _simulated(experiment: Path, share: float) -> dict[str, str]:
    """Each job's wait."""
    plain = {"scenarios": None, "seeds": 1, "workload.jitter_s": 0, "cluster.usable": share}
    tasks = schedlab.run(experiment, overrides=plain).table("tasks").to_pylist()
    return {each["task"]: f"{each['wait_s']:.0f}" for each in tasks if each["start_s"] is not None}


def _scrambled(jobs: list[list[str]], real: dict[str, Any]) -> list[list[str]]:
    """With the waits of the held-out half in another order."""
    submit = np.array([float(job[SUBMIT]) for job in jobs])
    waits = np.array([job[WAIT] for job in jobs])
    later = (submit - submit.min() >= real["held_out"]["from_s"]) & (waits != "-1")
    waits[later] = np.random.default_rng(1).permutation(waits[later])
    return [[*job[:WAIT], wait, *job[WAIT + 1 :]] for job, wait in zip(jobs, waits, strict=True)]
