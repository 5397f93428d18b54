"""Waiting out a dependency that is away."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from schedlab_common.bus import BUS_ERRORS
from schedlab_common.logs import describe_error

log = logging.getLogger(__name__)

T = TypeVar("T")


async def keep_trying(what: str, call: Callable[[], Awaitable[T]]) -> T:
    """Calls until neither NATS nor the database is in the way, and logs each new cause once."""
    pause, last_cause = 0.05, ""
    while True:
        try:
            return await call()
        except BUS_ERRORS as error:
            if (cause := describe_error(error)) != last_cause:
                log.warning("cannot %s yet: %s", what, cause)
            last_cause = cause
        await asyncio.sleep(pause)
        pause = min(2 * pause, 1)
