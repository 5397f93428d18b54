"""How compiled code is stopped. It holds no GIL, so no signal handler runs while it does.

While kernels run, a timer raises a shared tick. Before a kernel calls another, it compares the tick
with the last one that the callee's struct has seen, and checks in with Python if they differ. What
Python raises there, such as KeyboardInterrupt, ends the entry and is raised by its caller.
"""

import _thread
import ctypes
import operator
import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial

FAILED = -1
"""What a hook returns when its function raised."""
_TICK_S = 0.1

Callback = Generator[int, object, None]


class Stopped(BaseException):
    """A thread's kernels were told to stop. Their structs are of no further use."""


def callback(function: Callable[[], int], errors: list[BaseException]) -> Callback:
    """Each `send` calls the function, and gives its result or FAILED. What it raises joins
    `errors`, since nothing can unwind through compiled frames.

    A generator resumes inside its `try`. A plain function would meet a pending Ctrl-C before its
    first line, and ctypes would drop it.
    """

    def calls() -> Callback:
        outcome = 0
        while True:
            try:
                while True:
                    try:
                        yield outcome
                    except GeneratorExit:
                        return
                    outcome = function()
            except BaseException as error:
                errors.append(error)
                outcome = FAILED

    started = calls()
    next(started)
    return started


def stop_when(event: threading.Event) -> None:
    """Makes this thread's kernels raise Stopped, within a tick of the event being set."""
    _this_thread.stop = event


def run_entry(function: Callable[[int], int], address: int) -> int:
    outcome = function(address)
    if errors := _this_thread.errors:
        _this_thread.reset()
        raise errors[0]
    return outcome


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.stop = threading.Event()
        self.reset()

    def reset(self) -> None:
        self.errors: list[BaseException] = []
        self.check_in = callback(_check_in, self.errors).__next__


def _check_in() -> int:
    """Sets the timer too, so that a process in which no kernel runs has none."""
    global _next_tick_at
    if (now := time.monotonic()) >= _next_tick_at:
        _next_tick_at = now + _TICK_S
        # Not a `threading` thread, which would keep the pool from forking its workers.
        with suppress(RuntimeError):  # the interpreter is shutting down
            _thread.start_new_thread(_tick, ())
    if _this_thread.stop.is_set():
        raise Stopped
    return 0


def _tick() -> None:
    global _next_tick_at
    time.sleep(_TICK_S)
    _next_tick_at = 0
    _clock[TICK] += 1


_next_tick_at = 0.0
_this_thread = _ThisThread()
# No bytecode may run between compiled code and the generator.
_dispatch = ctypes.CFUNCTYPE(ctypes.c_int64)(
    partial(operator.methodcaller("check_in"), _this_thread)
)
TICK, CHECK_IN = range(2)
_clock = (ctypes.c_int64 * 2)(1, ctypes.cast(_dispatch, ctypes.c_void_p).value or 0)
CLOCK_ADDRESS = ctypes.addressof(_clock)
