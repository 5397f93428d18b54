"""Function pointers, by which compiled code calls other compiled code or Python."""

import ctypes
from collections.abc import Callable

from schedlab_core.compiled.stopping import FAILED, callback
from schedlab_core.compiled.struct import Struct, integer

# A call through this releases the GIL.
C_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)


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
        pointer = C_FUNCTION(calls.send)
        # Not `ctypes.cast`, whose reference cycle would hold the trial until a garbage collection.
        hook = cls(calls.__next__, ctypes.c_void_p.from_buffer(pointer).value or 0)
        hook._keep_alive = pointer
        return hook

    @classmethod
    def unused(cls) -> "Hook":
        """A hook for a feature that is off, so that nothing is compiled for it."""
        return cls.of_python(lambda: FAILED, [])


def fire(hook: Hook) -> int:
    return hook.run()
