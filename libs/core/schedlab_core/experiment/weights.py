"""The memory that a plan takes: each point has its own checked copy of the experiment."""

from collections.abc import Mapping
from typing import Any

from schedlab_core.experiment.experiment import Experiment, Variations

# In bytes.
_POINT, _MAPPING, _VALUE, _TRIAL = 3000, 700, 120, 1000
_COPIES_OF_A_LABEL = 3


class Weigher:
    """Points share all that their overrides leave alone, so a list is walked once."""

    def __init__(self) -> None:
        self._lists: dict[int, tuple[list[Any], int]] = {}  # the list is kept, so its id stays

    def weigh(self, data: Mapping[str, Any]) -> int:
        own = (value for key, value in data.items() if key not in Variations.model_fields)
        return _POINT + sum(map(self._weigh, own))

    def _weigh(self, value: Any) -> int:
        if isinstance(value, dict):
            return _MAPPING + sum(map(self._weigh, value.values()))
        if isinstance(value, list):
            if id(value) not in self._lists:
                self._lists[id(value)] = value, _VALUE + sum(map(self._weigh, value))
            return self._lists[id(value)][1]
        return _VALUE + _VALUE * value.count("|") if isinstance(value, str) else _VALUE


def weigh_rows(experiment: Experiment, scenario: str, values: Mapping[str, object]) -> int:
    """Every trial's row repeats its scenario, its swept values, its scheduler and its policy."""
    shared = len(scenario) + sum(len(key) + len(str(value)) for key, value in values.items())
    means = (
        sum(len(each.name) + len(each.label) for each in listed) / len(listed)
        for listed in (experiment.schedulers, experiment.policies)
    )
    return round(experiment.trial_count * (_TRIAL + _COPIES_OF_A_LABEL * (shared + sum(means))))
