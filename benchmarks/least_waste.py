"""`least-waste` beside `fgd`, seed by seed. Intervals are Student's 95%."""

import statistics
from collections.abc import Sequence
from itertools import product

from benchmarks import fgd, trials
from benchmarks.harness import Options, note, verdict
from schedlab_core.analysis.statistics import Estimate, estimate

TUNED_ON = ("default", "cpu250", "gpushare100", "gpuspec33", "multigpu50")
HELD_OUT = (
    *("cpu050", "cpu100", "cpu200", "gpushare40", "gpushare60", "gpushare80"),
    *("gpuspec10", "gpuspec20", "gpuspec25", "multigpu20", "multigpu30", "multigpu40"),
)
LOADS = (("default", 0.8), ("default", 0.9), ("gpuspec33", 0.8))
TARGET_POINTS = {100: 1.0, 130: 0.5}


def held_out(options: Options) -> None:
    means, worse = _allocation(options, HELD_OUT)
    if options.scale == 1:
        for percent, target in TARGET_POINTS.items():
            note(f"at least {target} points at {percent}%: {verdict(means[percent] >= target)}")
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


def waits(options: Options) -> None:
    """Alibaba's tasks with their own durations, capped at a day, on 60 of its nodes."""
    data, seeds = options.data_with("openb"), options.scaled(10, least=2)
    measures = ("mean_wait_s", "p95_wait_s")
    heads = "".join(f"{f'fgd {m}':>17}{'least-waste':>13}{'difference':>22}" for m in measures)
    note(f"{f'{seeds} seeds':12}load backfill{heads}")
    for backfill, (trace, load) in product(("greedy", "easy"), LOADS):
        experiment = trials.example("alibaba-load")
        experiment |= {"seeds": seeds, "scheduling": {"backfill": backfill}}
        experiment["workload"] |= {"file": fgd.trace_file(trace), "offered_load": load}
        theirs, ours = (
            [result.summary for result in trials.results(experiment | {"policies": [p]}, data)]
            for p in ("fgd", "least-waste")
        )
        line = f"{trace:12}{load:4} {backfill:8}"
        for measure in measures:
            base, new = ([summary[measure] for summary in side] for side in (theirs, ours))
            line += f"{statistics.fmean(base):17.1f}{statistics.fmean(new):13.1f}"
            line += f"{_text(_estimate(_differences(new, base)), digits=1):>22}"
        note(line)


def _differences(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    return [a - b for a, b in zip(ours, theirs, strict=True)]


def _estimate(values: Sequence[float]) -> Estimate:
    found = estimate(values)
    assert found
    return found


def _text(gain: Estimate, digits: int = 2) -> str:
    return f"{gain.mean:+.{digits}f} ± {gain.half_width or 0:.{digits}f}"
