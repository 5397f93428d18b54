"""The simulator's side, against a scheduler that each test makes misbehave in one way."""

import asyncio

import nats
import numpy as np
import pytest

from schedlab_common.protocol import subjects
from schedlab_common.protocol.driver import Deadlines, drive_trial
from schedlab_common.protocol.errors import MalformedMessage, NoReplica, PolicyHung, ReplicaLost
from schedlab_common.protocol.replicas import live_replicas
from schedlab_common.wire import scheduler_pb2 as wire
from schedlab_core.errors import TrialError
from schedlab_core.trial import Trial, run_trial
from schedlab_scheduler.decider import Decider
from tests.support.trials import busy_cluster

INPUTS = busy_cluster(tasks=30)
EAGER = Deadlines(no_replica_s=0.1)
"""Sends again after 50 ms, but gives a replica its usual time."""
SUBJECT = "schedlab.events.test"
FIRST_WINDOW = 2


@pytest.fixture(scope="module", autouse=True)
def digest():
    return run_trial(INPUTS).summary["digest"]


@pytest.fixture
async def nc(nats_server):
    async with await nats.connect(nats_server.url) as connection:
        yield connection


async def serve(nc, tamper=lambda response: [response], opens=()):
    """Answers opens with `opens` and then accepts. `tamper` turns a response into what is sent."""
    decider, answers, opens = Decider(), {}, list(opens)
    closed = asyncio.Event()

    async def send(message, each):
        await message.respond(each if isinstance(each, bytes) else each.SerializeToString())

    async def on_open(message):
        answer = opens.pop(0) if opens else wire.OpenResponse(replica="r1", subject=SUBJECT)
        if answer is not None:
            await send(message, answer)

    async def on_request(message):
        request = wire.TrialRequest.FromString(message.data)
        if request.close:
            answers.clear()
            closed.set()
            return
        if request.next_part:
            answers[request.sequence] = wire.TrialResponse(acknowledged=True)
        if request.sequence not in answers:
            answers[request.sequence] = decider.answer(request)
        response = wire.TrialResponse(sequence=request.sequence)
        response.MergeFrom(answers[request.sequence])
        for each in tamper(response):
            await send(message, each)

    await nc.subscribe(subjects.open_subject("lrp"), cb=on_open)
    await nc.subscribe(SUBJECT, cb=on_request)
    return closed


async def drive(nc, deadlines=None, **options):
    trial = Trial(INPUTS)
    await drive_trial(nc, trial, deadlines=deadlines or Deadlines(), **options)
    return trial.result().summary["digest"]


def at_first_window(change):
    """`change` edits the response in place, or returns what to send instead."""

    def tamper(response):
        changed = change(response) if response.sequence == FIRST_WINDOW else None
        return [response if changed is None else changed]

    return tamper


def instead(**body):
    return lambda response: wire.TrialResponse(**{"sequence": response.sequence} | body)


def with_column(name, value):
    def change(response):
        column = getattr(response.reply.decisions, name)
        column[:] = [value] * len(column)

    return change


MALFORMED = {
    "not protobuf": (lambda _: b"\xff\xff\xff", "3 bytes are not a TrialResponse"),
    "empty": (lambda _: b"", "answers request 0"),
    "from the future": (lambda r: setattr(r, "sequence", 9), "answers request 9, but 2"),
    "no body": (instead(), "body is missing"),
    "wrong body": (instead(acknowledged=True), "acknowledged, where reply was due"),
    "uneven": (lambda r: r.reply.decisions.node.append(0), "the column node has"),
    "negative wall time": (lambda r: setattr(r.reply, "elapsed_ns", -1), "elapsed_ns"),
    "parts of nonsense": (instead(part={"data": b"\xff", "last": True}), "not a TrialResponse"),
    "parts cut short": (instead(part={"data": b"\x08"}), "where part was due"),
}
SENSELESS = {
    "no instant": lambda r: setattr(r.reply, "consumed", 0),
    "too many instants": lambda r: setattr(r.reply, "consumed", 2**62),
    **{
        f"{name} {value}": with_column(name, value)
        for name in ("time", "kind", "task", "node", "devices")
        for value in (-(2**63), -1, 2**63 - 1)
    },
}


@pytest.mark.parametrize("case", MALFORMED)
async def test_a_malformed_reply_fails_the_trial_and_names_the_replica(nc, case):
    change, cause = MALFORMED[case]
    closed = await serve(nc, at_first_window(change))
    with pytest.raises(MalformedMessage, match=f"replica r1 of policy 'lrp'.*{cause}"):
        await drive(nc)
    await closed.wait()


@pytest.mark.parametrize("case", SENSELESS)
async def test_a_well_formed_but_senseless_reply_fails_the_trial(nc, case):
    await serve(nc, at_first_window(SENSELESS[case]))
    with pytest.raises(TrialError):
        await drive(nc)


async def test_a_reply_with_any_byte_changed_ends_in_a_result_or_a_trial_error(nc):
    draw, failures = np.random.default_rng(7), 0

    def mutate(response):
        data = bytearray(response.SerializeToString())
        data[draw.integers(2, len(data))] = draw.integers(256)  # past the sequence number
        return bytes(data)

    await serve(nc, at_first_window(mutate))
    for _ in range(100):
        try:
            await drive(nc)
        except (TrialError, ReplicaLost):
            failures += 1
    assert failures > 50


async def test_late_and_repeated_replies_change_nothing(nc, digest):
    earlier = []

    def replay_the_past(response):
        stale_failure = wire.TrialResponse(sequence=max(1, response.sequence - 1), failure="late")
        sent = [*earlier[-3:], response, response, stale_failure]
        earlier.append(response)
        return sent

    await serve(nc, replay_the_past)
    assert await drive(nc) == digest


async def test_a_lost_reply_is_asked_for_again(nc, digest):
    to_lose = {1, 2, 5}

    def lose_once(response):
        lost = response.sequence in to_lose
        to_lose.discard(response.sequence)
        return [] if lost else [response]

    await serve(nc, lose_once)
    assert await drive(nc, Deadlines(hung_s=1)) == digest
    assert not to_lose


async def test_a_silent_replica_is_lost_whatever_old_replies_arrive(nc):
    await serve(nc, at_first_window(instead(sequence=1, acknowledged=True)))
    with pytest.raises(ReplicaLost, match=r"silent for 0\.5 s") as raised:
        await drive(nc, Deadlines(lost_s=0.5))
    assert not raised.value.handed_back


async def test_a_policy_whose_steps_stand_still_hangs(nc):
    await serve(nc, at_first_window(instead(working={"steps": 5})))
    with pytest.raises(PolicyHung, match=r"'lrp' hangs: it made no progress for 0\.3 s"):
        await drive(nc, Deadlines(hung_s=0.3))


async def test_a_policy_whose_steps_rise_may_take_any_time(nc, digest):
    steps = list(range(12))

    def work_slowly(response):
        return instead(working={"steps": steps.pop()})(response) if steps else None

    await serve(nc, at_first_window(work_slowly))
    assert await drive(nc, Deadlines(hung_s=0.3)) == digest


async def test_opening_is_tried_again_until_a_replica_accepts(nc, digest):
    refusals = [
        wire.OpenResponse(busy=True),
        None,
        b"\xff",
        wire.OpenResponse(declined="no such order"),
        wire.OpenResponse(subject="$JS.API.INFO"),
    ]
    await serve(nc, opens=refusals)
    points = []
    assert await drive(nc, Deadlines(hung_s=1), mark=points.append) == digest
    assert points == [5, 6, 7]


async def test_a_replica_that_is_gone_before_the_first_window_costs_no_attempt(nc, digest):
    gone = [wire.TrialResponse(sequence=1, gone={})]
    await serve(nc, lambda response: [gone.pop() if gone else response])
    assert await drive(nc) == digest


async def test_busy_replicas_are_waited_for_past_the_deadline(nc, digest):
    await serve(nc, opens=[wire.OpenResponse(busy=True)] * 50)
    assert await drive(nc, Deadlines(no_replica_s=0.6)) == digest


async def test_no_replica_says_how_to_start_one(nc):
    with pytest.raises(NoReplica, match="schedlab-scheduler --policy lrp"):
        await drive(nc, EAGER)


async def test_a_refusal_is_passed_on(nc):
    await serve(nc, opens=[wire.OpenResponse(replica="r1", declined="no such order")] * 1000)
    with pytest.raises(NoReplica, match="replica r1 declined: no such order"):
        await drive(nc, Deadlines(no_replica_s=0.5))


async def test_cancelling_tells_the_replica(nc):
    running = asyncio.Event()
    closed = await serve(nc, lambda response: [response] if response.acknowledged else [])
    driving = asyncio.create_task(drive(nc, mark=lambda point: point == 7 and running.set()))
    await running.wait()
    driving.cancel()
    await closed.wait()
    assert driving.cancelled()


async def test_one_broken_status_hides_no_other_replica(nc):
    async def answer(message):
        bad_params = wire.ReplicaStatus(replica="bad", policies=[{"params_json": "[1]"}])
        good = wire.ReplicaStatus(replica="good", policies=[{"name": "mine"}])
        for data in (b"\xff", bad_params.SerializeToString(), good.SerializeToString()):
            await message.respond(data)

    await nc.subscribe(subjects.REPLICAS, cb=answer)
    while not (replicas := await live_replicas(nc)):
        pass
    assert [(each.id, *each.policies) for each in replicas] == [("good", "mine")]
