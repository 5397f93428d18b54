import pytest

from schedlab_core.settings.slurm import Passes, Priority
from tests.support.slurm_exports import NODES, dump, job

HOUR, DAY = 3600, 86400
PARTITIONS = "PartitionName=batch Nodes=n[1-3] Default=YES\nPartitionName=debug Nodes=n4\n"


def test_defaults_with_no_section(exported):
    lab = exported(jobs=dump([job(), job(partition="debug", qos="high", user="ben")]))
    assert (lab.site.priority, lab.site.passes) == (Priority(), Passes())
    assert [(each.name, each.nodes) for each in lab.site.partitions] == [
        *(("batch", [(0, 4)]), ("debug", [(3, 4)]))
    ]
    assert {each.name for each in lab.site.qos} == {"normal", "high"}
    assert [each.user for each in lab.site.associations] == ["", "", "ana", "ben"]
    assert "`sacctmgr -P show qos` as slurm.qos" in lab.notes


def test_tasks_that_are_not_slurms(exported):
    lab = exported("workload={arrivals: burst, tasks: 2, mix: [{cpu: 1}, {queue: a, user: b}]}")
    assert [(each.default, each.nodes) for each in lab.site.partitions] == [(True, [(0, 4)])]
    assert {(each.account, each.user) for each in lab.site.associations} == {
        *(("root", ""), ("default", ""), ("a", ""), ("a", "b"))
    }


def test_partitions_follow_each_trials_nodes(exported):
    pools = "[{name: any, count: 1, cpu: 8}, {name: fast, count: 1, cpu: 8, labels: [debug]}]"
    lab = exported(
        *(f"cluster.pools={pools}", "cluster.shuffle=true", "cluster.sample=5", "seeds=3"),
        partitions=PARTITIONS,
    )
    for spec in lab.plan:
        inputs = lab.builder.build(spec)
        names = [name.partition("-")[0] for name in inputs.nodes["node"].to_pylist()]
        batch, debug = (
            {name for first, end in each.nodes for name in names[first:end]}
            for each in inputs.site.partitions
        )
        assert (batch, debug) == ({"n1", "n2", "n3", "any"}, {"n4", "any", "fast"})
        assert sum(end - first for each in inputs.site.partitions for first, end in each.nodes) == 8


def test_a_node_list_with_no_partitions(exported):
    lab = exported(
        nodes="NodeName=n[1-4] CPUs=8",
        partitions="PartitionName=batch Nodes=ALL\nPartitionName=debug Nodes=n4",
    )
    assert [each.nodes for each in lab.site.partitions] == [[(0, 4)], [(3, 4)]]


def test_a_partition_that_is_gone_and_one_that_is_cut_off(exported):
    lab = exported("cluster.first=3", jobs=dump([job(partition="old"), job(partition="debug")]))
    assert (lab.partition("old").nodes, lab.partition("debug").nodes) == ([(0, 3)], [])
    assert "No node is listed in the partition old" in lab.notes


def test_a_what_if_moves_nodes(exported):
    lab = exported("slurm.set.partition.batch.Nodes=n[2-4]", partitions=PARTITIONS)
    assert lab.partition("batch").nodes == [(1, 4)]
    assert "No partition has n1 (1 node)" in lab.notes


def test_memory_that_slurm_does_not_schedule(exported):
    assert (
        exported(config="SelectTypeParameters=CR_Core").inputs.nodes["memory_mib"].null_count == 4
    )


@pytest.mark.parametrize(
    ("texts", "parent"),
    [
        ({"associations": "Account|Par Name\nvision|lab\nlab|root\n"}, "lab"),
        ({"associations": "Account|Share\nroot|1\n lab|1\n  vision|1\n"}, "lab"),
        ({"shares": "Account|User|RawShares\nroot||\n lab||1\n  vision||1\n"}, "lab"),
        ({"associations": "Account|Share\nroot|1\nlab|1\nvision|1\n"}, "root"),
    ],
)
def test_the_tree(exported, texts, parent):
    lab = exported(**texts)
    assert lab.parent("vision") == parent
    assert ("gives no parents" in lab.notes) == (parent == "root")
    assert "The exports lack these, so they get Slurm's defaults: user ana of vision." in lab.notes


def test_one_of_several_clusters(exported):
    texts = {"associations": "Cluster|Account|Share\nx|vision|1\ny|vision|2\n"}
    assert exported(config="ClusterName=Y", **texts).association("vision").shares == 2
    assert exported("slurm.cluster=x", **texts).association("vision").shares == 1


def test_denied_accounts(exported):
    lab = exported(
        partitions="PartitionName=batch Nodes=ALL DenyAccounts=Guests AllowQos=normal",
        associations="Account|ParentName\nguests|root\nclass|guests\nvision|root\n",
    )
    assert lab.partition("batch").accounts == ["root", "vision"]
    assert lab.partition("batch").qos_allowed == ["normal"]


def test_a_time_limit_of_zero_cannot_have_held_for_jobs_that_ran(exported):
    lab = exported(
        partitions="PartitionName=batch Nodes=ALL MaxTime=0",
        qos="Name|MaxWall\nnormal|00:00:00\nclosed|00:00:00\n",
        associations="Account|MaxWall\nvision|00:00:00\n",
    )
    assert lab.partition("batch").max_time_s is None
    assert (lab.qos("normal").max_wall_s, lab.qos("closed").max_wall_s) == (None, 0)
    assert lab.association("vision", "ana").max_wall_s is None
    assert "MaxTime of partition batch to none" in lab.notes


def test_limits_are_widened_for_jobs_that_ran(exported):
    texts = {
        "jobs": dump([job(node=2, gpu=8), job(account="gone", user="ben")]),
        "partitions": "PartitionName=batch Nodes=ALL MaxNodes=1 AllowAccounts=vision",
        "qos": "Name|MaxTRESPU|MaxTRESPerNode\nnormal|gres/gpu=4,cpu=99|gres/gpu=4\n",
        "associations": "Account|GrpJobs|GrpTRESRunMins\nvision|5|cpu=9\ngone|0|\n",
    }
    lab = exported(**texts)
    assert (lab.partition("batch").max_nodes, lab.partition("batch").accounts) == (
        *(2, ["gone", "vision"]),
    )
    assert lab.qos("normal").max_tres_per_user == {"gres/gpu": 8, "cpu": 99}
    assert lab.qos("normal").max_tres_per_node == {"gres/gpu": 4}
    assert (lab.association("vision").grp_jobs, lab.association("gone").grp_jobs) == (5, None)
    assert lab.association("vision").grp_tres_run_mins == {"cpu": 40}
    assert "MaxTRESPerUser gres/gpu of QOS normal to 8" in lab.notes

    held = "slurm.set={qos: {normal: {MaxTRESPU: gres/gpu=4}}, partition: {batch: {%s}}}"
    lab = exported(held % "AllowAccounts: vision", **texts)
    assert lab.qos("normal").max_tres_per_user["gres/gpu"] == 4
    assert lab.partition("batch").accounts == ["vision"]


def _starts(lab, days):
    return [each.from_s / HOUR for each in lab.site.reservations if each.from_s < days * DAY]


@pytest.mark.parametrize(
    ("start", "flags", "hours"),
    [
        ("03T02", "MAINT", [2]),
        ("01T02", "MAINT", []),
        ("05T02", "WEEKEND", [50, 122, 146]),
        ("05T02", "DAILY", [50, 74, 98, 122, 146, 170]),
        # The next one after the last job: it has been repeating.
        ("11T02", "WEEKDAY", [2, 26, 50, 74, 98, 170]),
        ("12T02", "WEEKLY", [50]),
    ],
)
def test_repeating_reservations(exported, start, flags, hours):
    lab = exported(
        jobs=dump([job(), job(at=7.5 * DAY)], offset="+0100"),
        reservations=f"ReservationName=r StartTime=2025-03-{start}:00:00 Duration=01:00:00 "
        f"Nodes=n[2-3] Flags={flags}",
    )
    assert _starts(lab, days=8) == hours
    assert all(each.nodes == [(1, 3)] for each in lab.site.reservations)


@pytest.mark.parametrize(("start", "name"), [("03-03T00:05", "r"), ("06-01T00:00", "r (later)")])
def test_jobs_do_not_wait_for_a_later_reservation_of_the_same_name(exported, start, name):
    header, row = dump([job()]).splitlines()
    lab = exported(
        jobs=f"{header}|Reservation\n{row}|r\n",
        reservations=f"ReservationName=r StartTime=2025-{start}:00 Duration=60 Nodes=n1",
    )
    assert [each.name for each in lab.site.reservations] == [name]
    assert ("begins after the last job ended" in lab.notes) == (name != "r")


def test_a_daily_reservation_keeps_to_the_wall_clock(exported):
    jobs = dump([job(), job(at=DAY + HOUR)], offset="+0100").splitlines()
    jobs[2] = jobs[2].replace("+0100", "+0200")
    lab = exported(
        jobs="\n".join(jobs),
        nodes=NODES,
        reservations="ReservationName=r StartTime=2025-03-03T06:00:00 Duration=60 Nodes=n1 "
        "Flags=DAILY",
    )
    assert _starts(lab, days=2) == [6, 29]
