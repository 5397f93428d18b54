"""Each runs in a process of its own, since a plugin stays registered once it is loaded."""

import json
import sys

import schedlab
from tests.support.command import SCHEDLAB, call, read_rows

PLUGINS = """\
import os

import numpy as np

import schedlab


@schedlab.policy
def emptiest(nodes, task):
    return -(nodes.cpu_util + nodes.memory_util)


@schedlab.policy
def raises(nodes, task):
    return [1 / (task.number - 2)] * len(nodes)


@schedlab.policy
def nan(nodes, task):
    return nodes.cpu * np.nan


@schedlab.policy
def short(nodes, task):
    return nodes.cpu[1:]


@schedlab.policy
def dies(nodes, task):
    os._exit(7)


@schedlab.policy
def wasteful(nodes, task):
    return np.ones(1_000_000)[: len(nodes)]
"""


def test_a_failing_plugin_fails_its_own_trials_alone(project):
    (project / "mine.py").write_text(PLUGINS)
    options = ["--set", "policies=raises,dies,lrp,nan,short,emptiest", "--jobs", 2, "--no-report"]
    ended = call(*SCHEDLAB, "run", "small.yaml", "--plugin", "mine.py", *options)
    assert ended.status == 1
    assert "Traceback" not in ended.err
    assert "mine.py, line 15: return [1 / (task.number - 2)] * len(nodes)" in ended.err
    assert "4 of 6 trials failed" in ended.err
    assert "lrp and emptiest placed every task alike" in ended.out
    results = schedlab.Results("results/small")
    assert results.summary["policy"].to_pylist() == ["lrp", "emptiest"]
    assert sorted(path.stem for path in (results.path / "tasks").iterdir()) == ["000002", "000005"]
    causes = {0: "ZeroDivisionError", 1: "status 7", 3: "mine.py, line 20", 4: "mine.py, line 25"}
    assert results.failures.keys() == causes.keys()
    assert all(cause in results.failures[trial] for trial, cause in causes.items())


def test_an_installed_plugin_needs_no_flag_and_profile_sees_what_it_allocates(project):
    site = project / "site"
    (site / "mine-1.0.dist-info").mkdir(parents=True)
    (site / "mine-1.0.dist-info/METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (site / "mine-1.0.dist-info/entry_points.txt").write_text("[schedlab.plugins]\nmine = mine\n")
    (site / "mine.py").write_text(PLUGINS)
    listed = call(*SCHEDLAB, "policies", "--json", PYTHONPATH=site)
    assert "emptiest" in [each["name"] for each in json.loads(listed.out)]
    options = ["--set", "policies=lrp,emptiest,wasteful", "--no-report", "--profile"]
    ended = call(*SCHEDLAB, "run", "small.yaml", *options, PYTHONPATH=site)
    assert ended.status == 0, ended.err
    built_in, plugin, _ = read_rows("results/small/summary.csv")
    assert plugin["digest"] == built_in["digest"]
    lrp, emptiest, wasteful = (
        float(row["allocated_bytes_per_decision"]) for row in read_rows("results/small/profile.csv")
    )
    assert 0 == lrp < emptiest < 100_000
    assert 8_000_000 <= wasteful < 8_100_000


# `meets` waits until a second process calls it too, so the test needs another to take part.
SCRIPT = """\
import os, pathlib, threading, time
import schedlab

print("started")
SIGN = -1


@schedlab.policy
def meets(nodes, task):
    pathlib.Path(f"{os.getpid()}.pid").touch()
    while len(list(pathlib.Path().glob("*.pid"))) < 2:
        time.sleep(0.05)
    return SIGN * (nodes.cpu_util + nodes.memory_util)


@schedlab.queue_order
def earliest(task):
    return task.number


changes = {"policies": "meets,lrp", "seeds": 2, "scheduling.order": "earliest"}
results = schedlab.run("small.yaml", overrides=changes, jobs=2)
print(results.summary.num_rows, len(set(results.summary["digest"].to_pylist())))

lock = threading.Lock()  # cannot be sent to another process


@schedlab.policy
def meets(nodes, task):
    with lock:
        time.sleep(0.15)
        return nodes.undefined if task.number == 4 else nodes.cpu


try:
    schedlab.run("small.yaml", overrides=changes, jobs=2)
except schedlab.TrialError as error:
    print(error)
"""


def check_script(printed):
    started, counts, error = printed.splitlines()
    assert (started, counts) == ("started", "4 1")
    assert error.startswith("2 of 4 trials failed")
    assert "line 32: return nodes.undefined if" in error


def test_a_script_needs_no_main_guard_and_its_plugins_reach_other_processes(project):
    (project / "script.py").write_text(SCRIPT)
    ended = call(sys.executable, "script.py")
    assert ended.status == 0, ended.err
    check_script(ended.out)


def test_so_do_those_of_a_notebook(project, monkeypatch):
    from jupyter_client.manager import start_new_kernel

    monkeypatch.setenv("IPYTHONDIR", str(project / "ipython"))
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(project / "jupyter"))
    kernel, client = start_new_kernel(startup_timeout=120)
    said = []
    try:
        reply = client.execute_interactive(SCRIPT, output_hook=said.append, timeout=300)
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok", reply["content"]
    check_script("".join(each["content"].get("text", "") for each in said))
