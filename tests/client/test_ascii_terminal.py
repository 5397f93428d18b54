"""Commands in a locale, or on a terminal, that has only ASCII."""

import sys

import pytest

import schedlab
from schedlab._cli.main import COMMANDS
from tests.support.command import SCHEDLAB, call

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
FILES = {
    "tâches.csv": "task,submit_s,duration_s,cpu,memory_mib,queue\nté,0,60,1,1,研究\nb,0,60,1,1,q\n",
    "nœuds.csv": "node,cpu,memory_mib,labels\nnœud,1,100,zoné\n",
    "étude.yaml": "cluster: {file: nœuds.csv}\nworkload: {file: tâches.csv}\npolicies: [lrp]\n",
    "plüg.py": "import schedlab\n@schedlab.policy\ndef bad(nodes, task):\n    raise OSError('é')\n",
}


@pytest.fixture
def command(project):
    """Gives all that it printed."""
    for name, text in FILES.items():
        (project / name).write_text(text, encoding="utf-8")

    def command(line, status=0, variables=ASCII_LOCALE):
        ended = call(*SCHEDLAB, *line.split(), **variables)
        assert (ended.status, "Traceback" in ended.err) == (status, False), ended.err
        return ended.out + ended.err

    return command


@pytest.mark.parametrize("variables", [ASCII_LOCALE, {"PYTHONIOENCODING": "ascii"}])
def test_a_run_prints_its_table(command, variables):
    line = "run small.yaml --jobs 1 --no-report --set seeds=3 --set workload.jitter_s=9"
    printed = command(line, variables=variables)
    assert printed.isascii()
    assert "\\" not in printed
    assert all(words in printed for words in ("best-fit", " +- ", "Results: results/small"))


def test_names_that_are_not_ascii_work_in_files_paths_and_arguments(command):
    assert "results/\\xe9tude" in command("run étude.yaml --jobs 2 --set seeds=2 --no-report")
    assert set(schedlab.Results("results/étude").queues["queue"].to_pylist()) == {"研究", "q"}
    assert "it started at once" in command("explain results/étude --task té")
    assert "never fit: 0" in command("inspect tâches.csv --cluster nœuds.csv")
    command("init --nodes nœuds.csv --tasks tâches.csv")
    command("validate experiment.yaml")


def test_errors_keep_their_messages_and_statuses(command):
    assert "no such file" in command("run nöne", status=2)
    assert "No such command" in command("nöne", status=2)
    failing = "run étude.yaml --plugin plüg.py --set policies=bad --no-report"
    assert "OSError: \\xe9" in command(failing, status=1)


def test_a_path_that_is_no_text_is_an_error(command):
    assert "cannot be spelt" in command("run small.yaml --jobs 1 --out \udcff", status=2)


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_help(command, name):
    assert "Usage: schedlab" in command(f"{name} --help")


def test_python_may_be_told_to_keep_out_of_utf8_mode():
    ended = call(sys.executable, "-X", "utf8=0", "-m", "schedlab", "--version", **ASCII_LOCALE)
    assert ended.out.startswith("schedlab ")
