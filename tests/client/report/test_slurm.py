"""What is said of trials under `slurm`: the record, fair share, lost work and `explain`."""

import re
import shutil
from datetime import datetime, timedelta

import numpy as np
import pytest

import schedlab
from schedlab._cli.explain_slurm import with_meaning
from schedlab._report import write_report
from schedlab._run.terminal import show_comparison
from schedlab_core.analysis.fair_share import courses
from schedlab_core.analysis.study import Study
from schedlab_core.results.folder import ResultsFolder
from schedlab_core.scheduling.slurm import limits
from tests.support.command import invoke

CONF = """\
SchedulerType=sched/builtin
SelectType=select/cons_tres
PriorityType=priority/multifactor
PriorityWeightFairshare=1000
PriorityDecayHalfLife=1:00:00
AccountingStorageEnforce=limits
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=n1 CPUs=8 RealMemory=64000
PartitionName=p Nodes=n1 Default=YES
PartitionName=urgent Nodes=n1 PriorityTier=2
"""
ASSOCIATIONS = """\
Account|User|ParentName|Share
root|||1
school||root|1
lab||school|3
lab|ana||1
<b>||school|1
<b>|ben||1
"""
# The job, its user, partition and state; Submit, Eligible, Start and End; its CPUs and its options.
JOBS = [
    (1, "ana", "p", "COMPLETED", (0, 0, 0, 600), 8, ""),
    (2, "ben", "p", "COMPLETED", (60, 60, 600, 1200), 8, ""),
    (3, "ben", "p", "COMPLETED", (120, 120, 1200, 1320), 4, ""),
    (4, "ana", "p", "COMPLETED", (130, 1320, 1320, 1380), 1, "--exclusive -d afterok:3"),
]
PREEMPTED = [
    (1, "ana", "p", "PREEMPTED", (0, 0, 5, 100), 8, ""),
    (1, "ana", "p", "COMPLETED", (100, 220, 400, 1000), 8, ""),
    (2, "ben", "urgent", "COMPLETED", (100, 100, 100, 400), 8, ""),
]
LIMIT = {"slurm.set.partition.p.MaxTime": 4}
SCENARIOS = {
    "chain": LIMIT,
    "today": {},
    "kill": LIMIT | {"slurm.over_time_limit": "kill"},
    "reject": LIMIT | {"slurm.over_time_limit": "reject"},
    "one-each": {"slurm.set.user.ben.MaxJobs": 1, "slurm.set.account.lab.Fairshare": 1},
}


def dump(jobs):
    yield (
        "JobID|User|Account|Partition|State|Submit|Eligible|Start|End|ElapsedRaw|TimelimitRaw"
        "|ReqTRES|AllocTRES|SubmitLine"
    )
    for job, user, partition, state, times, cpus, options in jobs:
        dates = [(datetime(2025, 3, 1) + timedelta(seconds=time)).isoformat() for time in times]
        tres = [f"cpu={count},mem=1G,node=1" for count in (cpus, 8 if options else cpus)]
        account, elapsed = "lab" if user == "ana" else "<b>", times[3] - times[2]
        cells = [job, user, account, partition, state, *dates, elapsed, 11 if job < 3 else 3, *tres]
        yield "|".join(map(str, [*cells, f"sbatch {options} job.sh"]))


def run(folder, jobs, scenarios, schedulers=("slurm",)):
    files = {"slurm.conf": CONF, "assoc.txt": ASSOCIATIONS, "jobs.txt": "\n".join(dump(jobs))}
    for name, text in files.items():
        (folder / name).write_text(text + "\n")
    experiment = {
        "cluster": {"file": str(folder / "slurm.conf")},
        "workload": {"file": str(folder / "jobs.txt")},
        "slurm": {"config": str(folder / "slurm.conf"), "associations": str(folder / "assoc.txt")},
        "schedulers": list(schedulers),
        "policies": ["slurm"],
        "scenarios": scenarios,
    }
    return ResultsFolder(schedlab.run(experiment, out=folder / "out", report=False, jobs=1).path)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run(tmp_path_factory.mktemp("slurm"), JOBS, SCENARIOS)


@pytest.fixture(scope="module")
def preempted(tmp_path_factory):
    scenarios = {"today": {}, "cancel": {"slurm.set.PreemptMode": "CANCEL"}}
    return run(tmp_path_factory.mktemp("preempted"), PREEMPTED, scenarios)


def explain(folder, scenario, job):
    trial = next(spec.number for spec in folder.plan if spec.point.scenario == scenario)
    ended = invoke("explain", folder.path, "--trial", trial, "--task", job)
    assert (ended.status, ended.err) == (0, "")
    return ended.out


def seconds(told, reason):
    """The first time that it lists for this reason."""
    return float(re.search(rf"([\d,.]+) s  {reason}: ", told)[1].replace(",", ""))


def test_the_record_is_of_the_scenario_that_changes_nothing(results, capsys):
    show_comparison(results)
    printed = " ".join(capsys.readouterr().out.partition("beside the record")[2].split())
    assert printed.startswith("account jobs recorded today off by ─")
    assert "(all) 4 6.75 min" in printed
    assert "<b> 2 13.5 min" in printed
    assert "In the scenario today, the mean wait is" in printed


def test_a_requeued_job_s_waits_are_added_on_both_sides(preempted):
    (match,) = Study(preempted).record.matches.values()
    waits = match.queues["lab"].mean
    assert waits.recorded == 5 + 180
    assert waits.simulated.mean == pytest.approx(180, abs=10)  # a pass comes within seconds


def test_notes_say_how_much_work_each_what_if_lost_or_chained(results, preempted):
    notes = {note.split()[1]: note for note in results.notes if note.startswith("Under ")}
    assert notes.keys() == {"chain", "kill", "reject"}
    work = "2 jobs with 2.7 core-hours (95% of all)"
    assert f"{work} outlasted a time limit and went on as a chain, with 4 further" in notes["chain"]
    assert f"{work} were killed at a time limit, such as job 1." in notes["kill"]
    assert f"{work} were refused, such as job 1 (it needs more than its" in notes["reject"]
    (note,) = (note for note in preempted.notes if note.startswith("Under "))
    assert "cancel (trial 1), 1 job with 1.3 core-hours (67% of all) was cancelled" in note


def test_a_chain_that_never_waits_is_noted_too(tmp_path):
    assert "went on as a chain, with 2 further" in run(tmp_path, JOBS[:1], {"a": LIMIT}).notes[-1]


def test_a_what_if_that_loses_work_is_not_ranked_and_one_that_chains_is(results):
    study = Study(results)
    short = {study.label(cell) for cell in study.contenders if study.work.is_short(cell)}
    assert (short, study.measure.key) == ({"kill", "reject"}, "p95_wait_s")


def test_slurm_and_basic_do_equal_work_though_they_read_a_dump_differently(tmp_path):
    study = Study(run(tmp_path, PREEMPTED, {}, ["basic", "slurm"]))
    assert [row["tasks"] for row in study.rows] == [3, 2]
    assert not any(map(study.work.is_short, study.contenders))
    assert [match.overall.tasks for match in study.record.matches.values()] == [3, 2]


def test_usage_is_the_decayed_time_of_what_jobs_held(results):
    study = Study(results)
    cells = [cell for cell in study.contenders if study.label(cell) in ("today", "one-each")]
    today, equal = courses(study, cells, study.seeds[0]).values()
    rows = results.table("placements", 1).to_pandas()
    ages = [(today.times_s[:, None] - rows[key].to_numpy()).clip(0) for key in ("end_s", "start_s")]
    usage = (0.5 ** (ages[0] / 3600) - 0.5 ** (ages[1] / 3600)) * [8, 8, 4, 8]
    share = usage[:, [0, 3]].sum(axis=1) / usage.sum(axis=1)
    lab, other = today.accounts["lab"], today.accounts["<b>"]
    assert lab.usage == pytest.approx(share)
    assert lab.entitlement == pytest.approx(3 * other.entitlement)
    assert equal.accounts["lab"].entitlement == equal.accounts["<b>"].entitlement
    assert (lab.parent, {*today.accounts["school"].factors}) == ("school", {"ana", "ben"})
    assert np.array_equal(lab.factors["ana"] > other.factors["ben"], share < 0.75)


def test_fair_share_is_left_out_if_the_inputs_now_give_other_jobs(results, tmp_path):
    folder = shutil.copytree(results.path, tmp_path / "out")
    (folder / "inputs/jobs.txt").write_text("\n".join(dump(JOBS[:2])) + "\n")
    study = Study(ResultsFolder(folder))
    assert courses(study, study.contenders, study.seeds[0]) == {}
    assert "give other tasks than they did" in invoke("explain", folder, "--task", 1).err


@pytest.mark.long
def test_the_page_shows_fair_share_and_the_record_by_account(results, read):
    page = read(write_report(results.path).parent)
    assert page.locator("b").count() == 0
    labels = page.locator("#fair-share text").all_text_contents()
    assert {"school", "<b>, in school", "ana", "ben"} <= {*labels}
    assert "by account" in page.inner_text("#recorded-by-queue")
    assert "against 6.75\xa0min recorded" in page.inner_text("#trust")


def test_a_wait_is_split_by_slurm_s_reasons(results):
    told = explain(results, "today", 3)
    assert seconds(told, "Priority") == pytest.approx(480, abs=10)
    assert seconds(told, "Resources") == pytest.approx(600, abs=10)
    assert "The jobs in its way: 2 (" in told
    assert re.search(r"priority +FairShare\n +on arrival +2 of 2 .*\n +at its start +1 of 1", told)
    limited = explain(results, "one-each", 3)
    assert seconds(limited, "AssocMaxJobsLimit") == pytest.approx(600, abs=10)


def test_time_before_a_job_is_eligible_is_explained_but_is_no_wait(results):
    told = explain(results, "today", 4)
    assert "Submitted at 130.0 s and eligible from 1,3" in told
    assert seconds(told.partition("no part of its wait")[2], "Dependency") > 1180
    assert "Dependency" not in told.partition("What it waited for")[2]
    assert "n1 (8 cores, " in told


def test_it_follows_a_job_that_is_stopped_or_refused(results, preempted):
    told = explain(preempted, "today", 1)
    assert seconds(told.partition("Not eligible after it was stopped")[2], "BeginTime") == 120
    assert seconds(told.partition("for after it was stopped")[2], "Resources") > 170
    assert explain(results, "chain", 1).count(", stopped: n1") == 2
    assert "it needs more than its time limit" in explain(results, "kill", 1)
    assert "Slurm's reason is PartitionTimeLimit: its" in explain(results, "reject", 1)


def test_every_limit_s_reason_has_plain_words():
    reasons = {limits._reason(pattern, tres) for pattern in limits._REASONS for tres in range(6)}
    assert [each for each in reasons if "-" not in each and with_meaning(each) == each] == []
    assert with_meaning("QOSMaxGRESPerUser").endswith("its user past its QOS's limit on GPUs")
