"""schedlab as users install it: into a clean environment, and run far from the checkout."""

import csv
import html
import io
import os
import re
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest

import schedlab
from tests.support.programs import ROOT, TOOLS, program, unavailable
from tests.support.servers import wait_until
from tests.support.up import SCHEDLAB, Up
from tests.support.web import Pages

pytestmark = [pytest.mark.long, pytest.mark.timeout(1200)]

UV = Path(sys.executable).with_name("uv")
PINS = ["--constraint", ROOT / "constraints.txt"]
NEWER_PYTHON = "3.13"


@pytest.fixture(autouse=True)
def no_way_into_the_checkout(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


def run(*command, cwd, **variables):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, which must therefore be whole too."""
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--python", sys.executable, "--out-dir", folder, cwd=ROOT)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def digests(tmp_path_factory):
    results = schedlab.run("quickstart", out=tmp_path_factory.mktemp("here") / "out", report=False)
    return results.summary["digest"].to_pylist()


@pytest.fixture(scope="module")
def slurm_digests(tmp_path_factory):
    return replay_slurm(SCHEDLAB, tmp_path_factory.mktemp("slurm"))


def read_summary(results):
    with (results / "summary.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def check_installation(folder, digests, compiles=True):
    programs = folder / "env/bin"
    cache = {"SCHEDLAB_CACHE_DIR": str(folder / "cache")} if compiles else {}
    example = ["run", "quickstart", "--out", "out"]
    printed = run(programs / "schedlab", *example, cwd=folder, **cache)
    rows = read_summary(folder / "out")
    assert [row["digest"] for row in rows] == digests
    assert all(row["policy"] in printed for row in rows)
    assert (folder / "out/report.html").is_file()

    for service in "gateway", "simulator", "scheduler", "metrics":
        assert "--nats-url" in run(programs / f"schedlab-{service}", "--help", cwd=folder)
    run(programs / "schedlab-gateway", "migrate", "--database-url=sqlite:///new.db", cwd=folder)


def check_slurm_and_pages(folder, digests, slurm_digests):
    """They use the kernels of the other tests, which would take minutes to compile again."""
    command = folder / "env/bin/schedlab"
    assert replay_slurm(command, folder) == slurm_digests
    check_pages(command, digests)


def replay_slurm(command, folder):
    """Replay the tutorial's exports, and return the digests."""
    shutil.copytree(ROOT / "examples/slurm/site", folder / "site")
    run(command, "init", "site", cwd=folder)
    printed = run(command, "run", "experiment.yaml", "--out", "replay", cwd=folder)
    assert "Mean wait beside the record" in printed
    assert (folder / "replay/report.html").is_file()
    rows = read_summary(folder / "replay")
    assert {row["scheduler"] for row in rows} == {"slurm"}
    return [row["digest"] for row in rows]


def check_pages(command, digests):
    """Submit the example that the editor opens with, and read its report and results."""
    program("nats-server")
    with Up(executable=command) as up:
        pages = Pages(up.web_port)

        def fetch(path):
            answer = pages.get(path)
            assert answer.status == 200 and answer.body, (path, answer.text)
            return answer.body

        editor = fetch("/new").decode()
        static = re.findall(r'(?:href|src)="(/[^"]*\.(?:css|js))"', editor)
        assert set(static) == {"/pages.css", "/live.js", "/editor.js"}
        for path in "/", "/platform", *static:
            fetch(path)

        example = re.search("<textarea.*?>(.*)</textarea>", editor, re.DOTALL)[1]
        run_page = f"/runs/{pages.start_run(html.unescape(example))}"
        wait_until(lambda: b"results.zip" in fetch(run_page), "the run to end", 300, 0.5)
        assert b"<svg" in fetch(f"{run_page}/report.html")
        with zipfile.ZipFile(io.BytesIO(fetch(f"{run_page}/results.zip"))) as archive:
            archive.extractall(up.folder / "download")
        (results,) = (up.folder / "download").iterdir()
        assert [row["digest"] for row in read_summary(results)] == digests


def install_with_uv(folder, python, *arguments):
    run(UV, "venv", "--python", python, "env", cwd=folder)
    run(UV, "pip", "install", "--python", "env", *arguments, cwd=folder)


def test_wheel_holds_every_file_of_the_packages(wheel):
    tracked = run("git", "ls-files", "libs", "services", cwd=ROOT).split()
    with zipfile.ZipFile(wheel) as archive:
        assert {path.split("/", 2)[2] for path in tracked} - set(archive.namelist()) == set()


def test_pip_install_from_a_git_url_works(tmp_path, digests, slurm_digests):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    run("env/bin/pip", "install", "--no-compile", *PINS, f"git+{ROOT.as_uri()}", cwd=tmp_path)
    # The same sources, Python and libraries have compiled the kernels that the other tests use.
    check_installation(tmp_path, digests, compiles=False)
    check_slurm_and_pages(tmp_path, digests, slurm_digests)


def test_wheel_works_on_the_oldest_libraries_that_it_allows(
    tmp_path, wheel, digests, slurm_digests
):
    libraries = ["--resolution=lowest-direct", "--requirement", ROOT / "pyproject.toml"]
    install_with_uv(tmp_path, sys.executable, *libraries, wheel)
    check_installation(tmp_path, digests)
    # Kernels are kept by Numba's version. Every other library stays at its oldest.
    run(UV, "pip", "install", "--python", "env", f"numba=={version('numba')}", cwd=tmp_path)
    check_slurm_and_pages(tmp_path, digests, slurm_digests)


def test_wheel_runs_the_default_example_on_a_newer_python(tmp_path, wheel, digests):
    # pyenv's shims answer for a version that is not the current one only when it is named.
    find = [UV, "python", "find", "--system", "--no-python-downloads", NEWER_PYTHON]
    path = os.pathsep.join([str(TOOLS / "python/bin"), os.environ["PATH"]])  # `.ci/run` gets one
    environment = os.environ | {"PYENV_VERSION": NEWER_PYTHON, "PATH": path}
    found = subprocess.run(find, cwd=tmp_path, env=environment, capture_output=True, text=True)
    if found.returncode:
        unavailable(f"Python {NEWER_PYTHON} is not installed")
    install_with_uv(tmp_path, found.stdout.strip(), *PINS, wheel)
    check_installation(tmp_path, digests)
