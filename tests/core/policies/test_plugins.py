from pathlib import Path

import numpy as np
import pytest

import schedlab
from schedlab_core.errors import InputError, TrialError
from schedlab_core.plugins.loading import load_plugins
from schedlab_core.trial import run_trial
from tests.support.loaded_plugins import loaded_plugins
from tests.support.scenario import Scenario, node, task
from tests.support.trials import busy_cluster

EXAMPLES = Path(__file__).parents[3] / "examples/policies"


@pytest.fixture(autouse=True)
def forget_plugins():
    with loaded_plugins():
        yield


def digest(policy, **settings):
    return run_trial(busy_cluster(policy, gangs=True, **settings)).summary["digest"]


@pytest.mark.parametrize("backfill", ["greedy", "none", "easy"])
@pytest.mark.parametrize(
    ("ours", "built_in"), [("my_lrp", "lrp"), ("compiled_lrp", "lrp"), ("my_fgd", "fgd")]
)
def test_a_built_in_policy_written_as_a_plugin_places_alike(ours, built_in, backfill):
    load_plugins(EXAMPLES.glob("*.py"))
    settings = {"scheduling": {"backfill": backfill, "preemption": "priority"}}
    assert digest(ours, **settings) == digest(built_in, **settings) != digest("bra", **settings)


def test_a_plugin_sees_each_devices_model_and_cannot_pick_one_that_is_not_accepted():
    seen = []

    @schedlab.policy
    def first_device(nodes, task):
        seen.append((nodes.gpu_model.tolist(), nodes.device_models.tolist()))
        return np.zeros(len(nodes)), np.zeros(len(nodes), int)

    nodes = [node("m", gpus=3, gpu_model="A100:2|T4:1"), node("n", gpus=1, gpu_model="T4")]
    trial = Scenario(nodes, [task("t", gpus=0.5, gpu_models="T4")], "first_device")
    assert seen == [(["A100:2|T4:1", "T4"], [["A100", "A100", "T4"], ["T4", "", ""]])]
    assert trial.attempts("t", "node", "gpu_indexes") == [("m", [2])]


def test_a_plugin_sees_nodes_and_task_in_users_units():
    seen = []

    @schedlab.policy
    def spy(nodes, task, profile):
        names = "name free_cpu free_memory_mib free_disk_mib gpu_model free_shares cpu_util"
        seen.append(
            ({name: getattr(nodes, name).tolist() for name in names.split()}, task, profile)
        )
        return np.zeros(len(nodes))

    tasks = [task("a", cpu=2, gpus=0.25), task("b", at=3, runs=7, cpu=1.5, gpus=0.5, priority=4)]
    Scenario([node("plain"), node("gpu", gpus=2)], tasks, "spy")
    nodes, second, profile = seen[1]
    assert nodes == {
        "name": ["gpu"],
        "free_cpu": [6],
        "free_memory_mib": [8192],
        "free_disk_mib": [np.inf],
        "gpu_model": ["A100"],
        "free_shares": [[0.75, 1]],
        "cpu_util": [0.25],
    }
    assert second == schedlab.Task(1, 3, 3, 7, 1.5, 0, 0, 0.5, (), 1, "default", 4)
    assert (sorted(profile.gpus), profile.count.tolist()) == ([0.25, 0.5], [1, 1])


def test_a_class_keeps_state_for_one_trial_and_takes_parameters():
    @schedlab.policy(name="round-robin")
    class RoundRobin:
        def __init__(self, step=1):
            self.step, self.turn = step, 0

        def score(self, nodes, task):
            self.turn += self.step
            return nodes.index == self.turn % 3

    nodes, tasks = [node(name) for name in "abc"], [task(name) for name in "xyz"]
    for params, expected in (({}, "bca"), ({"step": 2}, "cba"), ({}, "bca")):
        placed = Scenario(nodes, tasks, "round-robin", params).by_task("node")
        assert "".join(placed.values()) == expected


def test_a_compiled_policy_takes_parameters():
    @schedlab.policy(compiled=True)
    def by_size(node, request, weights=(1, 0)):
        return weights[0] * node["cpu"] + weights[1] * node["memory"]

    nodes = [node("cores", cpu=64), node("memory", memory_mib=10**6)]
    for params, expected in (({}, "cores"), ({"weights": [0, 1]}, "memory")):
        assert Scenario(nodes, [task("t")], "by_size", params).tasks["t"]["node"] == expected


@pytest.mark.parametrize("value", [["A100"], {"cpu": 1}, [[1, 2]]])
def test_a_compiled_policy_refuses_a_parameter_that_is_not_numbers(value):
    @schedlab.policy(compiled=True)
    def flat(node, request, weights=1.0):
        return 0.0

    with pytest.raises(InputError, match=r"weights of the compiled policy 'flat'.*list of numbers"):
        Scenario([node("n")], [task("t")], "flat", {"weights": value})


def test_what_a_plugin_does_to_a_parameter_stays_in_its_trial():
    @schedlab.policy
    def in_turn(nodes, task, turns=()):
        return nodes.name == turns.pop()

    nodes, params = [node("a"), node("b")], {"turns": ["a", "b"]}
    for _ in range(2):
        assert Scenario(nodes, [task("t")], "in_turn", params).tasks["t"]["node"] == "b"


def test_the_generator_follows_the_seed_whatever_the_windows():
    @schedlab.policy
    def lottery(nodes, task, rng):
        return rng.random(len(nodes))

    trial = busy_cluster("lottery", scheduling={"backfill": "easy"})
    assert run_trial(trial).summary["digest"] == run_trial(trial, 0, 1).summary["digest"]
    nodes, tasks = [node(name) for name in "abcd"], [task(f"t{n}") for n in range(9)]
    first, second = (Scenario(nodes, tasks, "lottery", seed=n).by_task("node") for n in (1, 2))
    assert first != second


def test_a_refused_task_holds_up_no_other_with_the_same_request():
    @schedlab.policy
    def short_only(nodes, task):
        return np.full(len(nodes), -np.inf if task.estimate_s > 20 else 0)

    tasks = [task("long", runs=30), task("short")]
    trial = Scenario([node("n")], tasks, "short_only", scheduling={"when_full": "reject"})
    assert trial.by_task("reason_code") == {"long": 306, "short": None}


def test_a_key_function_orders_the_queue():
    @schedlab.queue_order
    def longest_first(task):
        return 2.5 - task.estimate_s

    tasks = [task(f"t{runs}", runs=runs, cpu=8) for runs in (1, 3, 2, 4)]
    trial = Scenario([node("n")], tasks, scheduling={"order": "longest_first"})
    assert trial.by_task("start_s") == {"t4": 0, "t3": 4, "t2": 7, "t1": 9}


@pytest.mark.parametrize(
    ("decorator", "line", "message"),
    [
        ("policy", "return nodes.cpu[99]", "raised IndexError"),
        ("policy", "return nodes.colour", "raised AttributeError"),
        ("policy", "raise SystemExit(3)", "raised SystemExit"),
        ("policy", "return nodes.cpu * float('nan')", "returned a score of NaN"),
        ("policy", "return [1, 2, 3]", r"returned the shape \(3,\), not a score for each of 1"),
        ("policy", "return 1.0", r"returned the shape \(\)"),
        ("policy", "return None", "returned None where each score is a number"),
        ("policy", "return nodes.cpu, nodes.index + 5", "chose device 5 of 'n'"),
        ("policy", "return nodes.cpu, nodes.cpu", "where each device is an integer"),
        ("policy(compiled=True)", "return nodes['colour']", "cannot compile.*colour"),
        ("policy(compiled=True)", "return 0.0 * nodes['cpu'] / 0", "a score of NaN"),
        ("policy(compiled=True)", "return (1.0, 2.0)[nodes['cpu']]", "raised or gave"),
    ],
)
def test_a_mistake_fails_the_trial_with_the_users_own_line(tmp_path, decorator, line, message):
    path = tmp_path / "mine.py"
    path.write_text(f"import schedlab\n@schedlab.{decorator}\ndef mine(nodes, task):\n    {line}\n")
    load_plugins([path])
    with pytest.raises(TrialError, match=message) as caught:
        Scenario([node("n", gpus=1)], [task("t", gpus=0.5)], "mine")
    assert f"mine.py, line 4: {line}" in str(caught.value)


def test_a_key_that_is_no_number_fails_the_trial():
    @schedlab.queue_order
    def by_queue(task):
        return task.queue

    with pytest.raises(TrialError, match="returned 'default', not a number"):
        Scenario([node("n")], [task("t")], scheduling={"order": "by_queue"})


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def broken(:", "line 2: SyntaxError"),
        ("import no_such_module", "ModuleNotFoundError.*line 2"),
        ("@schedlab.policy\ndef lrp(nodes, task): ...", "'lrp' is the name of a built-in"),
        ("@schedlab.policy\ndef mine(nodes): ...", r"must take \(nodes, task\)"),
        ("@schedlab.policy\ndef mine(nodes, task, alpha): ...", "'alpha' .* needs a default"),
        ("@schedlab.policy('x')\ndef mine(nodes, task): ...", "write name="),
        ("@schedlab.policy\nclass Mine: ...", "needs a plain method score"),
    ],
)
def test_a_file_that_cannot_be_loaded_says_why(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(f"import schedlab\n{source}\n")
    with pytest.raises(InputError, match=message):
        load_plugins([tmp_path / "mine.py"])
