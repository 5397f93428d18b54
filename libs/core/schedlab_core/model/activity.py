"""The `telemetry` section: how hard tasks work their GPUs."""

from typing import Literal

from schedlab_core.model.section import Section

_MEAN_POWER = {"llm-training": 0.75, "inference": 0.4, "idle": 0.0}


class Telemetry(Section):
    """The activity that tasks show on their GPUs."""

    profile: Literal["llm-training", "inference", "idle"] = "llm-training"


def mean_activity(telemetry: Telemetry | None, queue: str) -> float:
    """The mean share of (TDP − idle) that a GPU draws while a task of this queue holds it."""
    return _MEAN_POWER[(telemetry or Telemetry()).profile]
