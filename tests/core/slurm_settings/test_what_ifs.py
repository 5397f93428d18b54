import pytest

from schedlab_core.errors import InputError
from schedlab_core.traces.slurm_columns import texts
from tests.support.slurm_exports import dump, job

EXAMPLE = """\
  set:
    PriorityWeightAge: 8000
    BF_MAX_JOB_USER: 3
    partition: {batch: {MaxTime: 12:00:00}}
    qos: {normal: {MaxTRESPerUser: gres/gpu=32}}
    account: {speech: {GrpTRES: cpu=64,mem=1T, Fairshare: 30}}
"""


def test_the_manuals_example(exported, samples):
    lab = exported(**samples, more=EXAMPLE)
    assert (lab.site.priority.weight_age, lab.site.passes.bf_max_job_user) == (8000, 3)
    assert lab.partition("batch").max_time_s == 12 * 3600
    assert lab.qos("normal").max_tres_per_user == {"gres/gpu": 32}
    speech = lab.association("speech")
    assert (speech.shares, speech.grp_tres) == (30, {"gres/gpu": 40, "cpu": 64, "mem": 2**20})
    assert "slurm.set" not in lab.notes


@pytest.mark.parametrize(
    ("setting", "limits"),
    [
        ("GrpTRES=gres/gpu=-1,cpu=2K", {"cpu": 2048}),
        ("grptres=-1", {}),
        ("GrpCPUs=5", {"gres/gpu": 40, "cpu": 5}),
        ("GrpTRES.gres/gpu:a100=2", {"gres/gpu": 40, "gres/gpu:A100": 2}),
    ],
)
def test_limits_merge_and_clear(exported, samples, setting, limits):
    lab = exported(f"slurm.set.account.Speech.{setting}", **samples)
    assert lab.association("speech").grp_tres == limits


def test_sweeps_and_overrides_in_another_spelling(exported, samples):
    lab = exported(
        "slurm.set.priorityweightage=1",
        "sweep.slurm.set.partition.batch.maxtime=[90, 2:00:00, -1]",
        **samples,
        more=EXAMPLE,
    )
    sites = [lab.builder.build(spec).site for spec in lab.plan]
    assert [site.partitions[0].max_time_s for site in sites] == [5400, 7200, None]
    assert {site.priority.weight_age for site in sites} == {1}


def test_a_change_reaches_those_that_inherit(exported):
    associations = "Account|User|MaxJobs\nvision||4\nvision|ana|4\nvision|b.lee|9\nvision|cho|4\n"
    lab = exported(
        "slurm.set.account.vision.MaxJobs=2",
        "slurm.set.user.b.lee.Fairshare=parent",
        "slurm.set.user.cho.MaxJobs=7",
        associations=associations,
    )
    users = [lab.association("vision", user) for user in ("ana", "b.lee", "cho")]
    assert [(each.max_jobs, each.shares) for each in users] == [(2, 1), (9, None), (7, 1)]


def test_only_a_what_if_is_enforced_where_limits_are_not(exported):
    lab = exported(
        "slurm.set.qos.normal.GrpTRES=cpu=2",
        config="AccountingStorageEnforce=associations",
        qos="Name|GrpTRES|GrpJobs\nnormal|gres/gpu=8|3",
    )
    assert (lab.qos("normal").grp_tres, lab.qos("normal").grp_jobs) == ({"cpu": 2}, None)
    assert "GrpJobs, GrpTRES are not enforced" in lab.notes


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("PriorityWieghtAge: 1", "PriorityWieghtAge: .* did you mean 'PriorityWeightAge'"),
        ("bf_max_jobs_user: 1", "did you mean 'bf_max_job_user'"),
        ("SchedulerParameters: bf_windw=5", "did you mean 'bf_window'"),
        ("PriorityType: multifactr", "did you mean '.*multifactor'"),
        ("acount: {speech: {Fairshare: 1}}", "did you mean 'account'"),
        ("account: {speach: {Fairshare: 1}}", "account.speach: .* did you mean 'speech'"),
        ("user: {anna: {Fairshare: 1}}", "did you mean 'ana'"),
        ("qos: {high: {Preempt: lo}}", "no QOS 'lo'; did you mean 'low'"),
        ("qos: {high: {GrpTRES: gres/gpu:a10=1}}", "no GPU model 'a10'; did you mean 'a100'"),
        ("qos: {high: {GrpTRES: gpu=1}}", "has gpu, which is unknown .* did you mean 'gres/gpu'"),
        ("qos: {high: {MaxWall: '0:00'}}", "leaves a job no time"),
        ("partition: {batch: {MaxTime: 0}}", "leaves a job no time; .* -1 for no limit"),
        ("qos: {high: {MaxSubmitPU: 1}}", "is not modelled"),
        ("partition: {bach: {MaxTime: 1}}", "did you mean 'batch'"),
        ("partition: {batch: {MaxTime: soon}}", "MaxTime: 'soon' is not a time"),
        ("partition: {batch: {MaxTime: }}", "has no value"),
        ("partition: {batch: {Nodes: 'n[16-17]'}}", "no node 'n17'"),
        ("partition: {MaxTime: 1}", "say of which partition"),
        ("account: {root: {Parent: speech}}", "root has no parent"),
        ("account: {speech: {Parent: speech}}", "below itself"),
        ("MaxTime: 1", "belongs under partition.NAME"),
        ("TopologyPlugin: topology/tree", "is not modelled"),
        ("{KillWait: 1, killwait: 2}", "is KillWait again"),
    ],
)
def test_a_bad_what_if_is_an_error_with_its_place(exported, samples, setting, message):
    with pytest.raises(InputError, match=rf"^e.yaml, line 12: slurm\.set\..*{message}"):
        exported(**samples, more=f"  set:\n    {setting}\n")


@pytest.mark.long
@pytest.mark.parametrize(
    ("setting", "note"),
    [
        (["PriorityType=basic", "PriorityWeightAge=5"], "Age has no effect: it needs PriorityType"),
        (["SchedulerType=builtin", "bf_window=5"], "no effect: there is no backfill"),
        (["partition.debug.PriorityJobFactor=9"], "PriorityWeightPartition is 0"),
        (["PreemptType=none", "qos.high.Preempt=normal"], "PreemptType is not preempt/qos"),
        (["qos.low.GrpJobs=1"], "no job uses this qos"),
        (["partition.batch.MaxTime=43200"], "is 30 days, since a bare number is minutes"),
    ],
)
def test_an_idle_what_if_is_noted(exported, samples, setting, note):
    assert note in exported(*(f"slurm.set.{each}" for each in setting), **samples).notes


def test_a_partition_that_is_no_longer_exclusive(exported):
    header, row = dump([job(cpu=8)]).splitlines()
    lab = exported(
        "slurm.set.partition.batch.OverSubscribe=NO",
        jobs=f"{header}|ReqTRES\n{row}|cpu=2,node=1\n",
        partitions="PartitionName=batch Nodes=ALL OverSubscribe=EXCLUSIVE",
    )
    assert not lab.partition("batch").exclusive
    assert lab.inputs.tasks["cpu_milli"].to_pylist() == [2000]
    assert texts(lab.inputs.tasks, "slurm_exclusive").to_pylist() == [False]


def test_queues_weights_are_not_slurms(exported):
    assert "by an account's Fairshare" in exported("queues.vision.weight=2").notes


def test_a_section_that_no_scheduler_reads(exported, samples):
    lab = exported("schedulers=basic", **samples)
    assert lab.site is None
    assert "The section slurm has no effect" in lab.notes
