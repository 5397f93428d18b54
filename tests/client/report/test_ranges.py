"""A run with several models gives what-ifs as ranges over them."""

import pytest

import schedlab
from schedlab._report import write_report
from schedlab._run.terminal import show_comparison
from schedlab_core.analysis.answer import findings
from schedlab_core.analysis.study import Study
from schedlab_core.results.folder import ResultsFolder

CORES = "cluster.pools.0.cpu"
# Twelve tasks of a core and an hour come at once, so on 12, 6, 4, 3 and 2 cores they wait 0, 0.5,
# 1, 1.5 and 2.5 hours on average.
TASKS = {
    "task": list(map(str, range(12))),
    "submit_s": [0] * 12,
    "duration_s": [3600] * 12,
    "cpu": [1] * 12,
    "memory_mib": [0] * 12,
    "queue": ["a", "b"] * 6,
}
EXPERIMENT = {
    "cluster": {"pools": [{"count": 1, "cpu": 4}]},
    "policies": ["lrp"],
    "calibration": {"models": {"best": {}, "half": {"cluster.usable": 0.5}}},
}
LARGER = {"today": {}, "larger": {CORES: 6}}


@pytest.fixture
def run(tmp_path):
    def run_with(tasks=TASKS, **more):
        options = {"tasks": tasks, "out": tmp_path / "out", "report": False, "jobs": 1}
        return ResultsFolder(schedlab.run(EXPERIMENT | more, **options).path)

    return run_with


def said(folder, **options):
    found = findings(Study(folder, measure="mean_wait_s", **options))
    return [" ".join(f"{claim} {support}".split()) for claim, support in found]


def test_a_what_if_is_a_range_of_changes_each_within_its_model(run):
    first = said(run(scenarios=LARGER))[0]
    assert first.startswith(
        "larger: mean wait is 40% to 50% lower. "
        "It is 30 min to 1.50 h, against 1 to 2.50 h for today."
    )


def test_models_that_disagree_on_the_direction_are_named(run):
    first = said(run(scenarios={"today": {}, "mended": {"cluster.usable": 0.75}}))[0]
    assert "the models disagree on whether mean wait falls or rises (−40% to +50%)" in first
    assert "It falls under the model 'half', and rises under the model 'best'." in first


def test_with_no_what_if_the_wait_is_a_range_and_no_model_is_best(run):
    folder = run()
    (only,) = said(folder)
    assert only.startswith("Under lrp, mean wait is 1 to 2.50 h. That is the range over 2 models")
    assert said(folder, at=["model=half"]) == [only]
    assert [Study(folder, at=at).focus for at in ([], ["model=half"])] == [("best",), ("half",)]


@pytest.mark.parametrize(
    ("cores", "smallest"),
    [
        ([4, 6, 12], "from cpu = 6 to cpu = 12, depending on the model"),
        ([2, 4, 6], "from cpu = 6 to more than any tried, depending on the model"),
        ([2, 4, 12], "cpu = 12, under every model"),
    ],
)
def test_the_smallest_cluster_is_a_range(run, cores, smallest):
    first = said(run(sweep={CORES: cores}))[0]
    assert first.startswith(
        f"The smallest cluster tried that keeps mean wait under an hour is {smallest}."
    )


def test_a_cluster_that_turns_work_away_is_not_ranked(run):
    tasks = TASKS | {"cpu": [4] * 11 + [1]}
    first = said(run(tasks, scenarios={"today": {}, "smaller": {CORES: 2}}))[0]
    assert first.startswith("smaller does less work than today, so the two are not ranked")


def test_the_first_model_stands_for_the_record_and_a_folder_runs_again(run, tmp_path):
    folder = run(TASKS | {"recorded_wait_s": [3600] * 12}, scenarios=LARGER)
    study = Study(folder, at=["model=half"])
    assert study.record.as_written == [("lrp", "basic", "today", "best")]
    again = schedlab.run(folder.path, out=tmp_path / "again", report=False, jobs=1)
    columns = ["model", "digest"]
    assert ResultsFolder(again.path).summary.select(columns) == folder.summary.select(columns)


def test_the_terminal_and_the_page_give_ranges(run, read, capsys):
    folder = run(scenarios=LARGER, sweep={"model.power.idle_w_per_core": [1, 2]}, seeds=2)
    show_comparison(folder)
    printed = " ".join(capsys.readouterr().out.split())
    assert "2 larger 1 to 3 h −50% to −40%" in printed
    assert "idle_w_per_core = 2: larger: 95th-percentile wait is 40% to 50% lower." in printed
    write_report(folder.path)
    page = read(folder.path)
    text = " ".join(page.inner_text("body").split())
    assert "2 scenarios × 2 sweep points × 2 models × 2 seeds" in text
    assert "larger 1 to 3 h −50% to −40% better" in text
    assert "half cluster.usable: 0.5 5 h 3 h" in text
    assert page.inner_text("#ranking h3") == "The range over 2 models"
    assert not page.locator("#sweep-2").count()


def test_no_single_models_interval_is_shown(run, capsys):
    waits = [0] * 4 + [3200] * 4 + [6400] * 4  # as in the simulation, so that it is not off
    tasks = TASKS | {"submit_s": list(range(0, 1200, 100)), "recorded_wait_s": waits}
    more = {"scenarios": LARGER, "seeds": 3, "workload": {"jitter_s": 60}}
    show_comparison(run(tasks, calibration=None, **more))
    assert "±" in capsys.readouterr().out
    show_comparison(folder := run(tasks, **more))
    write_report(folder.path)
    assert "±" not in capsys.readouterr().out + (folder.path / "report.html").read_text("utf-8")
