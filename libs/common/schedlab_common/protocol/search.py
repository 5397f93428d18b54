"""Finding a replica that takes a trial."""

import asyncio
import random

import nats.errors
from nats.aio.client import Client

from schedlab_common.protocol import subjects
from schedlab_common.protocol.deadlines import Deadlines, bus_answers, heed_cancellation
from schedlab_common.protocol.errors import Declined, MalformedMessage, NoReplica
from schedlab_common.protocol.need import Need
from schedlab_common.protocol.parts import parse
from schedlab_common.protocol.replicas import live_replicas
from schedlab_common.wire import scheduler_pb2 as wire

_CLOSE = wire.TrialRequest(sequence=1, close=True).SerializeToString()
_FIRST_PAUSE_S = 0.01
_LONGEST_PAUSE_S = 0.1
_PAUSE_GROWTH = 1.025
"""A pause stays a small share of the wait so far, since a freed replica idles until it ends."""


async def find_replica(
    nc: Client, need: Need, request: wire.OpenRequest, deadlines: Deadlines
) -> wire.OpenResponse:
    """Ask until one accepts and grants the features. NATS gives each request to one member of the
    group, at random."""
    subject = subjects.open_subject(need.policy, need.scheduler if need.features else None)
    payload = request.SerializeToString()
    pause_s, unserved_s = _FIRST_PAUSE_S, 0.0
    refusals: dict[str, str] = {}
    while True:
        waited_s, busy = pause_s, False
        try:
            answer = await nc.request(subject, payload, timeout=deadlines.resend_s)
            heed_cancellation()
            response = _read_response(answer.data)
            replica, busy = response.replica[:128], response.busy
            if response.subject:
                if not (lacking := need.features.difference(response.features)):
                    return response
                await nc.publish(response.subject, _CLOSE)
                refusals[replica] = f"replica {replica} did not grant {', '.join(sorted(lacking))}"
            elif response.declined:
                refusals[replica] = f"replica {replica} declined: {response.declined}"
        except MalformedMessage as error:
            refusals[""] = f"one sent a malformed answer: {error}"
        except nats.errors.NoRespondersError:
            heed_cancellation()
        except (nats.errors.TimeoutError, nats.errors.OutboundBufferLimitError):
            waited_s = waited_s + deadlines.resend_s if await bus_answers(nc) else 0

        unserved_s = 0 if busy else unserved_s + waited_s
        if unserved_s >= deadlines.no_replica_s:
            refusal = await _final_refusal(nc, need, refusals)
            mend = f"start one with `{need.command}`"
            raise (Declined if refusal else NoReplica)(
                f"no replica of {need.name_and_features} took the trial within "
                f"{deadlines.no_replica_s:g} s; {refusal or mend}"
            )
        await asyncio.sleep(pause_s * random.uniform(0.5, 1.5))
        pause_s = min(_PAUSE_GROWTH * pause_s, _LONGEST_PAUSE_S)


async def _final_refusal(nc: Client, need: Need, refusals: dict[str, str]) -> str:
    """One of the refusals, by replica, that waiting would not mend; or "" if there is none.

    A replica whose own status says that it lacks a feature does not count: a gateway holds the
    trial until another has it.
    """
    unfit = set()
    if need.features and refusals:
        unfit = {replica.id for replica in await live_replicas(nc) if not replica.meets(need)}
    return next((text for replica, text in reversed(refusals.items()) if replica not in unfit), "")


def _read_response(data: bytes) -> wire.OpenResponse:
    response = parse(wire.OpenResponse, data)
    if not (response.subject or response.busy or response.declined):
        raise MalformedMessage("it neither accepts nor declines")
    if response.subject and not subjects.is_trial_subject(response.subject):
        raise MalformedMessage(f"{response.subject[:80]!r} is no subject under {subjects.EVENTS}")
    return response
