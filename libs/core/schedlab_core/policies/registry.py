"""Every policy and queue order by name: those built in, and those that plugins add."""

import hashlib
import importlib
import importlib.metadata
import sys
import types
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from pydantic import ValidationError

from schedlab_core.errors import InputError, suggest
from schedlab_core.model.settings import Order, Policy
from schedlab_core.policies.plugin import ORDERS, POLICIES
from schedlab_core.policies.plugin_errors import describe_exception

if TYPE_CHECKING:
    from schedlab_core.policies.base import BuiltIn

# Name: the file that holds its POLICY.
_FILES = {
    "bra": "bra",
    "dics": "dics",
    "kcss": "kcss",
    "lrp": "lrp",
    "odcs": "odcs",
    "rccs": "rccs",
    "random": "uniform",
    "dot-product": "dot_product",
    "best-fit": "best_fit",
    "gpu-clustering": "gpu_clustering",
    "gpu-packing": "gpu_packing",
    "fgd": "fgd",
    "least-waste": "least_waste",
}
BUILT_IN = tuple(_FILES)
BASELINES = ("bra", "dics", "kcss", "lrp", "odcs", "rccs")
BUILT_IN_ORDERS: tuple[str, ...] = get_args(Order)
ENTRY_POINTS = "schedlab.plugins"

_loaded: dict[Path, bytes] = {}


class PolicyInfo(NamedTuple):
    name: str
    summary: str
    params: dict[str, Any]
    """The defaults."""


def built_in(name: str) -> "BuiltIn":
    definition: BuiltIn = importlib.import_module(f"{__package__}.{_FILES[name]}").POLICY
    return definition


def policy_names() -> list[str]:
    return [*BUILT_IN, *POLICIES]


def plugin_orders() -> list[str]:
    return list(ORDERS)


def describe(name: str) -> PolicyInfo:
    if name in _FILES:
        definition = built_in(name)
        return PolicyInfo(name, definition.summary, definition.params().model_dump())
    if plugin := POLICIES.get(name):
        return PolicyInfo(name, plugin.summary, plugin.params)
    raise InputError(
        f"there is no policy {name!r}; {suggest(name, policy_names())} "
        "(a policy of your own needs --plugin FILE)"
    )


def check_policy(policy: Policy) -> None:
    known = describe(policy.name).params
    for param in policy.params:
        if param not in known:
            raise InputError(f"{policy.name} has no parameter {param!r}; {suggest(param, known)}")
    if policy.name in _FILES:
        try:
            built_in(policy.name).params.model_validate(policy.params)
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"]))
            cause = problem["msg"].replace("Tuple", "the list").replace(" after validation", "")
            raise InputError(f"the parameter {place} of {policy.name}: {cause}") from None


def check_order(name: str) -> None:
    if name not in (known := [*BUILT_IN_ORDERS, *ORDERS]):
        raise InputError(f"there is no queue order {name!r}; {suggest(name, known)}")


def load_plugins(paths: Iterable[Path | str]) -> list[str]:
    """Run the installed plugins and these files, each once. Returns all plugins' policies."""
    _load_entry_points()
    for path in map(Path, paths):
        try:
            source = path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: cannot read the plugin: {error.strerror}") from None
        if _loaded.get(path.resolve()) != source:
            _run_file(path, source)
            _loaded[path.resolve()] = source
    return list(POLICIES)


@cache
def _load_entry_points() -> None:
    for point in importlib.metadata.entry_points(group=ENTRY_POINTS):
        try:
            point.load()
        except Exception as error:
            raise InputError(
                f"the installed plugin {point.name!r} ({point.value}) cannot be loaded: "
                f"{type(error).__name__}: {error}"
            ) from error


def _run_file(path: Path, source: bytes) -> None:
    filename = str(path.resolve())
    module = types.ModuleType(f"schedlab_plugin_{hashlib.sha256(source).hexdigest()[:12]}")
    module.__file__ = filename
    sys.modules[module.__name__] = module
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # so that it can import its neighbours
    try:
        exec(compile(source, filename, "exec", dont_inherit=True), vars(module))
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: SyntaxError: {error.msg}") from None
    except (Exception, SystemExit) as error:
        text = describe_exception(error, filename).removeprefix("InputError: ")
        raise InputError(f"{path}: the plugin cannot be loaded: {text}") from error
    if not POLICIES and not ORDERS:
        raise InputError(f"{path}: it defines no policy; decorate one with @schedlab.policy")
