import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.programs import search_path, unavailable

TASKS = """\
task,submit_s,duration_s,cpu,memory_mib,gpus,queue
a,0,100,4,1024,1,research
b,0,100,4,1024,1,research
c,10,50,8,1024,2,product
d,20,50,2,1024,0.5,product
e,30,50,8,1024,2,product
"""
NODES = """\
node,cpu,memory_mib,gpus,gpu_model
n0,8,8192,2,A100
n1,8,16384,2,A100
"""
EXPERIMENT = """\
cluster:
  file: nodes.csv
workload:
  file: tasks.csv
policies: [lrp, best-fit]
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working folder, with small.yaml and its two input files."""
    folder = tmp_path / "project"
    folder.mkdir()
    for name, text in {"small.yaml": EXPERIMENT, "nodes.csv": NODES, "tasks.csv": TASKS}.items():
        (folder / name).write_text(text)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    # Of a module alone: while Playwright is open, its event loop keeps asyncio tests from running.
    chromium = shutil.which("chromium", path=search_path())
    if chromium is None:
        unavailable("chromium is not installed; docs/development.md says how to get it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
