import shutil

import pytest

from tests.support.programs import ROOT


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The tutorial's recording with its first 120 jobs, as `site` in the working folder."""
    folder = shutil.copytree(ROOT / "examples/slurm/site", tmp_path / "site")
    lines = (folder / "jobs.txt").read_text().splitlines(keepends=True)
    (folder / "jobs.txt").write_text("".join(lines[:121]))
    monkeypatch.chdir(tmp_path)
    return folder
