"""The `workload` section."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from schedlab_core.experiment.fields import MAX_TASKS, Name, not_bool
from schedlab_core.experiment.mix import Shape
from schedlab_core.experiment.problems import KeyProblem
from schedlab_core.experiment.speed_rows import SpeedRow
from schedlab_core.traces.options import ReadOptions, Window
from schedlab_core.units import MAX_SECONDS, PositiveSeconds, Seconds, read_seconds

Positive = Annotated[float, Field(gt=0, le=1e9), not_bool]

_ARRIVALS_THAT_USE = {
    "tasks": ("replay", "burst", "poisson"),
    "load": ("replay",),
    "jitter_s": ("replay",),
    "time_range_s": ("burst",),
    "rate_per_s": ("poisson",),
    "offered_load": ("poisson",),
    "demand": ("fill",),
    "max_duration_s": ("replay", "burst", "poisson"),
}


class Workload(ReadOptions):
    """The tasks: their shapes from `file` or `mix`, and their times from `arrivals`."""

    file: Name | None = None
    """A trace, relative to the experiment file."""
    mix: Annotated[list[Shape], Field(min_length=1)] | None = None
    """Weighted kinds of task. With neither file nor mix, an edge cluster gets edge tasks."""
    speeds: Name | Annotated[list[SpeedRow], Field(min_length=1)] | None = None
    """How fast each kind of task works, by GPU model, GPUs and nodes: a file, or its rows."""
    arrivals: Literal["replay", "burst", "poisson", "fill"] = "replay"
    tasks: Annotated[int, Field(ge=1, le=MAX_TASKS), not_bool] | None = None
    """How many tasks `burst` and `poisson` draw. `replay` takes the first N."""
    load: Positive = 1
    """`replay`: divides the gaps between submissions."""
    jitter_s: Seconds = 0
    """`replay`: moves each submission by up to this much, earlier or later."""
    time_range_s: Annotated[float, Field(ge=1, le=MAX_SECONDS), read_seconds] = 100
    """`burst`: submissions are uniform from 1 s to this."""
    rate_per_s: Positive | None = None
    """`poisson`: submissions a second."""
    offered_load: Positive | None = None
    """`poisson`: the rate that asks for this share of the busiest resource."""
    demand: Annotated[float, Field(gt=0, le=1000), not_bool] | None = None
    """`fill`: offer tasks until they ask for this multiple of the cluster's GPUs."""
    max_duration_s: PositiveSeconds | None = None
    """Cut longer durations and estimates to this."""
    estimates: Literal["given", "exact"] = "given"
    """Whether schedulers see the estimates that the tasks come with, or true durations."""
    window: Window | None = None
    profile: Name | None = None
    """A trace to count the workload profile from, in place of the workload's own."""

    @property
    def speeds_file(self) -> str | None:
        return self.speeds if isinstance(self.speeds, str) else None

    @field_validator("speeds", mode="before")
    @classmethod
    def _is_a_file_or_rows(cls, speeds: object) -> object:
        if isinstance(speeds, dict):
            raise ValueError("expected a file, or a list such as [{kind: a, gpus: 1, rate: 2}]")
        return speeds

    @model_validator(mode="after")
    def _has_shapes(self) -> Self:
        if self.file and self.mix:
            raise KeyProblem("mix", "workload.file gives the tasks too; keep one of them")
        if self.mix and not any(shape.weight for shape in self.mix):
            raise KeyProblem("mix", "every weight is 0; raise one")
        if self.window and not self.file:
            raise KeyProblem("window", "cuts workload.file; add that, or remove this")
        for index, shape in enumerate(self.mix or []):
            if shape.work is not None and not self.speeds:
                raise KeyProblem(
                    f"mix.{index}.work",
                    "needs a speed table; add workload.speeds, or give a duration_s instead",
                )
        return self

    @model_validator(mode="after")
    def _suits_its_arrivals(self) -> Self:
        if self.arrivals == "replay" and not self.file:
            raise KeyProblem(
                "arrivals",
                "replay, the default, needs workload.file; add one, or choose poisson or burst",
            )
        for key, users in _ARRIVALS_THAT_USE.items():
            if self.arrivals not in users and getattr(self, key) != _default(key):
                raise KeyProblem(
                    key,
                    f"has no effect with arrivals: {self.arrivals}; "
                    f"remove it, or set arrivals to {' or '.join(users)}",
                )
        if self.arrivals in ("burst", "poisson") and not self.tasks:
            raise KeyProblem("tasks", f"missing; say how many tasks {self.arrivals} draws")
        if self.arrivals == "fill" and not self.demand:
            raise KeyProblem("demand", "missing; fill needs a multiple of GPU capacity, as in 1.3")
        if self.arrivals == "poisson":
            if (self.rate_per_s is None) == (self.offered_load is None):
                raise ValueError("poisson needs exactly one of rate_per_s and offered_load")
            if any(shape.duration_s is None and shape.work is None for shape in self.mix or []):
                raise KeyProblem("mix", "poisson needs a duration_s or work for every kind of task")
        return self


def _default(key: str) -> object:
    return Workload.model_fields[key].default
