import gc
import os
import pickle
import sys
import threading
import tracemalloc
import warnings
import weakref

import gymnasium
import numpy as np
import psutil
import pyarrow as pa
import pytest
from gymnasium.utils.env_checker import check_env

import schedlab
from schedlab_core.plugins.plugin import POLICIES
from tests.support.command import call
from tests.support.manual import follow
from tests.support.programs import ROOT

ID = "schedlab:Scheduling-v0"
WAIT = 16
MINUTES = {"uniform": ["1m", "30m"]}
BUSY = {
    "cluster": {"pools": [{"count": 4, "cpu": 32, "gpus": 4}]},
    "workload": {
        "arrivals": "poisson",
        "tasks": 60,
        "offered_load": 1.2,
        "mix": [
            {"weight": 4, "gpus": 0.5, "cpu": 2, "queue": "a", "duration_s": MINUTES},
            {"weight": 2, "gpus": 2, "cpu": 8, "queue": "b", "duration_s": MINUTES},
            {"weight": 1, "gpus": 4, "cpu": 8, "queue": "b", "workers": 2, "duration_s": MINUTES},
        ],
    },
    "queues": {"a": {"max": {"gpus": 1}}, "b": {}},
    "faults": {"per_1000_node_days": 5000, "repair_s": "10m"},
    "scheduling": {"backfill": "none"},
}
ONE_NODE = {"cluster": {"pools": [{"count": 1, "cpu": 4}]}}


def make(experiment=BUSY, **arguments):
    return gymnasium.make(ID, experiment=experiment, **arguments)


def on_one_node(*tasks, **arguments):
    """Each task is its submission time, duration and cores, and perhaps its estimate."""
    names = ("submit_s", "duration_s", "cpu", "estimate_s")
    rows = [dict(zip(names, task, strict=False), memory_mib=1) for task in tasks]
    rows = [row | {"task": f"t{number}"} for number, row in enumerate(rows)]
    return make(ONE_NODE, tasks=rows, **arguments)


def play(env, action, seed=1):
    """The sum of the rewards, whether the episode was truncated, and its last info."""
    env.reset(seed=seed)
    total = 0
    for _ in range(10_000):
        observation, reward, terminated, truncated, info = env.step(action)
        assert observation in env.observation_space
        total += reward
        if terminated or truncated:
            assert terminated != truncated
            return total, truncated, info
    raise AssertionError("the episode does not end")


def test_gymnasiums_checker_passes_with_no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        env = make(overrides={"faults": {"preset": "rsc-1"}})
        check_env(env.unwrapped)
        play(env, 0)


def test_a_seed_is_that_seeds_trial_and_the_first_task_gives_fifos_summary():
    expected = schedlab.run(BUSY, overrides={"seeds": 3}, jobs=1).summary.to_pylist()
    waits, times = make(), make(reward="jct")
    for row in expected:
        total, truncated, info = play(waits, 0, row["seed"])
        assert (info["digest"], truncated) == (row["digest"], False)
        assert info["summary"].items() <= row.items()
        assert total == pytest.approx(-row["mean_wait_s"] * 60 / 3600)
        assert play(times, 0, row["seed"])[0] == pytest.approx(-row["mean_jct_s"] * 60 / 3600)
    assert len({row["digest"] for row in expected}) == 3
    assert any(row["interruptions"] for row in expected)


def test_with_no_seed_each_episode_is_new_and_tells_its_seed():
    env = make()
    env.reset(seed=0)
    (first, info), (second, _) = env.reset(), env.reset()
    assert not np.array_equal(first, second)
    assert np.array_equal(first, env.reset(seed=info["seed"])[0])


def test_an_episode_by_hand():
    env = on_one_node((0, 3600, 3), (0, 999, 2), (0, 1800, 1), slots=3)
    observation, info = env.reset()
    tasks = dict(zip(env.unwrapped.task_features, observation[:24].reshape(3, 8).T, strict=True))
    assert tasks["cpu"].tolist() == [0.75, 0.5, 0.25]
    assert 10 ** (7 * tasks["estimate"]) - 1 == pytest.approx([3600, 999, 1800], rel=1e-5)
    assert info["action_mask"].tolist() == [1, 1, 1, 0]  # there is nothing to wait for

    observation, reward, *_, info = env.step(0)
    cluster = dict(zip(env.unwrapped.cluster_features, observation[24:], strict=True))
    assert (reward, info["action_mask"].tolist(), cluster["cpu"]) == (0, [0, 1, 0, 1], 0.75)
    assert env.unwrapped.action_masks().tolist() == [False, True, False, True]
    assert 10 ** (7 * cluster["next_finish"]) - 1 == pytest.approx(3600, rel=1e-5)

    _, reward, *_, info = env.step(0)  # masked, so both tasks wait for an hour
    assert (reward, info["time_s"], info["action_mask"].tolist()) == (-2, 3600, [1, 1, 0, 0])
    env.step(1)
    _, reward, terminated, _, info = env.step(0)
    assert (reward, terminated, info["time_s"]) == (0, True, 5400)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_a_true_duration_is_hidden_behind_its_estimate():
    def seen(duration_s):
        env = on_one_node((0, duration_s, 1, 100), (0, duration_s, 1, 100))
        first, second = env.reset(seed=1), env.step(0)
        return pickle.dumps((first, second))

    assert seen(5) == seen(5000)


def test_an_agent_that_always_waits_runs_every_task_in_the_end_and_does_worse():
    env = make()
    total, truncated, info = play(env, WAIT)
    assert (info["summary"]["completed"], truncated) == (60, False)
    assert total < 2 * play(env, 0)[0] < 0


@pytest.mark.parametrize(("limit_s", "hours", "cut"), [(1800, 0.5, True), (7200, 1, False)])
def test_the_time_limit_truncates_and_waits_count_up_to_it(limit_s, hours, cut):
    env = on_one_node((0, 3600, 4), (0, 3600, 4), overrides={"model.max_time_s": limit_s})
    total, truncated, info = play(env, 0)
    assert (total, truncated, info["time_s"]) == (-hours, cut, limit_s)


def test_a_trial_with_no_choice_in_it_ends_at_the_first_step():
    env = on_one_node((5, 10, 99))
    assert env.reset()[1]["action_mask"].nonzero()[0].tolist() == [WAIT]
    total, truncated, info = play(env, 0)
    assert (total, truncated, info["summary"]["rejected"]) == (0, False, 1)


def test_where_waiting_tasks_are_rejected_the_reward_counts_them():
    env = on_one_node((0, 9, 3), (0, 9, 3), (1, 9, 1), overrides={"scheduling.when_full": "reject"})
    for action, rejected in ((0, 1), (WAIT, 3)):
        total, _, info = play(env, action)
        assert -total == info["summary"]["rejected"] == rejected


@pytest.fixture
def picky():
    @schedlab.policy
    def picky(nodes, task, rng):
        return np.where(rng.random(len(nodes)) < 0.3, -np.inf, nodes.cpu_util)

    yield "picky"
    del POLICIES["picky"]


def test_a_plugin_that_refuses_at_random_is_asked_as_fifo_would_ask_it(picky):
    (digest,) = schedlab.run(BUSY | {"policies": [picky]}, jobs=1).summary["digest"].to_pylist()
    assert play(make(policy=picky), 0)[2]["digest"] == digest


def test_only_a_difference_that_an_agent_would_meet_needs_a_choice():
    varied = BUSY | {
        "schedulers": ["basic", {"name": "basic", "label": "sjf", "params": {"order": "sjf"}}],
        "sweep": {"scheduling.backfill": ["none", "easy"]},
        "seeds": 3,
    }
    digest = play(make(), 0)[2]["digest"]
    assert play(make(varied), 0)[2]["digest"] == digest
    varied |= {"scenarios": {"calm": {"faults": None}, "as is": {}}}
    assert play(make(varied, scenario="as is"), 0)[2]["digest"] == digest
    assert play(make(varied, scenario="calm"), 0)[2]["digest"] != digest


@pytest.mark.parametrize(
    ("changes", "arguments", "message"),
    [
        ({"policies": "lrp,bra"}, {}, "policies lrp, bra; choose .* policy='lrp'"),
        ({"scenarios": {"a": {}, "b": {"faults": None}}}, {}, "scenarios a, b; .* scenario='a'"),
        ({"sweep": {"workload.tasks": [5, 6]}}, {}, "overrides={'workload.tasks': 5}"),
        ({"scenarios": {"calm": {}}}, {"scenario": "clam"}, "did you mean 'calm'"),
        ({"policies": "lpr"}, {}, "policies.*did you mean 'lrp'"),
        ({}, {"policy": "bestfit"}, "did you mean 'best-fit'"),
        ({}, {"reward": "wiat"}, "did you mean 'wait'"),
        ({}, {"reward": "rejected"}, "always 0"),
        ({"scheduling": {"when_full": "reject"}}, {"reward": "jct"}, "highest when no task starts"),
        ({}, {"slots": 0}, "slots is 0"),
        ({"model": {"decision_time_scale": 1}}, {}, "model.decision_time_scale: an agent's time"),
        ({"queues": {"a": {}}}, {}, "queue 'b', which is not listed"),
    ],
)
def test_bad_input_is_refused_when_the_environment_is_made(changes, arguments, message):
    with pytest.raises(schedlab.InputError, match=message):
        make(BUSY | changes, **arguments)


def test_an_action_out_of_range_is_refused_and_harms_nothing():
    env = make().unwrapped
    env.reset(seed=1)
    for action in (-1, WAIT + 1, 0.5, None):
        with pytest.raises(schedlab.InputError, match="give an integer, 0 to 16"):
            env.step(action)
    _, info = make().reset(seed=1)
    assert env.step(np.array(0))[4]["time_s"] > info["time_s"]


def vector_digests(mode):
    envs = gymnasium.make_vec(ID, 2, mode, experiment=BUSY)
    _, info = envs.reset(seed=1)
    assert np.array_equal(info["action_mask"], envs.call("action_masks"))
    digests = {}
    while len(digests) < 2:
        *_, info = envs.step(np.zeros(2, np.int64))
        for index in np.flatnonzero(info.get("_digest", ())):
            digests.setdefault(index, info["digest"][index])
    envs.close()
    return [digests[0], digests[1]]


def test_a_vector_of_environments_gives_each_seeds_digest():
    assert vector_digests("sync") == [play(make(), 0, seed)[2]["digest"] for seed in (1, 2)]


@pytest.mark.long
def test_so_does_one_in_processes():
    # In an interpreter of its own, since a fork hangs once another test has started gRPC.
    script = "from tests.client.test_gymnasium import *; print(*vector_digests('async'))"
    ended = call(sys.executable, "-c", script, cwd=ROOT)
    assert ended.out.split() == vector_digests("sync"), ended.err


SPEC = f"print(gymnasium.envs.registration._find_spec({ID!r}).id)"
IMPORTS = {
    "gymnasium alone": f"import gymnasium; {SPEC}",
    "schedlab first": f"import schedlab, gymnasium; {SPEC}",
    "looked for first": "import schedlab, importlib.util as u; u.find_spec('gymnasium');"
    f"import gymnasium.spaces; {SPEC}",
    "reloaded": "import importlib, schedlab; importlib.reload(schedlab); import gymnasium;"
    f"importlib.reload(schedlab); {SPEC}",
}


@pytest.mark.parametrize("script", IMPORTS.values(), ids=IMPORTS)
def test_it_is_registered_in_any_order_of_imports(script):
    assert call(sys.executable, "-W", "error", "-c", script) == (0, "Scheduling-v0\n", "")


def test_schedlab_neither_imports_gymnasium_nor_needs_it():
    script = (
        "import sys, schedlab; print({'gymnasium', 'numpy'} & {*sys.modules}); import gymnasium"
    )
    ended = call(sys.executable, "-S", "-c", script, PYTHONPATH=ROOT / "libs/client")
    assert ended.out == "set()\n"
    assert ended.err.endswith("ModuleNotFoundError: No module named 'gymnasium'\n")
    assert call(sys.executable, "-c", script).out == "set()\n"


@pytest.mark.parametrize("has_plugin", [False, True])
def test_a_reset_frees_the_last_trial_without_the_garbage_collector(picky, has_plugin):
    env = make(policy=picky if has_plugin else None)
    env.reset(seed=1)
    env.step(0)
    episode = env.unwrapped._episode
    parts = list(map(weakref.ref, (episode._state.view.cluster, episode._trial._setup.tasks)))
    del episode
    gc.disable()
    try:
        env.reset(seed=2)
        assert [part() for part in parts] == [None, None]
    finally:
        gc.enable()


def test_an_environment_can_be_pickled():
    env = make(slots=2).unwrapped
    assert np.array_equal(pickle.loads(pickle.dumps(env)).reset(seed=1)[0], env.reset(seed=1)[0])


@pytest.mark.long
def test_resets_leak_nothing():
    """The benchmark `gym` makes 10,000."""
    env, process = make(), psutil.Process(os.getpid())

    def after_resets(seeds):
        for seed in seeds:
            env.reset(seed=seed)
            env.step(0)
        gc.collect()
        # Python's cache of attribute names fills by chance, with as many bytes as the bound.
        (sys._clear_internal_caches if sys.version_info >= (3, 13) else sys._clear_type_cache)()
        memory = tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes()
        return memory, process.num_fds(), threading.active_count()

    after_resets(range(20))
    tracemalloc.start()
    try:
        before, after = after_resets(range(50)), after_resets(range(50, 250))
    finally:
        tracemalloc.stop()
    assert after[0] - before[0] < 200 * 100
    assert after[1:] == before[1:]


@pytest.mark.long
def test_the_example_learns_to_beat_random_agents_on_unseen_seeds():
    ended = call(sys.executable, ROOT / "examples/gymnasium/learn_an_order.py")
    assert ended.status == 0, ended.err
    waits = {line[:14].strip(): float(line.split()[-2]) for line in ended.out.splitlines()[1:]}
    assert waits["learned"] < 0.9 * min(waits["random action"], waits["random task"])


def test_the_manuals_page_runs(tmp_path):
    follow(ROOT / "docs/gymnasium.md", tmp_path)


@pytest.mark.parametrize("cluster", [{}, {"sample": 3}, {"shuffle": True}])
def test_what_resets_share_of_a_file_changes_no_seeds_trial(project, cluster):
    changes = {"workload": {"file": "tasks.csv", "arrivals": "poisson", "tasks": 30}}
    changes["workload"]["offered_load"] = 2
    changes |= {"cluster": {"file": "nodes.csv", **cluster}, "scheduling.backfill": "none"}
    env = make("small.yaml", overrides=changes, policy="lrp")
    for seed in (1, 2, 3):
        alone = schedlab.run("small.yaml", overrides=changes | {"seeds": [seed]}, jobs=1)
        assert play(env, 0, seed)[2]["digest"] == alone.summary["digest"][0].as_py()
