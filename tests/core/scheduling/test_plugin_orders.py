"""Queue orders from plugins: their parameters, their keys and their clock."""

import copy
import operator
import pickle
from fractions import Fraction

import numpy as np
import pytest

import schedlab
from schedlab_core.errors import InputError, TrialError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import read_plan
from schedlab_core.scheduling.orders.labels import Labels
from schedlab_core.trial import Trial, run_trial
from tests.support.loaded_plugins import loaded_plugins
from tests.support.scenario import Scenario, node, task
from tests.support.trials import busy_cluster


@pytest.fixture(autouse=True)
def forget_plugins():
    with loaded_plugins():
        yield


def starts(key, tasks, params=None, **scheduling):
    """When each task last started, on one node that runs one at a time."""
    schedlab.queue_order(name="mine")(key)
    scheduling["order"] = {"name": "mine", "params": params or {}}
    return Scenario([node("n", cpu=1)], tasks, scheduling=scheduling).by_task("start_s")


def turns(keys):
    """The order in which tasks with these keys start, all submitted while another runs."""
    tasks = [task(str(n), at=n, runs=len(keys) + 1) for n in range(len(keys) + 1)]
    started = starts(lambda task: keys[task.number - 1], tasks)
    return [int(name) - 1 for name in sorted(started, key=started.get)[1:]]


def test_highest_response_ratio_next():
    # At 3 only b waits. At 9: c (5 + 4) / 4 = 2.25, d 1.6, e 1.5. At 13: d 2.4, e 3.5.
    times = {"a": (0, 3), "b": (2, 6), "c": (4, 4), "d": (6, 5), "e": (8, 2)}
    tasks = [task(name, at=at, runs=runs) for name, (at, runs) in times.items()]
    started = starts(lambda task: -(task.waited_s + task.estimate_s) / task.estimate_s, tasks)
    assert started == {"a": 0, "b": 3, "c": 9, "e": 13, "d": 15}


def aging(task, per_s=0.0, most=10):
    return -(task.priority + min(per_s * task.waited_s, most)), task.number


@pytest.mark.parametrize(
    ("params", "first"),
    # At 100 `old` has waited 99 s, and `new`, with 5 more in priority, 10 s.
    [({}, "new"), ({"per_s": 0.05}, "new"), ({"per_s": 0.1}, "old"), ({"per_s": 0.9}, "new")],
)
def test_priority_plus_age(params, first):
    tasks = [task("busy", runs=100), task("old", at=1), task("new", at=90, priority=5)]
    assert starts(aging, tasks, params)[first] == 100


ROUTES = {
    "attribute": lambda task: task.now_s,
    "name": lambda task: task["now_s"],
    "index": lambda task: task[2],
    "slice": lambda task: task[1:3][1],
    "unpacking": lambda task: [*task][2],
    "dict": lambda task: task._asdict()["now_s"],
    "replaced": lambda task: task._replace(cpu=0).now_s,
    "copy": lambda task: copy.copy(task).now_s,
    "pickle": lambda task: pickle.loads(pickle.dumps(task)).now_s,
    "text": lambda task: float(repr(task).partition("now_s=")[2].partition(",")[0]),
    "wait": lambda task: task.submit_s + task.waited_s,
}


@pytest.mark.parametrize("now", ROUTES.values(), ids=ROUTES)
def test_any_way_to_the_clock_counts(now):
    tasks = [task("busy", runs=100), task("early", at=1), task("late", at=2)]
    assert starts(lambda task: task.number * (50 - now(task)), tasks)["late"] == 100


def test_an_order_is_asked_once_a_task_until_it_reads_the_clock():
    asked = []

    def key(task):
        asked.append(task.number)
        return task.now_s * 0 if task.number == 3 else 0

    starts(key, [task(str(n), at=n) for n in range(4)])
    # At 3 s the last task reads the clock. Two more passes have a choice, at 10 s and 20 s.
    assert asked[:4] == [0, 1, 2, 3]
    assert asked[-5:] == [1, 2, 3, 2, 3]


def test_a_policy_that_reads_the_clock_has_no_order_asked_again():
    asked = []
    schedlab.policy(name="timed")(lambda nodes, task: nodes.cpu * task.now_s)
    schedlab.queue_order(name="mine")(lambda task: asked.append(task.number) or 0)
    tasks = [task(str(n), at=n) for n in range(4)]
    Scenario([node("n", cpu=1)], tasks, "timed", scheduling={"order": "mine"})
    assert asked == [0, 1, 2, 3]


def test_a_wait_leaves_out_the_time_for_which_a_task_ran():
    waits = []

    @schedlab.policy
    def spy(nodes, task):
        waits.append((task.number, task.now_s, task.waited_s))
        return nodes.cpu

    tasks = [task("busy", runs=4), task("low", at=1), task("high", at=6, runs=5, priority=1)]
    Scenario([node("n", cpu=1)], tasks, "spy", scheduling={"preemption": "priority"})
    assert [each for each in waits if each[0] == 1] == [(1, 4, 3), (1, 11, 8)]


def test_a_wait_goes_on_while_a_task_is_suspended():
    waits = []

    @schedlab.policy
    def spy(nodes, task):
        waits.append((task.number, task.now_s, task.waited_s))
        return nodes.cpu

    @schedlab.scheduler
    def newest(cluster):
        cluster.run_in_order(np.argsort(-cluster.tasks.number))

    tasks = [task("first"), task("second", at=6, runs=5)]
    Scenario([node("n", cpu=1)], tasks, "spy", scheduler={"name": "newest"})
    assert waits == [(0, 0, 0), (1, 6, 0), (0, 11, 5)]


@pytest.mark.parametrize(
    "keys",
    [
        [2**53 + 1, 2**53, 1.5, -(10**30), 10**400, float("inf"), 2**53 + 1, -0.0, 0],
        [np.int64(2**62 + 1), np.float32(0.5), np.uint64(2**62), True, Fraction(1, 3), 1 / 3],
        [(1, "b"), (1, "a", 0), (0, "z"), (1, "a"), (1.0, "a"), (np.int8(-1), np.str_("é"))],
        [(2**60 + 1, (2, 1)), (2**60, (3, 0)), (float(2**60), (2, 5)), ()],
        [(n % 3, n) for n in range(300)],
        [(0, -n) if n % 2 else (0, n - 1000) for n in range(300)],
    ],
    ids=["big", "numpy", "text", "nested", "classes", "converging"],
)
def test_keys_compare_as_python_does(keys):
    plain = [key.item() if isinstance(key, np.generic) else key for key in keys]
    assert turns(keys) == sorted(range(len(keys)), key=plain.__getitem__)


def test_few_labels_move_even_if_each_key_goes_into_the_last_gap():
    count = 4000
    integers = np.zeros(count, np.int64)
    keys = [-n if n % 2 else n - 2 * count for n in range(count)]
    labels, moved = Labels(integers.data, []), 0
    for number, key in enumerate(keys):
        before = integers[:number].copy()
        labels.add((key, number))
        moved += np.count_nonzero(integers[:number] != before)
    assert (np.diff(integers[np.argsort(keys)]) > 0).all()
    assert 0 < moved < count * np.log2(count)


def digest(order, max_instants=None, **scheduling):
    inputs = busy_cluster(gangs=True, scheduling={"order": order, **scheduling})
    return run_trial(inputs, 0, max_instants).summary["digest"]


@pytest.mark.parametrize("backfill", ["greedy", "none", "easy"])
@pytest.mark.parametrize("preemption", ["none", "priority"])
def test_orders_that_amount_to_a_built_in_one_give_its_digest(backfill, preemption):
    schedlab.queue_order(name="tuples")(lambda task: (-task.priority, task.submit_s))
    schedlab.queue_order(name="timed")(lambda task: -task.priority * (1 + task.now_s))
    settings = {"backfill": backfill, "preemption": preemption}
    digests = {digest(order, **settings) for order in ("priority", "tuples", "timed")}
    assert len(digests) == 1
    assert digest("fifo", **settings) not in digests


@pytest.mark.parametrize("backfill", ["greedy", "none", "easy"])
def test_spreading_labels_out_leaves_a_mixed_queue_in_order(backfill):
    def converging(task):
        return -task.number if task.number % 2 else task.number - 10**6

    schedlab.queue_order(converging)
    schedlab.queue_order(name="tuples")(lambda task: (converging(task),))
    settings = {"backfill": backfill, "preemption": "priority"}
    assert digest("tuples", **settings) == digest("converging", **settings)


@pytest.mark.parametrize("backfill", ["greedy", "none", "easy"])
def test_windows_change_no_digest(backfill):
    @schedlab.queue_order
    def noisy(task, rng, weight=0.0):
        return round(-task.waited_s / task.estimate_s), weight * rng.random()

    order = {"name": "noisy", "params": {"weight": 1}}
    settings = {"backfill": backfill, "preemption": "priority"}
    digests = {digest(order, instants, **settings) for instants in (None, 1, 7)}
    assert len(digests) == 1
    assert digest("noisy", **settings) not in digests


def test_any_callable_can_be_an_order():
    class Countdown:
        def __init__(self, step=1):
            self.step, self.key = step, 0

        def __call__(self, task):
            self.key -= self.step
            return self.key

    tasks = [task("a", priority=2), task("b", priority=1)]
    assert starts(Countdown, tasks) == {"b": 0, "a": 10}
    assert starts(Countdown, tasks, {"step": -1}) == {"a": 0, "b": 10}
    assert starts(operator.attrgetter("priority", "queue"), tasks) == {"b": 0, "a": 10}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ([1, None], "returned None, not a number or a tuple"),
        ([1, [2]], r"returned \[2\], not a number or a tuple"),
        ([1, float("nan")], "returned nan, but NaN has no place"),
        ([(1, 2), (1, np.nan)], r"returned \(1, nan\), but NaN has no place"),
        ([1, (1, 2)], "returned keys that cannot be compared"),
        ([(1, 2), (1, "a")], "returned keys that cannot be compared"),
    ],
)
def test_a_bad_key_fails_the_trial_with_the_users_own_line(keys, message):
    def key(task):
        return keys[task.number]

    with pytest.raises(TrialError, match=message) as caught:
        starts(key, [task("a"), task("b")])
    assert "for task number 1 at 0 s (test_plugin_orders.py, line" in str(caught.value)
    assert "return keys[task.number]" in str(caught.value)


EXPERIMENT = """
cluster: {pools: [{count: 1, cpu: 1, memory_mib: 1}]}
workload: {mix: [{cpu: 1}], arrivals: burst, tasks: 2}
"""


def openings(text, *overrides):
    schedlab.queue_order(aging)
    plan = read_plan(EXPERIMENT + text, overrides)
    plan.check_policies()
    return [Trial(InputBuilder({}).build(spec)).opening for spec in plan]


@pytest.mark.parametrize(
    ("text", "overrides"),
    [
        ("scheduling: {order: {name: aging, params: {per_s: 2}}}", []),
        ("scheduling: {order: aging}", ["scheduling.order.params.per_s=2"]),
        ("sweep: {scheduling.order.params.per_s: [2]}", ["scheduling.order=aging"]),
        ("schedulers: [{params: {order: {name: aging, params: {per_s: 2}}}}]", []),
        ("schedulers: [{params: {order: aging}}]", ["schedulers.0.params.order.params.per_s=2"]),
    ],
)
def test_parameters_travel_beside_the_name(text, overrides):
    (opening,) = openings(text, *overrides)
    assert (opening.scheduling.order, opening.order_params) == ("aging", {"per_s": 2})
    assert opening.features == {"order-params"}


def test_an_order_that_replaces_another_drops_its_parameters_and_needs_no_feature():
    (opening,) = openings(
        "scheduling: {order: {name: aging, params: {per_s: 2}}}\n"
        "schedulers: [{params: {order: {name: sjf}}}]"
    )
    assert (opening.scheduling.order, opening.order_params, opening.features) == ("sjf", {}, set())


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ("{name: aging, params: {pers: 1}}", "has no parameter 'pers'; did you mean 'per_s'"),
        ("{name: sjf, params: {by: 1}}", "sjf has no parameter 'by'"),
        ("{name: ageing}", "no queue order 'ageing'; did you mean 'aging'"),
        ("{name: aging, parms: {}}", "order.parms: unknown key; did you mean 'params'"),
        ("{params: {per_s: 1}}", "order.name: missing"),
    ],
)
def test_a_bad_order_is_refused_with_its_line(order, message):
    with pytest.raises(InputError, match=f"line 4.*{message}"):
        openings(f"scheduling: {{order: {order}}}")


def test_a_parameter_needs_a_default():
    with pytest.raises(InputError, match="'per_s' of the queue order 'mine' needs a default"):
        schedlab.queue_order(name="mine")(lambda task, per_s: 0)
