"""What `explain` says only of a job under `slurm`: Slurm's reasons, and its priority."""

import re
from collections.abc import Mapping

from schedlab_core.scheduling.scheduler import Standing

_MEANINGS = {
    "None": "no pass of the scheduler had looked at it yet",
    "Priority": "a job of higher priority was ahead of it",
    "Resources": "the nodes that it may use had too little free",
    "Dependency": "a job that it depends on had yet to end, or to start",
    "DependencyNeverSatisfied": "a job that it depends on can never end as it requires",
    "BeginTime": "the time from which it may start had not come",
    "JobArrayTaskLimit": "its array had as many jobs running as its throttle allows",
    "JobHeldUser": "it was on hold",
    "ReqNodeNotAvail": "nodes that it needs were down, or reserved within its time limit",
    "Reservation": "its reservation was not open for the whole of its time limit",
    "BadConstraints": "no nodes that it may use could ever hold it",
    "PartitionConfig": "no nodes of its partition could ever hold it",
    "PartitionNodeLimit": "its partition does not allow that number of nodes",
    "PartitionTimeLimit": "its time limit is over its partition's MaxTime",
    "QOSMaxWallDurationPerJobLimit": "its time limit is over its QOS's MaxWall",
    "AssocMaxWallDurationPerJobLimit": "its time limit is over its association's MaxWall",
    "AccountNotAllowed": "its partition does not admit its account",
    "QOSNotAllowed": "its partition does not admit its QOS",
    "TimeLimit": "it reached its time limit",
    "Suspended": "it was suspended for a job that preempted it",
}
_LIMIT = re.compile(
    r"(?P<holder>QOS|Assoc|)(?P<kind>Grp|Max)(?P<what>Jobs|Cpu|CPU|Mem|Node|Billing|GRES)"
    r"(?:ory)?(?P<scope>RunMinutes|PerUser|PerAccount|PerJob|PerNode|)(?:Limit)?"
)
_LIMITED = {"jobs": "running jobs", "cpu": "CPUs", "mem": "memory", "node": "nodes", "gres": "GPUs"}


def with_meaning(reason: str) -> str:
    """Such as `Priority: a job of higher priority was ahead of it`."""
    meaning = _MEANINGS.get(reason) or _limit(reason)
    return f"{reason}: {meaning}" if meaning else reason


def _limit(reason: str) -> str:
    if not (found := _LIMIT.fullmatch(reason)):
        return ""
    what, scope = _LIMITED.get(found["what"].lower(), "billing"), found["scope"]
    if scope == "RunMinutes":
        what += " times the minutes that jobs have left"
    if found["kind"] == "Grp" and found["holder"] == "Assoc":
        return f"it would take its user, its account or one above past a limit on {what}"
    if found["kind"] == "Grp":
        return f"it would take its QOS past the limit on {what}"
    whose = "its association's" if found["holder"] == "Assoc" else "its QOS's"
    if scope in ("PerJob", "PerNode"):
        return f"it is over {whose} limit on {what} for each {scope[3:].lower()}"
    whom = "account" if scope == "PerAccount" else "user"
    return f"it would take its {whom} past {whose} limit on {what}"


def priorities(standings: Mapping[str, Standing]) -> str:
    """A row for each moment. A part that is always 0 is left out."""
    every = [each.parts for each in standings.values()]
    names = [name for name in every[0] if any(parts.get(name) for parts in every)]
    rows = [["", "place", "priority", *names]]
    for when, each in standings.items():
        parts = (f"{each.parts.get(name, 0):,.0f}" for name in names)
        rows.append([when, f"{each.place:,} of {each.waiting:,}", f"{each.priority:,}", *parts])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["Its place among the pending jobs, and its priority with the parts that sprio shows:"]
    for when, *cells in rows:
        lines.append("  ".join(["", when.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    return "\n".join(lines)
