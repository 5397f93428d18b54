"""Every column of a task, declared once.

A declaration yields the column of the Arrow schema, its reading and writing in our own format,
its key in `mix`, the check of its range in both, and what plugins see of it.
"""

from enum import Enum, auto
from typing import NamedTuple

from schedlab_core.units import MAX_SECONDS, MICROS, MILLI

MAX_CORES = 1e9
MAX_WORKERS = 10_000_000
MAX_WORK = 1e30
MIN_RATE, MAX_RATE = 1e-30, 1e30
"""Of a speed table, but for 0."""


class Unit(Enum):
    """What a column holds, as users write it."""

    TEXT = auto()
    LIST = auto()
    FLAG = auto()
    NUMBER = auto()
    WHOLE = auto()
    CORES = auto()
    GPUS = auto()
    MIB = auto()  # the column's name ends in _mib
    SECONDS = auto()  # the column's name ends in _s


class TaskColumn(NamedTuple):
    name: str
    """In files, in `mix` and for plugins."""
    unit: Unit
    help: str | None = None
    """Its description in the experiment's JSON Schema."""
    default: float | None = 0
    """Of a number, for a blank or an absent column. None leaves it unknown."""
    least: float = 0
    most: float = 1e12
    required: bool = False
    """Whether a file in our own format must have it."""
    endless: bool = False
    """Whether a file may give `inf`."""
    per_worker: bool = False
    """Whether it is a request, which a file may give as the whole task's `total`."""
    in_mix: bool = True
    for_plugins: bool = False
    """Whether it is among the opening's `task_columns`. Requests reach plugins without that."""

    @property
    def stored(self) -> str:
        """Its name in a table of tasks, which states the unit there."""
        if self.unit is Unit.SECONDS:
            return f"{self.name.removesuffix('_s')}_us"
        if self.unit in (Unit.CORES, Unit.GPUS):
            return f"{self.name.removesuffix('s')}_milli"
        return self.name

    @property
    def scale(self) -> int:
        """What a table holds for each of the users' units."""
        return {Unit.SECONDS: MICROS, Unit.CORES: MILLI, Unit.GPUS: MILLI}.get(self.unit, 1)

    @property
    def is_text(self) -> bool:
        return self.unit in (Unit.TEXT, Unit.LIST)

    @property
    def is_number(self) -> bool:
        return not self.is_text and self.unit is not Unit.FLAG


_TIME = TaskColumn("", Unit.SECONDS, default=None, most=MAX_SECONDS)

TASK_COLUMNS = (
    TaskColumn("task", Unit.TEXT, required=True, in_mix=False),
    _TIME._replace(name="submit_s", required=True, in_mix=False),  # unknown: the file has no times
    _TIME._replace(name="duration_s", required=True, endless=True),  # unknown: it never ran
    TaskColumn(
        "work",
        Unit.NUMBER,
        "In place of `duration_s`: what it has to do, in the unit of the rates of its `kind`.",
        default=None,
        most=MAX_WORK,
    ),
    TaskColumn("cpu", Unit.CORES, most=MAX_CORES, required=True, per_worker=True),
    TaskColumn("memory_mib", Unit.MIB, required=True, per_worker=True),
    TaskColumn(
        "gpus", Unit.GPUS, "Whole devices or, under 1, a share of one.", most=1e6, per_worker=True
    ),
    TaskColumn("gpu_models", Unit.LIST, "The models that it accepts; by default any."),
    TaskColumn(
        "workers",
        Unit.WHOLE,
        "They start together or not at all.",
        default=1,
        least=1,
        most=MAX_WORKERS,
    ),
    TaskColumn(
        "min_workers",
        Unit.WHOLE,
        "The fewest workers that a scheduler may give it; 0 stands for `workers`.",
        most=MAX_WORKERS,
    ),
    TaskColumn(
        "max_workers",
        Unit.WHOLE,
        "The most workers that a scheduler may give it; 0 stands for `workers`.",
        most=MAX_WORKERS,
    ),
    TaskColumn("spread", Unit.FLAG, "Whether each worker needs a node of its own."),
    TaskColumn("disk_mib", Unit.MIB, per_worker=True),
    _TIME._replace(name="transmit_s", default=0),
    _TIME._replace(
        name="estimate_s",
        help="The duration that schedulers see; by default the true one.",
        endless=True,
    ),
    TaskColumn("queue", Unit.TEXT),  # blank: the queue `default`
    TaskColumn("user", Unit.TEXT, for_plugins=True),
    TaskColumn("kind", Unit.TEXT, "What it runs, such as a model's name.", for_plugins=True),
    TaskColumn("priority", Unit.WHOLE, least=-1e12),
    TaskColumn("labels", Unit.LIST, "Labels that its nodes must have."),
    TaskColumn("image", Unit.TEXT),
    TaskColumn("image_mib", Unit.MIB),
    TaskColumn("data_zone", Unit.TEXT),
    TaskColumn("data_mib", Unit.MIB),
    _TIME._replace(name="recorded_wait_s", in_mix=False),  # the wait that the trace recorded
    TaskColumn("still_running", Unit.FLAG, in_mix=False),  # its duration is its time so far
    # What only a cluster gives a meaning to. `traces.matching` makes labels and shares of them.
    TaskColumn("slurm_partition", Unit.TEXT),
    TaskColumn("gres_shard", Unit.WHOLE, in_mix=False),
    TaskColumn("gres_mps", Unit.WHOLE, in_mix=False),
)

_LAG = _TIME._replace(default=0, in_mix=False)
_ASKED = TaskColumn("", Unit.WHOLE, default=None, in_mix=False)

SLURM_COLUMNS = (
    TaskColumn("slurm_partitions", Unit.TEXT, "Several, joined by commas; it runs in one."),
    TaskColumn("slurm_qos", Unit.TEXT),
    TaskColumn("slurm_reservation", Unit.TEXT),
    TaskColumn("slurm_constraint", Unit.TEXT, "Features of its nodes, as in `ib&(a|b)`."),
    TaskColumn("slurm_nodelist", Unit.TEXT, "The only nodes that it takes, as in `n[1-4]`."),
    TaskColumn("slurm_exclude", Unit.TEXT, "Nodes that it does not take."),
    TaskColumn("slurm_nice", Unit.WHOLE, least=-(2**31), most=2**31),
    TaskColumn("slurm_no_requeue", Unit.FLAG),
    TaskColumn("slurm_unlimited", Unit.FLAG, "Whether its partition gives it its time limit."),
    # What holds it back.
    TaskColumn("slurm_throttle", Unit.WHOLE, "How many tasks of its array may run at once."),
    TaskColumn("slurm_dependency", Unit.TEXT, in_mix=False),  # as for --dependency, by task name
    TaskColumn("slurm_job_name", Unit.TEXT, in_mix=False),  # for `singleton`
    TaskColumn("slurm_het_job", Unit.TEXT, in_mix=False),  # tasks that share it start together
    _LAG._replace(name="slurm_held_s"),  # it was submitted this long before `submit_s`
    _LAG._replace(name="slurm_begin_s"),  # it is not eligible for this long after that
    # What it asks for.
    TaskColumn("slurm_exclusive", Unit.FLAG, "Whether it takes whole nodes."),
    TaskColumn("slurm_all_memory", Unit.FLAG, "Whether it takes all its nodes' memory."),
    TaskColumn("slurm_total_cpu", Unit.CORES, "Cores that may lie unevenly.", most=MAX_CORES),
    TaskColumn("slurm_total_memory_mib", Unit.MIB, "Memory that may lie unevenly."),
    TaskColumn("slurm_total_gpus", Unit.WHOLE, "GPUs that may lie unevenly.", most=1e9),
    TaskColumn("slurm_cpus_per_task", Unit.WHOLE, default=1, least=1, most=1e6),
    TaskColumn("slurm_min_nodes", Unit.WHOLE, "0 stands for `workers`.", most=MAX_WORKERS),
    TaskColumn("slurm_max_nodes", Unit.WHOLE, "0 stands for `workers`.", most=MAX_WORKERS),
    TaskColumn("slurm_pinned", Unit.FLAG, in_mix=False),  # it asked for so much on each node
    # The totals of a job that was given more than it asked for, as an exclusive one is.
    _ASKED._replace(name="slurm_asked_cpus"),
    _ASKED._replace(name="slurm_asked_memory_mib", unit=Unit.MIB),
    _ASKED._replace(name="slurm_asked_gpus"),
    # The record.
    TaskColumn("slurm_recorded", Unit.FLAG, in_mix=False),  # a Slurm ran it
    TaskColumn("slurm_billing", Unit.NUMBER, default=None, in_mix=False),  # unknown: its cores
    _TIME._replace(name="slurm_last_run_s", in_mix=False),  # of a job that was preempted in this
    TaskColumn("slurm_ran_on", Unit.TEXT, in_mix=False),  # of use only if it ran at time 0
    TaskColumn("slurm_running", Unit.FLAG, in_mix=False),  # at time 0
    _LAG._replace(name="slurm_age_s"),  # how long it had been eligible at time 0
)
"""What the scheduler `slurm` needs. A table of tasks has only those that some row of it uses."""

RESOLVED = "resolved:"
"""Starts the name of a column that holds what a trial's scheduler is told, as the protocol has it:
what refers to the trial's own clock, nodes and tasks."""
