"""Where compiled entries are kept.

An entry's file is named after all the sources that it could reach, the toolchain and the
processor, so that a change to any of them compiles it again.
"""

import hashlib
import os
import platform
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from schedlab_core.compiled.imports import reached_from, source_of
from schedlab_core.compiled.machine import processor

_COMPILER = ("schedlab_core.compiled.backend", "schedlab_core.compiled.machine")
_CHECKSUM_BYTES = 32


class CacheFile:
    def __init__(self, function: Callable[..., Any]) -> None:
        root = Path(os.environ.get("SCHEDLAB_CACHE_DIR") or user_cache_path("schedlab"))
        key = _key(function.__module__)
        self.symbol = f"{function.__name__}_{key}"
        self.path = root / "kernels" / f"{self.symbol}.bin"

    def read(self) -> bytes | None:
        """None if it is missing or damaged."""
        try:
            stored = self.path.read_bytes()
        except OSError:
            return None
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return content if hashlib.sha256(content).digest() == checksum else None

    def write(self, content: bytes) -> None:
        """A cache that cannot be written costs time, and no more."""
        with suppress(OSError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.write_bytes(hashlib.sha256(content).digest() + content)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """So that of processes which start together, one compiles and the rest wait for it."""
        from filelock import FileLock

        with ExitStack() as stack:
            with suppress(OSError):
                stack.enter_context(FileLock(self.path.with_suffix(".lock")))
            yield


@cache
def _key(module: str) -> str:
    digest = hashlib.sha256(f"{module} {_toolchain()}".encode())
    for name in sorted(reached_from(module, *_COMPILER)):
        digest.update(source_of(name))
    return digest.hexdigest()[:16]


@cache
def _toolchain() -> str:
    return f"{sys.platform} {platform.machine()} {processor()} {version('numba')}"
