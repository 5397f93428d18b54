"""What every benchmark shares: its options, its clock, its checks and its lines of output."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


class Skipped(Exception):
    """Something that the benchmark needs is missing."""


class DifferentWork(Exception):
    """The two sides did not do the same work, so their times say nothing."""


@dataclass(frozen=True)
class Options:
    scale: float
    data: Path
    scratch: Path
    schedulesimpy: Path | None
    schedulesimpy_python: Path | None
    accasim_python: Path | None
    hpcsim_python: Path | None
    gavel: Path | None
    gavel_python: Path | None
    tiresias: Path | None
    tiresias_python: Path | None
    philly: Path | None

    def scaled(self, count: int, least: int = 1) -> int:
        return max(least, round(count * self.scale))

    def data_with(self, folder: str) -> Path:
        if not (self.data / folder).is_dir():
            raise Skipped(f"{self.data} has no {folder}/; name the data with --data")
        return self.data

    def show(
        self,
        what: str,
        value: float,
        unit: str,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> None:
        """A figure, and how it stands to its target, which holds at full scale alone."""
        line = f"{what:62}{value:>12,.{0 if value >= 1000 else 2 if value >= 1 else 3}f} {unit:6}"
        if self.scale == 1 and at_least is not None:
            line += f" at least {at_least:,g}: {verdict(value >= at_least)}"
        if self.scale == 1 and at_most is not None:
            line += f" at most {at_most:,g}: {verdict(value <= at_most)}"
        note(line.rstrip())


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def note(text: str) -> None:
    print(f"  {text}", flush=True)


def require_same(what: str, ours: object, theirs: object) -> None:
    if ours != theirs:
        raise DifferentWork(f"{what} differ: {str(ours)[:300]} against {str(theirs)[:300]}")


def least_time(
    work: Callable[[], T], repeats: int = 3, clock: Callable[[], float] = time.process_time
) -> tuple[float, T]:
    """The quickest of a few calls, by default in CPU seconds, and what the last one returned."""
    seconds = []
    for _ in range(repeats):
        began = clock()
        result = work()
        seconds.append(clock() - began)
    return min(seconds), result


def least_wall_time(work: Callable[[], T], repeats: int = 3) -> tuple[float, T]:
    return least_time(work, repeats, time.perf_counter)
