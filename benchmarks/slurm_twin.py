"""The scheduler `slurm` beside recordings of a real Slurm: waits, priorities and single passes."""

from collections.abc import Iterable
from contextlib import chdir
from pathlib import Path
from statistics import fmean

import pyarrow.parquet as pq

from benchmarks import slurm_agreement
from benchmarks.harness import Options, note, verdict
from benchmarks.slurm_agreement import Check
from benchmarks.slurm_recordings import ALL, averaged, dumps, mean_waits, recorded_waits, unpack
from benchmarks.slurm_states import Replay
from tests.support.command import invoke

SET_UPS = (
    *("strict", "backfill", "site", "site-nodes", "site-preempt"),
    *("fairshare", "fairshare-b", "fairshare-c", "nested", "nested-busy", "unlike", "tiers"),
)
REPLAYED = ("strict", "backfill", "site", "fairshare", "nested", "nested-busy", "unlike", "tiers")
"""Those whose priorities need no snapshots, or that have them."""
SEEDS = 20
MOST_OFF, MOST_OFF_BY_ACCOUNT, MOST_POINTS_OFF = 0.1, 0.2, 0.05
LEAST_ROWS, LEAST_DECISIONS = 0.99, 0.97
TWO_MORE_NODES = "cluster.pools.more.count=2"

Waits = dict[str, float]


def simulate(exports: Path, folder: Path, seeds: int, *changes: str) -> Path:
    """`schedlab init` and `schedlab run` in a new folder. Return the results' folder."""
    flags = [part for change in (f"seeds={seeds}", *changes) for part in ("--set", change)]
    run = ("run", "experiment.yaml", "--out", "results", "--no-report", "--jobs", 1, *flags)
    folder.mkdir()
    with chdir(folder):
        for command in (("init", exports), run):
            ended = invoke(*command)
            if ended.status:
                raise RuntimeError(ended.err)
    return folder / "results"


def simulated_waits(exports: Path, folder: Path, seeds: int, *changes: str) -> list[Waits]:
    """Each seed's."""
    results = simulate(exports, folder, seeds, *changes)
    tables = (pq.read_table(file) for file in sorted(results.glob("tasks/*.parquet")))
    return [
        mean_waits(zip(tasks["queue"].to_pylist(), tasks["wait_s"].to_pylist(), strict=True))
        for tasks in tables
    ]


def recorded(exports: Path, later: bool = True) -> list[Waits]:
    return [recorded_waits(dump) for dump in dumps(exports, later)]


def off_by(theirs: list[Waits], ours: list[Waits]) -> Waits:
    return {name: averaged(ours)[name] / real - 1 for name, real in averaged(theirs).items()}


def change(before: list[Waits], after: list[Waits]) -> float:
    return averaged(after)[ALL] / averaged(before)[ALL] - 1


def recorded_change(folder: Path) -> float:
    """That two more nodes made, between recordings that were made alike."""
    return change(*(recorded(folder / name, later=False) for name in ("site", "site-nodes")))


def share(checks: Iterable[Check]) -> float:
    return fmean(check.agrees for check in checks)


def waits(options: Options) -> None:
    folder, seeds = unpack(options.scratch / "recordings"), options.scaled(SEEDS, 2)
    note(f"{'mean wait, min':28}{'recorded (range)':>20}{'simulated (range)':>20}{'off by':>8}")
    ours = {}
    for name in SET_UPS:
        ours[name] = simulated_waits(folder / name, options.scratch / name, seeds)
        first, every = recorded(folder / name, later=False), recorded(folder / name)
        _compare(f"{name}, {len(first)} recorded", first, ours[name])
        if len(every) > len(first):
            _compare(f"{name}, all {len(every)}", every, ours[name])

    more = simulated_waits(folder / "site", options.scratch / "more", seeds, TWO_MORE_NODES)
    real, predicted = recorded_change(folder), change(ours["site"], more)
    met = verdict(abs(predicted - real) <= MOST_POINTS_OFF)
    note(f"two more nodes for site: {real:+.1%} recorded, {predicted:+.1%} predicted: {met}")


def _compare(label: str, theirs: list[Waits], ours: list[Waits]) -> None:
    for group, off in off_by(theirs, ours).items():
        name, most = (label, MOST_OFF) if group == ALL else (f"  {group}", MOST_OFF_BY_ACCOUNT)
        figures = f"{_spread(theirs, group):>20}{_spread(ours, group):>20}{off:+8.1%}"
        note(f"{name:28}{figures} {verdict(abs(off) <= most)}")


def _spread(listed: list[Waits], group: str) -> str:
    minutes = [each[group] / 60 for each in listed]
    return f"{fmean(minutes):.2f} ({min(minutes):.1f}-{max(minutes):.1f})"


def states(options: Options) -> None:
    folder, every = unpack(options.scratch / "recordings"), round(1 / options.scale)
    for name in REPLAYED:
        replay = Replay(folder / name)
        checks = {
            "passes that started a job": (
                slurm_agreement.decisions(replay, every),
                LEAST_DECISIONS,
            ),
            "pauses": (slurm_agreement.pauses(replay, every), LEAST_DECISIONS),
        }
        if replay.snapshots.is_dir():
            checks["rows of sshare"] = slurm_agreement.factors(replay), LEAST_ROWS
            checks["rows of sprio"] = slurm_agreement.priorities(replay), LEAST_ROWS
        for what, (made, least) in checks.items():
            listed = list(made)
            label = f"{name}: {len(listed):,} {what}"
            options.show(label, 100 * share(listed), "%", at_least=100 * least)


def run(options: Options) -> None:
    waits(options)
    states(options)
