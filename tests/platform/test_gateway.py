"""The gateway's calls, as a client sees them."""

import csv
import hashlib
import io
import json
import random
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from schedlab_common.wire import gateway_pb2 as wire
from schedlab_core.experiment.plan import read_plan
from tests.support.platform import (
    GATED_PLUGIN,
    Platform,
    gated,
    local_digests,
    refused,
    samples,
    small_experiment,
    stored_subjects,
)
from tests.support.servers import wait_until

SMALL = small_experiment()
AWKWARD = ["=1+1", "<script>", 'a"b\nc\\']
FROM_FILE = SMALL | {"workload": {"file": "tasks.csv"}}
LIMITS = {"max_upload_mib": 1, "max_trials": 6000, "max_backlog": 8000}


def tasks_csv(names):
    text = io.StringIO()
    rows = [[name, 0, 10, 1, 100] for name in names]
    csv.writer(text).writerows([["task", "submit_s", "duration_s", "cpu", "memory_mib"], *rows])
    return {"tasks.csv": text.getvalue().encode()}


@pytest.fixture(scope="module")
def platform(postgres_server):
    schedulers = [{"policy": ["lrp", "bra", "gated"], "plugin": GATED_PLUGIN}]
    url = postgres_server.create_database()
    with Platform(database_url=url, gateway=LIMITS, schedulers=schedulers) as platform:
        yield platform


def test_a_run_gives_back_all_that_rebuilds_it(platform):
    files = tasks_csv(["a", "b"])
    experiment = FROM_FILE | {"sweep": {"model.slowdown": [2, 3]}}
    run_id = platform.submit(experiment, files, user="team-a", overrides=["seeds=[7]"])
    run = platform.finish(run_id)
    assert (run.state, run.user, run.trials.succeeded) == (wire.RUN_STATE_SUCCEEDED, "team-a", 2)

    described = platform.stub.GetRun(wire.GetRunRequest(run_id=run_id))
    assert read_plan(described.experiment_yaml).document == experiment | {"seeds": [7]}
    (listed,) = described.inputs
    parts = platform.stub.ReadInput(wire.ReadInputRequest(run_id=run_id, name=listed.name))
    assert b"".join(part.data for part in parts) == files["tasks.csv"]
    assert listed.sha256 == hashlib.sha256(files["tasks.csv"]).hexdigest()
    leading = [(trial.seed, dict(trial.sweep)) for trial in platform.trials(run_id)]
    assert leading == [(7, {"model.slowdown": "2"}), (7, {"model.slowdown": "3"})]


def test_runs_and_trials_come_in_pages(platform):
    run_ids = [platform.submit(SMALL | {"seeds": 3}, user="pager") for _ in range(3)]
    first = platform.stub.ListRuns(wire.ListRunsRequest(user="pager", page_size=2))
    rest = platform.stub.ListRuns(
        wire.ListRunsRequest(user="pager", page_token=first.next_page_token)
    )
    assert [run.run_id for run in (*first.runs, *rest.runs)] == run_ids[::-1]
    assert (len(first.runs), rest.next_page_token) == (2, "")

    platform.finish(run_ids[0])
    request = wire.ListTrialsRequest(run_id=run_ids[0], page_size=2, state="TRIAL_STATE_SUCCEEDED")
    request.page_token = platform.stub.ListTrials(request).next_page_token
    assert [trial.trial for trial in platform.stub.ListTrials(request).trials] == [2]
    request.state = wire.TRIAL_STATE_FAILED
    assert not platform.stub.ListTrials(request).trials
    with refused("INVALID_ARGUMENT", "page_token"):
        platform.stub.ListRuns(wire.ListRunsRequest(page_token="next"))


def test_policies_are_listed_with_their_live_replicas(platform):
    def replicas():
        policies = platform.stub.ListPolicies(wire.ListPoliciesRequest()).policies
        return {each.name: (each.built_in, each.replicas) for each in policies}

    found = wait_until(lambda: "gated" in (now := replicas()) and now, "the replica to answer")
    assert (found["lrp"], found["fgd"], found["gated"]) == ((True, 1), (True, 0), (False, 1))


def sized(**changes):
    return SMALL | {key: SMALL[key] | change for key, change in changes.items()}


HUGE_POOL = {"pools": [{"count": 200_001, "cpu": 1, "memory_mib": 1}]}
BAD_EXPERIMENTS = {
    "nothing": ("", "INVALID_ARGUMENT", "experiment_yaml"),
    "not YAML": ("a: [", "INVALID_ARGUMENT", "line"),
    "misspelt key": (SMALL | {"sweeep": {}}, "INVALID_ARGUMENT", "'sweep'"),
    "misspelt policy": (SMALL | {"policies": ["lpr"]}, "INVALID_ARGUMENT", "'lrp'"),
    "misspelt parameter": (
        SMALL | {"policies": [{"name": "rccs", "params": {"rnak": False}}]},
        "INVALID_ARGUMENT",
        "'rank'",
    ),
    "long message": (SMALL | {"é" * 20_000: 1}, "INVALID_ARGUMENT", ""),
    "too long": ("#" * 2**20, "RESOURCE_EXHAUSTED", "512 KiB"),
    "too many trials": (SMALL | {"seeds": 6001}, "RESOURCE_EXHAUSTED", "6,000 trials"),
    "too many tasks": (sized(workload={"tasks": 5_000_001}), "RESOURCE_EXHAUSTED", "--max-tasks"),
    "too many nodes": (sized(cluster=HUGE_POOL), "RESOURCE_EXHAUSTED", "--max-nodes"),
}


@pytest.mark.parametrize("case", BAD_EXPERIMENTS)
def test_a_bad_experiment_is_refused_and_makes_no_run(platform, case):
    experiment, code, text = BAD_EXPERIMENTS[case]
    with refused(code, text):
        platform.submit(experiment, user="refused")
    assert not platform.stub.ListRuns(wire.ListRunsRequest(user="refused")).runs


def test_a_bad_or_absent_file_is_refused_under_its_own_name(platform):
    with refused("INVALID_ARGUMENT", "tasks.csv"):
        platform.submit(FROM_FILE, {"tasks.csv": b"task,submit_s,cpu\na,0,1\n"})
    request = wire.SubmitRunRequest(
        experiment_yaml=json.dumps(FROM_FILE), inputs={"tasks.csv": "0"}
    )
    with refused("FAILED_PRECONDITION", "'tasks.csv' has not been uploaded"):
        platform.stub.SubmitRun(request)


def test_an_upload_over_the_limit_is_refused_and_leaves_nothing(platform):
    def uploads():
        return {name for name in stored_subjects(platform.nats.url) if ".uploads." in name}

    before = uploads()
    with refused("RESOURCE_EXHAUSTED", "1 MiB"):
        platform.upload(random.Random(1).randbytes(2**20 + 1))
    assert uploads() == before


def test_a_server_path_or_url_is_only_a_name(platform, tmp_path):
    path = tmp_path / "tasks.csv"
    path.write_bytes(tasks_csv(["on-the-server"])["tasks.csv"])
    with socket.create_server(("127.0.0.1", 0)) as web:
        web.setblocking(False)
        for name in (
            str(path),
            path.as_uri(),
            f"http://127.0.0.1:{web.getsockname()[1]}/tasks.csv",
        ):
            experiment = SMALL | {"workload": {"file": name}}
            with refused("INVALID_ARGUMENT", "opens no path or URL"):
                platform.submit(experiment)
            run_id = platform.submit(experiment, {name: tasks_csv(["uploaded"])["tasks.csv"]})
            platform.digests(run_id)
            (table,) = platform.table(run_id, "tasks", format=wire.TABLE_FORMAT_CSV).values()
            assert b"uploaded" in table and b"on-the-server" not in table
        with pytest.raises(BlockingIOError):
            web.accept()
    assert b"on-the-server" in path.read_bytes()


def test_unknown_runs_tables_and_trials_get_their_statuses(platform):
    for call in ("GetRun", "CancelRun", "DeleteRun", "RetryRun", "ListTrials"):
        with refused("NOT_FOUND", "no run"):
            getattr(platform.stub, call)(getattr(wire, f"{call}Request")(run_id=">\0"))
    for call, fields in (("WatchRun", {}), ("ReadInput", {}), ("ReadTable", {"table": "tasks"})):
        with refused("NOT_FOUND", "no run"):
            list(
                getattr(platform.stub, call)(getattr(wire, f"{call}Request")(run_id="x", **fields))
            )
    run_id = platform.finish(platform.submit(SMALL)).run_id
    with refused("INVALID_ARGUMENT", "did you mean 'tasks'"):
        platform.table(run_id, "task")
    with refused("FAILED_PRECONDITION", "trial 1 has no tables"):
        platform.table(run_id, "tasks", trials=[0, 1])


def test_awkward_text_stays_text_in_csv_and_in_metrics(platform):
    policies = [{"name": "lrp", "label": label} for label in AWKWARD]
    user = request_id = '=1+1"} 1 <script>\\'
    experiment = FROM_FILE | {"policies": policies}
    run_id = platform.submit(experiment, tasks_csv(AWKWARD), user=user, request_id=request_id)
    platform.digests(run_id)

    text = b"".join(platform.table(run_id, "tasks", format=wire.TABLE_FORMAT_CSV).values()).decode()
    rows = [(row["trial"], row["task"]) for row in csv.DictReader(io.StringIO(text, newline=""))]
    assert rows == [(trial, task) for trial in "012" for task in ("'=1+1", *AWKWARD[1:])]

    scraped = platform.scrape()
    jobs = [labels for labels, _ in samples(scraped, "pf_metric_job_time")]
    assert {job["queueName"] for job in jobs if job["userName"] == user} == set(AWKWARD)
    runs = [labels for labels, _ in samples(scraped, "pf_metric_run_duration_millisecond")]
    assert {run["requestID"] for run in runs if run["runID"] == run_id} == {request_id}


def test_a_request_id_sent_twice_or_at_once_to_two_gateways_makes_one_run(platform):
    def submit(stub, request_id):
        request = wire.SubmitRunRequest(
            experiment_yaml=json.dumps(SMALL), request_id=request_id, user="twice"
        )
        return stub.SubmitRun(request).run.run_id

    with platform.add("gateway") as second, ThreadPoolExecutor(6) as pool:
        stubs = [platform.stub, platform.connect(second)] * 3
        made = [set(pool.map(submit, stubs, [f"id-{n}"] * 6)) for n in range(5)]
    assert [len(run_ids) for run_ids in made] == [1] * 5
    assert {submit(platform.stub, "id-0")} == made[0]
    assert len(platform.stub.ListRuns(wire.ListRunsRequest(user="twice")).runs) == 5
    with refused("ALREADY_EXISTS", "another experiment"):
        platform.submit(SMALL | {"seeds": 2}, request_id="id-0", user="twice")
    assert platform.submit(SMALL, request_id="id-0", user="another") not in made[0]


def test_a_small_run_passes_a_5000_trial_sweep(platform):
    sweep = platform.submit(SMALL | {"seeds": 5000})
    platform.wait_for(sweep, lambda run: run.trials.succeeded > 0)
    with refused("RESOURCE_EXHAUSTED", "--max-backlog"):
        platform.submit(SMALL | {"seeds": 5000})
    small = platform.submit(SMALL)
    assert platform.digests(small) == local_digests(SMALL)
    cancelled = platform.stub.CancelRun(wire.CancelRunRequest(run_id=sweep)).run
    assert cancelled.state == wire.RUN_STATE_CANCELLED
    assert cancelled.trials.cancelled + cancelled.trials.succeeded == 5000

    times = platform.trials(small)[0].times
    taken = [trial.times.taken_us for trial in platform.trials(sweep)]
    assert sum(times.enqueued_us < when < times.taken_us for when in taken) <= 4


def test_cancel_stops_a_running_trial_and_retry_runs_it_again(platform, tmp_path):
    gate = tmp_path / "gate"
    run_id = platform.submit(small_experiment([gated(gate), "lrp"]))
    platform.wait_for(run_id, lambda run: run.trials.running and run.trials.succeeded)
    platform.stub.CancelRun(wire.CancelRunRequest(run_id=run_id))

    def dropped():
        records = platform.simulators[0].records()
        return [
            each["trial"]
            for each in records
            if each.get("run") == run_id and "dropped" in each["message"]
        ]

    assert wait_until(dropped, "the simulator to drop it") == [0]
    assert platform.finish(run_id).state == wire.RUN_STATE_CANCELLED
    gate.touch()
    assert platform.stub.RetryRun(wire.RetryRunRequest(run_id=run_id)).retried == 1
    platform.digests(run_id)
    assert [trial.attempts for trial in platform.trials(run_id)] == [2, 1]
    again = platform.stub.CancelRun(wire.CancelRunRequest(run_id=run_id)).run
    assert again.state == wire.RUN_STATE_SUCCEEDED


def test_delete_frees_rows_tables_and_inputs_that_no_other_run_uses(platform):
    files = tasks_csv(["only-here"])
    first, second = (platform.finish(platform.submit(FROM_FILE, files)).run_id for _ in range(2))
    sha256 = hashlib.sha256(files["tasks.csv"]).hexdigest()
    ((upload,),) = platform.sql("SELECT subject FROM inputs WHERE sha256 = :it", it=sha256)

    def left():
        subjects = stored_subjects(platform.nats.url)
        rows = {run_id for (run_id,) in platform.sql("SELECT run_id FROM trials")}
        tables = {run_id for run_id in (first, second) if any(run_id in each for each in subjects)}
        return rows & {first, second}, tables, upload in subjects

    assert left() == ({first, second}, {first, second}, True)
    platform.stub.DeleteRun(wire.DeleteRunRequest(run_id=first))
    assert left() == ({second}, {second}, True)
    platform.stub.DeleteRun(wire.DeleteRunRequest(run_id=second))
    assert left() == (set(), set(), False)
    assert not platform.sql("SELECT 1 FROM inputs WHERE sha256 = :it", it=sha256)


def test_a_second_gateway_cannot_share_the_port(platform):
    second = platform.add("gateway", port=platform.gateway.port)
    second.start(wait=False)
    assert second.process.wait(120) == 1
    assert "cannot listen on" in second.log() and "Traceback" not in second.log()
