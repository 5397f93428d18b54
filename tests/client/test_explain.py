import shutil

import pytest

from tests.support.command import SCHEDLAB, call, invoke

NODES = "node,cpu,memory_mib,gpus,gpu_model\nsmall,2,1024,0,\nbig,8,1024,2,A100\n"
TASKS = """task,submit_s,duration_s,cpu,memory_mib,gpus
first,0,10,1,1,2
second,1,5,1,1,0.5
huge,2,5,64,1,0
free,3,1,1,1,0
"""
EXPERIMENT = "cluster: {file: nodes.csv}\nworkload: {file: tasks.csv}\npolicies: [%s]\n"
PLUGIN = "import schedlab\n@schedlab.policy\ndef mine(nodes, task):\n    return %snodes.cpu\n"


def write_project(folder, policy):
    files = {"nodes.csv": NODES, "tasks.csv": TASKS, "run.yaml": EXPERIMENT % policy}
    for name, text in files.items():
        (folder / name).write_text(text)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explain")
    write_project(folder, "lrp")
    assert invoke("run", folder / "run.yaml", "--out", folder / "out", "--no-report").status == 0
    return folder / "out"


def test_a_trial_whose_inputs_read_otherwise_now_is_not_replayed(results, tmp_path):
    folder = shutil.copytree(results, tmp_path / "out")
    (folder / "inputs/tasks.csv").write_text(TASKS.replace("first,0,10,1,1,2\n", ""))
    ended = invoke("explain", folder, "--task", "free")
    assert (ended.status, "give other tasks than they did then" in ended.err) == (1, True)


def test_it_counts_the_wait_after_a_preemption(tmp_path):
    write_project(tmp_path, "lrp")
    (tmp_path / "tasks.csv").write_text(
        "task,submit_s,duration_s,cpu,memory_mib,priority\nlow,0,10,8,1,0\nhigh,1,30,8,1,1\n"
    )
    preempt = ["--set", "scheduling.preemption=priority", "--no-report"]
    invoke("run", tmp_path / "run.yaml", *preempt, "--out", tmp_path / "out")
    told = invoke("explain", tmp_path / "out", "--task", "low").out
    assert "it started at once, waited 30.0 s in all" in told


@pytest.mark.parametrize(
    ("task", "phrases"),
    [
        ("second", ["after 9.0 s", "has the GPUs", "On arrival, 0 of 2", "big (GPU 0)"]),
        ("huge", ["rejected: no node has the CPU (300)", "2  too little CPU"]),
        ("free", ["started at once", "2 of 2 nodes fitted", "chosen"]),
    ],
)
def test_it_tells_a_tasks_story(results, task, phrases):
    ended = invoke("explain", results, "--trial", 0, "--task", task)
    assert ended.status == 0
    assert [phrase for phrase in phrases if phrase not in ended.out] == []


def test_an_unknown_task_gets_the_nearest_name(results):
    ended = invoke("explain", results, "--task", "secnod")
    assert (ended.status, ended.out) == (2, "")
    assert "did you mean 'second'" in ended.err


def test_it_needs_the_plugin_that_ran_and_notices_another(tmp_path):
    write_project(tmp_path, "mine")
    (tmp_path / "mine.py").write_text(PLUGIN % "")
    (tmp_path / "changed.py").write_text(PLUGIN % "-")
    run = ("run", "run.yaml", "--out", "out", "--no-report", "--plugin", "mine.py")
    assert call(*SCHEDLAB, *run, cwd=tmp_path).status == 0

    def explain(*options):
        return call(*SCHEDLAB, "explain", "out", "--task", "free", *options, cwd=tmp_path)

    assert "agrees with this trial's results" in explain("--plugin", "mine.py").out
    assert "--plugin" in explain().err
    changed = explain("--plugin", "changed.py")
    assert changed.status == 1
    assert "decides otherwise" in changed.err
