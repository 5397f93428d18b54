"""`schedlab-scheduler` as a process, with this process as its simulator."""

import asyncio
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import nats
import numpy as np
import psutil
import pytest

from schedlab_common.protocol import convert, subjects
from schedlab_common.protocol.driver import Deadlines, drive_trial
from schedlab_common.protocol.errors import NoReplica, PolicyHung, ReplicaLost
from schedlab_common.protocol.parts import PART_BYTES
from schedlab_common.protocol.replicas import live_replicas
from schedlab_common.wire import scheduler_pb2 as wire
from schedlab_core.errors import TrialError
from schedlab_core.protocol.decisions import DECISION
from schedlab_core.protocol.features import FEATURES
from schedlab_core.protocol.opening import DOWNTIME
from schedlab_core.scheduling.registry import BUILT_IN_SCHEDULERS
from schedlab_core.settings.trial import Policy
from schedlab_core.trial import Trial, run_trial
from tests.support import scenario
from tests.support.command import call
from tests.support.loaded_plugins import loaded_plugins
from tests.support.platform import ServiceProcess
from tests.support.servers import NatsServer, wait_until
from tests.support.trials import busy_cluster

PLUGINS = Path(__file__).with_name("plugins.py")
HOSTED = ["lrp", "my_lrp", "Wandering", "unruly"]


@pytest.fixture(scope="module")
def service(nats_server):
    settings = {"policy": HOSTED, "plugin": PLUGINS, "trials": 3}
    with ServiceProcess("scheduler", nats_url=nats_server.url, **settings) as service:
        yield service


@pytest.fixture
async def nc(nats_server, service):
    async with await nats.connect(nats_server.url) as connection:
        yield connection
    assert service.running, service.log()


@pytest.fixture
def plugins_here():
    with loaded_plugins(PLUGINS):
        yield


async def drive(nc, inputs, **options):
    trial = Trial(inputs)
    await drive_trial(nc, trial, **options)
    return trial.result()


def unruly(tasks=20, **params):
    return busy_cluster(Policy(name="unruly", params=params), tasks=tasks)


async def assert_as_in_process(nc, inputs):
    assert (await drive(nc, inputs)).summary["digest"] == run_trial(inputs).summary["digest"]


class Caller:
    """One trial's requests, sent by hand."""

    def __init__(self, nc):
        self._nc = nc

    async def open(self, policy="lrp", **fields):
        request = wire.OpenRequest(policy=policy, order="fifo", **fields).SerializeToString()
        answer = await self._nc.request(subjects.open_subject(policy), request, timeout=30)
        response = wire.OpenResponse.FromString(answer.data)
        self.subject = response.subject
        return response

    async def ask(self, sequence, request):
        request.sequence = sequence
        answer = await self._nc.request(self.subject, request.SerializeToString(), timeout=30)
        return wire.TrialResponse.FromString(answer.data)

    async def close(self):
        await self._nc.publish(self.subject, wire.TrialRequest(close=True).SerializeToString())


async def test_it_says_what_it_hosts(nc):
    while not (replicas := await live_replicas(nc)):
        pass
    (replica,) = replicas
    policies = replica.policies
    assert (list(policies), replica.orders) == (HOSTED, ("widest_first",))
    assert policies["my_lrp"].summary == "lrp once more."
    assert policies["Wandering"].params == {"spread": 1.0}
    assert (replica.features, [*replica.schedulers]) == (FEATURES, [*BUILT_IN_SCHEDULERS])


@pytest.mark.parametrize("backfill", ["greedy", "easy"])
async def test_lrp_as_a_plugin_gives_the_built_in_placements(nc, backfill):
    settings = {"gangs": True, "scheduling": {"backfill": backfill}}
    built_in = run_trial(busy_cluster("lrp", **settings))
    hosted = await drive(nc, busy_cluster("my_lrp", **settings))
    assert built_in.tables["placements"].num_rows > 150
    assert hosted.tables["placements"] == built_in.tables["placements"]
    assert hosted.summary["digest"] == built_in.summary["digest"]


async def test_state_parameters_random_numbers_and_orders_work_as_in_process(nc, plugins_here):
    wandering = busy_cluster(Policy(name="Wandering", params={"spread": 2}))
    for inputs in (wandering, wandering, busy_cluster(scheduling={"order": "widest_first"})):
        await assert_as_in_process(nc, inputs)


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("raises", r"IndexError.*plugins\.py, line \d+: return nodes\.free_cpu\[len\(nodes\)\]"),
        ("gives NaN", r"'unruly' returned a score of NaN.*plugins\.py, line \d+"),
        ("exits", "the process that ran policy 'unruly' exited with status 3"),
        ("crashes", f"the process that ran policy 'unruly' died of signal {signal.SIGBUS:d}"),
    ],
)
async def test_a_plugin_that_goes_wrong_fails_its_trial_alone(nc, how, message):
    beside = asyncio.create_task(assert_as_in_process(nc, busy_cluster()))
    with pytest.raises(TrialError, match=message):
        await drive(nc, unruly(how=how))
    await beside


@pytest.mark.parametrize("how", ["sleeps", "holds the GIL"])
async def test_a_plugin_that_hangs_ends_in_a_message_and_is_stopped(nc, service, how):
    await drive(nc, unruly())  # so that its process has started
    children = psutil.Process(service.pid).children()
    hanging = asyncio.create_task(drive(nc, unruly(how=how), deadlines=Deadlines(hung_s=1)))
    await assert_as_in_process(nc, busy_cluster())
    with pytest.raises(PolicyHung, match="policy 'unruly' hangs: it made no progress for 1 s"):
        await hanging
    await nc.flush()
    wait_until(lambda: not all(child.is_running() for child in children), "it to be killed")


async def test_a_slow_plugin_may_take_longer_over_a_window_than_over_a_call(nc):
    inputs = busy_cluster(Policy(name="unruly", params={"pause_s": 0.1}), tasks=25, span_s=1)
    result = await drive(nc, inputs, deadlines=Deadlines(hung_s=1.5))
    assert result.summary["completed"] > 20


async def test_wrong_parameters_and_orders_are_named(nc):
    with pytest.raises(TrialError, match="did you mean 'pause_s'"):
        await drive(nc, unruly(pause=1))
    unknown = busy_cluster(scheduling={"order": "widest"})
    with pytest.raises(NoReplica, match="declined: there is no queue order 'widest'"):
        await drive(nc, unknown, deadlines=Deadlines(no_replica_s=2))


async def test_it_declines_a_feature_or_a_scheduler_that_it_lacks(nc):
    answer = await Caller(nc).open(features=["timers", "time-travel"])
    assert answer.declined == "it lacks the feature 'time-travel'"
    assert (await Caller(nc).open(scheduler="mine")).declined == "it does not host scheduler 'mine'"


async def test_openings_windows_and_replies_over_a_message_go_in_parts(nc):
    inputs = busy_cluster(nodes=20_000, tasks=20)
    assert convert.opening_request(Trial(inputs).opening).ByteSize() > 2 * PART_BYTES
    await assert_as_in_process(nc, inputs)
    inputs = busy_cluster(tasks=30_000, span_s=1, scheduling={"when_full": "reject"})
    assert len(next(Trial(inputs).windows())) * DECISION.itemsize > 2 * PART_BYTES
    await assert_as_in_process(nc, inputs)


@pytest.mark.parametrize("policy", ["lrp", "my_lrp"])
async def test_a_sparse_trace_takes_a_few_round_trips(nc, plugins_here, policy):
    tasks = [scenario.task(f"t{n}", at=100 * n, runs=10 + 50 * (n % 5)) for n in range(500)]
    sent = nc.stats["out_msgs"]
    await assert_as_in_process(nc, scenario.inputs([scenario.node("n")], tasks, policy))
    assert nc.stats["out_msgs"] - sent < 50  # a request is also sent again each second


@pytest.mark.parametrize(("offered", "counts"), [(["counts"], [3]), ([], [0, 0, 0])])
async def test_it_sends_a_count_only_to_a_simulator_that_offers_that(nc, offered, counts):
    trial = Trial(scenario.inputs([scenario.node("n")], [scenario.task("a", workers=3)]))
    opening, caller = convert.opening_request(trial.opening), Caller(nc)
    assert opening.opening.offered_features == ["counts"]
    opening.opening.offered_features[:] = offered
    await caller.open()
    await caller.ask(1, opening)
    answer = await caller.ask(2, convert.window_request(next(trial.windows())))
    await caller.close()
    assert convert.read_reply(answer.reply).decisions["count"].tolist() == counts


async def test_a_request_that_comes_twice_is_applied_once(nc):
    trial, caller = Trial(busy_cluster()), Caller(nc)
    await caller.open()
    await caller.ask(1, convert.opening_request(trial.opening))
    window = convert.window_request(next(trial.windows()))
    first = await caller.ask(2, window)
    assert first.reply.decisions.task
    assert await caller.ask(2, window) == first
    assert "out of turn" in (await caller.ask(9, window)).failure
    await caller.close()
    assert (await caller.ask(3, window)).HasField("gone")


async def test_it_is_busy_past_its_limits(nc):
    callers = [Caller(nc) for _ in range(5)]
    policies = ("unruly", "unruly", "lrp", "lrp", "lrp")
    busy = [(await each.open(policy)).busy for each, policy in zip(callers, policies, strict=True)]
    assert busy == [False, True, False, False, True]
    for caller in callers:
        if caller.subject:
            await caller.close()
    await assert_as_in_process(nc, busy_cluster())


async def test_malformed_requests_fail_their_own_trial_and_no_other(nc):
    trial, caller = Trial(busy_cluster()), Caller(nc)
    events = next(trial.windows())

    async def failure(*requests):
        await caller.open()
        await nc.publish(caller.subject, b"\xff", reply=nc.new_inbox())
        for sequence, request in enumerate(requests, start=1):
            response = await caller.ask(sequence, request)
        await caller.close()
        return response.failure

    def opening(table="", column=""):
        request = convert.opening_request(trial.opening)
        if table:
            getattr(getattr(request.opening, table), column)[0] = 2**40
        return request

    def window(column, value):
        changed = events.copy()
        changed[column] = value
        return convert.window_request(changed)

    assert "before the opening" in await failure(convert.window_request(events))
    assert "is not due" in await failure(wire.TrialRequest(next_part=True))
    assert await failure(wire.TrialRequest(opening={"policy": "lrp", "order": "fifo"}))
    for unasked in ({"scheduler": "mine"}, {"features": ["timers"]}):
        request = opening()
        request.opening.MergeFrom(wire.Opening(**unasked))
        assert "not those accepted" in await failure(request)
    for table, column in (("nodes", "gpus"), ("nodes", "zone"), ("requests", "queue")):
        assert await failure(opening(table, column)), column
    for column in ("kind", "task", "request"):
        for value in (-2, np.iinfo(np.int64).max):
            assert await failure(opening(), window(column, value)), column
    await assert_as_in_process(nc, busy_cluster())


async def test_a_replica_drops_abandoned_trials_notices_edits_and_hands_back_on_sigterm(tmp_path):
    copy = Path(shutil.copy(PLUGINS, tmp_path))
    settings = {"plugin": copy, "idle_s": 1.5, "stop_grace_s": 0.1}
    with (
        NatsServer() as server,
        ServiceProcess("scheduler", nats_url=server.url, **settings) as service,
    ):
        async with await nats.connect(server.url) as nc:
            await drive(nc, unruly())
            abandoned = Caller(nc)
            await abandoned.open("unruly")
            await abandoned.ask(1, convert.opening_request(Trial(unruly()).opening))
            await asyncio.to_thread(copy.write_text, "# edited\n")

            running = asyncio.Event()
            hanging = asyncio.create_task(
                drive(nc, unruly(how="sleeps"), mark=lambda point: point == 7 and running.set())
            )
            await running.wait()
            assert "dropped an abandoned trial" in service.log()
            with pytest.raises(TrialError, match=r"plugins\.py has changed since"):
                await drive(nc, busy_cluster("my_lrp"))

            (child,) = psutil.Process(service.pid).children()
            service.process.terminate()
            with pytest.raises(ReplicaLost) as raised:
                await hanging
        assert raised.value.handed_back
        assert service.process.wait(30) == 0
        assert not child.is_running()


def test_a_misspelt_policy_stops_it_with_one_message(service):
    status, _, error = call(service.executable, "--policy", "lpr")
    assert (status, len(error.splitlines())) == (2, 1)
    assert "did you mean 'lrp'?" in error


async def test_a_trial_with_downtime_gives_its_digest(nc):
    plain = busy_cluster(gangs=True, scheduling={"backfill": "easy"})
    downtime = np.array([(node, 40_000_000, 70_000_000) for node in range(4)], DOWNTIME)
    drained = replace(plain, downtime=downtime)
    await assert_as_in_process(nc, drained)
    assert run_trial(drained).summary["digest"] != run_trial(plain).summary["digest"]


async def test_a_carried_task_starts_in_a_downtime(nc):
    tasks = [scenario.task("carried", slurm_running=True), scenario.task("new")]
    await assert_as_in_process(
        nc, scenario.inputs([scenario.node("a")], tasks, downtime=[(0, 0, 20)])
    )
