"""A simulator's end of one trial's private subject: requests that survive a lossy bus."""

import asyncio
import contextlib
from typing import Self

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from schedlab_common.protocol.deadlines import Deadlines, bus_answers
from schedlab_common.protocol.errors import MalformedMessage, PolicyHung, ReplicaLost
from schedlab_common.protocol.need import Need
from schedlab_common.protocol.parts import PART_BYTES, Assembly, parse, split
from schedlab_common.wire import scheduler_pb2 as wire
from schedlab_core.errors import TrialError

# After NATS restarts, a live replica may take a moment longer than we did to subscribe again.
_ABSENCES_UNTIL_LOST = 3
_MAX_FAILURE_CHARS = 10_000


class Channel:
    def __init__(
        self, nc: Client, accepted: wire.OpenResponse, need: Need, deadlines: Deadlines
    ) -> None:
        self.replica = accepted.replica[:128]
        self.description = f"replica {self.replica} of {need.name}"
        self._nc = nc
        self._subject = accepted.subject
        self._need = need
        self._deadlines = deadlines
        self._resend_s = deadlines.resend_s
        self._loop = asyncio.get_running_loop()
        self._inbox = nc.new_inbox()
        self._sequence = 0
        # What has come in for the request under way.
        self._answer: wire.TrialResponse | MalformedMessage | None = None
        self._steps: int | None = None
        self._absences = 0
        self._woken: asyncio.Future[None] = self._loop.create_future()

    async def __aenter__(self) -> Self:
        self._subscription = await self._nc.subscribe(self._inbox, cb=self._receive)
        return self

    async def __aexit__(self, *_: object) -> None:
        # If this is lost, the replica drops the trial once it has been idle for a while.
        close = wire.TrialRequest(sequence=self._sequence + 1, close=True)
        with contextlib.suppress(nats.errors.Error):
            await self._subscription.unsubscribe()
            await self._nc.publish(self._subject, close.SerializeToString())

    async def ask(self, request: wire.TrialRequest, expected: str) -> wire.TrialResponse:
        """The answer, whose body is the one `expected`. Both may be of any size."""
        payload = self._numbered(request)
        if len(payload) <= PART_BYTES:
            response = await self._exchange(payload)
        else:
            for part in split(payload):
                response = await self._exchange(self._numbered(wire.TrialRequest(part=part)))
                if not part.last:
                    self._expect("acknowledged", response)
        if response.HasField("part"):
            response = await self._fetch_rest(response)
        self._expect(expected, response)
        return response

    async def _fetch_rest(self, response: wire.TrialResponse) -> wire.TrialResponse:
        assembly = Assembly()
        while (whole := assembly.add(response.part)) is None:
            response = await self._exchange(self._numbered(wire.TrialRequest(next_part=True)))
            self._expect("part", response)
        return parse(wire.TrialResponse, whole)

    def _expect(self, expected: str, response: wire.TrialResponse) -> None:
        body = response.WhichOneof("body")
        if body == expected:
            return
        if body == "failure":
            text = response.failure[:_MAX_FAILURE_CHARS].replace("\0", " ")
            raise TrialError(text or f"{self.description} failed, and gave no reason")
        if body == "gone":
            handed_back = response.gone.handed_back
            what = "stopped, and handed back" if handed_back else "no longer holds"
            raise ReplicaLost(f"{self.description} {what} the trial", handed_back=handed_back)
        raise MalformedMessage(f"its body is {body or 'missing'}, where {expected} was due")

    def _numbered(self, request: wire.TrialRequest) -> bytes:
        request.sequence = self._sequence + 1
        return request.SerializeToString()

    async def _exchange(self, payload: bytes) -> wire.TrialResponse:
        """Send one message again and again, until its answer comes or a deadline passes."""
        self._sequence += 1
        self._answer, self._absences = None, 0
        silent_s, stalled_s, last_steps = 0.0, 0.0, None
        while (answer := await self._send_and_wait(payload)) is None:
            if self._steps is not None:
                stalled_s = stalled_s + self._resend_s if self._steps == last_steps else 0
                silent_s, last_steps, self._absences = 0, self._steps, 0
            elif await bus_answers(self._nc):
                silent_s += self._resend_s
            if self._answer is None:
                self._check_deadlines(silent_s, stalled_s)
        if isinstance(answer, MalformedMessage):
            raise answer
        return answer

    def _check_deadlines(self, silent_s: float, stalled_s: float) -> None:
        if self._absences >= _ABSENCES_UNTIL_LOST:
            raise ReplicaLost(f"{self.description} has left the bus")
        if silent_s >= self._deadlines.lost_s:
            raise ReplicaLost(f"{self.description} was silent for {self._deadlines.lost_s:g} s")
        if stalled_s >= self._deadlines.hung_s:
            raise PolicyHung(
                f"{self._need.name} hangs: it made no progress for "
                f"{self._deadlines.hung_s:g} s on replica {self.replica}; if it is only slow, "
                "raise the simulators' SCHEDLAB_POLICY_TIMEOUT_S"
            )

    async def _send_and_wait(self, payload: bytes) -> wire.TrialResponse | MalformedMessage | None:
        self._steps = None
        # Copies that were queued during an outage would fill the connection's buffer.
        if self._nc.is_connected or self._nc.is_closed:
            await self._nc.publish(self._subject, payload, reply=self._inbox)
        if self._answer is None:
            self._woken = self._loop.create_future()
            timer = self._loop.call_later(self._resend_s, self._wake)
            try:
                await self._woken
            finally:
                timer.cancel()
        return self._answer

    async def _receive(self, message: Msg) -> None:
        if message.headers and message.headers.get("Status") == "503":  # NATS: no responders
            self._absences += 1
            return
        if self._answer is not None:
            return
        try:
            response = parse(wire.TrialResponse, message.data)
            if not 0 < response.sequence <= self._sequence:
                raise MalformedMessage(
                    f"it answers request {response.sequence}, but {self._sequence} is under way"
                )
        except MalformedMessage as error:
            self._answer = error
        else:
            if response.sequence < self._sequence:  # late, or the answer to a second copy
                return
            if response.HasField("working"):
                self._steps = response.working.steps
                return
            self._answer = response
        self._wake()

    def _wake(self) -> None:
        if not self._woken.done():
            self._woken.set_result(None)
