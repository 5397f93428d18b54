"""Schedulers from a plugin and from a third party, on a platform."""

import json
import re
from pathlib import Path

import grpc
import nats
import pytest

from schedlab_common.protocol.subjects import open_subject
from schedlab_common.wire import gateway_pb2 as wire
from schedlab_common.wire.scheduler_pb2 import OpenRequest, OpenResponse, TrialRequest
from schedlab_core.errors import TrialError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import read_plan
from schedlab_core.trial import Trial
from tests.support.loaded_plugins import loaded_plugins
from tests.support.platform import Platform, local_digests, refused, samples, small_experiment
from tests.support.programs import ROOT
from tests.support.servers import wait_until
from tests.support.standalone import standalone_scheduler

PLUGINS = [
    ROOT / "examples/schedulers/least_attained.py",
    Path(__file__).with_name("scheduler_plugins.py"),
]
HUNG_S = 3
LAS = {"name": "least_attained", "label": 'las "20"', "params": {"round_s": 20}}


@pytest.fixture(scope="module")
def platform():
    simulator = {"policy_timeout_s": HUNG_S}
    with (
        Platform(schedulers=[{"plugin": PLUGINS}], simulator=simulator) as platform,
        loaded_plugins(*PLUGINS),
    ):
        yield platform


def hosted(platform):
    listed = platform.stub.ListSchedulers(wire.ListSchedulersRequest()).schedulers
    return {status.name: status for status in listed}


def wayward(how):
    return {"name": "wayward", "label": how, "params": {"how": how}}


def test_least_attained_service_gives_its_digests_and_is_an_axis(platform):
    experiment = small_experiment(["lrp", "fgd"], schedulers=["basic", LAS], model={"resume_s": 2})
    run_id = platform.submit(experiment)
    digests = platform.digests(run_id)
    assert digests == local_digests(experiment)
    assert not {*digests[:2]} & {*digests[2:]}

    pairs = [(name, policy) for name in ("basic", LAS["label"]) for policy in ("lrp", "fgd")]
    assert [(trial.scheduler_label, trial.policy) for trial in platform.trials(run_id)] == pairs
    request = wire.ListTrialsRequest(run_id=run_id, scheduler_label=LAS["label"], policy="lrp")
    assert [trial.trial for trial in platform.stub.ListTrials(request).trials] == [2]

    text = platform.scrape()
    timed = samples(text, "pf_metric_job_time")
    ours = (labels for labels, _ in timed if labels["jobID"].startswith(run_id))
    assert {(labels["scheduler"], labels["queueName"]) for labels in ours} == {*pairs}


def test_hosted_schedulers_are_listed_and_counted(platform):
    las = wait_until(lambda: hosted(platform).get("least_attained"), "its replica to answer")
    assert (las.built_in, las.replicas, json.loads(las.params_json)) == (False, 1, {"round_s": 300})
    assert las.summary.startswith("The tasks that have had the least")
    assert {"lrp", "best-fit", "fgd"} <= {*las.policies}
    assert next(iter(hosted(platform).values())).name == "basic"
    series = ({"scheduler": "least_attained", "policy": "fgd"}, 1)
    wait_until(lambda: series in samples(platform.scrape(), "schedlab_hosting_replicas"), "a count")


async def test_each_plugin_scheduler_has_one_process_whatever_the_policy(platform):
    pairs = [("wayward", "lrp"), ("wayward", "fgd"), ("earliest_due", "lrp"), ("basic", "lrp")]
    async with await nats.connect(platform.nats.url) as nc:
        answers = []
        for scheduler, policy in pairs:
            request = OpenRequest(scheduler=scheduler, policy=policy, order="fifo")
            subject = open_subject(policy, scheduler)
            answer = await nc.request(subject, request.SerializeToString(), timeout=30)
            answers.append(OpenResponse.FromString(answer.data))
        for accepted in (answer for answer in answers if answer.subject):
            await nc.publish(accepted.subject, TrialRequest(close=True).SerializeToString())
    kinds = [answer.WhichOneof("answer") for answer in answers]
    assert kinds == ["subject", "busy", "subject", "subject"]


@pytest.mark.long
def test_further_columns_and_an_orders_params_reach_the_replica(platform, tmp_path):
    rows = [
        f"t{n},0,{10 + n % 7},32,1,{('ann', 'bo')[n % 2]},{n * 7 % 11},{'xé'[n % 3 == 0]}"
        for n in range(24)
    ]
    tasks = tmp_path / "tasks.csv"
    tasks.write_text(
        "\n".join(["task,submit_s,duration_s,cpu,memory_mib,user,due,team", *rows]), "utf-8"
    )
    orders = [{"name": "by_column", "params": {"sign": sign}} for sign in (1, -1)]
    basics = [{"label": f"{n}", "params": {"order": order}} for n, order in enumerate(orders)]
    experiment = small_experiment(
        workload={"file": "tasks.csv"}, schedulers=["basic", "earliest_due", *basics]
    )
    digests = platform.digests(platform.submit(experiment, {"tasks.csv": tasks}))
    assert digests == local_digests(experiment, {"tasks.csv": tasks})
    assert len({*digests}) == 4
    experiment |= {"schedulers": ["basic"], "policies": ["by_team", "lrp"]}
    digests = platform.digests(platform.submit(experiment, {"tasks.csv": tasks}))
    assert digests == local_digests(experiment, {"tasks.csv": tasks})
    assert len({*digests}) == 2


@pytest.mark.parametrize(
    "how",
    ["starts twice", "wakes in the past", pytest.param("wakes for ever", marks=pytest.mark.long)],
)
def test_a_mistake_fails_its_trial_with_the_message_that_it_gives_in_process(platform, how):
    experiment = small_experiment(schedulers=[wayward(how)], tasks=3)
    with pytest.raises(TrialError, match=r"scheduler_plugins\.py, line \d+: cluster\.") as raised:
        local_digests(experiment)
    run_id = platform.finish(platform.submit(experiment)).run_id
    assert platform.trials(run_id)[0].error == str(raised.value)


@pytest.mark.parametrize(
    ("scheduler", "message"),
    [
        ("least_atained", "schedulers.*no scheduler 'least_atained'.*these are: .*least_attained"),
        (
            LAS | {"params": {"round": 1}},
            "schedulers.*no parameter 'round'; did you mean 'round_s'",
        ),
    ],
)
def test_an_unknown_scheduler_or_parameter_is_refused_at_submission(platform, scheduler, message):
    with pytest.raises(grpc.RpcError) as raised:
        platform.submit(small_experiment(schedulers=[scheduler]))
    assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert re.search(message, raised.value.details())


def test_a_third_partys_scheduler_sets_timers(platform, tmp_path):
    params = {"round_s": 45}
    theirs = small_experiment(["standalone"], schedulers=[{"name": "rounds", "params": params}])
    ours = small_experiment(schedulers=["basic", {"name": "rounds_in_python", "params": params}])
    with standalone_scheduler(tmp_path, platform.nats.url):
        wait_until(lambda: "rounds" in hosted(platform), "it to join")
        without_rounds, expected = local_digests(ours)
        assert platform.digests(platform.submit(theirs)) == [expected] != [without_rounds]
        with refused(
            "INVALID_ARGUMENT", "no one replica hosts scheduler 'rounds' with policy 'lrp'"
        ):
            platform.submit(theirs | {"policies": ["lrp"]})


@pytest.mark.long
def test_one_that_hangs_or_crashes_fails_its_trial_alone(platform):
    experiment = small_experiment(schedulers=[wayward("sleeps"), wayward("crashes"), "basic", LAS])
    run_id = platform.finish(platform.submit(experiment)).run_id
    hung, crashed, *sound = platform.trials(run_id)
    assert "scheduler 'wayward' with policy 'lrp' hangs: it made no progress" in hung.error
    assert "that ran scheduler 'wayward' with policy 'lrp' died of signal" in crashed.error
    expected = local_digests(experiment | {"schedulers": ["basic", LAS]})
    assert [trial.summary.digest for trial in sound] == expected


@pytest.mark.long
def test_a_slow_one_may_take_longer_over_a_window_than_over_a_call(platform):
    slow = {"name": "wayward", "params": {"pause_s": 0.2}}
    mix = [{"cpu": 1, "duration_s": 1000}]
    workload = {"arrivals": "poisson", "offered_load": 50, "tasks": 20, "mix": mix}
    experiment = small_experiment(schedulers=[slow], workload=workload, model={"max_time_s": 100})
    trial = Trial(InputBuilder({}).build(read_plan(experiment)[0]))
    assert len(next(trial.windows())) * slow["params"]["pause_s"] > HUNG_S
    assert platform.finish(platform.submit(experiment)).state == wire.RUN_STATE_SUCCEEDED


@pytest.mark.long
def test_a_released_replica_serves_basic_and_never_a_trial_that_needs_features(platform, tmp_path):
    """Both host the policy `standalone`, but only today's example has `rounds`."""
    experiment = small_experiment(["standalone"], schedulers=["rounds"], tasks=20, seeds=8)
    expected = local_digests(experiment | {"schedulers": ["rounds_in_python"], "policies": ["lrp"]})
    (simulator,) = platform.simulators
    (old := tmp_path / "old").mkdir()
    with standalone_scheduler(old, platform.nats.url, released=True):
        with standalone_scheduler(tmp_path, platform.nats.url):
            wait_until(lambda: replicas_of(platform, "standalone") == 2, "both to join")
            run_id = platform.submit(experiment)
            assert platform.digests(run_id) == expected
            assert {trial.attempts for trial in platform.trials(run_id)} == {1}
            simulator.stop()
            run_id = platform.submit(experiment)
        simulator.start()
        parked = [({}, len(expected))]
        wait_until(
            lambda: samples(platform.scrape(), "schedlab_parked_trials") == parked, "parking"
        )
        plain = small_experiment(["standalone"])
        assert platform.digests(platform.submit(plain)) == local_digests(small_experiment())
        with standalone_scheduler(tmp_path, platform.nats.url):
            assert platform.digests(run_id) == expected


@pytest.mark.long
def test_a_replica_that_would_ignore_a_heterogeneous_job_is_not_given_it(platform, tmp_path):
    folder = ROOT / "tests/client/traces/cases/heterogeneous"
    files = {name: folder / name for name in ("jobs.txt", "nodes.txt")}
    text = "cluster: {file: nodes.txt}\nworkload: {file: jobs.txt}\npolicies: [standalone]\n"
    with standalone_scheduler(tmp_path, platform.nats.url):
        wait_until(lambda: replicas_of(platform, "standalone"), "it to join")
        run_id = platform.submit(text, files)
        parked = "SELECT features FROM trials WHERE parked_us IS NOT NULL"
        assert wait_until(lambda: platform.sql(parked), "parking") == [("together",)]
        plain = small_experiment(["standalone"])
        assert platform.digests(platform.submit(plain)) == local_digests(small_experiment())
        assert [trial.attempts for trial in platform.trials(run_id)] == [1]
        platform.stub.CancelRun(wire.CancelRunRequest(run_id=run_id))


def replicas_of(platform, policy):
    listed = platform.stub.ListPolicies(wire.ListPoliciesRequest()).policies
    return sum(status.replicas for status in listed if status.name == policy)
