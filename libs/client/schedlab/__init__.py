"""Simulate GPU and edge clusters to see which scheduling policy serves a workload best.

The names in `__all__` are the whole public interface. Each is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from schedlab._gym import registration as _registration

if TYPE_CHECKING:
    from schedlab._api.calibrate import Calibration, calibrate
    from schedlab._api.client import Client
    from schedlab._api.results import Results
    from schedlab._api.run import run
    from schedlab._api.search import SearchResults, search
    from schedlab_core.decorators import policy, queue_order, scheduler
    from schedlab_core.errors import InputError, SchedlabError, TrialError
    from schedlab_core.plugins.task import Task
    from schedlab_core.plugins.views import Nodes
    from schedlab_core.scheduling.python.cluster import Cluster
    from schedlab_core.scheduling.python.tasks import Tasks

__all__ = [
    "Calibration",
    "Client",
    "Cluster",
    "InputError",
    "Nodes",
    "Results",
    "SchedlabError",
    "SearchResults",
    "Task",
    "Tasks",
    "TrialError",
    "calibrate",
    "policy",
    "queue_order",
    "run",
    "scheduler",
    "search",
]

_EXPORTS = {
    "run": "schedlab._api.run",
    "calibrate": "schedlab._api.calibrate",
    "Calibration": "schedlab._api.calibrate",
    "search": "schedlab._api.search",
    "SearchResults": "schedlab._api.search",
    "Results": "schedlab._api.results",
    "Client": "schedlab._api.client",
    "policy": "schedlab_core.decorators",
    "queue_order": "schedlab_core.decorators",
    "scheduler": "schedlab_core.decorators",
    "Cluster": "schedlab_core.scheduling.python.cluster",
    "Tasks": "schedlab_core.scheduling.python.tasks",
    "Nodes": "schedlab_core.plugins.views",
    "Task": "schedlab_core.plugins.task",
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


_registration.register_when_imported()
