"""Calls into, within and out of compiled code."""

import ctypes
import itertools
import os
import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, get_type_hints

from schedlab_core.compiled.stopping import FAILED, callback, run_entry
from schedlab_core.compiled.struct import Struct, integer

if TYPE_CHECKING:
    from schedlab_core.compiled.cache import CacheFile
    from schedlab_core.compiled.machine import ObjectCode

JIT = os.environ.get("NUMBA_DISABLE_JIT", "0") in ("", "0")

Function = TypeVar("Function", bound=Callable[..., Any])
State = TypeVar("State", bound=Struct)

# A call through this releases the GIL.
_C_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
_compiling = threading.Lock()
_serial_numbers = itertools.count()
Kind = Literal["plain", "small", "inline", "users"]
_unregistered: list[tuple[Callable[..., Any], Kind]] = []


def kernel(function: Function) -> Function:
    """Let compiled code call this function. It may allocate nothing and raise nothing.

    If its first argument is a struct, a call to it is a place where the entry can be stopped.
    Every loop that could take a second must make such a call. Numba cannot type `:=` in a
    condition.
    """
    _unregistered.append((function, "plain"))
    return function


def small_kernel(function: Function) -> Function:
    """A kernel that is called often, for one task or one node. No entry stops at it."""
    _unregistered.append((function, "small"))
    return function


def inline_kernel(function: Function) -> Function:
    """A small kernel that is called for every node."""
    _unregistered.append((function, "inline"))
    return function


def users_kernel(function: Function) -> Function:
    """A kernel whose loops may never end, so that each can be stopped. It cannot be cached."""
    _unregistered.append((function, "users"))
    return function


class Hook(Struct):
    """A function bound to its state. Python calls `run()`, and compiled code `fire(hook)`.

    The caller is compiled once, whatever the hook turns out to hold.
    """

    function: int = integer()
    state: int = integer()

    def __init__(self, run: Callable[[], int], function: int = 0, state: Struct | None = None):
        super().__init__(function=function, state=state.address if state else 0)
        self.run = run
        self._keep_alive: object = state

    @classmethod
    def of_python(cls, function: Callable[[], int], errors: list[BaseException]) -> "Hook":
        """A hook back into Python. What it raises joins `errors`, traceback and all."""
        calls = callback(function, errors)
        pointer = _C_FUNCTION(calls.send)
        hook = cls(calls.__next__, ctypes.cast(pointer, ctypes.c_void_p).value or 0)
        hook._keep_alive = pointer
        return hook

    @classmethod
    def unused(cls) -> "Hook":
        """A hook for a feature that is off, so that nothing is compiled for it."""
        return cls.of_python(lambda: FAILED, [])


def fire(hook: Hook) -> int:
    return hook.run()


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
            return load(self._build(symbol).content, symbol)
        file = self._file
        if (content := file.read()) is None:
            with file.locked():
                if (content := file.read()) is None:
                    content, stands_alone = self._build(file.symbol)
                    if stands_alone:
                        file.write(content)
        return load(content, file.symbol)

    def _build(self, symbol: str) -> "ObjectCode":
        from schedlab_core.compiled.backend import register_kernel, translate
        from schedlab_core.compiled.machine import emit

        while _unregistered:
            register_kernel(*_unregistered.pop())
        return emit(translate(self._function, self._state_type, symbol), symbol)

    def bind(self, state: State) -> Hook:
        if not isinstance(state, self._state_type):
            raise TypeError(f"{self._function.__name__} takes a {self._state_type.__name__}")
        if not JIT:
            return Hook(partial(self._function, state))
        self.compile()
        run = partial(run_entry, _C_FUNCTION(self._address), state.address)
        return Hook(run, self._address, state)

    def __call__(self, state: State) -> int:
        return self.bind(state).run()


def entry(function: Callable[[State], int]) -> Entry[State]:
    return Entry(function)
