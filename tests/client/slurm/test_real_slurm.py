"""`collect`, `init` and `run` against a real Slurm."""

import os
import re
import stat
import time
from pathlib import Path
from typing import NamedTuple

import pytest

import schedlab
from tests.support.command import SCHEDLAB, invoke
from tests.support.real_slurm import real_slurm

pytestmark = pytest.mark.long

FILES = {
    *("jobs.txt", "nodes.txt", "config.txt", "partitions.txt", "reservations.txt"),
    *("qos.txt", "assoc.txt", "shares.txt"),
}
PLANTED = (
    *("quokka", "zibeline", "marmalade", "umbrella", "tapioca", "observatory", "walnut"),
    *("xylophone", "gazebo", "pumpernickel", "flamingo", "accordion", "40000", "/run/lab"),
)
"""A part of each login, account, job name, comment, path and so on."""
SETTINGS = """
PriorityType=priority/multifactor
PriorityWeightFairshare=1000
PriorityWeightQOS=10000
PrivateData=jobs,usage
SchedulerParameters=batch_sched_delay=0
Licenses=walnut:2
Prolog=/run/lab/walnut.sh
PartitionName=batch Nodes=ALL Default=YES MaxTime=60
PartitionName=zibeline Nodes=zibeline01 AllowAccounts=tapioca PriorityTier=2
"""
WORK = "until [ -e done ]; do sleep 0.2; done # -t /home/gazebo"
JOBS = (
    # The third is held by its account's limit, with a node free, and the fourth by the first.
    ("quokka7", "-J", "xylophone|a\nb", "--gres=gpu:2", "--comment=gazebo", "-w", "gpu01"),
    ("quokka7", "-J", "xylophone", "--gres=gpu:a100:2", "-x", "zibeline01", "--wckey=flamingo"),
    ("quokka7", "-A", "Marmalade", "--gres=gpu:1", "--mail-user=quokka7@accordion.example"),
    ("zibeline", "-d", "afterok:1", "-p", "zibeline", "-q", "tapioca_high", "-C", "zibeline|fast"),
)


class Job(NamedTuple):
    start_s: float
    finish_s: float
    recorded_wait_s: float


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "walnut.sh").write_text("#!/bin/sh\n")
    (folder / "walnut.sh").chmod(0o755)
    with real_slurm(
        folder,
        cluster="observatory",
        users=("quokka7", "zibeline"),
        nodes={"gpu01": "fast", "zibeline01": "zibeline"},
        settings=SETTINGS,
        database_settings="PrivateData=jobs,users\n",
    ) as slurm:
        slurm.manage(
            "add qos tapioca_high Priority=10",
            "add account umbrella Fairshare=3",
            "add account marmalade Parent=umbrella GrpTRES=gres/gpu=4",
            "add account tapioca QOS=normal,tapioca_high",
            "add user quokka7 Account=marmalade",
            "add user zibeline Account=tapioca",
        )
        slurm.until(lambda said: "zibeline" in said, "sshare", "--all")
        reserve = ("scontrol", "create", "reservation", "Users=quokka7", "Nodes=zibeline01")
        slurm.check(*reserve, "Reservation=pumpernickel-past", "StartTime=now", "Duration=10")
        slurm.check(*reserve, "Reservation=pumpernickel", "StartTime=now+1days", "Duration=10")
        time.sleep(1.1)  # one that lasts no time is not recorded
        slurm.check("scontrol", "delete", "Reservation=pumpernickel-past")
        batch = ("sbatch", "--time=10", "--mem=1G", "--output=/dev/null")
        began = time.monotonic()
        for user, *options in JOBS:
            slurm.check(*batch, *options, "--wrap", WORK, user=user)
        submitting_s = time.monotonic() - began
        slurm.until(lambda said: said.count("RUNNING") == 2, "squeue", "--format=%T")
        time.sleep(submitting_s + 3)  # so that in a simulation too, all four meet
        slurm.check("touch", "done")
        slurm.check(*batch, "--begin=now+1hour", "--wrap", "true", user="quokka7")
        slurm.check("scancel", len(JOBS) + 1, user="quokka7")
        states = ("sacct", "--allusers", "--allocations", "--noheader", "--format=State")
        slurm.until(lambda said: said.count("COMPLETED") == len(JOBS), *states)
        slurm.check("scontrol", "update", "Node=gpu01", "State=drain", "Reason=accordion Weight=9")
        yield slurm


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def collect(slurm, *options, **how):
    arguments = ("collect", "slurm", "--from", "now-1hours", *options)
    return slurm.call(*SCHEDLAB, *arguments, cwd=Path.cwd(), **how)


def run_script(slurm, out, **how):
    printed = invoke("collect", "slurm", "--from", "now-1hours", "--out", out, "--script")
    Path("export.sh").write_text(printed.out)
    return slurm.call("/bin/sh", "export.sh", cwd=Path.cwd(), **how)


def by_schedlab(slurm, out, **how):
    return collect(slurm, "--out", out, **how)


either_way = pytest.mark.parametrize("export", [by_schedlab, run_script])


def simulated(folder):
    """Each job, by its id."""
    ended = invoke("init", folder, "--out", f"{folder}.yaml")
    assert ended.status == 0, ended.err
    settings = ("--set", "seeds=1", "--set", "workload.jitter_s=0", "--no-report", "--jobs", 1)
    ended = invoke("run", f"{folder}.yaml", "--out", f"{folder}-results", *settings)
    assert ended.status == 0, ended.err
    tasks = schedlab.Results(f"{folder}-results").table("tasks", 0).to_pylist()
    return {task["task"]: Job(*(task[key] for key in Job._fields)) for task in tasks}


def first_end(jobs):
    return min(jobs["1"].finish_s, jobs["2"].finish_s)


def without_sacctmgr(slurm):
    """A PATH with every other command."""
    links = "mkdir bin && ln -s /usr/bin/* bin && rm bin/sacctmgr"
    slurm.check("sh", "-c", links, cwd=Path.cwd())
    return Path("bin").resolve()


@either_way
def test_collect_init_and_run(slurm, export):
    out = "it's $(here)"
    ended = export(slurm, out)
    assert (ended.status, ended.err) == (0, "")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in Path(out).iterdir()}
    assert modes == dict.fromkeys(FILES, 0o600)
    assert stat.S_IMODE(Path(out).stat().st_mode) == 0o700
    assert re.match(r"# [-\d]+T[\d:]+\+0530\nAccount\|", Path(out, "shares.txt").read_text())
    reserved = re.findall(r"ReservationName=(\S+)", Path(out, "reservations.txt").read_text())
    assert reserved == ["pumpernickel-past", "pumpernickel"]

    jobs = simulated(out)
    assert set(jobs) == {"1", "2", "3", "4"}
    assert jobs["3"].recorded_wait_s >= 3, "Slurm itself did not hold it"
    assert jobs["3"].start_s >= first_end(jobs)
    assert jobs["4"].start_s >= jobs["1"].finish_s

    before = Path(out, "jobs.txt").read_bytes()
    again = export(slurm, out)
    assert again.status != 0
    assert "already exists" in again.err
    assert Path(out, "jobs.txt").read_bytes() == before


def test_no_name_survives_anonymizing_and_no_start_moves(slurm):
    assert run_script(slurm, "raw").status == 0
    raw = "".join(path.read_text() for path in Path("raw").iterdir()).lower()
    assert [name for name in PLANTED if name not in raw] == []
    ended = collect(slurm, "--out", "direct", "--anonymize")
    assert (ended.status, ended.err) == (0, "")
    assert invoke("collect", "anonymize", "raw", "--out", "copy").status == 0
    for folder in ("direct", "copy"):
        assert set(os.listdir(folder)) == FILES
        text = "".join(path.read_text() for path in Path(folder).iterdir()).lower()
        assert [name for name in PLANTED if name in text] == []
    assert simulated("direct") == simulated("copy") == simulated("raw")


@either_way
def test_without_sacctmgr_it_says_the_cost_and_keeps_the_rest(slurm, export):
    ended = export(slurm, "out", PATH=without_sacctmgr(slurm))
    assert ended.status == 0
    assert "sacctmgr is not on PATH. Without qos.txt, no QOS has a priority" in ended.err
    assert "Without assoc.txt, accounts have no limits" in ended.err
    assert set(os.listdir("out")) == FILES - {"qos.txt", "assoc.txt"}
    jobs = simulated("out")
    assert jobs["3"].start_s < first_end(jobs)


@either_way
def test_a_sacctmgr_that_refuses_costs_the_same(slurm, export):
    """It is the real one, for a machine whose slurm.conf names no database."""
    folder = without_sacctmgr(slurm)
    Path("other.conf").write_text("ClusterName=other\nSlurmctldHost=localhost\n")
    (folder / "sacctmgr").write_text(
        '#!/bin/sh\nSLURM_CONF=other.conf exec /usr/bin/sacctmgr "$@"\n'
    )
    (folder / "sacctmgr").chmod(0o755)
    ended = export(slurm, "out", PATH=folder)
    assert ended.status == 0
    assert re.search(r"sacctmgr failed \(.*accounting_storage.*\)\. Without assoc.txt", ended.err)
    assert set(os.listdir("out")) == FILES - {"qos.txt", "assoc.txt"}


@either_way
def test_a_user_is_told_what_private_data_hides(slurm, export):
    Path.cwd().chmod(0o777)
    ended = export(slurm, "out", user="zibeline")
    assert ended.status == 0, ended.err
    hidden = re.findall(r"PrivateData hides other users' (\w+)", ended.err)
    assert hidden == ["jobs", "associations", "usage"]
    assert "quokka7" not in Path("out/jobs.txt").read_text()


@either_way
def test_without_the_jobs_nothing_is_written(slurm, export):
    folder = without_sacctmgr(slurm)
    (folder / "sacct").unlink()
    ended = export(slurm, "out", PATH=folder)
    assert ended.status == 1
    assert "sacct is not on PATH, and nothing can be simulated without the jobs" in ended.err
    assert not Path("out").exists()
