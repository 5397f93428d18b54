"""Real runs whose contenders do different work, or whose gain is another's loss."""

import pytest

import schedlab
from schedlab._report import record_tables, tables
from schedlab._report.figures.comparisons import pareto_front
from schedlab_core.analysis.measures import MEASURES
from schedlab_core.analysis.study import Study
from schedlab_core.results.folder import ResultsFolder
from tests.support.answers import answer_in_words
from tests.support.command import invoke

COUNT = "cluster.pools.0.count"
EXPERIMENT = {"cluster": {"pools": [{"count": 2, "cpu": 1}]}, "policies": ["lrp"]}
# On two cores they start at 0, 1,000, 1,000 and 1,100 s. The gang is 2,000 of 2,400 core-seconds.
TASKS = {
    "task": ["gang", "a", "b", "c"],
    "submit_s": [0, 1, 2, 3],
    "duration_s": [1000, 100, 200, 100],
    "workers": [2, 1, 1, 1],
    "cpu": [1] * 4,
    "memory_mib": [1] * 4,
}
KTH = {
    "cluster": {"pools": [{"count": 1, "cpu": 100}]},
    "scheduling": {"backfill": "easy"},
    "policies": ["best-fit"],
}


@pytest.fixture
def run(tmp_path):
    def run_into_folder(experiment=EXPERIMENT, tasks=TASKS, **more):
        options = {"tasks": tasks, "out": tmp_path / "out", "report": False, "jobs": 1}
        return schedlab.run(experiment | more, **options).path

    return run_into_folder


def said(folder):
    return "\n".join(answer_in_words(folder)).replace("\xa0", " ")


def ranking(folder, measure=None):
    study = Study(ResultsFolder(folder), measure=measure)
    table = tables.ranking(study, study.measure)
    heads = ["#", "who", "value", "gap", *(entry.text for entry in table.head[4:])]
    rows = [dict(zip(heads, row, strict=True)) for row in table.rows]
    return {row["who"].text: row for row in rows}


@pytest.mark.parametrize(
    ("change", "share"),
    [
        ({"workload.max_duration_s": 200}, "33.3%"),
        ({"workload.max_duration_s": 999}, "99.9%"),
        ({"workload.tasks": 2}, "87.5%"),
        ({"model.max_time_s": 1050}, "83.3%"),
        ({"scheduling.when_full": "reject"}, "83.3%"),
        ({COUNT: 1}, "16.7%"),
        (
            {
                "faults": {
                    "max_retries": 0,
                    "events": [{"time_s": 5, "kind": "node_crash", "node": "n-0", "repair_s": 1}],
                }
            },
            "16.7%",
        ),
    ],
)
def test_less_work_neither_wins_nor_ties(run, change, share):
    cluster = {"pools": [{"name": "n", "count": 2, "cpu": 1}]}
    folder = run(cluster=cluster, scenarios={"all": {}, "less": change})
    assert said(folder).startswith("less does less work than all, so the two are not ranked on")
    for measure in "p95_wait_s", "mean_jct_s", "energy_kwh":
        rows = ranking(folder, measure)
        assert [rows[name]["#"].text for name in ("all", "less")] == ["1", ""]
        assert rows["less"]["gap"].note == "less work"
        assert rows["less"]["Share of work"].text == share
    study = Study(ResultsFolder(folder))
    assert pareto_front(study, study.contenders, MEASURES["energy_kwh"]) == [
        ("lrp", "basic", "all")
    ]


def test_a_baseline_that_did_less_is_no_yardstick(run):
    less = {"workload.max_duration_s": 100}
    text = said(run(scenarios={"less": less, "all": {}, "larger": {COUNT: 3}}))
    assert "raises" not in text
    assert "larger is ahead of all by" in text


def test_a_task_that_never_ends_is_work_too(run):
    tasks = TASKS | {"duration_s": [float("inf"), 100, 200, 100], "submit_s": [0, 1, 500, 900]}
    scenarios = {"all": {COUNT: 3}, "less": {COUNT: 1}}
    folder = run(tasks=tasks, scenarios=scenarios)
    assert [row["#"].text for row in ranking(folder, "mean_jct_s").values()] == ["1", ""]
    assert "less served fewer tasks" in said(folder)


def test_the_smallest_cluster_must_do_all_the_work(run):
    tasks = TASKS | {"duration_s": [10_000, 100, 200, 100]}
    text = said(run(tasks=tasks, sweep={COUNT: [1, 2, 3, 4]}))
    assert text.startswith("count = 3 is the smallest cluster tried that keeps")
    text = said(run(tasks=tasks, sweep={COUNT: [1, 3, 4]}))
    assert text.startswith("count = 3 is the smallest cluster tried that keeps")
    assert "That cluster does less of the work, so its wait does not count." in text


def test_a_sweep_of_the_work_has_a_course_and_no_winner(run):
    folder = run(sweep={"workload.tasks": [4, 2, 3]})
    assert said(folder).startswith(
        "The 95th-percentile wait goes from 15.8 min (87.5% of the work)"
    )
    assert "at tasks = 2 to 18.0 min at tasks = 4." in said(folder)
    assert {row["#"].text for row in ranking(folder).values()} == {""}


def test_policies_are_still_ranked_at_each_point_of_such_a_sweep(run):
    folder = run(policies=["lrp", "bra"], sweep={"workload.tasks": [2, 3, 4]})
    assert "less work" not in said(folder)
    assert [row["#"].text for row in ranking(folder).values()] == ["1", "1"]


def test_where_tasks_are_turned_away_the_answer_is_how_many_are_served(run):
    text = said(run(scheduling={"when_full": "reject"}, sweep={COUNT: [2, 3, 5]}))
    assert text.startswith("count = 5 leads on completed share, by 50 points.")


def test_the_terminal_marks_less_work_and_shows_cpu_where_there_is_no_gpu(run, tmp_path):
    folder = run(scenarios={"all": {}, "less": {"workload.max_duration_s": 200}})
    printed = invoke("run", folder, "--out", tmp_path / "again", "--no-report").out
    assert "less 100% * 33.3%" in " ".join(printed.split())
    assert "* did less work than another" in printed
    assert "CPU util" in printed
    printed = invoke("run", run(), "--out", tmp_path / "again", "--no-report").out
    assert ("CPU util" in printed, "GPU util" in printed) == (True, False)


def test_the_record_stands_beside_first_starts_where_tasks_are_preempted(run, tmp_path):
    tasks = TASKS | {"priority": [0, 1, 1, 1], "recorded_wait_s": [40] * 4}
    folder = run(tasks=tasks, scheduling={"order": "priority", "preemption": "priority"})
    # The gang waits 201 s after its start, and c 98 s before its own.
    assert schedlab.Results(folder).summary["mean_wait_s"].to_pylist() == [(201 + 98) / 4]
    assert "the mean wait is 24.5 s against 40 s recorded" in said(folder)
    assert "These end at a task's first start" in said(folder)
    table = record_tables.overall(Study(ResultsFolder(folder)))
    assert "the time to a task's first start" in table.note
    assert table.rows[0][3].text == "24.5\xa0s"
    printed = invoke("run", folder, "--out", tmp_path / "again", "--no-report").out
    assert "Mean time to first start beside the record" in printed


def test_a_four_hour_limit_does_not_win_on_kth(run, test_data):
    scenarios = {
        "today": {},
        "limit-4h": {"workload.max_duration_s": "4h"},
        "plus-4-nodes": {"cluster.pools.0.cpu": 104},
    }
    folder = run(KTH, test_data / "swf/KTH-SP2.swf.gz", scenarios=scenarios)
    assert "\nIn the simulation, plus-4-nodes cuts 95th-percentile wait by 17%." in said(folder)
    assert "limit-4h has 2.67 h (53.5% of the work)" in said(folder)
    assert [row["#"].text for row in ranking(folder).values()] == ["2", "", "1"]


def test_shortest_first_on_kth_is_praised_with_its_price(run, test_data):
    scenarios = {"today": {}, "shortest-first": {"scheduling.order": "sjf"}}
    text = said(run(KTH, test_data / "swf/KTH-SP2.swf.gz", scenarios=scenarios))
    assert "\nIn the simulation, shortest-first cuts 95th-percentile wait by 38%." in text
    assert "is worse than today for tasks of 65 to 100 cores and the longest wait." in text
    assert "The longest wait rises from 72.8 h to 189 h." in text


def test_the_price_is_told_when_the_baseline_is_the_one_that_wins(run, test_data):
    scenarios = {"shortest-first": {"scheduling.order": "sjf"}, "fifo": {}}
    text = said(run(KTH, test_data / "swf/KTH-SP2.swf.gz", scenarios=scenarios))
    assert "shortest-first is worse than fifo for tasks of 65 to 100 cores" in text
    assert "The longest wait rises from 72.8 h to 189 h." in text


def jobs(*rows):
    keys = ("submit_s", "duration_s", "cpu", "queue")
    return [{"task": "t", "memory_mib": 1, **dict(zip(keys, row, strict=True))} for row in rows]


FOUR_CORES = {"cluster": {"pools": [{"count": 1, "cpu": 4}]}, "policies": ["lrp"]}


@pytest.mark.parametrize("change", [{"queues.x.max.cpu": 2}, {"workload.max_duration_s": 100}])
def test_a_task_that_none_can_run_excuses_no_further_shortfall(run, change):
    tasks = jobs(
        (0, 1, 99, "y"), (0, 110, 4, "x"), *((1 + 100 * n, 100, 4, "y") for n in range(200))
    )
    folder = run(
        FOUR_CORES, tasks, queues={"x": {}, "y": {}}, scenarios={"all": {}, "less": change}
    )
    assert said(folder).startswith("less does less work than all")


def test_a_task_that_starves_has_the_longest_wait(run):
    tasks = jobs((0, 20, 1, "y"), (1, 10, 4, "x"), *((2 + 10 * n, 20, 1, "y") for n in range(400)))
    scenarios = {"strict": {"scheduling.backfill": "none"}, "greedy": {}}
    text = said(run(FOUR_CORES, tasks, model={"max_time_s": 3000}, scenarios=scenarios))
    assert "greedy is worse than strict for the queue x" in text
    assert "with tasks that had not ended, rises from" in text
