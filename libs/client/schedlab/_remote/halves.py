"""Splitting a plan that has more trials than a gateway takes in one run."""

from collections.abc import Mapping
from typing import Any

from schedlab_core.experiment.experiment import Variations
from schedlab_core.experiment.plan import Plan, read_plan

_INNER_AXES = ("seeds", "schedulers", "policies")


def halves(plan: Plan) -> list[Plan]:
    """Two plans whose trials, one after the other, are this one's. It must have two or more.

    The outermost axis with several values is cut, since trials are numbered by that first.
    """
    return [read_plan(document) for document in _documents(plan)]


def _documents(plan: Plan) -> list[dict[str, Any]]:
    whole = plan.document
    if len(scenarios := whole.get("scenarios") or {}) > 1:
        return [whole | {"scenarios": half} for half in _cut_named(scenarios)]
    for key, values in (sweep := whole.get("sweep") or {}).items():
        if len(values) > 1:
            return [whole | {"sweep": sweep | {key: half}} for half in _cut(values)]
    if plan.models:
        models = _cut_named(whole["calibration"]["models"])
        return [whole | {"calibration": whole["calibration"] | {"models": half}} for half in models]
    # A scenario may have set the axes that are left, so the point is written out as it stands.
    # It stays a scenario, in which downtime may name nodes that only other points have.
    (point,) = plan.points
    own = {
        key: each for key, each in point.draft.data.items() if key not in Variations.model_fields
    }
    own["scenarios"] = {point.scenario or "only": {}}
    axes = point.experiment.model_dump(mode="json", include=set(_INNER_AXES))
    key = next(key for key in _INNER_AXES if len(axes[key]) > 1)
    return [own | {key: half} for half in _cut(axes[key])]


def _cut(values: list[Any]) -> list[list[Any]]:
    return [values[: len(values) // 2], values[len(values) // 2 :]]


def _cut_named(named: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [dict(half) for half in _cut(list(named.items()))]
