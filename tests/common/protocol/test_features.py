"""A trial that needs features, among replicas that do and do not grant them."""

import dataclasses

import nats
import pytest

from schedlab_common.protocol import subjects
from schedlab_common.protocol.driver import Deadlines, drive_trial
from schedlab_common.protocol.errors import Declined, NoReplica
from schedlab_common.wire import scheduler_pb2 as wire
from schedlab_core.trial import Trial, run_trial
from schedlab_scheduler.decider import Decider
from tests.support.trials import busy_cluster

INPUTS = busy_cluster(tasks=10)
NEEDED = ("order-params", "timers")


@pytest.fixture
async def nc(nats_server):
    async with await nats.connect(nats_server.url) as connection:
        yield connection


async def host(nc, name, grants, claims=None, subject="schedlab.scheduler.v1.open.lrp.>"):
    """A replica that accepts whatever it is asked. Returns what it hears, as it comes."""
    heard, decider, private = [], Decider(), f"{subjects.EVENTS}.{name}"

    async def on_query(message):
        features = grants if claims is None else claims
        status = wire.ReplicaStatus(replica=name, policies=[{"name": "lrp"}], features=features)
        await message.respond(status.SerializeToString())

    async def on_open(message):
        heard.append("open")
        accepted = wire.OpenResponse(replica=name, subject=private, features=grants)
        await message.respond(accepted.SerializeToString())

    async def on_request(message):
        request = wire.TrialRequest.FromString(message.data)
        heard.append(request.WhichOneof("body"))
        if not request.close:
            response = decider.answer(request)
            response.sequence = request.sequence
            await message.respond(response.SerializeToString())

    await nc.subscribe(private, cb=on_request)
    await nc.subscribe(subjects.REPLICAS, cb=on_query)
    await nc.subscribe(subject, queue="lrp", cb=on_open)
    return heard


async def drive(nc, no_replica_s=30):
    trial = Trial(INPUTS)
    trial.opening = dataclasses.replace(trial.opening, features=frozenset(NEEDED))
    replica = await drive_trial(nc, trial, deadlines=Deadlines(no_replica_s=no_replica_s))
    return replica, trial.result().summary["digest"]


async def test_only_the_replica_that_grants_every_feature_gets_an_opening(nc):
    digest = run_trial(INPUTS).summary["digest"]
    unfit = [await host(nc, "none", []), await host(nc, "some", NEEDED[:1])]
    released = await host(nc, "released", [], subject=subjects.open_subject("lrp"))
    await host(nc, "all", [*NEEDED, "more"])
    for _ in range(25):
        assert await drive(nc) == ("all", digest)
    for heard in unfit:
        assert set(heard) == {"open", "close"}
        assert heard.count("open") == heard.count("close")
    assert released == []


async def test_replicas_that_own_to_lacking_a_feature_count_as_none(nc):
    await host(nc, "some", NEEDED[:1])
    with pytest.raises(NoReplica, match=r"'lrp' \(features: order-params, timers\)") as raised:
        await drive(nc, no_replica_s=0.3)
    assert not isinstance(raised.value, Declined)


async def test_one_that_claims_a_feature_and_does_not_grant_it_is_named(nc):
    await host(nc, "forgetful", NEEDED[:1], claims=NEEDED)
    with pytest.raises(Declined, match="replica forgetful did not grant timers"):
        await drive(nc, no_replica_s=0.3)
