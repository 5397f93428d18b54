"""Schedulers that go wrong, as a platform's users see them."""

import asyncio
from pathlib import Path

import nats

from schedlab_common.protocol import subjects
from schedlab_common.wire import scheduler_pb2 as wire
from tests.support.platform import Platform, local_digests, small_experiment

PLUGINS = Path(__file__).with_name("plugins.py")


async def host_badly(nc, policy, answer):
    """Takes the trials of a built-in policy, and gives `answer(request)` to each window."""
    subject = f"{subjects.EVENTS}.{policy}"

    async def on_open(message):
        await message.respond(wire.OpenResponse(replica="bad", subject=subject).SerializeToString())

    async def on_request(message):
        request = wire.TrialRequest.FromString(message.data)
        if request.HasField("opening"):
            await message.respond(response(request, acknowledged=True))
        elif request.HasField("window"):
            await message.respond(answer(request))
        if message.reply:  # and then an answer to an earlier request, late
            await message.respond(
                wire.TrialResponse(sequence=1, failure="late").SerializeToString()
            )

    await nc.subscribe(subject, cb=on_request)
    await nc.subscribe(subjects.open_subject(policy), cb=on_open)


def response(request, **body):
    return wire.TrialResponse(sequence=request.sequence, **body).SerializeToString()


def start_on_no_node(request):
    start = {"time": request.window.time[0], "kind": wire.DECISION_KIND_START, "node": 2**40}
    row = dict.fromkeys(["task", "devices", "reason"], 0) | start
    decisions = {name: [value] for name, value in row.items()}
    return response(request, reply={"consumed": 1, "decisions": decisions})


async def test_bad_replies_and_a_hanging_policy_each_fail_their_own_trial_with_a_message():
    hanging = {"name": "unruly", "params": {"how": "sleeps"}}
    experiment = small_experiment(["bra", "dics", hanging, "lrp"])
    scheduler = {"policy": ["lrp", "unruly"], "plugin": PLUGINS}
    with Platform(schedulers=[scheduler], simulator={"policy_timeout_s": 1}) as platform:
        async with await nats.connect(platform.nats.url) as nc:
            await host_badly(nc, "bra", lambda request: b"\xff\xff")
            await host_badly(nc, "dics", start_on_no_node)
            run = await asyncio.to_thread(lambda: platform.finish(platform.submit(experiment)))
        nonsense, bad_decision, hung, sound = platform.trials(run.run_id)
        assert all(service.running for service in platform.services)
    assert "replica bad of policy 'bra' sent a malformed answer" in nonsense.error
    assert "there is no such node" in bad_decision.error
    assert "policy 'unruly' hangs: it made no progress for 1 s" in hung.error
    assert [sound.summary.digest] == local_digests(small_experiment(["lrp"]))
    assert (run.trials.failed, run.trials.succeeded) == (3, 1)
