"""schedlab as users install it: into a clean environment, and run far from the checkout."""

import csv
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import schedlab
from tests.support.programs import ROOT, TOOLS, unavailable

pytestmark = [pytest.mark.long, pytest.mark.timeout(1200)]

UV = Path(sys.executable).with_name("uv")
PINS = ["--constraint", ROOT / "constraints.txt"]
NEWER_PYTHON = "3.13"


def run(*command, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=cwd, env=environment | variables, capture_output=True, text=True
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


def check_installation(folder, digests, compiles=True):
    programs = folder / "env/bin"
    cache = {"SCHEDLAB_CACHE_DIR": str(folder / "cache")} if compiles else {}
    example = ["run", "quickstart", "--out", "out"]
    printed = run(programs / "schedlab", *example, cwd=folder, **cache)
    with (folder / "out/summary.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["digest"] for row in rows] == digests
    assert all(row["policy"] in printed for row in rows)
    assert (folder / "out/report.html").is_file()

    for service in "gateway", "simulator", "scheduler", "metrics":
        assert "--nats-url" in run(programs / f"schedlab-{service}", "--help", cwd=folder)
    run(programs / "schedlab-gateway", "migrate", "--database-url=sqlite:///new.db", cwd=folder)


def install_with_uv(folder, python, *arguments):
    run(UV, "venv", "--python", python, "env", cwd=folder)
    run(UV, "pip", "install", "--python", "env", *arguments, cwd=folder)


def test_wheel_holds_every_file_of_the_packages(wheel):
    tracked = run("git", "ls-files", "libs", "services", cwd=ROOT).split()
    with zipfile.ZipFile(wheel) as archive:
        assert {path.split("/", 2)[2] for path in tracked} - set(archive.namelist()) == set()


def test_pip_install_from_a_git_url_runs_the_default_example(tmp_path, digests):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    run("env/bin/pip", "install", "--no-compile", *PINS, f"git+{ROOT.as_uri()}", cwd=tmp_path)
    # The same sources, Python and libraries have compiled the kernels that the other tests use.
    check_installation(tmp_path, digests, compiles=False)


def test_wheel_runs_the_default_example_on_the_oldest_libraries_that_it_allows(
    tmp_path, wheel, digests
):
    libraries = ["--resolution=lowest-direct", "--requirement", ROOT / "pyproject.toml"]
    install_with_uv(tmp_path, sys.executable, *libraries, wheel)
    check_installation(tmp_path, digests)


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
