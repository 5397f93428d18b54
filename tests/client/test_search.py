"""`schedlab search`, on real trials."""

import json
from pathlib import Path

import pytest

import schedlab
from benchmarks import erlang
from benchmarks.search import POOLS, SERVERS, SERVICE_S, cheapest_in, m_m_c, sweep, two_pools
from schedlab._local.runner import LocalRunner
from tests.support.command import invoke, read_rows
from tests.support.loaded_plugins import loaded_plugins
from tests.support.recorded import draw_tasks, machine, record, save

pytestmark = pytest.mark.usefixtures("project")

LARGE, SMALL = POOLS
STEADY = {
    "cluster": {"pools": [{"name": "a", "count": 1, "cpu": 1, "hourly_cost": 2}]},
    "workload": {"file": "steady.csv"},
    "seeds": 5,
}
"""A task a second, each of 4.5 s: nobody waits on five nodes."""
COUNT = "cluster.pools.a.count"


@pytest.fixture(autouse=True)
def steady(project):
    rows = "".join(f"t{second},{second},4.5,1,0\n" for second in range(200))
    Path("steady.csv").write_text(f"task,submit_s,duration_s,cpu,memory_mib\n{rows}")
    Path("steady.json").write_text(json.dumps(STEADY))


def search(experiment, vary, targets, **options):
    return schedlab.search(experiment, vary, targets, **{"jobs": 1} | options)


def command(*arguments, vary=f"{COUNT}=0..40", target="p95_wait_s<=1s"):
    return invoke("search", "steady.json", "--vary", vary, "--target", target, "-j", 1, *arguments)


@pytest.mark.parametrize(("measure", "limit"), [("mean_wait_s", 30), ("p95_wait_s", 80)])
def test_it_finds_erlang_cs_number_of_servers(measure, limit):
    found = search(m_m_c(6, 5000), {SERVERS: (1, 40)}, f"{measure}<={limit}")
    assert found.best == {SERVERS: erlang.servers_for(measure, limit, 6 / SERVICE_S, SERVICE_S)}


def test_it_finds_the_optimum_of_two_pools_in_a_fifth_of_the_sweeps_trials():
    experiment, targets = two_pools(0.2, 400, seeds=3), ["mean_wait_s@wide<=5m"]
    found, trials = (
        search(experiment, dict.fromkeys(POOLS, (0, 10)), targets),
        sweep(experiment, 10),
    )
    assert tuple(found.best.values()) in cheapest_in(trials, targets)
    assert found.trials <= sum(map(len, trials.values())) / 5


def test_the_answer_and_the_trials_are_the_same_whatever_the_jobs():
    arguments = two_pools(0.2, 300, seeds=3), f"{LARGE}=1..9", "p95_wait_s<=1m"
    one, two = search(*arguments), search(*arguments, jobs=2)
    assert one.tried == two.tried and one.summary["digest"] == two.summary["digest"]


def test_the_command_leaves_an_ordinary_folder_whose_report_opens_with_the_answer(monkeypatch):
    ran, step = [], LocalRunner.step
    monkeypatch.setattr(LocalRunner, "step", lambda *a: ran.extend(a[1].plan) or step(*a))
    ended = command("--json")
    printed, folder = json.loads(ended.out), Path("results/steady-search")
    assert (ended.status, printed["best"], printed["trials"]) == (0, {COUNT: 5}, len(ran))
    assert "step 1: a.count = 40 (1 trial)" in ended.err
    assert "Seeds change nothing" in " ".join(printed["sentences"])

    results = schedlab.Results(folder)
    assert results.summary.num_rows == len(ran) - 1 == len(read_rows(folder / "search.csv"))
    rows = {row[COUNT]: row for row in results.summary.to_pylist()}
    assert [row["hourly_cost"] for row in rows.values()] == [2 * count for count in rows]
    assert set(results.table("tasks")["trial"].to_pylist()) == {rows[5]["trial"]}
    with pytest.raises(schedlab.InputError, match=r"`schedlab run .* makes those of trial"):
        results.table("tasks", rows[4]["trial"])
    again = schedlab.run(folder, jobs=1)
    assert results.table("faults").schema == again.table("faults").schema
    assert again.summary["digest"] == results.summary["digest"]

    page = (folder / "report.html").read_text()
    assert page.index("The cheapest setting that meets") < page.index("Hourly cost against 95th")
    assert "The answer: a.count = 5" in (folder / "figures/search.svg").read_text()
    (folder / "report.html").unlink()
    assert invoke("report", folder).status == 0 and (folder / "report.html").read_text() == page


def test_where_nothing_meets_it_names_the_nearest_miss():
    ended = command("--no-report", vary=f"{COUNT}=0..4")
    assert ended.status == 0
    assert ended.out.startswith("No setting in range meets 95th-percentile wait ≤ 1\xa0s.\n")
    assert "The nearest miss is a.count = 4." in ended.out


def test_it_says_when_the_seeds_cannot_tell():
    limit = erlang.mean_wait(3, 2 / SERVICE_S, SERVICE_S)
    found = search(m_m_c(2, 2000), {SERVERS: (3, 6)}, f"mean_wait_s<={limit}", max_seeds=8)
    assert (found.best, found.undecided) == ({SERVERS: 4}, [{SERVERS: 3}])
    assert "8 seeds cannot tell" in str(found)


def test_no_setting_meets_by_turning_the_hard_tasks_away():
    experiment, vary = two_pools(0.01, 300, seeds=3), {LARGE: (0, 3)}
    assert search(experiment, vary, "p95_wait_s<=1h").best == {LARGE: 1}
    unserved = search(experiment, {SMALL: (1, 3)}, "p95_wait_s<=1h", overrides={LARGE: 0})
    assert unserved.best is None and "undone" in str(unserved)
    assert search(experiment, vary, ["p95_wait_s<=1h", "completed_share>=50%"]).best == {LARGE: 0}


def test_a_rare_task_that_no_setting_can_hold_is_forgiven_but_not_one_that_some_can():
    with open("steady.csv", "a") as file:
        file.write("vast,0,0.01,99,0\nlarge,300,0.01,7,0\n")
    assert search(STEADY, {"cluster.pools.a.cpu": (1, 20)}, "p95_wait_s<=1").best == {
        "cluster.pools.a.cpu": 7
    }


def test_the_work_does_not_shrink_with_the_cluster():
    experiment = m_m_c(1, 500)
    experiment["workload"] |= {"offered_load": 0.5}
    del experiment["workload"]["rate_per_s"]
    found = search(experiment, {SERVERS: (1, 30)}, "mean_wait_s<=5m", overrides={SERVERS: 11})
    assert found.best[SERVERS] in (6, 7)
    assert "the rate is held" in str(found)


def test_where_less_helps_it_gives_the_most_too():
    arguments = STEADY, "workload.load=0.5..3", "max_wait_s<=0"
    least = search(*arguments, overrides={COUNT: 9})
    assert (least.best, least.to_dict()["most"]) == ({"workload.load": 0.5}, {"workload.load": 2})
    most = search(*arguments, overrides={COUNT: 9}, maximize="workload.load")
    assert most.best == {"workload.load": 2}


def test_a_measure_can_be_the_goal_and_cost_a_target():
    found = search(STEADY, {COUNT: (1, 30)}, "hourly_cost<=9", minimize="mean_wait_s")
    assert found.best == {COUNT: 4}
    assert max(found.summary["nodes"].to_pylist()) == 4
    priced = search(STEADY, {COUNT: (1, 30)}, "p95_wait_s<=1", minimize="total_cost")
    assert priced.best == {COUNT: 5}


def test_of_an_experiment_that_compares_things_it_takes_the_first_and_says_so():
    experiment = STEADY | {
        "cluster": {"pools": [{"name": "a", "cpu": 1}]},
        "policies": ["lrp", "best-fit"],
        "scenarios": {"double": {"workload.load": 2}, "today": {}},
        "sweep": {COUNT: [1, 2], "model.resume_s": [0, 60]},
    }
    found = search(experiment, {COUNT: range(1, 20)}, "max_wait_s<=0")
    assert found.best == {COUNT: 9}
    assert all(words in str(found) for words in ("'double'", "policy, lrp", "model.resume_s"))
    assert search(experiment, f"{COUNT}=1..19", "max_wait_s<=0", scenario="today").best == {
        COUNT: 5
    }
    lone = STEADY | {"scenarios": {"double": {"workload.load": 2}}}
    assert "under the scenario 'double'" in str(search(lone, f"{COUNT}=9..10", "max_wait_s<=0"))


def test_the_file_may_have_no_nodes_until_the_search_gives_it_some():
    experiment = STEADY | {"cluster": {"pools": [{"name": "a", "count": 0, "cpu": 1}]}}
    assert search(experiment, {COUNT: (0, 9)}, "max_wait_s<=0").best == {COUNT: 5}


def test_under_a_calibration_the_answer_holds_for_every_model():
    models = {"best": {}, "slow": {"model.resume_s": 2}}
    found = search(STEADY | {"calibration": {"models": models}}, {COUNT: (1, 30)}, "max_wait_s<=0")
    assert found.best == {COUNT: 7}
    assert found.by_model == {"best": {COUNT: 5}, "slow": {COUNT: 7}}
    assert "runs from a.count = 5 to a.count = 7" in str(found)


def test_a_model_that_is_off_heads_the_output_and_hedges_the_answer(project):
    experiment = save(record(draw_tasks(300), machine(48)), project / "log.csv")
    found = search(experiment, "cluster.pools.0.cpu=64..128:16", "p95_wait_s<=9d", out="out")
    first, *rest = found.to_dict()["sentences"]
    assert first.startswith("The model is off") and found.to_dict()["model_is_off"]
    assert any(each.startswith("In the simulation, the least") for each in rest)
    page = Path("out/report.html").read_text()
    assert page.index("The model is off") < page.index("In the simulation, the least")


@pytest.mark.parametrize(
    ("score", "matter"), [("nodes.index", False), ("rng.random(len(nodes))", True)]
)
def test_a_second_seed_shows_whether_a_plugin_draws(score, matter):
    Path("mine.py").write_text(
        f"import schedlab\n@schedlab.policy\ndef mine{matter}(nodes, task, rng): return {score}\n"
    )
    experiment = STEADY | {"policies": [f"mine{matter}"]}
    with loaded_plugins():
        found = search(experiment, {COUNT: (1, 6)}, "max_wait_s<=0", plugins=["mine.py"])
    assert (found.best, found.to_dict()["seeds_matter"]) == ({COUNT: 5}, matter)
    assert max(found.tried["seeds"].to_pylist()) == (5 if matter else 2)


def test_it_says_when_the_goal_is_level_or_an_input_changed(monkeypatch):
    monkeypatch.setattr(
        "schedlab._run.terminal.Steps.advance", lambda _: Path("steady.csv").touch()
    )
    found = search(STEADY, {COUNT: (4, 6)}, "max_wait_s<=0", minimize="cost")
    assert found.best == {COUNT: 5}
    assert "is the same at every setting" in str(found) and "steady.csv changed" in str(found)


def test_an_interrupt_leaves_nothing(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("schedlab._run.terminal.Steps.advance", interrupt)
    assert command().status == 130
    assert not Path("results").exists()


BAD = {
    "text": ({"vary": "scheduling.order=fifo..sjf"}, "scheduling.order is not a number"),
    "flag": ({"vary": "cluster.shuffle=0..1"}, "cluster.shuffle is not a number"),
    "unset text": ({"vary": "cluster.file=1..2"}, "cluster.file is not a number"),
    "unknown key": ({"vary": "cluster.pools.a.cont=1..2"}, "unknown key; did you mean 'count'?"),
    "unknown pool": ({"vary": "cluster.pools.z.count=1..2"}, "the list has no item 'z'"),
    "empty": ({"vary": f"{COUNT}=9..3"}, "the range is empty"),
    "no range": ({"vary": f"{COUNT}=3"}, "expected a range"),
    "fraction": ({"vary": f"{COUNT}=1..2.5"}, "is a whole number"),
    "negative": ({"vary": f"{COUNT}=-1..2"}, "must be at least 0"),
    "no nodes": ({"vary": f"{COUNT}=0..0"}, "no setting in range has a node"),
    "vast": ({"vary": f"{COUNT}=0..1e12"}, "give a larger step"),
    "measure": (
        {"target": "p95_wait<=1h"},
        "unknown measure 'p95_wait'; did you mean 'p95_wait_s'",
    ),
    "queue": ({"target": "p95_wait_s@x<=1h"}, "no task is in the queue 'x'"),
    "not of a queue": ({"target": "gpu_util@default>=1%"}, "not a measure of a queue"),
    "malformed": ({"target": "p95_wait_s=1h"}, "expected MEASURE<=VALUE"),
    "no value": ({"target": "p95_wait_s<="}, "has no value"),
    "unit": ({"target": "p95_wait_s<=1y"}, "cannot read '1y'"),
    "share": ({"target": "gpu_util>=70"}, "write 0.95 or 95%"),
}


@pytest.mark.parametrize(("given", "message"), BAD.values(), ids=BAD)
def test_a_mistake_gets_one_message_with_its_place_before_any_trial(given, message):
    ((flag, text),) = given.items()
    ended = command(**given)
    assert (ended.status, ended.out) == (2, "")
    assert ended.err.startswith(f"error: --{flag} {text}: ") and ended.err.count("\n") == 1
    assert message in ended.err


def test_a_folder_that_cannot_be_replaced_is_refused_before_any_trial():
    Path("mine").mkdir()
    Path("mine/notes.txt").touch()
    assert command("--out", "mine").err.startswith("error: mine: holds notes.txt")
