"""Steps on a gateway: the values of a run in process, and nothing left behind."""

import json

import pytest

import schedlab
from benchmarks.search import POOLS, two_pools
from schedlab._remote.gateway import Gateway
from schedlab._remote.runner import GatewayRunner
from schedlab._run.source import open_experiment
from schedlab_core.errors import TrialError
from schedlab_core.results.destination import Destination
from tests.support.command import invoke
from tests.support.platform import GATED_PLUGIN, Platform, gated, small_experiment
from tests.support.recorded import draw_tasks, machine, record, save
from tests.support.steps import WANTED, assert_as_in_a_run


@pytest.fixture(scope="module")
def gateway():
    scheduler = {"policy": ["lrp", "bra", "gated"], "plugin": GATED_PLUGIN}
    with (
        Platform(schedulers=[scheduler], gateway={"max_trials": 3}) as platform,
        Gateway(platform.gateway.address, None, False, None) as gateway,
    ):
        yield gateway


def run_ids(gateway):
    return {run.id for run in gateway.runs(None, None, None)}


def test_steps_upload_once_are_split_and_leave_no_run(gateway, project, tmp_path, monkeypatch):
    anothers = gateway.submit(open_experiment(small_experiment()).plan.text, {}).id
    uploads, upload, calls = [], gateway.upload, []
    monkeypatch.setattr(gateway, "upload", lambda *file: (uploads.append(file), upload(*file)))
    source = open_experiment("small.yaml", ["policies=lrp,bra", "cluster.hourly_cost=2"])
    with GatewayRunner(gateway) as runner:
        for number, loads in enumerate(([2], [1, 4])):
            varied = source.varied({"sweep": {"workload.load": loads}})
            measured = runner.step(varied, WANTED, lambda: calls.append(1))
            assert_as_in_a_run(measured, varied, tmp_path / f"run{number}")
    assert (len(uploads), len(calls)) == (2, 6)
    assert run_ids(gateway) == {anothers}


def test_a_failed_trial_ends_the_step(gateway):
    before = run_ids(gateway)
    experiment = small_experiment([{"name": "gated", "params": {"gate": None}}])
    with pytest.raises(TrialError, match=r"a trial \(gated, seed 1\) failed: .*TypeError"):
        GatewayRunner(gateway).step(open_experiment(experiment), {})
    assert run_ids(gateway) == before


def test_so_does_an_interrupt(gateway, tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    before = run_ids(gateway)
    source = open_experiment(small_experiment(["lrp", gated(tmp_path / "gate")]))
    with pytest.raises(KeyboardInterrupt):
        GatewayRunner(gateway).step(source, {}, interrupt)
    assert run_ids(gateway) == before


class AcceptedThenInterrupted:
    """SubmitRun, with Ctrl-C just before the client would have had the answer."""

    def __init__(self, submit):
        self._submit = submit

    def __call__(self, request, **options):
        return self.future(request, **options).result()

    def future(self, request, **options):
        call = self._submit.future(request, **options)

        def interrupt():
            del call.result
            call.result()
            raise KeyboardInterrupt

        call.result = interrupt
        return call


def test_an_interrupted_submission_leaves_nothing_running(gateway, tmp_path, monkeypatch):
    stub, before = gateway.connection.stub, run_ids(gateway)
    monkeypatch.setattr(stub, "SubmitRun", AcceptedThenInterrupted(stub.SubmitRun))
    source = open_experiment(small_experiment([gated(tmp_path / "gate")]))
    with pytest.raises(KeyboardInterrupt):
        GatewayRunner(gateway).step(source, {})
    assert run_ids(gateway) == before
    with pytest.raises(KeyboardInterrupt):
        GatewayRunner(gateway).run(source, Destination(tmp_path / "out"), report=False)
    assert [gateway.get(each).state for each in run_ids(gateway) - before] == ["cancelled"]


def test_calibrate_gives_the_same_answer_as_in_process(gateway, tmp_path):
    experiment = save(record(draw_tasks(200), machine(59)), tmp_path / "log.csv", jitter_s=30)
    experiment |= {"policies": ["lrp"], "seeds": 2}
    before = run_ids(gateway)
    there = schedlab.calibrate(experiment, gateway=gateway.connection.address)
    assert there.to_dict() == schedlab.calibrate(experiment, jobs=1).to_dict()
    assert run_ids(gateway) == before


def test_search_gives_the_same_answer_as_in_process(gateway):
    experiment = two_pools(0.2, 200, seeds=3) | {"policies": ["lrp"]}
    arguments = experiment, {POOLS[0]: (1, 6)}, "p95_wait_s@wide<=2m"
    before, here = run_ids(gateway), schedlab.search(*arguments, max_seeds=5, jobs=1)
    with schedlab.Client(gateway.connection.address) as client:
        there = client.search(*arguments, max_seeds=5)
        assert run_ids(gateway) == before
    assert here.best and (there.best, there.trials) == (here.best, here.trials)
    assert there.tried == here.tried and there.summary["digest"] == here.summary["digest"]
    assert there.table("tasks") == here.table("tasks")


def test_so_does_the_command(gateway, project):
    asked = "--vary", "cluster.first=1..2", "--target", "max_wait_s<=2m", "--json", "--no-report"
    here, there = (
        json.loads(invoke("search", "small.yaml", *asked, *where).out)
        for where in (["--jobs", 1], ["--gateway", gateway.connection.address])
    )
    assert here["best"] == {"cluster.first": 2} and there == here
