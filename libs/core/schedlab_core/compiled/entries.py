"""The kernels that Python calls: compiling, loading and binding them."""

import gc
import itertools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar, get_type_hints

from schedlab_core.compiled.hooks import C_FUNCTION, Hook
from schedlab_core.compiled.kernels import unregistered
from schedlab_core.compiled.stopping import run_entry
from schedlab_core.compiled.struct import Struct

if TYPE_CHECKING:
    from schedlab_core.compiled.cache import CacheFile
    from schedlab_core.compiled.machine import ObjectCode

JIT = os.environ.get("NUMBA_DISABLE_JIT", "0") in ("", "0")

State = TypeVar("State", bound=Struct)

_compiling = threading.Lock()
_serial_numbers = itertools.count()


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Numba makes millions of objects, and nearly all of them last."""
    collects = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collects:
            gc.enable()


class Entry(Generic[State]):
    """A kernel of one struct, compiled on first use and kept on disk."""

    def __init__(self, function: Callable[[State], int], *, cached: bool = True) -> None:
        self._function = function
        self._cached = cached
        self._state_type: type[Struct] = next(iter(get_type_hints(function).values()))
        self._address = 0

    @property
    def is_compiled(self) -> bool:
        return not JIT or bool(self._address) or self._file.read() is not None

    @property
    def _file(self) -> "CacheFile":
        from schedlab_core.compiled.cache import CacheFile

        return CacheFile(self._function)

    def compile(self) -> None:
        if JIT and not self._address:
            with _compiling:
                self._address = self._address or self._load()

    def _load(self) -> int:
        from schedlab_core.compiled.machine import load

        if not self._cached:
            symbol = f"entry_{next(_serial_numbers)}"
            with _collector_paused():
                return load(self._build(symbol).content, symbol)
        file = self._file
        if (content := file.read()) is None:
            # The lock goes first, so that no other process waits for the collection that follows.
            with _collector_paused(), file.locked():
                if (content := file.read()) is None:
                    content, stands_alone = self._build(file.symbol)
                    if stands_alone:
                        file.write(content)
        return load(content, file.symbol)

    def _build(self, symbol: str) -> "ObjectCode":
        from schedlab_core.compiled.backend import register_kernel, translate
        from schedlab_core.compiled.machine import emit

        while unregistered:
            register_kernel(*unregistered.pop())
        return emit(translate(self._function, self._state_type, symbol), symbol)

    def bind(self, state: State) -> Hook:
        if not isinstance(state, self._state_type):
            raise TypeError(f"{self._function.__name__} takes a {self._state_type.__name__}")
        if not JIT:
            return Hook(partial(self._function, state))
        self.compile()
        run = partial(run_entry, C_FUNCTION(self._address), state.address)
        return Hook(run, self._address, state)

    def __call__(self, state: State) -> int:
        return self.bind(state).run()


def entry(function: Callable[[State], int]) -> Entry[State]:
    return Entry(function)
