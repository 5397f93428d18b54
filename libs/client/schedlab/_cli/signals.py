"""How a command that writes files is stopped."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def terminated_as_interrupted() -> Iterator[None]:
    """Make SIGTERM and SIGHUP, like Ctrl-C, stop the work and clear what is half written."""
    known = (each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP"))
    fatal = [each for each in known if signal.getsignal(each) == signal.SIG_DFL]  # not under nohup
    for each in fatal:
        signal.signal(each, signal.default_int_handler)
    try:
        yield
    finally:
        for each in fatal:
            signal.signal(each, signal.SIG_DFL)
