"""What is exported, by which command, and what a simulation lacks without it."""

from collections.abc import Sequence
from typing import NamedTuple

ENVIRONMENT = {
    "SLURM_TIME_FORMAT": "%FT%T%z",  # with the offset, so that a clock change distorts no wait
    "SLURM_BITSTR_LEN": "0",  # or a long list of an array's tasks is cut short
}
UNSET = ("SLURM_JSON", "SLURM_YAML", "SCONTROL_JSON", "SCONTROL_YAML")
_ASSOCIATION_FIELDS = (
    "Cluster,Account,User,Partition,ParentName,Share,Priority,GrpJobs,GrpTRES,GrpSubmit,GrpWall,"
    "GrpTRESMins,GrpTRESRunMins,GrpJobsAccrue,MaxJobs,MaxJobsAccrue,MaxTRES,MaxTRESPerNode,"
    "MaxSubmit,MaxWall,MaxTRESMins,QOS,DefaultQOS"
)
_FIELD_COSTS = {
    "SubmitLine": "a job's dependencies are known only by when it became eligible",
    "Constraints": "a job may take a node without the features that it asked for",
}


class Period(NamedTuple):
    """In Slurm's notation, and the cluster's local time."""

    start: str
    end: str


class Export(NamedTuple):
    kind: str
    file: str
    command: tuple[str, ...]
    mark: str
    """Text that sound output holds. Some commands refuse, and still end with status 0."""
    cost: str


JOBS_FILE = "jobs.txt"
OPTIONAL = (
    Export(
        "config",
        "config.txt",
        ("scontrol", "show", "config"),
        "SchedulerType",
        "priorities, backfill and preemption take Slurm's defaults, so waits may be far off",
    ),
    Export(
        "nodes",
        "nodes.txt",
        ("scontrol", "--all", "show", "nodes"),
        "NodeName=",
        "the nodes are guessed from the jobs",
    ),
    Export(
        "partitions",
        "partitions.txt",
        ("scontrol", "--all", "show", "partitions"),
        "PartitionName=",
        "partitions have no tiers, time limits or billing weights",
    ),
    Export(
        "reservations",
        "reservations.txt",
        ("scontrol", "show", "reservations"),
        "eservation",
        "reserved nodes count as free, so waits come out too short",
    ),
    Export(
        "qos",
        "qos.txt",
        ("sacctmgr", "--parsable2", "show", "qos"),
        "Name|",
        "no QOS has a priority, a limit or a right to preempt, so limited jobs start too early",
    ),
    Export(
        "associations",
        "assoc.txt",
        ("sacctmgr", "--parsable2", "show", "assoc", f"format={_ASSOCIATION_FIELDS}"),
        "|root|",
        "accounts have no limits, and their shares are unknown, so each team's wait may be far off",
    ),
    Export(
        "shares",
        "shares.txt",
        ("sshare", "--all", "--long", "--parsable2"),
        "RawUsage",
        "fair share knows of no usage before the first job, so the first days are less exact",
    ),
)
FILES = {"jobs": JOBS_FILE} | {export.kind: export.file for export in OPTIONAL}
DATED = ("shares", "reservations")
"""Their first line is their time, since usage decays and reservations repeat."""

PAST_RESERVATION_KEYS = ("ReservationName", "StartTime", "EndTime", "Nodes", "Flags", "TRES")
PAST_RESERVATIONS_COST = "reservations that have ended are missing, so their nodes count as free"
REPEATS = "HOURLY|DAILY|WEEKLY|WEEKDAY|WEEKEND|TIME_FLOAT"
"""Flags to drop from a past reservation, since each occurrence has a row of its own."""

PRIVATE_DATA_COSTS = {
    "jobs": "other users' jobs, so the cluster will look nearly idle and no wait can be trusted",
    "users": "other users' associations, so their shares and limits are missing",
    "accounts": "other accounts, so their shares and limits are missing",
    "usage": "other users' usage, so fair share starts wrong",
    "reservations": "reservations that you cannot use, so their nodes count as free",
}
PRIVATE_DATA_MEND = "Collect as root, or as a Slurm operator."
DATABASE_CONFIG = ("sacctmgr", "show", "config")
ADMIN_LEVEL = ("sacctmgr", "--noheader", "--parsable2", "show", "user", "format=AdminLevel")
"""Followed by `name=` and a login."""
FIELD_LIST = ("sacct", "--helpformat")


def jobs_command(period: Period) -> tuple[str, ...]:
    """The sacct command for the period's jobs, without its --format."""
    return (
        *("sacct", "--allusers", "--allocations", "--duplicates", "--parsable2"),
        *(f"--starttime={period.start}", f"--endtime={period.end}"),
    )


def past_reservations_command(period: Period) -> tuple[str, ...]:
    """scontrol forgets a reservation once it has ended. The database does not."""
    return (
        *("sacctmgr", "--noheader", "--parsable2", "show", "reservation"),
        *(f"start={period.start}", f"end={period.end}"),
        "format=Name,Start%25,End%25,NodeNames,Flags,TRES",
    )


def field_name(field: str) -> str:
    return field.partition("%")[0]


def known_fields(fields: Sequence[str], listed: str) -> list[str]:
    """`listed` is what `FIELD_LIST` prints."""
    known = set(listed.lower().split())
    return [field for field in fields if field_name(field).lower() in known]


def missing_file(export: Export) -> str:
    return f"Without {export.file}, {export.cost}."


def missing_field(name: str) -> str:
    cost = _FIELD_COSTS.get(name, "the jobs are read without it")
    return f"This sacct has no field {name}, so {cost}."


def hidden_data(what: str) -> str:
    return f"PrivateData hides {PRIVATE_DATA_COSTS[what]}. {PRIVATE_DATA_MEND}"
