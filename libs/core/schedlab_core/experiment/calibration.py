"""The `calibration` section, which `schedlab calibrate` writes."""

from typing import Annotated

from pydantic import BeforeValidator, Field, field_validator

from schedlab_core.experiment.fields import Name, Overrides, empty_if_null, not_bool
from schedlab_core.settings.section import Section
from schedlab_core.units import Seconds

MODEL = "model"
"""The plan's axis, and the results' column, that tells the models apart."""
MAX_MODELS = 32

_Error = Annotated[float, Field(ge=-1), not_bool]


class HeldOut(Section):
    """How the first model did on time that it was not fitted to."""

    from_s: Seconds
    """When that time starts."""
    mean_wait_error: _Error | None = None
    """Simulated over recorded, less 1."""
    p95_wait_error: _Error | None = None
    """Likewise."""


class Calibration(Section):
    """What a fit to a trace's recorded waits found."""

    held_out: HeldOut | None = None
    models: Annotated[dict[Name, Overrides], BeforeValidator(empty_if_null)] = Field(
        default_factory=dict
    )
    """Those that fit about as well, the best first: values by dotted key, over the file's own.
    Every one is run, and what-ifs are given as a range over them."""

    @field_validator("models")
    @classmethod
    def _few(cls, models: dict[str, Overrides]) -> dict[str, Overrides]:
        if len(models) > MAX_MODELS:
            raise ValueError(
                f"has {len(models):,} models, and every trial is run for each; "
                f"keep at most {MAX_MODELS}"
            )
        return models
