"""Every policy by name: those built in, and those that plugins add."""

from typing import Any, NamedTuple

from pydantic import ValidationError

from schedlab_core.errors import InputError, suggest
from schedlab_core.plugins.plugin import POLICIES
from schedlab_core.policies.registry import BUILT_IN, built_in
from schedlab_core.settings.section import Section
from schedlab_core.settings.trial import Policy


class PolicyInfo(NamedTuple):
    name: str
    summary: str
    params: dict[str, Any]
    """The defaults."""


def policy_names() -> list[str]:
    return [*BUILT_IN, *POLICIES]


def describe(name: str) -> PolicyInfo:
    if name in BUILT_IN:
        definition = built_in(name)
        return PolicyInfo(name, definition.summary, definition.params().model_dump())
    if plugin := POLICIES.get(name):
        return PolicyInfo(name, plugin.summary, plugin.params)
    raise InputError(
        f"there is no policy {name!r}; {suggest(name, policy_names())} "
        "(a policy of your own needs --plugin FILE)"
    )


def check_policy(policy: Policy) -> None:
    info = describe(policy.name)
    check_params(info, policy.params, built_in(info.name).params if info.name in BUILT_IN else None)


def check_params(info: PolicyInfo, given: dict[str, Any], model: type[Section] | None) -> None:
    """Check the names of the parameters given, and their values if there is a model of those."""
    for param in given:
        if param not in info.params:
            raise InputError(
                f"{info.name} has no parameter {param!r}; {suggest(param, info.params)}"
            )
    if model:
        try:
            model.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"]))
            cause = problem["msg"].removeprefix("Value error, ").replace("Tuple", "the list")
            cause = cause.replace(" after validation", "")
            raise InputError(f"the parameter {place} of {info.name}: {cause}") from None
