"""A replica's end of one trial: sequence numbers, second copies and parts."""

import asyncio
import logging
import time
from collections.abc import Iterator

from nats.aio.client import Client

from schedlab_common.protocol.errors import MalformedMessage
from schedlab_common.protocol.need import Need
from schedlab_common.protocol.parts import PART_BYTES, Assembly, parse, split
from schedlab_common.wire import scheduler_pb2 as wire
from schedlab_core.settings.trial import BASIC
from schedlab_scheduler.decider import failure
from schedlab_scheduler.hosts import Host
from schedlab_scheduler.places import Claim

log = logging.getLogger(__name__)

_WORTH_A_FLUSH = 2048


def need_of(message: wire.OpenRequest | wire.Opening) -> Need:
    return Need(message.policy, message.scheduler or BASIC, frozenset(message.features))


def _terms(message: wire.OpenRequest | wire.Opening) -> tuple[Need, str]:
    """What a trial was accepted on, and its host chosen by."""
    return need_of(message), message.order


class Session:
    def __init__(self, nc: Client, opened: wire.OpenRequest, claim: Claim, host: Host) -> None:
        self.opened = opened
        self.claim = claim
        self.host = host
        self.sequence = 0
        """That of the latest request."""
        self.heard_at = time.monotonic()
        self._nc = nc
        self._reply_to = ""
        self._answer: bytes | None = None
        """To the latest request; None while it is being worked out."""
        self._work: asyncio.Task[None] | None = None
        self._incoming = Assembly()
        self._outgoing: Iterator[wire.Part] = iter(())

    async def receive(self, request: wire.TrialRequest, reply_to: str) -> None:
        """Returns at once, so that no trial holds up another's messages."""
        self.heard_at = time.monotonic()
        if 0 < request.sequence == self.sequence:
            working = wire.Working(steps=self.host.steps)
            sign_of_life = wire.TrialResponse(sequence=self.sequence, working=working)
            await self._nc.publish(reply_to, self._answer or sign_of_life.SerializeToString())
        elif request.sequence == self.sequence + 1 and (self._answer or not self.sequence):
            self.sequence, self._reply_to, self._answer = request.sequence, reply_to, None
            self._work = asyncio.create_task(self._work_out(request))
        elif request.sequence > self.sequence:
            response = failure(MalformedMessage(f"request {request.sequence} came out of turn"))
            response.sequence = request.sequence
            await self._nc.publish(reply_to, response.SerializeToString())

    def close(self) -> None:
        if self._work:
            self._work.cancel()
        self.host.close()

    async def hand_back(self) -> None:
        """Spares a waiting simulator the time that it would take to notice."""
        if self._reply_to and not self._answer:
            response = wire.TrialResponse(sequence=self.sequence, gone=wire.Gone(handed_back=True))
            await self._nc.publish(self._reply_to, response.SerializeToString())

    async def _work_out(self, request: wire.TrialRequest) -> None:
        try:
            response = await self._respond(request)
        except Exception as error:
            response = failure(error)
        if response.failure:
            log.warning("trial failed: %s", response.failure, extra=self.log_fields)
        response.sequence = self.sequence
        answer = response.SerializeToString()
        if len(answer) > PART_BYTES and not response.HasField("part"):
            self._outgoing = split(answer)
            first = wire.TrialResponse(sequence=self.sequence, part=next(self._outgoing))
            answer = first.SerializeToString()
        self._answer = answer
        if self._nc.is_connected:  # or else the simulator will ask again
            await self._nc.publish(self._reply_to, answer)
            if len(answer) > _WORTH_A_FLUSH:
                # Or it leaves with the answers after it, and simulator and scheduler take turns.
                await asyncio.sleep(0)

    async def _respond(self, request: wire.TrialRequest) -> wire.TrialResponse:
        if request.HasField("part"):
            if (whole := self._incoming.add(request.part)) is None:
                return wire.TrialResponse(acknowledged=True)
            request = parse(wire.TrialRequest, whole)
        match request.WhichOneof("body"):
            case "window":
                return await self.host.answer(request)
            case "opening":
                if _terms(request.opening) != _terms(self.opened):
                    raise MalformedMessage(
                        "the opening's scheduler, policy, order or features are not those accepted"
                    )
                return await self.host.answer(request)
            case "next_part" if part := next(self._outgoing, None):
                return wire.TrialResponse(part=part)
            case body:
                raise MalformedMessage(f"its body, {body or 'none'}, is not due")

    @property
    def log_fields(self) -> dict[str, object]:
        run, trial = self.claim.run, self.opened.trial.rpartition("/")[2]
        number = int(trial) if trial.isascii() and trial.isdigit() and len(trial) < 10 else trial
        need = need_of(self.opened)
        return {"run": run, "trial": number, "scheduler": need.scheduler, "policy": need.policy}
