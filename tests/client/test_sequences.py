"""What one run keeps for the next: parsed files and processes, and never a stale result."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import schedlab
from schedlab._api.run import _local_runner
from schedlab_core.experiment import input_files
from schedlab_core.memory import VARIABLE
from tests.support.command import call


@pytest.fixture
def parsed(project, monkeypatch):
    """The names of the files that this process parses."""
    names, read_trace = [], input_files.read_trace

    def recorded(path, options, name, *others):
        names.append(name)
        return read_trace(path, options, name, *others)

    _local_runner().close()
    monkeypatch.setattr(input_files, "read_trace", recorded)
    return names


def durations(**arguments):
    results = schedlab.run("small.yaml", **({"jobs": 1} | arguments))
    return results.table("tasks", 0)["duration_s"].to_pylist()


def test_a_file_is_parsed_once_and_again_when_its_content_changes(project, parsed):
    tasks = project / "tasks.csv"
    assert durations() == durations(overrides={"workload.load": 2}) == [100, 100, 50, 50, 50]
    assert len(durations(overrides={"workload.window.to_s": 15})) == 3
    assert parsed == ["nodes.csv", "tasks.csv"]
    before = tasks.stat()
    tasks.write_text(tasks.read_text().replace("a,0,100", "a,0,700"))
    os.utime(tasks, ns=(before.st_atime_ns, before.st_mtime_ns))  # only the content tells
    assert durations()[0] == durations(overrides={"workload.window.to_s": 15})[0] == 700
    assert parsed == ["nodes.csv", "tasks.csv", "tasks.csv"]


def test_so_is_a_table(parsed):
    for duration in (5, 5, 6):
        row = {"task": "a", "submit_s": 0, "duration_s": duration, "cpu": 1, "memory_mib": 1}
        assert durations(tasks=[row]) == [duration]
    assert parsed.count("tasks.parquet") == 2


def test_a_file_that_changes_while_it_is_read_is_not_kept(project, parsed, monkeypatch):
    tasks, read_trace = project / "tasks.csv", input_files.read_trace
    original = tasks.read_text()

    def meddle(path, options, name, *others):
        if name == "tasks.csv":
            tasks.write_text(original.replace("a,0,100", "a,0,7"))
        return read_trace(path, options, name, *others)

    with monkeypatch.context() as meddling:
        meddling.setattr(input_files, "read_trace", meddle)
        assert durations()[0] == 7
    tasks.write_text(original)
    assert durations()[0] == 100


def test_a_file_that_later_runs_do_not_use_is_let_go(project, parsed):
    (project / "other.csv").write_text((project / "tasks.csv").read_text())
    for tasks in (None, "other.csv", None, *["other.csv"] * 3, None):
        durations(tasks=tasks)
    assert parsed == ["nodes.csv", "tasks.csv", "other.csv", "tasks.csv"]


def test_a_kept_file_is_refused_under_a_limit_that_reading_it_would_pass(project, monkeypatch):
    rows = "".join(f"t{number},{number},1,1,1\n" for number in range(20_000))
    (project / "tasks.csv").write_text(f"task,submit_s,duration_s,cpu,memory_mib\n{rows}")
    durations(overrides={"workload.tasks": 3})
    monkeypatch.setenv(VARIABLE, "3")
    with pytest.raises(schedlab.InputError, match=r"tasks\.csv: reading it"):
        durations(overrides={"workload.tasks": 3})


def test_threads_may_run_at_once(project):
    def digest(load):
        results = schedlab.run("small.yaml", overrides={"workload.load": load})
        return results.summary["digest"].to_pylist()

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(digest, (1, 2, 3))) == list(map(digest, (1, 2, 3)))


START = """\
import os, pathlib, sys, psutil, schedlab

def children():
    found = psutil.Process().children()
    return {each.pid for each in found if "resource_tracker" not in " ".join(each.cmdline())}

def digests(**arguments):
    return schedlab.run("small.yaml", **({"jobs": 2} | arguments)).summary["digest"].to_pylist()
"""


def script(text):
    """The command that runs it, after START."""
    Path("script.py").write_text(START + text)
    return sys.executable, "script.py"


FORKS = """
import multiprocessing
reading, writing = os.pipe()
first, pids = digests(), children()
assert len(pids) == 2 and not multiprocessing.active_children()
os.close(writing)
assert os.read(reading, 1) == b""  # no fork holds the other end open

faster = {"workload.load": 3, "policies": "bra,lrp"}
assert digests(overrides=faster) == digests(overrides=faster, jobs=1) != first == digests()
assert children() == pids

psutil.Process(min(pids)).kill()
assert digests() == first
tasks = pathlib.Path("tasks.csv")
tasks.write_text(tasks.read_text().replace("a,0,100", "a,0,700"))
assert digests() == digests(jobs=1) != first

pids = children()
other = multiprocessing.get_context("fork").Process(target=digests)
other.start()
other.join()
assert other.exitcode == 0 and digests() and children() == pids
print(*pids)
"""


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_processes_start_once_and_end_with_the_program(project):
    ended = call(*script(FORKS))
    assert (ended.status, ended.err) == (0, "")
    assert [is_gone(int(pid)) for pid in ended.out.split()] == [True, True]


ENDINGS = """
import time
from schedlab._local import runner, serving

def interrupt(*_):
    raise KeyboardInterrupt

digests()
check_run, runner.check_run = runner.check_run, interrupt
try:
    digests()
except KeyboardInterrupt:
    runner.check_run = check_run
    print("interrupted", len(children()))

digests()
os.environ["SCHEDLAB_MAX_TRIAL_MIB"] = "4"
digests(overrides={"workload": {"arrivals": "burst", "tasks": 1000, "file": "tasks.csv"}})
print("large", len(children()))

serving.IDLE_S = 0.01
digests()
while any(each.status() != psutil.STATUS_ZOMBIE for each in psutil.Process().children()):
    time.sleep(0.01)
print("idle", len(digests()))
"""


@pytest.mark.long
def test_an_interrupt_a_large_trial_and_idleness_end_them(project):
    ended = call(*script(ENDINGS))
    assert ended == (0, "interrupted 0\nlarge 0\nidle 2\n", "")


@pytest.mark.long
def test_so_does_the_death_of_the_program(project):
    command = script("digests(); print(*children(), flush=True); input()")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as program:
        pids = list(map(int, program.stdout.readline().split()))
        program.kill()
    assert len(pids) == 2
    while not all(map(is_gone, pids)):
        time.sleep(0.05)


# With a plugin's file, the program runs no trial itself, so each plugin must reach a process.
PLUGINS = """
FILE = '''
import pathlib, schedlab, helper
SIGN = int(pathlib.Path("sign").read_text()) * helper.SIGN * %d
@schedlab.policy
def %s(nodes, task):
    pathlib.Path("%%d.pid" %% __import__("os").getpid()).touch()
    return SIGN * (nodes.cpu_util + nodes.memory_util)
'''
def write(file=1, data=1, helper=1, name="mine", to="mine.py"):
    pathlib.Path(to).write_text(FILE % (file, name))
    pathlib.Path("sign").write_text(str(data))
    pathlib.Path("helper.py").write_text(f"SIGN = {helper}")

def spreads(file="mine.py"):
    mine, lrp = digests(plugins=file, overrides={"policies": "mine,lrp", "cluster": WIDE})
    return mine == lrp

WIDE = {"pools": [{"count": 2, "cpu": 32, "memory_mib": 8192, "gpus": 8}]}
write()
seen, pids = [spreads()], children()
for change in ("file", "data", "helper"):
    write(**{change: -1})
    seen.append(spreads())
    write()
    seen.append(spreads())
write(file=-1, to="other.py")
seen += [spreads("other.py"), spreads()]
assert seen == [False, True] * 4 + [False], seen

def starts(**changes):
    results = schedlab.run("small.yaml", overrides=changes, jobs=2, plugins="mine.py")
    return results.table("tasks", 1)["start_s"].to_pylist()

ONE = {"pools": [{"count": 1, "cpu": 8, "gpus": 2}]}
for sign in (1, -1):
    @schedlab.queue_order
    def by_number(task):
        return sign * task.number

    @schedlab.scheduler
    def in_turn(cluster):
        assert os.getpid() in pids
        if len(cluster.tasks) and not cluster.tasks.running.any():
            cluster.run_in_order([0 if sign > 0 else len(cluster.tasks) - 1])

    _, _, c, _, e = starts(cluster=ONE, **{"scheduling.order": "by_number"})
    a, b, *_ = starts(cluster=ONE, schedulers=["in_turn"])
    assert (c < e) == (a < b) == (sign > 0)
assert children() == pids >= {int(each.stem) for each in pathlib.Path().glob("*.pid")}

write(name="renamed")
try:
    spreads()
except schedlab.InputError as error:
    print(error)
"""


@pytest.mark.long
def test_warm_processes_get_each_plugin_as_it_is_now(project):
    ended = call(*script(PLUGINS), PYTHONDONTWRITEBYTECODE=1)
    assert ended.status == 0, ended.err
    assert "there is no policy 'mine'" in ended.out


SHORT_RUNS = """
import grpc  # so no fork
from schedlab._api.run import _local_runner
first, pids = digests(), set()
while not any(each.has_worked for each in _local_runner().idle._processes):
    assert digests() == first
    pids |= children()
assert len(pids) == 1
assert children() == pids
"""


@pytest.mark.long
def test_runs_too_short_to_wait_for_an_interpreter_start_one_for_later_runs(project):
    assert call(*script(SHORT_RUNS)) == (0, "", "")
