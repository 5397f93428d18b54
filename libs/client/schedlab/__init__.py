"""Simulate GPU and edge clusters to see which scheduling policy serves a workload best.

The names in `__all__` are the whole public interface. Each is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from schedlab._api import run
    from schedlab._client import Client
    from schedlab._results import Results
    from schedlab_core.errors import InputError, SchedlabError, TrialError
    from schedlab_core.policies.plugin import Nodes, Task, policy, queue_order

__all__ = [
    "Client",
    "InputError",
    "Nodes",
    "Results",
    "SchedlabError",
    "Task",
    "TrialError",
    "policy",
    "queue_order",
    "run",
]

_EXPORTS = {
    "run": "schedlab._api",
    "Results": "schedlab._results",
    "Client": "schedlab._client",
    "policy": "schedlab_core.policies.plugin",
    "queue_order": "schedlab_core.policies.plugin",
    "Nodes": "schedlab_core.policies.plugin",
    "Task": "schedlab_core.policies.plugin",
    "SchedlabError": "schedlab_core.errors",
    "InputError": "schedlab_core.errors",
    "TrialError": "schedlab_core.errors",
}

if not TYPE_CHECKING:  # so that type checkers still catch a misspelt name

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version("schedlab")
        if name not in _EXPORTS:
            raise AttributeError(f"module 'schedlab' has no attribute {name!r}")
        return getattr(import_module(_EXPORTS[name]), name)


__version__: str


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
