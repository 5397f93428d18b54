"""A Slurm site as the scheduler `slurm` is told of it: read, with the what-ifs applied.

Times are seconds on the trial's clock. Nodes are rows of the trial's cluster. What is None or
left out of a list of TRES has no limit. Every default is Slurm's own.
"""

from typing import Literal, TypeAlias

from pydantic import Field

from schedlab_core.settings.section import Section

SLURM = "slurm"
"""The name of the scheduler, and of the policy."""
ROOT = "root"
DEFAULT_QOS = "normal"

Tres: TypeAlias = dict[str, float]
"""By `cpu`, `mem` (MiB), `node`, `billing`, `gres/gpu`, or `gres/gpu:` and a model as the
cluster spells it."""
NodeRuns: TypeAlias = list[tuple[int, int]]
"""Each is a first row, and the row after the last."""
PreemptMode = Literal["off", "requeue", "cancel", "suspend"]
OverTimeLimit = Literal["chain", "kill", "reject"]


class Limits(Section):
    """Those that associations and QOS have in common. Only enforced ones are given."""

    grp_tres: Tres = Field(default_factory=dict)
    grp_tres_run_mins: Tres = Field(default_factory=dict)
    grp_jobs: int | None = None
    max_tres: Tres = Field(default_factory=dict)
    """For each job."""
    max_tres_per_node: Tres = Field(default_factory=dict)
    max_wall_s: float | None = None


class Association(Limits):
    """An account, or with `user` a user in it. Its `max_` limits include inherited ones."""

    account: str
    user: str = ""
    partition: str = ""
    parent: int | None = None
    """Its place in `Site.associations`, which is before this one's. None for the root."""
    shares: int | None = 1
    """None for `Fairshare=parent`."""
    priority: int = 0
    default_qos: str = ""
    max_jobs: int | None = None
    usage: float = 0
    """A user's, in billed seconds at time 0. An account's is that of its users."""


class Qos(Limits):
    name: str
    priority: int = 0
    usage_factor: float = 1
    over_part_qos: bool = False
    partition_time_limit: bool = False
    """Its jobs may exceed their partition's MaxTime."""
    no_reserve: bool = False
    preempts: list[str] = Field(default_factory=list)
    preempt_mode: PreemptMode | None = None
    """What happens to its jobs. None: as the cluster has it."""
    preempt_exempt_s: float | None = None
    grace_s: float = 0
    max_tres_per_user: Tres = Field(default_factory=dict)
    max_tres_per_account: Tres = Field(default_factory=dict)
    max_jobs_per_user: int | None = None
    max_jobs_per_account: int | None = None


class Partition(Section):
    name: str
    nodes: NodeRuns
    default: bool = False
    tier: int = 1
    job_factor: int = 1
    qos: str = ""
    max_time_s: float | None = None
    min_nodes: int = 0
    max_nodes: int | None = None
    exclusive: bool = False
    """OverSubscribe=EXCLUSIVE, or select/linear."""
    least_loaded: bool = False
    """LLN, or CR_LLN."""
    billing_weights: Tres = Field(default_factory=dict)
    """For each CPU, MiB, node or GPU. If empty, a job is billed its CPUs."""
    preempt_mode: PreemptMode | None = None
    grace_s: float = 0
    accounts: list[str] | None = None
    """Those that may use it, sub-accounts included; None for all."""
    qos_allowed: list[str] | None = None


class Reservation(Section):
    """One occurrence. Only jobs that name it run on its nodes then, and they run nowhere else."""

    name: str
    nodes: NodeRuns
    from_s: float
    to_s: float
    flex: bool = False
    """Its jobs may also use other nodes and times."""


class Priority(Section):
    multifactor: bool = False
    algorithm: Literal["fair_tree", "classic", "depth_oblivious"] = "fair_tree"
    weight_age: int = 0
    weight_assoc: int = 0
    weight_fairshare: int = 0
    weight_job_size: int = 0
    weight_partition: int = 0
    weight_qos: int = 0
    weight_tres: Tres = Field(default_factory=dict)
    max_age_s: float = 7 * 86400
    half_life_s: float = 7 * 86400
    """0 for no decay."""
    calc_period_s: float = 300
    dampening: float = 1
    favor_small: bool = False
    small_relative_to_time: bool = False
    accrue_always: bool = False
    max_tres: bool = False
    not_normalized: list[Literal["assoc", "part", "qos", "tres"]] = Field(default_factory=list)


class Passes(Section):
    """SchedulerType and SchedulerParameters, under Slurm's names. Times are seconds."""

    backfill: bool = True
    defer: bool = False
    batch_sched_delay: float = 3
    sched_interval: float | None = 60
    """None for -1: no main pass at all."""
    default_queue_depth: int = 100
    partition_job_depth: int = 0
    sched_max_job_start: int = 0
    assoc_limit_stop: bool = False
    bf_interval: float = 30
    bf_window_s: float = 86400
    bf_resolution: float = 60
    bf_max_job_test: int = 500
    bf_max_job_user: int = 0
    bf_max_job_user_part: int = 0
    bf_max_job_part: int = 0
    bf_max_job_assoc: int = 0
    bf_max_job_start: int = 0
    bf_max_job_array_resv: int = 20
    bf_min_age_reserve: float = 0
    bf_min_prio_reserve: int = 0
    bf_job_part_count_reserve: int = 0


class Preemption(Section):
    by: Literal["none", "qos", "partition"] = "none"
    mode: PreemptMode = "off"
    exempt_s: float = 0
    youngest_first: bool = False
    strict_order: bool = False
    reorder_count: int = 1
    pause_s: float = 40
    """KillWait plus MessageTimeout: a job preempts at most once in this time."""
    requeue_delay_s: float = 120


class Site(Section):
    """Every partition, QOS, account and user that a job names is here."""

    partitions: list[Partition]
    associations: list[Association]
    """The root first."""
    qos: list[Qos]
    reservations: list[Reservation] = Field(default_factory=list)
    priority: Priority = Priority()
    passes: Passes = Passes()
    preemption: Preemption = Preemption()
    over_time_limit: OverTimeLimit = "chain"
    """The fate of a job that outlasts a time limit which it did not have in the record."""
