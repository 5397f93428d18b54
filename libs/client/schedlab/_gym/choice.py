"""Which of an experiment's trials an environment runs, but for the seed."""

from dataclasses import replace
from typing import Any

from schedlab_core.errors import InputError, suggest
from schedlab_core.experiment.plan import Plan, Point, TrialSpec
from schedlab_core.plugins.policies import check_policy, policy_names
from schedlab_core.settings.trial import Policy, SchedulerChoice

_WITHOUT_EFFECT: dict[str, Any] = {
    "schedulers": True,
    "scheduling": {"order", "order_params", "backfill", "preemption"},
    "policies": True,
    "seeds": True,
}
"""The agent takes the scheduler's place, the policy is chosen apart, and `reset` gives the seed."""


def choose_trial(plan: Plan, scenario: str | None, policy: str | None) -> TrialSpec:
    """Raises InputError if several are left that would be different environments."""
    origin, best = plan.points[0].draft.document.origin, plan.points[0].model
    trials = [each for each in plan.first_trials if each.point.model == best]
    if scenario is not None:
        trials = [each for each in trials if each.point.scenario == scenario]
        if not trials:
            mend = suggest(str(scenario), plan.experiment.scenarios)
            raise InputError(f"{origin}: there is no scenario {scenario!r}; {mend}")
    first, *others = (
        replace(each, scheduler=SchedulerChoice(), policy=_policy_of(each.point, policy, origin))
        for each in trials
    )
    settings = _settings_of(first)
    if different := [each.point for each in others if _settings_of(each) != settings]:
        if same := [each for each in different if each.scenario == first.point.scenario]:
            values = first.point.values
            key = next(key for key in values if values[key] != same[0].values[key])
            pinned = {key.removeprefix("sweep."): values[key]}
            raise InputError(f"{origin}: it sweeps {key}; choose a value, as in overrides={pinned}")
        raise InputError(
            f"{origin}: it has the scenarios {', '.join(plan.experiment.scenarios)}; "
            f"choose one, as in scenario={first.point.scenario!r}"
        )
    return first


def _settings_of(trial: TrialSpec) -> object:
    settings = trial.experiment.model_dump(exclude=_WITHOUT_EFFECT, warnings=False)
    return settings, trial.policy.name, trial.policy.params


def _policy_of(point: Point, label: str | None, origin: str) -> Policy:
    listed = point.experiment.policies
    labels = [each.label for each in listed]
    if label is None:
        if any((each.name, each.params) != (listed[0].name, listed[0].params) for each in listed):
            raise InputError(
                f"{origin}: it has the policies {', '.join(labels)}; choose the one that places "
                f"the agent's tasks, as in policy={labels[0]!r}"
            )
        label = labels[0]
    if label in labels:
        index = labels.index(label)
        with point.draft.blaming("policies", index):
            check_policy(listed[index])
        return listed[index]
    if label not in policy_names():
        known = dict.fromkeys([*labels, *policy_names()])
        raise InputError(f"{origin}: there is no policy {label!r}; {suggest(str(label), known)}")
    return Policy(name=label, label=label)
