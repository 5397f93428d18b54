"""A scrape's labels and task series, and the replay's clock."""

import pytest

from schedlab_core.errors import InputError
from schedlab_core.telemetry import replay
from schedlab_core.telemetry.replay import Replay
from tests.support.telemetry import fault, node, parse_scrape, play, task


@pytest.fixture(scope="module")
def played():
    return play(events=[fault("xid_48", "c", 2000, gpu=1)])


def by(scrape, metric, *labels):
    pairs = [(tuple(found.get(name) for name in labels), value) for found, value in scrape[metric]]
    assert len(dict(pairs)) == len(pairs), "two series have these labels in common"
    return dict(pairs)


def test_a_gpu_carries_its_pod_only_while_it_is_allocated(played):
    def labels(time_s):
        series = parse_scrape(played.scrape(time_s))["DCGM_FI_DEV_POWER_USAGE"]
        assert len({found["UUID"] for found, _ in series}) == 14
        return next(f for f, _ in series if (f["instance"], f["gpu"]) == ("c", "2"))

    free = labels(800)
    assert free.keys() == {
        "gpu",
        "UUID",
        "pci_bus_id",
        "device",
        "modelName",
        "Hostname",
        "instance",
    }
    assert (free["device"], free["modelName"], free["Hostname"]) == ("nvidia2", "A100", "c")
    assert labels(1000) == free | {"pod": "late", "namespace": "default", "container": "main"}
    assert labels(1900) == free


def test_pod_series_name_each_workers_node_and_gpus(played):
    scrape = parse_scrape(played.scrape(500))
    assert by(scrape, "kube_pod_annotations", "pod", "annotation_baidu_com_gpu_idx") == {
        ("train-0", "0,1"): 1,
        ("train-1", "0,1"): 1,
        ("solo", "0,1"): 1,
        ("half", "0"): 1,
        ("quarter", "0"): 1,
        ("etl", ""): 1,
    }
    assert ("train-1", "b") in by(scrape, "kube_pod_info", "pod", "node")
    labels = by(scrape, "kube_pod_labels", "pod", "namespace", "label_task", "label_user")
    assert ("train-1", "research", "train", "u1") in labels
    held = {("train", "0"), ("train", "1"), ("solo", "0"), ("solo", "1")}
    held |= {("half", "0"), ("quarter", "0")}
    assert by(scrape, "pf_metric_job_gpu_info", "jobID", "id") == dict.fromkeys(held, 1)


def test_a_task_that_starts_again_is_a_new_pod(played):
    def pod(time_s):
        series = parse_scrape(played.scrape(time_s))["kube_pod_annotations"]
        return next(labels for labels, _ in series if labels["pod"] == "solo")

    before, after = pod(1999), pod(2001)
    assert before["uid"] == pod(10)["uid"] != after["uid"]
    assert after["annotation_baidu_com_gpu_idx"] == "0,2"


def test_job_times_grow_through_the_stages_and_leave_an_hour_after_the_end():
    played = play(
        [node("n", gpus=1)],
        [
            task("first", "n", duration_s=100),
            task("second", "n", submit_s=10, duration_s=50, transmit_s=20),
            task("too-large", "n", submit_s=10, gpus=8),
            task("last", "n", submit_s=5000, duration_s=10),
        ],
    )

    def seconds(time_s, name):
        scrape = parse_scrape(played.scrape(time_s))
        times = by(scrape, "pf_metric_job_time", "jobID", "status", "finishedStatus")
        return [(key[2], value / 1e6) for key, value in sorted(times.items()) if key[0] == name]

    assert seconds(5, "second") == []
    assert seconds(40, "second") == [("", 30), ("", 0), ("", 0)]
    assert seconds(110, "second") == [("", 90), ("", 10), ("", 0)]
    assert seconds(3700, "second") == [("succeeded", 90), ("succeeded", 20), ("succeeded", 50)]
    assert seconds(5000, "second") == []
    assert seconds(40, "too-large") == [("failed", 0)] * 3


def test_time_back_in_the_queue_is_pending_and_not_running():
    tasks = [
        task("low", "n", duration_s=100),
        task("high", "n", submit_s=10, duration_s=50, priority=1),
        task("higher", "n", submit_s=70, duration_s=5, priority=2),
    ]
    played = play([node("n", gpus=1)], tasks, scheduling={"preemption": "priority"})

    def seconds(time_s, name):
        times = by(parse_scrape(played.scrape(time_s)), "pf_metric_job_time", "jobID", "status")
        return [times[name, status] / 1e6 for status in ("5-Pending", "7-Running")]

    course = [seconds(time_s, "low") for time_s in (5, 30, 65, 72, 175)]
    assert course == [[0, 5], [20, 10], [50, 15], [52, 20], [55, 120]]
    assert seconds(175, "high") == [0, 50]


def test_a_scrape_times_the_running_tasks_and_then_the_newest(monkeypatch):
    monkeypatch.setattr(replay, "MAX_TIMED_TASKS", 3)
    played = play([node("n", gpus=1)], [task(f"t{i}", "n", submit_s=i) for i in range(9)])
    series = parse_scrape(played.scrape(60))["pf_metric_job_time"]
    assert {labels["jobID"] for labels, _ in series} == {"t0", "t7", "t8"}


def test_queue_limits_are_in_cores_bytes_and_devices():
    limits = {"min": {"cpu": 2.5, "memory_mib": 1}, "max": {"cpu": 16, "gpus": 3}}
    played = play([node("n")], [task("t", "n", queue="q")], queues={"q": limits})
    assert by(parse_scrape(played.scrape(0)), "pf_metric_queue_info", "resource", "type") == {
        ("cpu", "minResource"): 2.5,
        ("cpu", "maxResource"): 16,
        ("mem", "minResource"): 2**20,
        ("mem", "maxResource"): 64 * 2**30,
        ("storage", "minResource"): 0,
        ("nvidia.com/gpu", "scalarResource"): 3,
    }


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 60, 600]),
        ({"loop": False}, [0, 60, 3600]),
        ({"speed": 0, "from_s": 500}, [500, 500, 500]),
        ({"from_s": 2600}, [2600, 2660, 2800]),
        ({"from_s": 3600}, [3600] * 3),
    ],
)
def test_the_replay_follows_its_clock(options, expected):
    played, now = play([node("n")], [task("t", "n")]), [1000]
    playing = Replay(played.tables, played.settings, played.seed, clock=lambda: now[0], **options)
    shown = []
    for now[0] in 1000, 1001, 1070:
        shown.append(parse_scrape(playing.render())["schedlab_telemetry_time_seconds"][0][1])
    assert shown == expected


@pytest.mark.parametrize("speed", [-1, float("nan"), float("inf")])
def test_a_speed_that_makes_no_sense_is_refused(played, speed):
    with pytest.raises(InputError, match="the speed is"):
        Replay(played.tables, played.settings, played.seed, speed=speed)
