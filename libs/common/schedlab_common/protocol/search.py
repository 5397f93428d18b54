"""Finding a replica that takes a trial."""

import asyncio
import random

import nats.errors
from nats.aio.client import Client

from schedlab_common.protocol import subjects
from schedlab_common.protocol.deadlines import Deadlines, bus_answers, heed_cancellation
from schedlab_common.protocol.errors import Declined, MalformedMessage, NoReplica
from schedlab_common.protocol.parts import parse
from schedlab_common.wire import scheduler_pb2 as wire

_FIRST_PAUSE_S = 0.01
_LONGEST_PAUSE_S = 0.1
_PAUSE_GROWTH = 1.025
"""A pause stays a small share of the wait so far, since a freed replica idles until it ends."""


async def find_replica(
    nc: Client, request: wire.OpenRequest, deadlines: Deadlines
) -> wire.OpenResponse:
    """Ask until one accepts. NATS gives each request to one member of the group, at random."""
    subject, payload = subjects.open_subject(request.policy), request.SerializeToString()
    pause_s, unserved_s, refusal = _FIRST_PAUSE_S, 0.0, ""
    while True:
        waited_s, busy = pause_s, False
        try:
            answer = await nc.request(subject, payload, timeout=deadlines.resend_s)
            heed_cancellation()
            response = _read_response(answer.data)
            if response.subject:
                return response
            busy = response.busy
            if response.declined:
                refusal = f"replica {response.replica} declined: {response.declined}"
        except MalformedMessage as error:
            refusal = f"one sent a malformed answer: {error}"
        except nats.errors.NoRespondersError:
            heed_cancellation()
        except (nats.errors.TimeoutError, nats.errors.OutboundBufferLimitError):
            waited_s = waited_s + deadlines.resend_s if await bus_answers(nc) else 0

        unserved_s = 0 if busy else unserved_s + waited_s
        if unserved_s >= deadlines.no_replica_s:
            mend = f"start one with `schedlab-scheduler --policy {request.policy}`"
            raise (Declined if refusal else NoReplica)(
                f"no replica of policy {request.policy!r} took the trial within "
                f"{deadlines.no_replica_s:g} s; {refusal or mend}"
            )
        await asyncio.sleep(pause_s * random.uniform(0.5, 1.5))
        pause_s = min(_PAUSE_GROWTH * pause_s, _LONGEST_PAUSE_S)


def _read_response(data: bytes) -> wire.OpenResponse:
    response = parse(wire.OpenResponse, data)
    if not (response.subject or response.busy or response.declined):
        raise MalformedMessage("it neither accepts nor declines")
    if response.subject and not subjects.is_trial_subject(response.subject):
        raise MalformedMessage(f"{response.subject[:80]!r} is no subject under {subjects.EVENTS}")
    return response
