"""The decorators that turn users' functions and classes into plugins."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, overload

from schedlab_core.errors import InputError
from schedlab_core.plugins.plugin import ORDERS, POLICIES, PROVIDED, SCHEDULERS, Plugin
from schedlab_core.policies.registry import BUILT_IN
from schedlab_core.scheduling.orders.registry import BUILT_IN_ORDERS
from schedlab_core.scheduling.registry import BUILT_IN_SCHEDULERS

Target = TypeVar("Target", bound=Callable[..., Any])


@overload
def policy(target: Target, /) -> Target: ...
@overload
def policy(*, name: str | None = None, compiled: bool = False) -> Callable[[Target], Target]: ...
def policy(target: Any = None, /, *, name: str | None = None, compiled: bool = False) -> Any:
    """Make a policy of a function `(nodes, task)`, or of a class with such a `score` method.

    It returns a score for each of the nodes, or those and a device for each. The highest score
    wins, and `-inf` refuses a node. Further arguments, with defaults, are its parameters. With
    `compiled`, it is a function `(node, request)` that scores one node, and Numba compiles it.

    A device counts only for a share, and only on the node that wins. With -1, or one of a model
    that the task does not accept, the task takes the fullest accepted device that fits.
    """

    def register(target: Target) -> Target:
        plugin = Plugin(_name_of(target, name), target, compiled)
        _check_name(plugin, BUILT_IN)
        _check_form(plugin)
        POLICIES[plugin.name] = plugin
        return target

    return register if target is None else register(target)


@overload
def queue_order(target: Target, /) -> Target: ...
@overload
def queue_order(*, name: str | None = None) -> Callable[[Target], Target]: ...
def queue_order(target: Any = None, /, *, name: str | None = None) -> Any:
    """Make a `scheduling.order` of a function `(task)` that returns a number or a tuple.

    The least goes first. It is called when a task joins the queue, and again as time passes if it
    reads `task.now_s` or `task.waited_s`. Further arguments, with defaults, are its parameters.
    A tuple may hold numbers and texts, which compare as in Python. Ties go by submission.
    """

    def register(target: Target) -> Target:
        plugin = Plugin(_name_of(target, name), target, leading=1)
        _check_name(plugin, BUILT_IN_ORDERS)
        if inspect.isclass(target) and "__call__" not in dir(target):
            raise InputError(f"the class {plugin.name!r} needs a method __call__(self, task)")
        _check_defaults(plugin, "queue order")
        ORDERS[plugin.name] = plugin
        return target

    return register if target is None else register(target)


@overload
def scheduler(target: Target, /) -> Target: ...
@overload
def scheduler(*, name: str | None = None) -> Callable[[Target], Target]: ...
def scheduler(target: Any = None, /, *, name: str | None = None) -> Any:
    """Make a scheduler of a function `(cluster)`, or of a class with such a `decide` method.

    It is called whenever something happens or a timer is due, and decides through the cluster's
    methods. Further arguments, with defaults, are its parameters.
    """

    def register(target: Target) -> Target:
        plugin = Plugin(_name_of(target, name), target, leading=1)
        _check_name(plugin, BUILT_IN_SCHEDULERS)
        if not inspect.isclass(target):
            if not inspect.signature(target).parameters:
                raise InputError(f"the scheduler {plugin.name!r} must take (cluster)")
            if inspect.isgeneratorfunction(target) or inspect.iscoroutinefunction(target):
                raise InputError(f"the scheduler {plugin.name!r} must be a plain function")
        elif not {"decide", "__call__"} & set(dir(target)):
            raise InputError(f"the class {plugin.name!r} needs a method decide(self, cluster)")
        _check_defaults(plugin, "scheduler")
        SCHEDULERS[plugin.name] = plugin
        return target

    return register if target is None else register(target)


def _name_of(target: Any, name: str | None) -> str:
    if not callable(target) or not (name or hasattr(target, "__name__")):
        raise InputError(f"{target!r} is no function or class; to give a name, write name=…")
    return name or str(target.__name__)


def _check_name(plugin: Plugin, taken: tuple[str, ...]) -> None:
    name = plugin.name
    if name in taken:
        raise InputError(f"{name!r} is the name of a built-in; give yours another, with name=")
    if not name.isascii() or not name.replace("-", "").replace("_", "").isalnum():
        raise InputError(f"{name!r} cannot be a name; use letters, digits, - and _")


def _check_form(plugin: Plugin) -> None:
    name, target = plugin.name, plugin.target
    if inspect.isclass(target):
        if plugin.compiled or not callable(getattr(target, "score", None)):
            raise InputError(f"the class {name!r} needs a plain method score(self, nodes, task)")
    elif len(inspect.signature(target).parameters) < 2:
        raise InputError(f"the policy {name!r} must take (nodes, task)")
    if plugin.compiled and any(one.name in PROVIDED for one in plugin.arguments):
        raise InputError(f"the compiled policy {name!r} cannot take rng or profile")
    _check_defaults(plugin, "policy")


def _check_defaults(plugin: Plugin, kind: str) -> None:
    for param, default in plugin.params.items():
        if default is inspect.Parameter.empty:
            raise InputError(
                f"the parameter {param!r} of the {kind} {plugin.name!r} needs a default"
            )
