"""Recordings of a real Slurm, read apart from the product's readers of sacct.

They are of Debian's Slurm 22.05.8 with slurmdbd and emulated nodes, with slurmctld's clock at 60
times real speed. Where it was measured, half of the submissions were under 1 s late. Six of the
later recordings of `fairshare` are shifted by 50 to 275 s against slurmctld's timers.

A third of the passes that miss in `tiers` are around one heterogeneous job, whose start Slurm
rolled back five times. Most of the miss in `nested-busy` is in two arrays of one account.
"""

import tarfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from operator import itemgetter
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.harness import DifferentWork
from schedlab_core.traces.formats.slurm_values import expand_hosts

ARCHIVE = Path(__file__).parents[1] / "tests/reference/slurm/recordings.tar.xz"
ALL = "all"


class Run(NamedTuple):
    """One row of sacct. Times are seconds since 1970."""

    job: str
    account: str
    partition: str
    submit: int
    eligible: int
    start: int
    end: int
    nodes: tuple[str, ...]
    cpus: int
    by_backfill: bool


Layouts = dict[Run, list[int]]


def unpack(folder: Path) -> Path:
    """A set-up's exports are in NAME/. Beside them are repeats/, later/ and snapshots/NAME/."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return folder


def seconds(text: str) -> int:
    return int(datetime.fromisoformat(text[:19]).replace(tzinfo=UTC).timestamp())


def rows(lines: list[str]) -> list[dict[str, str]]:
    """Of the two columns that sprio names PARTITION, the first. A SubmitLine may hold `|`."""
    names, *cells = (line.split("|", lines[0].count("|"))[::-1] for line in lines)
    return [dict(zip(names, row, strict=True)) for row in cells]


def _started(dump: Path) -> list[dict[str, str]]:
    """Less the odd job whose start slurmdbd lost."""
    return [row for row in rows(dump.read_text().splitlines()) if row["Start"] != "None"]


def runs(dump: Path) -> list[Run]:
    return [_run(row) for row in _started(dump)]


def _run(row: dict[str, str]) -> Run:
    submit, eligible, start, end = map(
        seconds, itemgetter("Submit", "Eligible", "Start", "End")(row)
    )
    held = dict(each.split("=") for each in row["AllocTRES"].split(","))
    return Run(
        *(row["JobID"], row["Account"], row["Partition"], submit, eligible, start, end),
        nodes=tuple(expand_hosts(row["NodeList"])),
        cpus=int(held["cpu"]),
        by_backfill="SchedBackfill" in row["Flags"],
    )


def cpu_layouts(listed: list[Run], uneven: set[Run], sizes: dict[str, int]) -> Layouts:
    """How the CPUs of each run may have lain on its nodes, which sacct does not say.

    An uneven job fills them in turn, as far as the jobs that it shared them with left room. Of two
    that started in one second, either may have been first.
    """
    unknown = [run for run in listed if run in uneven and len(run.nodes) > 1]
    for _ in listed:
        unknown.sort(key=lambda run: run.start)
        layouts = {run: [run.cpus // len(run.nodes)] * len(run.nodes) for run in listed}
        layouts |= {run: [1] * len(run.nodes) for run in unknown}
        short = next((run for run in unknown if not _fill(run, layouts, sizes)), None)
        if not short:
            return layouts
        unknown.sort(key=short.__ne__)
    raise DifferentWork(f"there was no room for {short}")


def _fill(run: Run, layouts: Layouts, sizes: dict[str, int]) -> bool:
    left = run.cpus - len(run.nodes)
    for at, node in enumerate(run.nodes):
        beside = [
            (max(other.start, run.start), other.end, cpus[other.nodes.index(node)])
            for other, cpus in layouts.items()
            if node in other.nodes and other.start < run.end and run.start < other.end
        ]
        peak = max(sum(n for a, b, n in beside if a <= time < b) for time, _, _ in beside)
        more = max(min(sizes[node] - peak, left), 0)
        layouts[run][at], left = 1 + more, left - more
    return not left


def snapshots(file: Path) -> Iterator[tuple[int, list[dict[str, str]]]]:
    """When each was asked for, and its rows. Not every recording has them."""
    for text in file.read_text().split("# ")[1:] if file.exists() else ():
        time, *lines = text.splitlines()
        yield seconds(time), rows(lines)


def dumps(exports: Path, later: bool = True) -> list[Path]:
    """The recordings of the same submissions on the same cluster, with or without the later ones.

    Those were made after the first comparison, most at other times against slurmctld's timers.
    """
    folders = ("repeats", "later")[: 1 + later]
    pattern = f"{exports.name}-[0-9].txt"
    others = [file for name in folders for file in (exports.parent / name).glob(pattern)]
    return [exports / "jobs.txt", *sorted(others)]


def mean_waits(waits: Iterable[tuple[str, float]]) -> dict[str, float]:
    """From each job's account and wait: the mean of ALL, and then each account's."""
    by_account = defaultdict(list)
    for account, wait in waits:
        by_account[account].append(wait)
    means = {account: fmean(by_account[account]) for account in sorted(by_account)}
    return {ALL: fmean(wait for each in by_account.values() for wait in each), **means}


def recorded_waits(dump: Path) -> dict[str, float]:
    """A job's wait is Start less Eligible, added over its rows."""
    waits: dict[tuple[str, str], int] = defaultdict(int)
    for row in _started(dump):
        waits[row["Account"], row["JobID"]] += seconds(row["Start"]) - seconds(row["Eligible"])
    return mean_waits((account, wait) for (account, _), wait in waits.items())


def averaged(waits: list[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(each[name] for each in waits) for name in waits[0]}
