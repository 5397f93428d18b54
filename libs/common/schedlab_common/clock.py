"""Wall time, as the platform stores and sends it."""

import time


def now_us() -> int:
    """Microseconds since 1970 UTC."""
    return time.time_ns() // 1000


def micros(seconds: float) -> int:
    return round(seconds * 1e6)
