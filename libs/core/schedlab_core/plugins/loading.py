"""Running the files and the installed packages that define plugins."""

import hashlib
import importlib.metadata
import linecache
import sys
import types
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from schedlab_core.errors import InputError
from schedlab_core.plugins.errors import describe_exception
from schedlab_core.plugins.plugin import ORDERS, POLICIES, SCHEDULERS

ENTRY_POINTS = "schedlab.plugins"

_loaded: dict[Path, str] = {}
"""By file: the name of the module that it last ran as."""


def load_plugins(paths: Iterable[Path | str]) -> list[str]:
    """Run the installed plugins once, and these files now. Returns all plugins' policies.

    A file runs again though it is unchanged, since what it reads may have changed, and another may
    have taken its plugins' names.
    """
    _load_entry_points()
    for path in map(Path, paths):
        try:
            source = path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: cannot read the plugin: {error.strerror}") from None
        _run_file(path, source)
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
    if (earlier := _loaded.get(path.resolve(), module.__name__)) != module.__name__:
        _forget(earlier)
        linecache.cache.pop(filename, None)
    _loaded[path.resolve()] = module.__name__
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
    if not (POLICIES or ORDERS or SCHEDULERS):
        raise InputError(f"{path}: it defines no policy; decorate one with @schedlab.policy")


def _forget(module: str) -> None:
    """Drop the plugins of a file's earlier text, which its new text may no longer define."""
    for registry in (POLICIES, ORDERS, SCHEDULERS):
        for name, plugin in list(registry.items()):
            if getattr(plugin.target, "__module__", None) == module:
                del registry[name]
