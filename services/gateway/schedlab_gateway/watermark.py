"""How far a work queue has been worked off."""

import logging

from nats.js import JetStreamContext, api

from schedlab_common.clock import now_us
from schedlab_common.replication import leader_info, leader_of
from schedlab_common.streams import WorkQueue, ensure_consumer

log = logging.getLogger(__name__)

_ROUNDS_STUCK = 3


class Watermark:
    """Tells a message that is lost from one that only waits its turn.

    A trial's report waits for as long as the metrics service is down. That is no reason to start
    the trial over.
    """

    def __init__(self, js: JetStreamContext, queue: WorkQueue) -> None:
        self.until_us = 0
        """No message that was published before this time is still on the queue."""
        self._js, self._queue = js, queue
        self._mark_us = self._mark_sequence = 0
        self._first_sequence = self._rounds_stuck = 0
        self._leader: str | None = None

    async def advance(self) -> None:
        now = now_us()
        last_leader, self._leader = self._leader, None
        info = await leader_info(self._js, self._queue.stream)
        self._leader, state = leader_of(info), info.state
        if self._leader != last_leader:
            return  # One that was just elected, or deposed and thawed, may lack the latest.
        # The sequence also falls outside when the stream has been made again.
        if not state.messages or not state.first_seq <= self._mark_sequence <= state.last_seq:
            self.until_us = self._mark_us if state.messages else now
            self._mark_us, self._mark_sequence = now, state.last_seq
        if state.messages:
            await self._revive_consumer(state)

    async def _revive_consumer(self, state: api.StreamState) -> None:
        """A killed server can come back with a consumer that has passed messages which the stream
        still holds. A new consumer delivers them again."""
        queue = self._queue
        consumer = await self._js.consumer_info(queue.stream, queue.consumer)
        floor = consumer.ack_floor.stream_seq if consumer.ack_floor else 0
        idle = not (consumer.num_pending or consumer.num_ack_pending)
        stuck = (idle or floor >= state.first_seq) and state.first_seq == self._first_sequence
        self._rounds_stuck = self._rounds_stuck + 1 if stuck else 0
        self._first_sequence = state.first_seq
        if self._rounds_stuck >= _ROUNDS_STUCK:
            log.warning("%s holds messages that its consumer passed; renewing it", queue.stream)
            self._rounds_stuck = 0
            await self._js.delete_consumer(queue.stream, queue.consumer)
            await ensure_consumer(self._js, queue)
