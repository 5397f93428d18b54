from math import inf

import pytest

from schedlab_core.errors import InputError
from tests.support.scenario import Scenario, node, task


@pytest.mark.parametrize(
    ("asks", "code"),
    [
        ({"cpu": 9}, 300),
        ({"memory_mib": 9000}, 301),
        ({"gpus": 3}, 302),
        ({"gpus": 1, "gpu_models": "T4"}, 302),
        ({"disk_mib": 101}, 303),
        ({"labels": "tape"}, 304),
        ({"cpu": 5, "queue": "small"}, 305),
        ({"gpus": 2, "workers": 1_000_000}, 307),
        ({"workers": 2, "spread": True}, 307),
    ],
)
def test_what_could_never_fit_is_rejected_and_blocks_nobody(asks, code):
    trial = Scenario(
        [node("n", gpus=2, disk_mib=100)],
        [task("hopeless", **asks), task("next")],
        scheduling={"backfill": "none"},
        queues={"default": {}, "small": {"max": {"cpu": 4}}},
    )
    assert trial.by_task("reason_code") == {"hopeless": code, "next": None}
    assert trial.by_task("start_s") == {"hopeless": None, "next": 0}


def test_a_finish_frees_its_node_for_a_submission_of_the_same_instant():
    tasks = [task("a", cpu=8), task("b", at=10, cpu=8), task("c", at=10, cpu=8)]
    trial = Scenario([node("n")], tasks, scheduling={"when_full": "reject"})
    assert trial.by_task("state") == {"a": "completed", "b": "completed", "c": "rejected"}


def test_a_share_takes_the_fullest_device_that_fits():
    tasks = [task(name, gpus=share) for name, share in zip("abcd", (0.5, 0.6, 0.4, 1), strict=True)]
    trial = Scenario([node("n", gpus=3)], tasks)
    assert [row["gpu_indexes"] for row in trial.placements] == [[0], [1], [1], [2]]


def test_without_sharing_a_share_takes_a_whole_device():
    tasks = [task("a", gpus=0.1), task("b", gpus=0.1)]
    trial = Scenario([node("n", gpus=1)], tasks, model={"gpu_sharing": False})
    assert trial.by_task("start_s") == {"a": 0, "b": 10}


@pytest.mark.parametrize(
    ("rule", "asks", "finish", "held"),
    [
        ("slow", {"gpus": 4}, 20, [0, 1]),
        ("slow", {"gpus": 1, "gpu_models": "T4"}, 30, []),
        ("slow_on_mismatch", {"gpus": 2, "gpu_models": "T4"}, 30, []),
        ("slow_on_mismatch", {"gpus": 2, "gpu_models": "A100|T4"}, 10, [0, 1]),
    ],
)
def test_missing_gpus_slow_a_task(rule, asks, finish, held):
    model = {"gpu_shortfall": rule, "slowdown": 3}
    trial = Scenario([node("n", gpus=2)], [task("t", **asks)], model=model)
    assert trial.attempts("t", "end_s", "gpu_indexes") == [(finish, held)]
    assert trial.summary["slowed"] == (finish > 10)


def test_run_time_is_the_sum_of_its_parts_and_an_image_is_pulled_once():
    fetches = {"image": "i", "image_mib": 125, "data_zone": "far", "data_mib": 250, "transmit": 2}
    trial = Scenario(
        [node("n", zone="here", bandwidth_mbps=1000.0)],
        [task("first", **fetches), task("later", at=100, **fetches)],
        links=[
            {"zones": ("far", "hub"), "latency_s": 0.1, "bandwidth_mbps": 500},
            {"zones": ("hub", "here"), "latency_s": 0.2, "bandwidth_mbps": 2000},
            {"zones": ("far", "here"), "latency_s": 5, "bandwidth_mbps": 100_000},
        ],
        model={"decision_delay_s": 0.5},
    )
    pull, transfer = 1.048576, 0.3 + 4.194304
    assert trial.tasks["first"]["finish_s"] == pytest.approx(0.5 + 2 + pull + transfer + 10)
    assert trial.tasks["later"]["finish_s"] == pytest.approx(100 + 0.5 + 2 + transfer + 10)


def test_data_that_no_link_reaches_is_an_input_error():
    with pytest.raises(InputError, match="no path leads from the data in the zone 'far'"):
        Scenario([node("n", zone="here")], [task("t", data_zone="far", data_mib=1)])


def test_every_task_is_accounted_for_when_time_runs_out():
    tasks = [task("done", runs=1), task("endless", runs=inf, cpu=4)]
    tasks += [task("stuck", cpu=8), task("late", at=99), task("huge", cpu=9)]
    trial = Scenario([node("n")], tasks, model={"max_time_s": 50})
    assert {name: (row["state"], row["reason_code"]) for name, row in trial.tasks.items()} == {
        "done": ("completed", None),
        "endless": ("running", None),
        "stuck": ("pending", 300),
        "late": ("pending", 310),
        "huge": ("rejected", 300),
    }
    assert trial.summary["makespan_s"] == 50


def test_measured_decision_time_marks_a_trial_as_not_reproducible():
    trial = Scenario([node("n")], [task("t")], model={"decision_time_scale": 1e6})
    assert trial.tasks["t"]["finish_s"] > 10
    assert not trial.summary["reproducible"]
