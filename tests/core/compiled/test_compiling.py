import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import schedlab_core
from tests.support.programs import ROOT

SCORE = """
import sys
from schedlab_core.policies.bra import score_bra
score_bra.compile()
print("compiled" if "numba" in sys.modules else "loaded")
"""


def python(*arguments, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    ended = subprocess.run(
        [sys.executable, *arguments], env=environment, cwd=ROOT, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout.strip()


def test_a_kernel_compiles_again_only_if_its_sources_change_or_its_file_is_damaged(tmp_path):
    core = shutil.copytree(Path(schedlab_core.__file__).parent, tmp_path / "schedlab_core")

    def outcome():
        return python("-c", SCORE, PYTHONPATH=tmp_path, SCHEDLAB_CACHE_DIR=tmp_path / "cache")

    def edit(name):
        with (core / name).open("a") as file:
            file.write("# changed\n")

    assert outcome() == "compiled"
    edit("policies/lrp.py")
    assert outcome() == "loaded"
    (stored,) = (tmp_path / "cache/kernels").glob("*.bin")
    stored.write_bytes(stored.read_bytes()[:-1])
    assert outcome() == "compiled"
    edit("model/cluster.py")  # which holds a kernel that it calls
    assert outcome() == "compiled"


IMPORTS = {
    "from schedlab_core.model import answer": "answer.VALUE",
    "from schedlab_core.model import (\n    fit,  # (unused)\n    answer as a,\n)": "a.VALUE",
    "import schedlab_core.model.answer": "schedlab_core.model.answer.VALUE",
    "from ..model.answer import VALUE": "VALUE",
    "from . import relay": "relay.value()",
}
ASKING = """
from schedlab_core.compiled import Hook, entry
{statement}


_VALUE = {value}


@entry
def ask(hook: Hook) -> int:
    return _VALUE
"""
RELAY = "def value():\n    from ..model import answer\n\n    return answer.VALUE\n"


def test_a_kernel_sees_a_change_in_a_module_however_it_is_imported(tmp_path):
    core = shutil.copytree(Path(schedlab_core.__file__).parent, tmp_path / "schedlab_core")
    (core / "policies/relay.py").write_text(RELAY)
    script = "from schedlab_core.compiled import Hook\n"
    for number, (statement, value) in enumerate(IMPORTS.items()):
        source = ASKING.format(statement=statement, value=value)
        (core / f"policies/asking{number}.py").write_text(source)
        script += f"from schedlab_core.policies.asking{number} import ask\n"
        script += "print(ask(Hook.unused()))\n"
    for value in "1", "22":
        (core / "model/answer.py").write_text(f"VALUE = {value}\n")
        printed = python("-c", script, PYTHONPATH=tmp_path, SCHEDLAB_CACHE_DIR=tmp_path / "cache")
        assert printed.split() == [value] * len(IMPORTS)


def test_kernels_are_cached_without_fcntl(tmp_path):
    script = f"import sys; sys.modules['fcntl'] = None{SCORE}"
    outcomes = [python("-c", script, SCHEDLAB_CACHE_DIR=tmp_path) for _ in range(2)]
    assert outcomes == ["compiled", "loaded"]


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert python("-c", SCORE, SCHEDLAB_CACHE_DIR=tmp_path / "file") == "compiled"


def test_every_kernel_loads_without_numba():
    python("-m", "schedlab_core.warm_up")
    check = "import runpy, sys; runpy.run_module('schedlab_core.warm_up', run_name='__main__');"
    check += "from schedlab_core import warm_up; warm_up.compile_kernels(warm_up.EVERYTHING);"
    assert python("-c", check + "print('numba' in sys.modules)") == "False"


@pytest.mark.long
def test_scenarios_pass_as_plain_python():
    scenarios = ["engine", "scheduling/test_queue.py", "scheduling/test_preemption.py"]
    scenarios += ["policies/test_baselines.py", "results/test_measures.py"]
    paths = [f"tests/core/{name}" for name in scenarios]
    printed = python("-m", "pytest", "-q", "-p", "no:cacheprovider", *paths, NUMBA_DISABLE_JIT=1)
    assert " passed" in printed
