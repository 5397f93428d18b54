"""Registering the environment without importing Gymnasium, which may be absent and is slow.

For `schedlab:Scheduling-v0`, Gymnasium imports schedlab and then looks the name up. If schedlab
was imported first, that import runs no code, so the import of Gymnasium has to register it.
"""

import sys
from typing import Any


def register_when_imported() -> None:
    if sys.modules.get("gymnasium"):
        _register()
    else:
        sys.meta_path.insert(0, _Finder())


def _register() -> None:
    from gymnasium.envs.registration import register, registry

    name, entry_point = "Scheduling-v0", "schedlab._gym.environment:SchedulingEnv"
    if name not in registry or registry[name].entry_point != entry_point:
        register(name, entry_point)


class _Finder:
    """Lets the finders behind it find Gymnasium, and gives it a loader that also registers."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name != "gymnasium" or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                spec.loader = spec.loader and _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        if hasattr(module, "register"):  # a user's own gymnasium.py has none
            _register()
