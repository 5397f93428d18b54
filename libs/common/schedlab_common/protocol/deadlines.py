"""How long a simulator waits for a scheduler, and the time that does not count."""

import asyncio
from dataclasses import dataclass

import nats.errors
from nats.aio.client import Client


@dataclass(frozen=True)
class Deadlines:
    no_replica_s: float = 30
    """For some replica to take a trial or to say that it is busy."""
    lost_s: float = 10
    """For any sign of life from the replica that holds a trial."""
    hung_s: float = 60
    """For a policy to make progress."""

    @property
    def resend_s(self) -> float:
        """After this long without an answer, a request is sent again.

        Deadlines are counted in these periods and not by the clock, so that a simulator that was
        frozen does not blame a replica when it wakes.
        """
        return min(1, self.no_replica_s / 2, self.lost_s / 5, self.hung_s / 5)


async def bus_answers(nc: Client) -> bool:
    """Whether NATS itself is there. If not, silence says nothing about a replica."""
    if not nc.is_connected:
        return False
    try:
        await nc.flush(timeout=1)
    except nats.errors.FlushTimeoutError:
        return False
    finally:
        heed_cancellation()
    return True


def heed_cancellation() -> None:
    """nats-py waits with `wait_for`, which in Python 3.11 drops a cancellation that ties with
    the answer."""
    task = asyncio.current_task()
    if task and task.cancelling():
        raise asyncio.CancelledError
