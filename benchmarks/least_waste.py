"""`least-waste` beside `fgd`, seed by seed. Intervals are Student's 95%."""

import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks import fgd, trials
from benchmarks.harness import Options, note, verdict
from schedlab_core.analysis.statistics import Estimate, estimate
from schedlab_core.results.schema import TrialResult

TUNED_ON = ("default", "cpu250", "gpushare100", "gpuspec33", "multigpu50")
HELD_OUT = (
    *("cpu050", "cpu100", "cpu200", "gpushare40", "gpushare60", "gpushare80"),
    *("gpuspec10", "gpuspec20", "gpuspec25", "multigpu20", "multigpu30", "multigpu40"),
)
LOADS = (("default", 0.8), ("default", 0.9), ("gpuspec33", 0.8))
WAITING_ROWS = [(trace, load, fill) for fill in ("greedy", "easy") for trace, load in LOADS]
WAITS = ("mean", "p95", "8 GPUs")
TARGET_POINTS = 0.8


def held_out(options: Options) -> None:
    means, worse = _allocation(options, HELD_OUT)
    if options.scale == 1:
        for percent, mean in means.items():
            note(f"at least {TARGET_POINTS} points at {percent}%: {verdict(mean >= TARGET_POINTS)}")
        note(f"significantly worse on no trace: {verdict(not worse)}")


def tuned(options: Options) -> None:
    _allocation(options, TUNED_ON)


def _allocation(options: Options, traces: Sequence[str]) -> tuple[dict[int, float], list[str]]:
    """The mean gain at each offered percent, and where it is significantly negative."""
    data, seeds = options.data_with("openb"), options.scaled(10, least=2)
    heads = "".join(f"{f'fgd at {p}%':>14}{'least-waste':>13}{'gain':>17}" for p in fgd.OFFERED)
    note(f"{f'{seeds} seeds':14}{heads}")
    gains: dict[int, list[list[float]]] = {percent: [] for percent in fgd.OFFERED}
    worse = []
    for trace in traces:
        theirs, ours = (fgd.allocations(data, trace, p, seeds) for p in ("fgd", "least-waste"))
        line = f"{trace:14}"
        for percent in fgd.OFFERED:
            gains[percent].append(_differences(ours[percent], theirs[percent]))
            gain = _estimate(gains[percent][-1])
            if gain.high < 0:
                worse.append(f"{trace} at {percent}%")
            line += f"{statistics.fmean(theirs[percent]):14.2f}"
            line += f"{statistics.fmean(ours[percent]):13.2f}{_text(gain):>17}"
        note(line)
    # Traces share their seeds, so the independent unit is a seed's mean over the traces.
    means = {
        percent: _estimate([statistics.fmean(seed) for seed in zip(*by_trace, strict=True)])
        for percent, by_trace in gains.items()
    }
    note(f"{'mean':14}" + "".join(f"{_text(mean):>44}" for mean in means.values()))
    note(f"significantly worse on: {', '.join(worse) or 'none'}")
    return {percent: mean.mean for percent, mean in means.items()}, worse


def waiting_experiment(trace: str, load: float, backfill: str) -> dict[str, Any]:
    """Alibaba's tasks with their own durations, capped at a day, on a sample of its nodes."""
    experiment = trials.example("alibaba-load") | {"scheduling": {"backfill": backfill}}
    experiment["workload"] |= {"file": fgd.trace_file(trace), "offered_load": load}
    return experiment


def waits(options: Options) -> None:
    data, seeds = options.data_with("openb"), options.scaled(10, least=2)
    heads = "".join(f"{f'fgd, {m}':>17}{'least-waste':>13}{'difference':>18}" for m in WAITS)
    note(f"{f'{seeds} seeds':12}load backfill{heads}")
    longer = []
    for trace, load, backfill in WAITING_ROWS:
        experiment = waiting_experiment(trace, load, backfill) | {"seeds": seeds}
        theirs, ours = (
            np.array([_waits(r) for r in trials.results(experiment | {"policies": [p]}, data)]).T
            for p in ("fgd", "least-waste")
        )
        line = f"{trace:12}{load:4} {backfill:8}"
        for base, new in zip(theirs, ours, strict=True):
            line += f"{base.mean():17.0f}{new.mean():13.0f}"
            line += f"{_text(_estimate(_differences(new, base)), digits=0):>18}"
        note(line)
        longer.append(ours[0].mean() > theirs[0].mean())
    if options.scale == 1:
        note(f"a mean wait no longer than fgd's in each row: {verdict(not any(longer))}")


def _waits(result: TrialResult) -> list[float]:
    """Each of WAITS, in seconds."""
    tasks = result.tables["tasks"]
    whole = tasks["measured"].to_numpy() & (tasks["gpus"].to_numpy() == 8)
    of_whole = float(np.nanmean(tasks["wait_s"].to_numpy()[whole]))
    return [result.summary["mean_wait_s"], result.summary["p95_wait_s"], of_whole]


def _differences(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    return [a - b for a, b in zip(ours, theirs, strict=True)]


def _estimate(values: Sequence[float]) -> Estimate:
    found = estimate(values)
    assert found
    return found


def _text(gain: Estimate, digits: int = 2) -> str:
    return f"{gain.mean:+.{digits}f} ± {gain.half_width or 0:.{digits}f}"
