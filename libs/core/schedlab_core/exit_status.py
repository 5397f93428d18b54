"""A child process's end, in words."""

import signal


def how_it_ended(status: int) -> str:
    """A negative status is a signal's number, as subprocess and multiprocessing give it."""
    if status < 0:
        return f"died of signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"
