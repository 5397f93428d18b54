"""Schedulers written in Python."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import schedlab
from schedlab_core.errors import InputError, TrialError
from schedlab_core.explain import explain_task
from schedlab_core.protocol.reasons import NO_CPU
from schedlab_core.scheduling.orders.registry import check_order
from schedlab_core.scheduling.scheduler import Obstacle
from schedlab_core.settings.trial import SchedulerChoice
from schedlab_core.trial import run_trial
from tests.support.loaded_plugins import loaded_plugins
from tests.support.scenario import Scenario, inputs, node, task
from tests.support.trials import busy_cluster

FAULTS = {"per_1000_node_days": 2e6, "repair_s": 20, "max_retries": 100}
ONE_TASK = {
    "nodes": [{"node": "n", "cpu": 1, "memory_mib": 1}],
    "tasks": [{"task": "a", "submit_s": 0, "duration_s": 1, "cpu": 1, "memory_mib": 1}],
}


@pytest.fixture(autouse=True)
def forget_plugins():
    with loaded_plugins(Path(__file__).parents[3] / "examples/schedulers/least_attained.py"):
        yield


def under(target, nodes, tasks, **settings):
    schedlab.scheduler(name="mine")(target)
    return Scenario(nodes, tasks, scheduler={"name": "mine"}, **settings)


def test_a_start_on_one_model_of_a_mixed_node_takes_only_its_devices():
    seen = []

    def choosy(cluster):
        if cluster.now_s == 0:
            seen.append(cluster.start(0, gpu_model="t4"))
            seen.append(cluster.start(1, gpu_model="t4"))
            seen.append(cluster.start(1))
            seen.extend(cluster.tasks.gpu_model)

    nodes = [node("m", gpus=3, gpu_model="A100:2|T4:1")]
    trial = under(choosy, nodes, [task("a", gpus=1), task("b", gpus=1)])
    assert seen == [True, False, True, "T4", "A100"]
    assert [row["gpu_indexes"] for row in trial.placements] == [[2], [0]]


def start_all(cluster):
    for row in np.flatnonzero(cluster.tasks.waiting):
        cluster.start(row)


def running_first(cluster):
    cluster.run_in_order(np.argsort(cluster.tasks.waiting, kind="stable"))


def by_priority(cluster):
    cluster.run_in_order(np.argsort(-cluster.tasks.priority, kind="stable"))


@pytest.mark.parametrize("target", [start_all, running_first])
@pytest.mark.parametrize("policy", ["best-fit", "random"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"faults": FAULTS, "model": {"resume_s": 2}},
        {"queues": {"default": {"max": {"gpus": 6}}}},
        {"scheduling": {"when_full": "reject"}},
    ],
    ids=["plain", "faults", "max", "reject"],
)
def test_starting_whatever_fits_gives_the_digest_of_basic(target, policy, settings):
    schedlab.scheduler(name="mine")(target)
    inputs = busy_cluster(policy, gangs=True, span_s=50, **settings)
    own = run_trial(replace(inputs, scheduler=SchedulerChoice(name="mine"))).summary
    assert own["digest"] == run_trial(inputs).summary["digest"]
    assert own["mean_wait_s"] or own["rejected"] > 50


def test_least_attained_service_takes_turns():
    tasks = [task("a", runs=25, gpus=1), task("b", runs=15, gpus=1)]
    scheduler = {"name": "least_attained", "params": {"round_s": 10}}
    run = Scenario([node("n", gpus=1)], tasks, scheduler=scheduler)
    assert run.attempts("a", "start_s", "end_s") == [(0, 10), (20, 30), (35, 40)]
    assert run.attempts("b", "start_s", "end_s") == [(10, 20), (30, 35)]
    assert run.summary["makespan_s"] == 40


def test_tasks_that_never_end_take_turns_until_the_time_limit():
    tasks = [task(name, runs=float("inf"), gpus=1) for name in "ab"]
    scheduler = {"name": "least_attained", "params": {"round_s": 1}}
    run = Scenario([node("n", gpus=1)], tasks, scheduler=scheduler, model={"max_time_s": 10_100})
    assert run.by_task("wait_s") == {"a": 5050, "b": 5050}


def test_a_task_displaces_the_last_of_the_list_and_only_those_that_it_needs():
    tasks = [task("keeps", cpu=4, runs=50, priority=2), task("large", cpu=3, runs=50, priority=1)]
    tasks += [task("small", cpu=1, runs=50), task("urgent", at=10, cpu=3, priority=3)]
    run = under(by_priority, [node("n")], tasks)
    assert run.by_task("finish_s") == {"keeps": 50, "large": 60, "small": 50, "urgent": 20}
    assert len(run.attempts("small")) == 1


def test_a_task_that_still_fits_keeps_its_node():
    """The first newcomer displaces `small`, but the second frees room enough for both."""
    tasks = [task("large", cpu=8, runs=50, priority=1), task("high", cpu=7, runs=50, priority=2)]
    tasks += [task("small", runs=50), task("one", at=10, priority=4)]
    tasks += [task("four", at=10, cpu=4, priority=3)]
    run = under(by_priority, [node("a"), node("b")], tasks)
    assert run.attempts("small", "start_s", "end_s") == [(0, 50)]
    assert run.by_task("start_s")["one"] == run.by_task("start_s")["four"] == 10
    assert run.by_task("finish_s")["large"] == 60


def test_a_task_moves_if_its_node_is_needed_and_another_has_room():
    tasks = [task("low", cpu=4, runs=50), task("wide", at=10, cpu=8, priority=1)]
    run = under(by_priority, [node("big"), node("little", cpu=4)], tasks, model={"resume_s": 1})
    assert run.attempts("low", "node", "start_s", "end_s") == [("big", 0, 10), ("little", 10, 52)]


def test_running_tasks_that_are_left_out_are_suspended():
    def pause(cluster):
        cluster.run_in_order([] if cluster.now_s == 4 else range(len(cluster.tasks)))
        if cluster.now_s == 0:
            cluster.wake_at(4)
            cluster.wake_at(7)

    assert under(pause, [node("n")], [task("a")]).attempts("a", "start_s", "end_s") == [
        (0, 4),
        (7, 13),
    ]


def test_what_it_sees_of_a_task_through_a_suspension_a_resize_and_an_eviction():
    seen = {}
    steps = {
        0: lambda cluster: cluster.start(0),
        10: lambda cluster: cluster.suspend(0),
        20: lambda cluster: cluster.start(0, workers=1),
        30: lambda cluster: cluster.resize(0, 4),
        40: lambda cluster: cluster.evict(0),
        50: lambda cluster: cluster.start(0),
    }

    def script(cluster):
        tasks = cluster.tasks
        cluster.wake_every(10)
        if cluster.now_s in steps:
            columns = "waited_s attained_s attained_gpu_s remaining_s held_workers suspended"
            seen[cluster.now_s] = tuple(tasks[name][0] for name in columns.split())
            steps[cluster.now_s](cluster)

    elastic = task("a", runs=100, estimate=80, gpus=1, workers=2, min_workers=1, max_workers=4)
    run = under(script, [node("n", gpus=4)], [elastic], model={"resume_s": 2})
    assert seen == {
        0: (0, 0, 0, 80, 0, False),
        10: (0, 10, 20, 72, 2, False),
        20: (10, 10, 20, 72, 0, True),
        30: (10, 20, 30, 68, 1, False),
        40: (10, 30, 70, 52, 4, False),
        50: (20, 30, 70, 80, 0, False),
    }
    assert run.tasks["a"]["finish_s"] == 152


def test_it_may_choose_the_nodes_or_the_model():
    answers = []

    def choose(cluster):
        if cluster.now_s == 0:
            answers.append(cluster.start(0, nodes=["t", 0]))
            answers.append(cluster.start(1, gpu_model="t4"))
            answers.append(cluster.start(2, nodes="t"))
            answers.append(cluster.move(0, nodes="a"))
            answers.append(cluster.tasks.nodes.tolist() + cluster.tasks.gpu_model.tolist())
            answers.append(cluster.nodes.free_gpus.tolist())
            cluster.reject(2)

    nodes = [node("a", gpus=8), node("t", gpus=2, gpu_model="T4")]
    run = under(choose, nodes, [task("g", gpus=1, workers=2), task("m", gpus=1), task("r", gpus=1)])
    assert answers == [True, True, False, True, [(0, 0), (1,), (), "A100", "T4", ""], [6, 1]]
    assert run.by_task("reason") == {"g": None, "m": None, "r": "the scheduler gave it up"}


def test_a_resize_with_no_room_leaves_the_task_as_it_was():
    def grow(cluster):
        start_all(cluster)
        if cluster.now_s == 5:
            assert not cluster.resize(0, 3)

    tasks = [task("a", cpu=3, max_workers=3), task("b", at=5)]
    assert under(grow, [node("n")], tasks).attempts("a", "start_s", "end_s") == [(0, 10)]


def test_every_wake_at_holds_and_each_wake_in_replaces_the_last():
    class Clock:
        def __init__(self):
            self.calls = calls

        def decide(self, cluster):
            self.calls.append(cluster.now_s)
            start_all(cluster)
            if cluster.now_s < 10:
                cluster.wake_at(cluster.now_s + 20)
                cluster.wake_in(30)

    calls = []
    under(Clock, [node("n")], [task("a", runs=100), task("b", at=5, runs=95)])
    assert calls == [0, 5, 20, 25, 35, 100]


def starts_twice(cluster):
    cluster.start(0)
    cluster.start(0)


def wakes_in_the_past(cluster):
    cluster.wake_at(cluster.now_s - 1)


def never_starts(cluster):
    cluster.wake_in(5)


def spins(cluster):
    start_all(cluster)
    cluster.wake_in(1e-9)


def keeps_its_tasks(cluster, kept=[]):  # noqa: B006
    kept.append(cluster.tasks)
    start_all(cluster)
    kept[0].waited_s if len(kept) > 1 else None


def keeps_its_numbers(cluster, kept=[]):  # noqa: B006
    kept.append(cluster.tasks)
    start_all(cluster)
    kept[0].number if len(kept) > 1 else None


def returns_an_order(cluster):
    return np.argsort(cluster.tasks.attained_s)


class Yields:
    def decide(self, cluster):
        yield cluster.start(0)


MISTAKES = [
    (spins, r"woke every microsecond, .* up to 3.009999 s.*: cluster.wake_in\(1e-9\)"),
    (keeps_its_numbers, "of an earlier call"),
    (returns_an_order, r"decides nothing.*run_in_order.*: return np.argsort"),
    (partial(starts_twice), r"is not waiting.*: cluster.start\(0\)"),
    (Yields, "returned 'generator'"),
    (starts_twice, r"task number 0 is not waiting at 3 s, but running .*: cluster.start\(0\)"),
    (wakes_in_the_past, r"wake_at\(2\) at 3 s sets a timer in the past.*: cluster.wake_at"),
    (never_starts, r"test_python.py, line \d+: cluster.wake_in\(5\)"),
    (keeps_its_tasks, "of an earlier call"),
    (lambda cluster: cluster.suspend(0), "not running at 3 s, but waiting"),
    (lambda cluster: cluster.start(1), "from 0 to 0; not 1"),
    (lambda cluster: cluster.start(-1), "from 0 to 0; not -1"),
    (lambda cluster: cluster.start(0, workers=2), "takes just 1 workers"),
    (lambda cluster: cluster.start(0, nodes="m"), "there is no node 'm'"),
    (lambda cluster: cluster.start(0, nodes=[0, 0]), "each of its 1 workers; not 2"),
    (lambda cluster: cluster.start(0, gpu_model="A10"), "did you mean 'A100'"),
    (lambda cluster: cluster.run_in_order(cluster.tasks.waiting), "takes a list of rows"),
    (lambda cluster: cluster.run_in_order([0, 0]), "row 0 more than once"),
    (lambda cluster: cluster.wake_in(float("nan")), "takes a number of seconds"),
    (lambda cluster: cluster.tasks.duration_s, "does not see durations"),
    (lambda cluster: cluster.tasks.atained_s, "did you mean 'attained_s'"),
]


@pytest.mark.parametrize(("target", "message"), MISTAKES)
def test_a_mistake_fails_the_trial_with_the_users_line(target, message):
    with pytest.raises(TrialError, match=message) as caught:
        under(target, [node("n", gpus=1)], [task("a", at=3)])
    assert "test_python.py, line" in str(caught.value)


def evicts_each_round(cluster):
    if cluster.now_s % 10 == 0:
        for row in np.flatnonzero(cluster.tasks.running):
            cluster.evict(row)
    start_all(cluster)
    cluster.wake_every(10)


def evicts_for_whoever_waits(cluster):
    if len(waiting := np.flatnonzero(cluster.tasks.waiting)):
        for row in np.flatnonzero(cluster.tasks.running):
            cluster.evict(row)
        cluster.start(waiting[0])


@pytest.fixture
def few_evictions(monkeypatch):
    monkeypatch.setattr("schedlab_core.scheduling.python.cluster.MAX_FUTILE_EVICTIONS", 5)


@pytest.mark.usefixtures("few_evictions")
@pytest.mark.parametrize("target", [evicts_each_round, evicts_for_whoever_waits])
def test_evicting_for_ever_fails_the_trial_with_the_users_line(target):
    tasks = [task("a", runs=100, gpus=1), task("b", at=1, runs=100, gpus=1)]
    with pytest.raises(TrialError, match=r"evicted 5 times in a row.*: cluster.evict\(row\)"):
        under(target, [node("n", gpus=1)], tasks, model={"max_time_s": 200})


@pytest.mark.usefixtures("few_evictions")
def test_evictions_go_on_while_tasks_keep_checkpoints_arrive_or_finish():
    checkpoints = {"interval_s": 5, "cost_s": 0}
    run = under(evicts_each_round, [node("n")], [task("a", runs=100)], checkpoints=checkpoints)
    assert run.tasks["a"]["state"] == "completed"
    assert run.tasks["a"]["attempts"] > 10
    for others in ([{"at": 30 * k} for k in range(5)], [{}] * 30):  # arriving, and finishing
        tasks = [task(f"b{k}", runs=4, gpus=1, **each) for k, each in enumerate(others)]
        tasks.insert(0, task("a", runs=100))
        run = under(evicts_each_round, [node("n", gpus=1)], tasks, model={"max_time_s": 125})
        assert run.tasks["a"]["attempts"] == 13


def test_state_in_a_default_does_not_reach_the_next_trial():
    def target(cluster, delays=[5, 50]):  # noqa: B006
        if cluster.now_s:
            start_all(cluster)
        else:
            cluster.wake_in(delays.pop(0))

    starts = [under(target, [node("n")], [task("a")]).tasks["a"]["start_s"] for _ in range(2)]
    assert starts == [5, 5]


def test_a_parameter_that_is_a_time_takes_units():
    seen = []

    def target(cluster, round_s=1, limit_s=1.0, other_s="", note=1):
        seen.append((round_s, limit_s, other_s, note))

    schedlab.scheduler(name="mine")(target)
    params = {"round_s": "5m", "limit_s": "auto", "other_s": "1h", "note": "2h"}
    Scenario([node("n")], [task("a")], scheduler={"name": "mine", "params": params})
    assert seen == [(300, "auto", "1h", "2h")]


def test_infinity_in_a_parameter_is_a_number():
    seen = []

    def target(cluster, cap=1, thresholds=(1,), caps=None, word=""):
        seen.append((cap, thresholds, caps, word))

    schedlab.scheduler(name="mine")(target)
    params = {"cap": np.inf, "thresholds": [5, np.inf], "caps": {"a": -np.inf}, "word": "inf"}
    schedlab.run({"schedulers": [{"name": "mine", "params": params}]}, **ONE_TASK)
    assert seen == [(np.inf, [5, np.inf], {"a": -np.inf}, "inf")]


def test_a_task_that_the_scheduler_rejects_is_not_said_to_be_unable_to_start():
    schedlab.scheduler(name="mine")(lambda cluster: cluster.reject(0))
    (note,) = schedlab.run({"schedulers": ["mine"]}, **ONE_TASK).notes
    assert "1 of the tasks were rejected" in note


def test_an_unknown_order_points_to_plugins():
    with pytest.raises(InputError, match=r"no queue order 'nowhere'.*needs --plugin FILE"):
        check_order("nowhere")


def test_a_policys_mistake_is_not_put_down_to_the_scheduler():
    schedlab.policy(name="broken")(lambda nodes, task: 1 / 0)
    with pytest.raises(TrialError, match=r"^the plugin 'broken' raised ZeroDivisionError"):
        under(start_all, [node("n")], [task("a")], policy="broken")


@pytest.mark.parametrize(
    ("name", "target", "message"),
    [
        ("basic", start_all, "name of a built-in"),
        ("mine", lambda: None, r"must take \(cluster\)"),
        (
            "mine",
            lambda cluster, round_s: None,
            "'round_s' of the scheduler 'mine' needs a default",
        ),
        ("mine", type("Empty", (), {}), "needs a method decide"),
    ],
)
def test_a_scheduler_of_the_wrong_form_is_refused(name, target, message):
    with pytest.raises(InputError, match=message):
        schedlab.scheduler(name=name)(target)


def test_explain_asks_the_scheduler_why_a_task_waits():
    @schedlab.scheduler(name="mine")
    class AtNight:
        def decide(self, cluster):
            if cluster.now_s < 20:
                cluster.wake_at(20 if cluster.now_s else 15)
            elif len(cluster.tasks):
                cluster.start(0, nodes="b")

        def why_waiting(self, cluster, task):
            return "it is day" if cluster.now_s < 15 else None

    trial = inputs([node("a"), node("b")], [task("t")], scheduler={"name": "mine"})
    found = explain_task(trial, 0, end=0)
    (day, _), (late, _) = found.waited.most_common()
    assert (day.words, found.waited[day]) == ("it is day", 15_000_000)
    assert "the scheduler did not start it" in late.words
    assert (found.decided, found.workers, found.scores) == (20_000_000, [(1, 0)], None)


def test_explain_covers_both_sides_of_a_suspension():
    schedlab.scheduler(name="mine")(by_priority)
    tasks = [task("low", cpu=8), task("urgent", at=1, priority=1)]
    trial = inputs([node("n")], tasks, scheduler={"name": "mine"})
    later = explain_task(trial, 0, end=0, until=11_000_000).waited_later
    assert later == {Obstacle(NO_CPU): 10_000_000}
    found = explain_task(trial, 1, end=0)
    assert (found.suspended, found.scores.best(1)[0][0]) == ([0], 0)
