"""Slurm's notation for what a job waits for, as in `afterok:11:12,after:13+5`."""

import re
from typing import NamedTuple

SINGLETON = "singleton"
RERUN = "rerun"
"""Ours: it follows the task of the same name before it, as the runs of a requeued job do."""
_KINDS = ("after", "afterany", "afterok", "afternotok", "aftercorr", "afterburstbuffer")


class Condition(NamedTuple):
    kind: str
    job: str = ""
    minutes: int = 0
    """For `after`: since the job's start."""

    def __str__(self) -> str:
        delay = f"+{self.minutes}" if self.minutes else ""
        return f"{self.kind}:{self.job}{delay}" if self.job else self.kind


class Dependency(NamedTuple):
    conditions: list[Condition]
    one_is_enough: bool = False

    def __str__(self) -> str:
        return ("?" if self.one_is_enough else ",").join(map(str, self.conditions))


def read_dependency(text: str) -> Dependency:
    """Parse Slurm's --dependency. Raises ValueError if it is malformed."""
    if "," in text and "?" in text:
        raise ValueError("has both `,` and `?`; use one of them")
    conditions = []
    for item in filter(None, map(str.strip, re.split("[,?]", text))):
        kind, *jobs = map(str.strip, item.split(":"))
        if not jobs and kind.lower() in (SINGLETON, RERUN):
            conditions.append(Condition(kind.lower()))
        elif not jobs and re.fullmatch(r"[0-9]+(_[0-9]+)?", kind):
            conditions.append(Condition("afterany", kind))
        elif kind.lower() in _KINDS and jobs and all(jobs):
            conditions += [_condition(kind.lower(), job) for job in jobs]
        else:
            raise ValueError("is not a dependency such as afterok:a:b, after:a+10 or singleton")
    return Dependency(conditions, "?" in text and len(conditions) > 1)


def _condition(kind: str, job: str) -> Condition:
    delayed = re.fullmatch(r"(.+)\+([0-9]{1,8})", job) if kind == "after" else None
    job, minutes = (delayed[1], int(delayed[2])) if delayed else (job, 0)
    return Condition(kind, job.removesuffix("_*"), minutes)
