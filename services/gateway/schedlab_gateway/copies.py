"""Watches the NATS servers that hold copies of the files."""

import logging
import time

from nats.js import JetStreamContext

from schedlab_common.replication import followers_of, leader_info, silent_s
from schedlab_common.streams import BLOBS

log = logging.getLogger(__name__)

_FAILOVER_S = (1.5, 10)
"""A server that is silent for this long has missed a heartbeat, and may still have clients."""
_BEHIND_S = 3
"""A follower is behind for a moment after each write, and counts as current for a moment before and
after it catches up."""


class Copies:
    def __init__(self, js: JetStreamContext) -> None:
        self.failing_over = False
        """Whether a service may be unheard only because its server has just gone silent."""
        self._js = js
        self._behind_since: dict[str, float] = {}
        self._reported: set[str] = set()
        self._last_behind = 0.0

    async def look(self) -> None:
        """Logs when a copy falls behind, and when all have caught up."""
        followers, now = followers_of(await leader_info(self._js, BLOBS)), time.monotonic()
        least_s, most_s = _FAILOVER_S
        self.failing_over = any(least_s < silent_s(follower) < most_s for follower in followers)
        self._behind_since = {
            name: self._behind_since.get(name, now)
            for follower in followers
            if (name := follower.name) and (not follower.current or silent_s(follower) > least_s)
        }
        for name, since in self._behind_since.items():
            if now - since > _BEHIND_S and name not in self._reported:
                log.warning("NATS server %s is away or behind; stop no other", name)
                self._reported.add(name)
        if self._reported & self._behind_since.keys():
            self._last_behind = now
        elif self._reported and now - self._last_behind > _BEHIND_S:
            log.info("every NATS server has caught up")
            self._reported.clear()
