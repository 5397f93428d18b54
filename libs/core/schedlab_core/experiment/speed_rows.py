"""An entry of `workload.speeds`, where that lists the rates itself."""

from typing import Annotated

from pydantic import Field, field_validator

from schedlab_core.experiment.fields import Name, not_bool
from schedlab_core.settings.section import Section
from schedlab_core.task_columns import MAX_RATE, MAX_WORKERS, MIN_RATE


class SpeedRow(Section):
    """How fast one kind of task works on so many GPUs."""

    kind: Name
    gpu_model: str | None = None
    """By default any."""
    gpus: Annotated[float, Field(ge=0.001, le=1e9), not_bool]
    """Of all the task's workers."""
    nodes: Annotated[int, Field(ge=1, le=MAX_WORKERS), not_bool] | None = None
    """How many the GPUs lie on; by default any number."""
    rate: Annotated[float, Field(ge=0, le=MAX_RATE), not_bool]
    """Work a second. At 0 the task cannot run so."""

    @field_validator("nodes", mode="before")
    @classmethod
    def _may_be_blank(cls, nodes: object) -> object:
        return None if nodes in ("", "any", "nan") else nodes  # the last is a DataFrame's blank

    @field_validator("gpu_model")
    @classmethod
    def _is_one(cls, name: str | None) -> str | None:
        if name and "|" in name:
            raise ValueError("names several models; give each its own row")
        return name

    @field_validator("rate")
    @classmethod
    def _is_not_tiny(cls, rate: float) -> float:
        if 0 < rate < MIN_RATE:
            raise ValueError(f"is under {MIN_RATE:g}; write 0 if the task cannot run so")
        return rate
