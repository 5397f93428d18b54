"""The experiment file as a whole."""

import re
from collections import Counter
from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, Field, field_validator, model_validator

from schedlab_core.experiment.calibration import Calibration
from schedlab_core.experiment.cluster import Cluster
from schedlab_core.experiment.fields import Name, Overrides, not_bool
from schedlab_core.experiment.problems import KeyProblem
from schedlab_core.experiment.slurm import FILE_KEYS, Slurm
from schedlab_core.experiment.workload import Workload
from schedlab_core.settings.section import Section
from schedlab_core.settings.slurm import SLURM
from schedlab_core.settings.trial import (
    BASIC,
    BasicParams,
    Policy,
    SchedulerChoice,
    Scheduling,
    Settings,
)

MAX_SEEDS = 100_000
DEFAULT_NAMES = {"schedulers": BASIC, "policies": "best-fit"}
NOT_OF_NODES = {"cluster": {"usable", "downtime"}}
"""Keys that change no table of nodes or tasks, so that no cache of those depends on them."""
KEYS_OF_FILES = (
    ("cluster", "file"),
    *(("workload", key) for key in ("file", "profile", "speeds")),
    *(("slurm", key) for key in FILE_KEYS),
)

Labelled = TypeVar("Labelled", SchedulerChoice, Policy)


def split_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _read_named(value: object) -> object:
    if isinstance(value, str):
        value = split_names(value)
    if not isinstance(value, list):
        return value
    return [{"name": item} if isinstance(item, str) else item for item in value]


def _read_seeds(value: object) -> object:
    if isinstance(value, str | float) and re.fullmatch(r"\d{1,20}(\.0)?", str(value)):
        value = int(float(value))
    if type(value) is not int:
        return value
    if not 1 <= value <= MAX_SEEDS:
        raise ValueError(f"a count of seeds runs from 1 to {MAX_SEEDS:,}; for one, write [{value}]")
    return list(range(1, value + 1))


Seed = Annotated[int, Field(ge=0, lt=2**63), not_bool]


class Variations(Section):
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    """Values by dotted key. Every combination is run."""
    scenarios: dict[Name, Overrides] = Field(default_factory=dict)
    """Named sets of values by dotted key. Each is compared with the first."""
    calibration: Calibration = Field(default_factory=Calibration)


class Experiment(Variations, Settings):
    """A schedlab experiment: a cluster, a workload, and what to compare on them."""

    name: Name = "experiment"
    """By default the file's name. Results go to `results/NAME`."""
    description: str = ""
    """The question that it answers."""
    cluster: Cluster
    workload: Workload
    slurm: Slurm = Field(default_factory=Slurm)
    schedulers: Annotated[
        list[SchedulerChoice],
        Field(min_length=1, default=[DEFAULT_NAMES["schedulers"]], validate_default=True),
        BeforeValidator(_read_named, json_schema_input_type=list[SchedulerChoice | str] | str),
    ]
    """They decide when a task runs. Names, or `{name, label, params}`."""
    policies: Annotated[
        list[Policy],
        Field(min_length=1, default=[DEFAULT_NAMES["policies"]], validate_default=True),
        BeforeValidator(_read_named, json_schema_input_type=list[Policy | str] | str),
    ]
    """They decide where. Names, or `{name, label, params}`."""
    seeds: Annotated[
        list[Seed],
        Field(min_length=1),
        BeforeValidator(_read_seeds, json_schema_input_type=list[Seed] | int),
    ] = Field(default_factory=lambda: [1])
    """The seeds to run, or a count N for 1 to N. By default the one seed 1."""

    @property
    def files_by_key(self) -> dict[tuple[str, str], str]:
        values = {key: getattr(getattr(self, key[0]), key[1]) for key in KEYS_OF_FILES}
        return {key: name for key, name in values.items() if isinstance(name, str)}

    @property
    def files(self) -> list[str]:
        return [name for name in self.files_by_key.values() if name]

    @property
    def has_slurm(self) -> bool:
        return any(scheduler.name == SLURM for scheduler in self.schedulers)

    @property
    def has_random_inputs(self) -> bool:
        """Whether the seed bears on the nodes or the tasks."""
        workload = self.workload
        return self.cluster.is_random or workload.arrivals != "replay" or bool(workload.jitter_s)

    @property
    def trial_count(self) -> int:
        """The trials of one point: not counting the sweep, the scenarios and the models."""
        return len(self.seeds) * len(self.schedulers) * len(self.policies)

    @property
    def has_plugin(self) -> bool:
        """Whether any of its trials may read a task file's further columns."""
        from schedlab_core.policies.registry import BUILT_IN
        from schedlab_core.scheduling.registry import reads_task_columns

        names = [each.name for each in self.policies]
        policy = next((name for name in names if name not in BUILT_IN), names[0])
        return any(
            reads_task_columns(scheduler.name, self.scheduling_under(scheduler), policy)
            for scheduler in self.schedulers
        )

    def scheduling_under(self, scheduler: SchedulerChoice) -> Scheduling:
        """`scheduling` with the params of a `basic` over it, or less what only `basic` reads."""
        if scheduler.name != BASIC:
            return Scheduling(when_full=self.scheduling.when_full)
        if not scheduler.params:
            return self.scheduling
        params = BasicParams.model_validate(scheduler.params)
        return self.scheduling.model_copy(
            update={key: getattr(params, key) for key in params.model_fields_set}
        )

    @field_validator("schedulers", "policies")
    @classmethod
    def _labelled_apart(cls, listed: list[Labelled]) -> list[Labelled]:
        labelled = [each.model_copy(update={"label": each.label or each.name}) for each in listed]
        label, count = Counter(each.label for each in labelled).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{label!r} is listed twice; give each a label of its own")
        return labelled

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        seed, count = Counter(seeds).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{seed} is listed twice, and would count as two samples; keep one")
        return seeds

    @model_validator(mode="after")
    def _has_tasks(self) -> Self:
        workload = self.workload
        takes_edge_tasks = self.cluster.edge and workload.arrivals != "fill"
        if not (workload.file or workload.mix or takes_edge_tasks):
            raise KeyProblem("workload", "has no tasks; give it a file or a mix")
        return self

    @model_validator(mode="after")
    def _can_use_speeds(self) -> Self:
        if self.workload.speeds and self.has_slurm:
            raise KeyProblem(
                "workload.speeds",
                "the scheduler slurm may give a job GPUs of several models, and uneven shares of "
                "its nodes, which have no rate; choose other schedulers, or remove this",
            )
        if self.workload.speeds and self.model.gpu_shortfall != "forbid":
            raise KeyProblem(
                "workload.speeds",
                f"under model.gpu_shortfall: {self.model.gpu_shortfall}, a task may run without "
                "its GPUs, and has no rate then; set that to forbid, or remove this",
            )
        return self
