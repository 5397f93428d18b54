"""Where compiled entries are kept.

Numba does not notice a change to a callee in another file, so each entry has a folder named
after all the sources that it could reach.
"""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_cache_path

_CORE = Path(__file__).resolve().parent.parent
_IMPORT = re.compile(rb"^from schedlab_core\.([\w.]+) import", re.MULTILINE)


class CacheFolder(NamedTuple):
    path: Path

    @property
    def is_filled(self) -> bool:
        return any(self.path.glob("*/*.nbc"))

    def prepare(self) -> bool:
        """Whether it can be used. Given one that it cannot write, Numba would pick another."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError:
            return False
        return os.access(self.path, os.W_OK)


def cache_folder(function: Callable[..., Any]) -> CacheFolder:
    root = Path(os.environ.get("SCHEDLAB_CACHE_DIR") or user_cache_path("schedlab"))
    key = _key(function.__module__.removeprefix("schedlab_core."))
    return CacheFolder(root / "kernels" / f"{function.__name__}-{key}")


@cache
def _key(module: str) -> str:
    reached, queue = set(), [module, "compiled.backend"]
    while queue:
        if (name := queue.pop()) not in reached:
            reached.add(name)
            queue += (found.decode() for found in _IMPORT.findall(_source(name)))
    digest = hashlib.sha256(f"{module} {_CORE} {_toolchain()}".encode())
    for name in sorted(reached):
        digest.update(_source(name))
    return digest.hexdigest()[:16]


@cache
def _toolchain() -> str:
    return f"{sys.version} {version('numba')}"


@cache
def _source(module: str) -> bytes:
    path = _CORE.joinpath(*module.split("."))
    return (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes()
