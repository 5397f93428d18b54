import gzip
import json
from pathlib import Path

import numpy as np
import pytest
import yaml

import schedlab
from tests.support.command import invoke
from tests.support.recorded import CORES, draw_tasks, machine, record, save

OUTAGES = [{"from_s": 80_000, "to_s": 110_000}, {"from_s": 250_000, "to_s": 280_000}]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def smaller():
    """Recorded on 53 of the machine's 64 cores."""
    return record(draw_tasks(), machine(53))


def calibrate(experiment, **options):
    return schedlab.calibrate(experiment, jobs=1, **options)


def write(experiment, name="log.yaml"):
    Path(name).write_text(yaml.safe_dump(experiment))
    return name


def test_it_finds_a_known_share_and_takes_nothing_more(smaller):
    found = calibrate(save(smaller, "log.csv"))
    assert found.calibrated and found.cause is None
    assert round(found.parameters["cluster.usable"] * CORES) == 53
    assert not any(key.startswith("scheduling") for key in found.parameters)
    assert found.held_out["mean_wait_error"] == found.held_out["p95_wait_error"] == 0
    assert found.to_dict()["held_out_as_written"]["mean_wait_error"] < -0.4
    assert [path.name for path in Path().iterdir()] == ["log.csv"]


def test_it_fits_the_share_where_the_record_shows_no_ceiling(smaller):
    # Each task starts a little late or early, so that more than 53 cores are in use at times.
    noise = np.random.default_rng(2).uniform(0.5, 1.5, len(smaller["task"]))
    blurred = smaller | {"recorded_wait_s": (smaller["recorded_wait_s"] * noise).round()}
    found = calibrate(save(blurred, "log.csv"))
    assert found.parameters["cluster.usable"] == pytest.approx(53 / CORES, abs=1.5 / CORES)
    models = found.experiment["calibration"]["models"]
    assert models["less-usable"]["cluster.usable"] < found.parameters["cluster.usable"]


def test_it_takes_a_rule_that_the_record_followed():
    real = machine(56) | {"scheduling": {"backfill": "easy", "order": "sjf"}}
    experiment = save(record(draw_tasks(), real), "log.csv")
    found = calibrate(experiment)
    assert found.parameters["scheduling.order"] == "sjf"
    assert found.experiment["scheduling"] == real["scheduling"]

    listed = [{"name": "basic", "params": {"order": "fifo"}}, {"name": "basic", "label": "other"}]
    written = calibrate(experiment | {"schedulers": listed}).experiment
    assert written["schedulers"] == [{"name": "basic", "params": {"order": "sjf"}}, listed[1]]


def test_it_reads_the_outages_of_both_halves_and_keeps_the_files_own():
    tasks = record(draw_tasks(), machine(56, downtime=OUTAGES))
    experiment = save(tasks, "log.csv")
    found = calibrate(experiment)
    outages = found.experiment["cluster"]["downtime"]
    assert [each["to_s"] for each in outages] == [each["to_s"] for each in OUTAGES]
    assert found.calibrated

    again = calibrate(found.experiment).experiment
    assert (again["name"], again["cluster"]["downtime"]) == ("experiment-calibrated", outages)


def test_outages_are_the_traces_whatever_the_window_that_was_fitted_or_is_run():
    experiment = save(record(draw_tasks(), machine(56, downtime=OUTAGES)), "log.csv")
    found = calibrate(experiment, overrides={"workload.window": {"from_s": 40_000}})
    outages = found.experiment["cluster"]["downtime"]
    assert [each["to_s"] for each in outages] == [each["to_s"] for each in OUTAGES]
    for window in (None, {"from_s": 200_000}):
        values = {"workload.window": window, "calibration": None}
        (row,) = schedlab.run(found.experiment, overrides=values, jobs=1).queues.to_pylist()
        assert row["mean_wait_s"] == pytest.approx(row["recorded_mean_wait_s"], rel=0.25)


def test_tasks_past_the_time_limit_are_not_scored(smaller):
    assert calibrate(save(smaller, "log.csv"), overrides={"model.max_time_s": 280_000}).calibrated


@pytest.mark.parametrize("jitter_s", [0, 900])
def test_the_later_halfs_waits_play_no_part_in_the_fit(jitter_s):
    random = np.random.default_rng(3)
    tasks = record(draw_tasks(), machine(50, downtime=OUTAGES))
    waits = tasks["recorded_wait_s"] = tasks["recorded_wait_s"] * random.uniform(0.5, 1.5, 600)

    def fit():
        experiment = save(tasks, "log.csv", jitter_s=jitter_s) | {"seeds": 2}
        return calibrate(experiment).to_dict()

    first = fit()
    later = tasks["submit_s"] >= first["held_out"]["from_s"]
    waits[later] = random.permutation(waits[later]) * 3
    second = fit()
    assert (second["parameters"], second["tried"]) == (first["parameters"], first["tried"])
    assert (
        second["held_out"]["recorded_mean_wait_s"] > 2.9 * first["held_out"]["recorded_mean_wait_s"]
    )


def test_the_command_writes_an_experiment_that_gives_the_figures_it_printed(smaller):
    noise = np.random.default_rng(4).uniform(0.9, 1.1, 600)
    tasks = smaller | {"recorded_wait_s": smaller["recorded_wait_s"] * noise}
    experiment = save(tasks, "log.csv", jitter_s=30) | {
        "seeds": 2,
        "scenarios": {"today": {}, "same-log": {"workload.file": "log.csv"}},
    }
    ended = invoke("calibrate", write(experiment), "--out", "deep/er/fit.yaml", "--json", "-j1")
    said = json.loads(ended.out)
    assert (ended.status, said["path"]) == (0, "deep/er/fit.yaml")
    text = Path(said["path"]).read_text()
    assert text.startswith("# Calibrated.") and text.count("../../log.csv") == 2

    results = schedlab.run(said["path"], jobs=1)
    means = []
    for row in results.summary.to_pylist():
        if row["scenario"] == "today" and row.get("model", "best") == "best":
            table = results.table("tasks", row["trial"])
            later = table["submit_s"].to_numpy() >= said["held_out"]["from_s"]
            means.append(table["wait_s"].to_numpy()[later].mean())
    assert np.mean(means) == pytest.approx(said["held_out"]["mean_wait_s"])


def test_an_edited_file_is_moved_aside_and_an_input_is_not_written_over(smaller):
    name = write(save(smaller, "log.csv"))
    Path("calibrated.yaml").write_text("my edits")
    ended = invoke("calibrate", name, "-j1")
    assert ended.out.startswith("Calibrated.") and "held-out half" in ended.out
    (aside,) = Path().glob("calibrated@*.yaml")
    assert aside.read_text() == "my edits" and aside.name in ended.err
    for taken in (name, "log.csv"):
        ended = invoke("calibrate", name, "--out", taken)
        assert ended.status == 2 and "is an input of this calibration" in ended.err


def later_waits(tasks, change):
    waits = tasks["recorded_wait_s"].copy()
    waits[300:] = change(waits[300:], tasks["user"][300:])
    return tasks | {"recorded_wait_s": waits}


CAUSES = {
    "on 3 users": lambda tasks: later_waits(
        tasks, lambda waits, users: np.where(users == "u1", 50_000, 10)
    ),
    "the real one was larger": lambda tasks: record(draw_tasks(), machine(80)),
    "never start": lambda tasks: tasks | {"workers": np.r_[tasks["workers"][:570], [65] * 30]},
    "short for its waits": lambda tasks: later_waits(tasks, lambda waits, _: waits / 4),
}


def test_capacity_that_was_lost_is_not_taken_for_limits_on_users():
    # With 24 of 64 cores gone, every task waits beside enough idle ones.
    tasks = draw_tasks()
    tasks = record(tasks | {"submit_s": tasks["submit_s"] * 1.5}, machine(40))
    found = calibrate(save(later_waits(tasks, lambda waits, _: waits * 0.6), "log.csv"))
    assert "short for its waits" in found.cause


def test_tasks_that_never_start_are_the_headline_and_not_the_error_of_the_rest(smaller):
    workers = np.r_[smaller["workers"][:300], [65] * 300]
    found = calibrate(save(smaller | {"workers": workers}, "log.csv"))
    assert "never starts 300 of the 300 tasks" in str(found) and "1%" not in str(found)
    with pytest.raises(schedlab.InputError, match="none of its earlier tasks starts"):
        calibrate(save(smaller | {"gpus": [1] * 600}, "log.csv"))


def test_fewer_outages_are_not_tried_where_there_are_none(smaller):
    tried = calibrate(save(smaller, "log.csv")).to_dict()["tried"]
    assert {each["parameters"]["outages"] for each in tried} == {"all"}


def test_a_mistake_is_blamed_on_what_was_typed(smaller):
    name = write(save(smaller, "log.csv"))
    for wrong in ("workload.load=2", "schedulers=nope"):
        assert f"error: --set {wrong}: " in invoke("calibrate", name, "--set", wrong, "-j1").err
    Path("log.swf.gz").write_bytes(gzip.compress(b"; a log"))
    assert "schedlab init --tasks log.swf.gz" in invoke("calibrate", "log.swf.gz").err


@pytest.mark.parametrize("cause", CAUSES)
def test_it_says_when_it_cannot_and_why(smaller, cause):
    ended = invoke("calibrate", write(save(CAUSES[cause](smaller), "log.csv")), "-j1")
    headline, reason, *_ = ended.out.splitlines()
    assert ended.status == 1 and "cannot calibrate" in headline and cause in reason
    assert "cannot calibrate" in Path("calibrated.yaml").read_text().splitlines()[0]


REFUSED = {
    "has no recorded waits": (lambda tasks: draw_tasks(), {}),
    "only zeros for recorded waits": (lambda tasks: tasks | {"recorded_wait_s": [0] * 600}, {}),
    "for 60 measured tasks": (lambda tasks: tasks, {"tasks": 60}),
    "at about one time": (lambda tasks: tasks | {"submit_s": [0] * 600}, {}),
    "recorded at a load of 1": (lambda tasks: tasks, {"load": 2}),
    "makes up its own times": (lambda tasks: tasks, {"arrivals": "burst", "tasks": 500}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_has_nothing_to_fit_to_gets_one_message(smaller, message):
    change, workload = REFUSED[message]
    ended = invoke("calibrate", write(save(change(smaller), "log.csv", **workload)))
    assert (ended.status, ended.out, ended.err.count("\n")) == (2, "", 1)
    assert message in ended.err and not Path("calibrated.yaml").exists()
