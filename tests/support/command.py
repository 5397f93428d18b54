"""Running the `schedlab` command, in this process or in one of its own."""

import csv
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path
from typer.testing import CliRunner

from schedlab._cli.main import app

SCHEDLAB = (sys.executable, "-m", "schedlab")


class Ended(NamedTuple):
    status: int
    out: str
    err: str


def invoke(*arguments):
    """In this process, which saves the imports."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return Ended(result.exit_code, result.stdout, result.stderr)


def call(*command, cwd=None, **variables):
    """Any command, in a process of its own."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True
    )
    return Ended(done.returncode, done.stdout, done.stderr)


def read_rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def fetched_cache(folder, test_data):
    """Make `folder` a SCHEDLAB_CACHE_DIR that has openb, and shares the usual one's kernels."""
    kernels = Path(os.environ.get("SCHEDLAB_CACHE_DIR") or user_cache_path("schedlab"), "kernels")
    kernels.mkdir(parents=True, exist_ok=True)
    (folder / "datasets").mkdir(parents=True)
    (folder / "kernels").symlink_to(kernels.resolve())
    (folder / "datasets/openb").symlink_to(test_data / "openb")
    return folder
