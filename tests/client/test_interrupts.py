"""A signal stops a run in the middle of a window that would take many minutes."""

import _thread
import ctypes
import json
import operator
import signal
import subprocess
import sys
from functools import partial

import pytest

from schedlab_core.compiled import Hook
from schedlab_core.compiled.stopping import FAILED
from tests.support.neighbours import huge_gangs, wait_until_computing

IN_PYTHON = """
import sys, schedlab
try:
    schedlab.run(sys.argv[1], out=sys.argv[2], jobs=1)
except KeyboardInterrupt:
    small = {"seeds": 1, "policies": ["lrp"]}
    print("interrupted", len(schedlab.run("quickstart", overrides=small, report=False).summary))
"""
ENDLESS = """
import schedlab

@schedlab.policy(compiled=True)
def endless(node, task):
    score = 0.0
    while score >= 0:
        score = (score + 1) % 7
    return score
"""


def interrupted(tmp_path, number, *command, cpu_s=4):
    (tmp_path / "gangs.json").write_text(json.dumps(huge_gangs(seeds=2)))
    with subprocess.Popen(
        [sys.executable, *command],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            wait_until_computing(process.pid, cpu_s)
            process.send_signal(number)
            out, error = process.communicate(timeout=30)
        finally:
            process.kill()
    assert "Traceback" not in error
    return process.returncode, out


def test_the_command_stops_and_leaves_no_folder(tmp_path):
    command = ("-m", "schedlab", "run", "gangs.json", "--jobs", "1", "--out", "out")
    status, _ = interrupted(tmp_path, signal.SIGTERM, *command)
    assert status == 130
    assert [path.name for path in tmp_path.iterdir()] == ["gangs.json"]


def test_python_gets_its_keyboard_interrupt_and_can_go_on(tmp_path):
    ended = interrupted(tmp_path, signal.SIGINT, "-c", IN_PYTHON, "gangs.json", "out")
    assert ended == (0, "interrupted 1\n")


@pytest.mark.long
def test_a_compiled_plugin_that_never_returns_is_stopped(tmp_path):
    (tmp_path / "endless.py").write_text(ENDLESS)
    command = ("-m", "schedlab", "run", "gangs.json", "--plugin", "endless.py")
    one_trial = ("--set", "policies=[endless]", "--set", "seeds=1")
    assert interrupted(tmp_path, signal.SIGINT, *command, *one_trial, cpu_s=8)[0] == 130


def test_a_ctrl_c_that_is_pending_when_a_kernel_calls_a_plugin_is_kept():
    errors = []
    hook = Hook.of_python(lambda: 0, errors)
    from_a_kernel = partial(ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(hook.function), None)
    _, outcome = map(operator.call, (_thread.interrupt_main, from_a_kernel))  # no bytecode between
    assert (outcome, [type(error) for error in errors]) == (FAILED, [KeyboardInterrupt])
