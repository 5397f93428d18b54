"""`schedlab report`, and the files that it may and may not replace."""

import shutil

import pytest

import schedlab
from tests.support.command import invoke

EXPERIMENT = {
    "cluster": {"pools": [{"count": 1, "cpu": 4, "memory_mib": 1024}]},
    "workload": {
        "mix": [{"weight": 1, "cpu": 1, "memory_mib": 1, "duration_s": "10m"}],
        "arrivals": "burst",
        "tasks": 1,
    },
    "policies": ["lrp", "bra"],
    "sweep": {"model.decision_delay_s": ["1m", "2m"]},
}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return schedlab.run(EXPERIMENT, out=tmp_path_factory.mktemp("report") / "out").path


@pytest.fixture
def folder(written, tmp_path):
    return shutil.copytree(written, tmp_path / "copy")


def report_files(folder):
    paths = [folder / "report.html", *(folder / "figures").iterdir()]
    return {path.name: path.read_bytes() for path in paths}


def test_it_writes_the_same_files_as_the_run_did(folder, written):
    shutil.rmtree(folder / "figures")
    (folder / "report.html").unlink()
    assert invoke("report", folder) == (0, f"{folder / 'report.html'}\n", "")
    assert report_files(folder) == report_files(written)


def test_its_choices_are_on_the_page_and_a_run_may_still_replace_the_folder(folder):
    choices = ["--baseline", "bra", "--at", "model.decision_delay_s=1m"]
    assert invoke("report", folder, *choices).status == 0
    page = (folder / "report.html").read_text()
    assert "Difference from bra" in page
    assert "At model.decision_delay_s = 1 min:" in page
    assert f"schedlab report ../again {' '.join(choices)}" in page
    assert invoke("run", folder, "--out", folder, "--no-report").status == 0


def test_a_bad_choice_leaves_the_report_as_it_was(folder, written):
    status, _, message = invoke("report", folder, "--baseline", "lpr")
    assert (status, report_files(folder)) == (2, report_files(written))
    assert "did you mean 'lrp'" in message


def test_it_replaces_no_file_of_the_users(tmp_path):
    folder = schedlab.run(EXPERIMENT, out=tmp_path / "out", report=False).path
    (folder / "report.html").write_text("mine")
    status, _, message = invoke("report", folder)
    assert (status, (folder / "report.html").read_text()) == (2, "mine")
    assert "report.html: schedlab did not write this" in message
