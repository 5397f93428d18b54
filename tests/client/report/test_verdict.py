"""The verdict on a model, and what may be said when it is off."""

import re
import shutil
from datetime import datetime

import numpy as np
import pytest

import schedlab
from schedlab._report import write_report
from schedlab._run.terminal import show_comparison
from schedlab_core.analysis.answer import findings
from schedlab_core.analysis.periods import periods_of
from schedlab_core.analysis.record import signed_percent
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.verdict import floor_for, is_off
from schedlab_core.results.folder import ResultsFolder
from tests.support.answers import answer_in_words
from tests.support.command import invoke

HOUR, DAY = 3600, 86400
COUNT = "cluster.pools.0.count"
EXPERIMENT = {"cluster": {"pools": [{"count": 1, "cpu": 4}]}, "policies": ["lrp"]}


def log(small=2 * HOUR, large=HOUR, days=28):
    """Each day three tasks of an hour come in turn. On one node they wait 0, 1 and 2 hours."""
    waits = np.column_stack(np.broadcast_arrays(np.zeros(days), large, small))
    return {
        "task": list(map(str, range(3 * days))),
        "submit_s": (np.arange(days)[:, None] * DAY + [0, 1, 2]).ravel(),
        "duration_s": [HOUR] * 3 * days,
        "cpu": [4, 4, 1] * days,
        "memory_mib": [1] * 3 * days,
        "recorded_wait_s": waits.ravel(),
    }


@pytest.fixture
def study(tmp_path):
    def run(tasks, **more):
        options = {"tasks": tasks, "out": tmp_path / "out", "report": False, "jobs": 1}
        return Study(ResultsFolder(schedlab.run(EXPERIMENT | more, **options).path))

    return run


def said(study):
    return " ".join(" ".join(study.verdict.sentences).split())


def printed(study, capsys):
    show_comparison(study.folder)
    return " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("simulated", "recorded", "run", "expected"),
    [
        (760, 1000, HOUR, False),
        (740, 1000, HOUR, True),
        (1260, 1000, HOUR, True),
        (2, 50, HOUR, False),
        (2, 50, 10, True),
        (61, 0, HOUR, True),
    ],
)
def test_a_wait_is_off_by_a_quarter_unless_the_gap_is_trifling(simulated, recorded, run, expected):
    assert is_off(simulated, recorded, floor_for(run)) == expected


def test_there_is_no_verdict_without_a_record(study):
    tasks = log()
    del tasks["recorded_wait_s"]
    found = study(tasks)
    assert found.verdict is None
    assert findings(found)[0].claim.startswith("Under lrp")


def test_a_model_that_agrees_keeps_its_intervals_as_chance(study, capsys):
    found = study(log(), seeds=3, workload={"jitter_s": 0.4})
    assert found.verdict.headline == "The model agrees with the record."
    text = printed(found, capsys)
    assert "± 95% interval" in text
    assert "chance between seeds alone" in text
    assert "in each of 2 sizes" in text
    assert "in each of 4 weeks" in text


def test_a_model_that_is_off_states_no_wait_as_a_fact_and_no_interval(study, capsys):
    more = {"seeds": 3, "workload": {"jitter_s": 0.4}, "sweep": {COUNT: [1, 2, 3]}}
    assert "is the smallest cluster tried" in findings(study(log(), **more))[0].claim
    found = study(log(small=8 * HOUR, large=4 * HOUR), **more)
    assert found.verdict.is_off
    verdict, *answer = answer_in_words(found.folder.path)
    assert verdict.startswith("The model is off: its mean wait is 75% below the record.")
    assert "schedlab calibrate" in verdict
    assert all(claim.startswith("In the simulation, ") for claim, _ in findings(found))
    assert not re.search(r"smallest cluster|±\s[\d.]+\s(m?s|min|h)\b", " ".join(answer))
    text = printed(found, capsys)
    assert text.index("The model is off") < text.index("p95 wait")
    assert "±" not in text
    assert "2.00 h baseline" in text
    assert "60.0 min −50%" in text


def test_the_page_opens_with_the_verdict(study, read):
    found = study(log(small=8 * HOUR, large=4 * HOUR), seeds=2, workload={"jitter_s": 0.4})
    page = read(write_report(found.folder.path).parent)
    head = page.locator("main > section").first
    assert head.inner_text().startswith("The model is off")
    assert head.locator("h3").inner_text() == "Simulated against recorded, by size and by week"
    assert not re.search(r"±\s[\d.]+\s(m?s|min|h)\b", page.text_content("main"))
    assert page.inner_text("#cdf h3").endswith("in the simulation")


def test_it_says_when_the_whole_agrees_but_sizes_or_weeks_do_not(study):
    swapped = study(log(small=HOUR, large=2 * HOUR))
    assert not swapped.verdict.is_off
    assert swapped.verdict.headline.endswith("overall, but not by size.")
    early = np.arange(28) < 14
    uneven = study(log(np.where(early, 2.3, 1.7) * HOUR, np.where(early, 1.6, 0.4) * HOUR))
    assert uneven.verdict.headline.endswith("overall, but not by week.")
    assert "off in 2 of 4 weeks, above all in week " in said(uneven)
    assert "60.0 min against 42 min recorded (+43%)" in said(uneven)


@pytest.mark.parametrize("more", [{"sweep": {COUNT: [2, 3]}}, {"workload": {"load": 1.1}}])
def test_a_model_is_not_trusted_if_no_trial_is_of_the_recorded_cluster(study, more):
    found = study(log(), **more)
    assert found.verdict.is_off
    assert "cannot be checked" in found.verdict.headline
    assert findings(found)[0].claim.startswith("In the simulation, ")


def test_the_verdict_is_of_the_file_s_own_point_wherever_the_page_is(study):
    found = study(log(), policies=["lrp", "best-fit"], sweep={COUNT: [1, 2, 3]})
    assert found.focus == ("2",)
    assert not found.verdict.is_off
    assert f"Under lrp, at {COUNT} = 1, the mean wait is" in said(found)


def test_a_model_that_leaves_out_many_tasks_is_off(study):
    tasks = log()
    tasks["cpu"][-9:] = [8] * 9
    assert "never starts 9 of the 84 tasks" in study(tasks).verdict.headline


@pytest.mark.parametrize(("error", "expected"), [(-0.2, False), (-0.3, True)])
def test_a_calibrated_model_is_judged_on_held_out_time_too(study, error, expected):
    held_out = {"from_s": 14 * DAY, "mean_wait_error": 0.1, "p95_wait_error": error}
    found = study(log(), calibration={"held_out": held_out, "models": {"a": {}, "b": {COUNT: 3}}})
    assert found.verdict.is_off == expected
    assert f"+10% in the mean wait and −{-error:.0%} in the 95th" in said(found)
    assert "schedlab calibrate" not in said(found)
    assert "In the simulation, the best model's mean wait is" in said(found)
    assert "changed since" not in said(found)


def test_a_calibrated_experiment_that_was_changed_is_told_to_use_a_scenario(study):
    held_out = {"from_s": 14 * DAY, "mean_wait_error": 0.1}
    found = study(log(small=8 * HOUR), calibration={"held_out": held_out})
    assert found.verdict.is_off and "make it a scenario" in found.verdict.advice


def test_idle_capacity_is_cores_or_gpus_on_both_sides(study):
    # In the record the cluster is empty for 1 hour of the large task's 2, and 2 of the small's 4.
    tasks = log(small=4 * HOUR, large=2 * HOUR)
    shares = "for 50% of their waiting time in the record, and 0% in the simulation"
    assert shares in said(study(tasks))
    cluster = {"pools": [{"count": 1, "cpu": 64, "gpus": 4}]}
    assert shares in said(study(tasks | {"gpus": tasks["cpu"]}, cluster=cluster))


def test_an_evicted_task_holds_nothing(study):
    # `c` waits 90 s beside the 2 cores that `b` leaves, and then 900 s while `a` runs again.
    tasks = {"task": list("abc"), "submit_s": [0, 10, 20], "duration_s": [900, 100, 200]}
    tasks |= {"cpu": [4, 3, 2], "memory_mib": [1] * 3, "recorded_wait_s": [0, 890, 980]}
    cluster = {"pools": [{"count": 1, "cpu": 4}, {"count": 1, "cpu": 1}]}
    scheduling = {"preemption": "priority"}
    found = study(tasks | {"priority": [0, 1, 0]}, cluster=cluster, scheduling=scheduling)
    assert "and 9% in the simulation" in said(found)


def test_a_short_trace_is_judged_by_day(study):
    assert "By day, the mean agrees in each of 10 days." in said(study(log(days=10)))


def test_without_tables_the_summary_gives_the_verdict(study):
    whole = study(log(small=8 * HOUR))
    expected = whole.verdict.sentences
    shutil.rmtree(whole.folder.path / "tasks")
    verdict = Study(ResultsFolder(whole.folder.path)).verdict
    assert verdict.headline == expected[0]
    assert verdict.evidence[0].startswith(expected[1])


def test_weeks_have_dates_where_the_trace_has(study, tmp_path):
    rows = [f"{n} {n * 5 * DAY} {9000 * (n == 4)} 600 1 -1 -1 1{' -1' * 10}" for n in range(1, 9)]
    (tmp_path / "log.swf").write_text("\n".join(["; UnixStartTime: 1741000000", *rows, ""]))
    found = study(None, workload={"file": str(tmp_path / "log.swf")})
    assert "in the week from 2025-03-17: 0 s against 1.25 h" in said(found)


@pytest.mark.parametrize(
    ("days", "origin", "name"),
    [
        (1, None, "hour 2"),
        (10, datetime(2025, 3, 5, 12), "the day from 2025-03-06"),
        (30, datetime(2025, 3, 5, 12), "the week from 2025-03-10"),
        (3650, None, "weeks 7 to 12"),
    ],
)
def test_periods_suit_the_length_of_the_trace(days, origin, name):
    periods = periods_of(0, days * DAY, origin)
    assert periods.name(1) == name
    assert 3 <= periods.of(np.array([days * DAY]))[0] < 104


def test_explain_sets_the_recorded_wait_beside_the_simulated_one(study):
    told = invoke("explain", study(log(small=500)).folder.path, "--task", "2").out
    assert "recorded a wait of 500.0 s; in the simulation it waited 7,198.0 s" in told
    assert "Single waits cannot be predicted" in told


def test_explain_says_which_task_is_cut_to_the_usable_capacity(study):
    path = study(log(days=1), cluster=EXPERIMENT["cluster"] | {"usable": 0.75}).folder.path
    told = [invoke("explain", path, "--task", task).out for task in "12"]
    assert ["cut to what cluster.usable leaves" in each for each in told] == [True, False]
    assert "cluster.usable is 0.75: the rest is withheld" in told[1]


def test_an_error_past_ten_times_is_a_factor(study):
    assert "against 2 s recorded (1,800×)" in said(study(log(small=3, large=3)))
    assert [signed_percent(share) for share in (-1, 8, 11)] == ["−100%", "+800%", "12×"]
