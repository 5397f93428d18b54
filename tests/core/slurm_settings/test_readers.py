import re

import pytest

from schedlab_core.errors import InputError
from schedlab_core.slurm import text, values
from schedlab_core.slurm.detect import export_kind, kind_of

TABLES = ("qos", "associations", "shares")


def test_a_real_cluster(exported, samples):
    lab = exported(**samples)
    priority, batch, debug = lab.site.priority, *lab.site.partitions
    assert priority.multifactor
    assert (priority.weight_fairshare, priority.half_life_s) == (10_000, 6 * 3600)
    assert (lab.site.preemption.by, lab.site.preemption.mode) == ("qos", "requeue")
    assert lab.site.preemption.pause_s == 630
    assert (batch.nodes, batch.default, batch.max_time_s) == ([(0, 16)], True, 4 * 3600)
    assert (debug.nodes, debug.tier, debug.preempt_mode) == ([(14, 16)], 2, None)
    assert lab.qos("high").preempts == ["low"]
    assert lab.qos("high").max_tres_per_user == {"gres/gpu": 16}
    assert lab.qos("low").max_jobs_per_user == 4
    speech = lab.association("speech")
    assert (speech.shares, speech.grp_tres) == (20, {"gres/gpu": 40})
    (maint,) = lab.site.reservations  # the first job came at 07:06:12
    assert (maint.nodes, maint.from_s, maint.to_s) == ([(0, 4)], 14_328, 17_928)
    assert lab.builder.twin(lab.plan.points[0]).not_modelled == [
        *("bf_continue", "bf_max_time=600", "bf_yield_interval=10000000", "max_sched_time=120")
    ]


def test_each_export_is_known_by_its_content(samples, tmp_path):
    for key, content in samples.items():
        assert kind_of(content) == (None if key in ("jobs", "nodes") else key)
    assert kind_of("No reservations in the system\n") == "reservations"
    assert kind_of("NodeName=n1 CPUTot=4\n   Partitions=a\n") is None
    assert kind_of("name,cpu,priority\nn1,4,1\n") is None
    assert export_kind(tmp_path / "missing") is None


def _in_columns(table, cut=None):
    rows = [line.split("|") for line in table.splitlines() if not line.startswith("#")]
    widths = [cut or max(map(len, column)) + 1 for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])

    def cell(value, width, is_left):
        value = value if len(value) <= width else f"{value[: width - 1]}+"
        return value.ljust(width) if is_left else value.rjust(width)

    lines = [
        " ".join(cell(row[at], width, rows[0][at] == "Account") for at, width in enumerate(widths))
        for row in rows
    ]
    return "".join(re.findall("#.*\n", table)) + "\n".join(lines)


def _with_rows(change):
    def rewrite(table):
        lines = table.splitlines()
        return "\n".join(each if each[0] == "#" else change(each) for each in lines)

    return rewrite


@pytest.mark.long
@pytest.mark.parametrize(
    ("keys", "rewrite"),
    [
        (TABLES, _with_rows(lambda row: f"{row}|")),
        (TABLES, _with_rows(lambda row: "|".join(reversed(row.split("|"))))),
        (TABLES, _in_columns),
        (("partitions", "reservations"), lambda text: text.replace("\n   ", " ")),
        (("partitions", "reservations"), lambda text: text.replace("\n   ", "\n")),
        (None, lambda text: f"[ana@head ~]$ show it\n{text}[ana@head ~]$ "),
        (None, lambda text: text.replace("\n", "\r\n").encode("utf-16")),
    ],
)
def test_other_forms_give_the_same_site(exported, samples, keys, rewrite):
    keys = keys or [key for key in samples if key not in ("jobs", "nodes")]
    rewritten = {key: rewrite(samples[key]) for key in keys}
    assert exported(**samples | rewritten).site == exported(**samples).site


def test_slurm_conf(exported):
    lab = exported(
        config="schedulertype = sched/builtin  # no backfill\n"
        "SchedulerParameters=bf_window=120,\\\n  defer,sched_interval=-1\n"
        "PriorityFlags=NO_FAIR_TREE,NO_NORMAL_QOS PriorityWeightTRES=CPU=5,GRES/gpu=7\n"
        "PreemptParameters=youngest_first,reorder_count=3\n"
        "NodeSet=last Nodes=n4\n"
        "PartitionName=DEFAULT MaxTime=2-0 MaxNodes=2\n"
        'PartitionName=batch Nodes=ALL TRESBillingWeights="CPU=1,Mem=0.25G,GRES/gpu:a100=8"\n'
        "PartitionName=debug Nodes=last MaxTime=30 Shared=EXCLUSIVE Priority=5\n"
        "OverTimeLimit=0\n"
    )
    passes, priority, (batch, debug) = lab.site.passes, lab.site.priority, lab.site.partitions
    assert (passes.backfill, passes.bf_window_s, passes.defer) == (False, 7200, True)
    assert passes.sched_interval is None
    assert (priority.multifactor, priority.algorithm) == (True, "classic")
    assert (priority.not_normalized, priority.weight_tres) == (["qos"], {"cpu": 5, "gres/gpu": 7})
    assert (lab.site.preemption.youngest_first, lab.site.preemption.reorder_count) == (True, 3)
    assert (batch.nodes, batch.max_time_s, batch.max_nodes) == ([(0, 4)], 2 * 86400, 2)
    assert batch.billing_weights == {"cpu": 1, "mem": 0.25 / 1024, "gres/gpu:A100": 8}
    assert (debug.nodes, debug.max_time_s, debug.exclusive) == ([(3, 4)], 1800, True)
    assert (debug.tier, debug.job_factor) == (5, 5)


@pytest.mark.parametrize(
    ("written", "seconds"),
    [("90", 5400), ("1:30", 90), ("12:00:00", 43200), ("1-2", 93600), ("1-2:3", 93780),
     ("12h", 43200), ("UNLIMITED", None), ("-1", None)],
)  # fmt: skip
def test_times(written, seconds):
    assert values.time(written) == seconds


@pytest.mark.parametrize(
    ("key", "content", "message"),
    [
        ("config", "PriorityWeightAge=many", "config, line 1: PriorityWeightAge: 'many' is not a"),
        (
            "config",
            "KillWait=1\nPriorityWieghtAge=1",
            "line 2: .* did you mean 'PriorityWeightAge'",
        ),
        ("config", "SchedulerParameters=bf_resolution=0", "line 1: .*must be at least 1"),
        ("config", "Name|Priority\nlow|1", "it belongs under slurm.qos"),
        ("config", "", "is empty"),
        ("partitions", "PartitionName=a\nPartitionName=a", "line 2: .* listed twice"),
        ("partitions", "PartitionName=a Nodes=n[1-", "line 1: Nodes: .* not a list of hosts"),
        ("qos", "low|1|", "with its header"),
        ("qos", "Name|Priority|GrpJobs\nlow|1", "line 2: has 2 columns where the header has 3"),
        ("qos", _in_columns("Name|GrpTRES\nlow|gres/gpu=128", 10), "line 3: .* is cut short"),
        ("associations", "sacctmgr: error: refused", "it starts 'sacctmgr: error: refused'"),
        ("associations", "Account|ParentName\na|b\nb|a", "among its own parents"),
        ("associations", "Cluster|Account\nx|a\ny|a", "choose one with slurm.cluster"),
        ("shares", "Account|RawUsage\nroot|5\nroot|6", "line 3: lists the account root again"),
        ("shares", "Account|RawUsage\nroot|26.988", "remove the thousands separator"),
        ("reservations", "ReservationName=r StartTime=Ystday", "unset SLURM_TIME_FORMAT"),
        ("reservations", "ReservationName=r StartTime=2025-01-01", "may be cut short"),
    ],
)
def test_bad_exports(exported, key, content, message):
    with pytest.raises(InputError, match=message):
        exported(**{key: content})


def test_a_large_file_is_refused_unread(exported, monkeypatch):
    monkeypatch.setattr(text, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="qos: holds more than"):
        exported(qos="Name|Priority\nlow|1")


def test_what_is_not_modelled_is_listed_by_name(exported):
    lab = exported(
        config="AccountingStorageEnforce=limits\nTopologyPlugin=topology/tree\nJobRequeue=0\n"
        "PreemptMode=GANG\nSuspendTime=INFINITE\nSchedulerParameters=bf_new=1,no_env_cache\n"
        "Prolog[0] = /x\nInclude more.conf\n"
        "PartitionName=batch Nodes=ALL OverSubscribe=FORCE:4 State=UP\n",
        qos="Name|GrpTRES|MaxSubmitPU|Flags\nnormal|cpu=9,license/x=2|0|DenyOnLimit,Relative\n",
        associations="Account|GrpTRESMins|ID\nvision|cpu=5|7\nspeech|cpu=6|8\n",
        reservations="ReservationName=r StartTime=2025-03-03T01:00:00 Duration=60 Nodes=n1\n"
        "   NodeName=n1 CoreIDs=0-1\n",
    )
    assert lab.builder.twin(lab.plan.points[0]).not_modelled == [
        *("TopologyPlugin=topology/tree", "JobRequeue=0", "PreemptMode=GANG", "Prolog=/x"),
        "Include=more.conf",
        *("bf_new=1", "OverSubscribe=FORCE:4 (partition batch)", "GrpTRES=license/x (QOS normal)"),
        *("MaxSubmitPU=0 (QOS normal)", "Flags=Relative (QOS normal)"),
        *("GrpTRESMins (account vision, speech)", "CoreIDs=0-1 (reservation r)"),
    ]
    assert "not modelled: TopologyPlugin=topology/tree; JobRequeue=0" in lab.notes
    assert lab.site.reservations == []


@pytest.mark.parametrize("kinds", [("config", "partitions"), ("partitions", "reservations")])
def test_exports_in_one_file_are_refused_rather_than_half_read(exported, samples, kinds):
    joined = "".join(samples[kind] for kind in kinds)
    with pytest.raises(InputError, match=f"show {kinds[0]}` and .* a file of its own"):
        exported(**{kinds[1]: joined})
