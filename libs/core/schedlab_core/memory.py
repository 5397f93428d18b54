"""Limits on memory, and how much of it this machine has."""

import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from schedlab_core.errors import InputError, TooLarge

MIB, GIB = 2**20, 2**30
VARIABLE = "SCHEDLAB_MAX_TRIAL_MIB"


@dataclass(frozen=True)
class MemoryLimit:
    most: float
    """In bytes."""
    source: str
    """A clause that states the limit, and how to change it."""

    def check(self, needed: float, subject: str, mend: str) -> None:
        if needed > self.most:
            cause = f"{subject} would take about {shown(needed)} of memory"
            raise TooLarge(f"{cause}; {self.source}; {mend}")


NO_LIMIT = MemoryLimit(math.inf, "")


def shown(size: float) -> str:
    return f"{size / GIB:,.1f} GiB" if size >= GIB else f"{size / MIB:,.0f} MiB"


def local_limit() -> MemoryLimit:
    """What a trial on this machine may take: all that a process can have, or what the user says."""
    if text := os.environ.get(VARIABLE):
        if not re.fullmatch(r"[1-9][0-9]{0,14}", text):
            raise InputError(f"{VARIABLE} is {text[:60]!r}; give a whole number of MiB")
        return MemoryLimit(int(text) * MIB, f"the limit is {shown(int(text) * MIB)} ({VARIABLE})")
    most = min([total_memory(), *_process_limits()])
    return MemoryLimit(most, f"there is {shown(most)} here ({VARIABLE} sets another limit)")


def total_memory() -> float:
    """The machine's, or its container's if that is less. Infinite where the system does not say."""
    physical = math.inf
    with suppress(AttributeError, ValueError, OSError):
        physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *container_limits()])


def available_memory() -> float:
    """What new processes can take now, without swapping."""
    return min(total_memory(), proc_bytes("meminfo", "MemAvailable") or math.inf)


def proc_bytes(file: str, field: str) -> int | None:
    """A size that a file of Linux's /proc states."""
    with suppress(OSError):
        if found := re.search(rf"^{field}:\s*(\d+) kB", Path("/proc", file).read_text(), re.M):
            return int(found[1]) * 1024
    return None


def container_limits(root: Path = Path("/")) -> Iterator[int]:
    """Those of this process's control group and the groups above it, in either version."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            own = PurePosixPath(group.lstrip("/"))
            for each in (own, *own.parents):
                with suppress(OSError, ValueError):  # no such group in here, or `max`
                    yield int((root / "sys/fs/cgroup" / controllers / each / name).read_text())


def _process_limits() -> Iterator[int]:
    """Those of `ulimit -v` and `ulimit -d`, which batch systems set."""
    if sys.platform != "win32":
        import resource

        for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
            if (most := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield most
