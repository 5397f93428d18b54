"""Calls into, within and out of compiled code."""

import ctypes
import os
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar, get_type_hints

from schedlab_core.compiled.cache import cache_folder
from schedlab_core.compiled.struct import Struct, integer

JIT = os.environ.get("NUMBA_DISABLE_JIT", "0") in ("", "0")
FAILED = -1
"""What a hook returns when its Python function raised."""

Function = TypeVar("Function", bound=Callable[..., Any])
State = TypeVar("State", bound=Struct)

# A call through this releases the GIL.
_C_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
_compiling = threading.Lock()
_unregistered: list[tuple[Callable[..., Any], bool]] = []


def kernel(function: Function) -> Function:
    """Let compiled code call this function. It may allocate nothing and raise nothing.

    Numba cannot type `:=` in a condition.
    """
    _unregistered.append((function, False))
    return function


def inline_kernel(function: Function) -> Function:
    """A kernel that is small and called for every node."""
    _unregistered.append((function, True))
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

        def guarded(_: object = None) -> int:
            try:
                return function()
            except BaseException as error:  # nothing can unwind through compiled frames
                errors.append(error)
                return FAILED

        callback = _C_FUNCTION(guarded)
        hook = cls(guarded, ctypes.cast(callback, ctypes.c_void_p).value or 0)
        hook._keep_alive = callback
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
        self._compiled: Any = None

    @property
    def is_compiled(self) -> bool:
        return not JIT or self._compiled is not None or cache_folder(self._function).is_filled

    def compile(self) -> None:
        if not JIT or self._compiled is not None:
            return
        with _compiling:
            if self._compiled is None:
                from schedlab_core.compiled import backend

                while _unregistered:
                    backend.register_kernel(*_unregistered.pop())
                folder = cache_folder(self._function) if self._cached else None
                self._compiled = backend.compile_entry(self._function, self._state_type, folder)

    def bind(self, state: State) -> Hook:
        if not isinstance(state, self._state_type):
            raise TypeError(f"{self._function.__name__} takes a {self._state_type.__name__}")
        if not JIT:
            return Hook(partial(self._function, state))
        self.compile()
        address = self._compiled.address
        return Hook(partial(_C_FUNCTION(address), state.address), address, state)

    def __call__(self, state: State) -> int:
        return self.bind(state).run()


def entry(function: Callable[[State], int]) -> Entry[State]:
    return Entry(function)
