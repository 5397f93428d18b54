"""What a search makes least, or most."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from schedlab_core.analysis.swept import is_time
from schedlab_core.errors import InputError
from schedlab_core.records import Floats
from schedlab_core.search.keys import Key
from schedlab_core.search.sizes import SIZES, axes_of
from schedlab_core.search.targets import Gauge, parse_gauge

_GROW_WITH_THE_CLUSTER = ("total_cost", "cost", "energy_kwh", "gpu_energy_kwh", *SIZES)
_FALL_WITH_THE_CLUSTER = ("cpu_util", "gpu_util", "memory_util", "final_gpu_allocation")


class Goal(NamedTuple):
    name: str
    """A varied key, one of the sizes, or a measure."""
    is_most: bool = False
    gauge: Gauge | None = None
    """If only a trial can tell it."""

    @property
    def rises(self) -> bool:
        """Whether a larger cluster is presumed to take it further from the goal."""
        assert self.gauge
        key, measure = self.gauge.key, self.gauge.measure
        grows = key in _GROW_WITH_THE_CLUSTER or (
            measure.better == "higher" and key not in _FALL_WITH_THE_CLUSTER and not is_time(key)
        )
        return grows != self.is_most


def choose_goal(
    minimize: str | None, maximize: str | None, keys: Sequence[Key], sizes: Mapping[str, Floats]
) -> Goal:
    if minimize is not None and maximize is not None:
        raise InputError("--minimize and --maximize: a search has one goal; keep one of them")
    is_most, name = maximize is not None, minimize if maximize is None else maximize
    if name is None:
        return _default(keys, sizes)
    name, place = name.strip(), f"--{'maximize' if is_most else 'minimize'} {name}"
    if name in SIZES and not np.ptp(sizes[name]):
        mend = "give the nodes an hourly_cost" if not sizes[name].any() and name == SIZES[0] else ""
        raise InputError(
            f"{place}: it is the same at every setting; {mend or 'choose what the keys change'}"
        )
    if name in (*SIZES, *(key.name for key in keys)):
        return Goal(name, is_most)
    if "." in name.partition("@")[0]:
        raise InputError(f"{place}: this key is not varied; name one that is, or a measure")
    gauge = parse_gauge(name, place)
    return Goal(gauge.name, is_most, gauge)


def _default(keys: Sequence[Key], sizes: Mapping[str, Floats]) -> Goal:
    moved = {
        name: sum(bool(np.ptp(sizes[name], axis).any()) for axis in range(len(keys)))
        for name in SIZES
    }
    if moved["hourly_cost"]:
        return Goal("hourly_cost")
    if len(keys) == 1:
        return Goal(keys[0].name)
    if not any(moved.values()):
        raise InputError(
            "--vary: these keys change neither the cluster's cost nor its size, so no setting is "
            f"the cheapest; say what to make least, as in --minimize {keys[0].name}"
        )
    return Goal(max(SIZES, key=moved.__getitem__))  # which leaves fewest keys free of charge


def known_values(goal: Goal, keys: Sequence[Key], sizes: Mapping[str, Floats]) -> Floats:
    """The goal at every setting. For a measured one, what settles its ties."""
    values = {**sizes, **dict(zip((key.name for key in keys), axes_of(keys), strict=True))}
    if not goal.gauge:
        return values[goal.name]
    return next((each for each in values.values() if np.ptp(each)), sizes["nodes"])
