"""Slurm's three node lists, and Kubernetes'."""

import json

import pytest

from schedlab_core.traces.formats.slurm_values import expand_hosts, gpus_by_model
from tests.support.traces import column, counts, noted, rows, sample

NODE = "node cpu_milli memory_mib gpus gpu_model labels"
SLURM_NODES = [
    ("g01", 62000, 512000, 4, "A100", "debug|gpu"),
    ("c01", 128000, 256000, 0, "", "cpu"),
]


def test_scontrol_reads_gres_and_what_is_left_for_jobs(read):
    trace = read(sample("scontrol.txt"))
    assert rows(trace, NODE) == SLURM_NODES
    assert noted(trace, "Down or drained nodes count as working (1 node)")


def test_scontrol_with_a_line_a_node(read):
    text = "\n".join(" ".join(node.split()) for node in sample("scontrol.txt").split("\n\n"))
    assert rows(read(text), NODE) == SLURM_NODES


def test_scontrol_counts_nodes_that_can_take_no_job(read):
    text = sample("scontrol.txt")
    assert counts(read(text.replace("Partitions=cpu", "")).skipped) == {"in no partition": 1}
    future = read(text.replace("IDLE+DRAIN", "FUTURE"))
    assert counts(future.skipped) == {"not yet installed (FUTURE)": 1}


def test_scontrol_cut_short(refusal):
    text = sample("scontrol.txt").partition("RealMemory=256000")[0]
    assert "line 11: the node 'c01' has no RealMemory" in refusal(text)


@pytest.mark.parametrize("separator", ["|", "   ", ",", ";", "\t"])
def test_sinfo_lists_a_host_once_for_each_partition(read, separator):
    trace = read(sample("sinfo.txt").replace("|", separator))
    assert rows(trace, NODE) == SLURM_NODES
    assert counts(trace.skipped) == {"listed again for another partition": 1}


def test_sinfo_long_has_a_date_above_and_reasons_with_spaces(read):
    trace = read(
        "Sat Mar 01 10:00:00 2025\n"
        "NODELIST NODES PARTITION   STATE CPUS  S:C:T MEMORY TMP_DISK WEIGHT AVAIL_FE REASON\n"
        "n[1-2]       2     main* drained   64 2:16:2 256000        0      1   (null) bad fan\n"
    )
    assert rows(trace, "node cpu_milli labels") == [("n1", 64000, "main"), ("n2", 64000, "main")]
    assert noted(trace, "no GRES column")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("|128|", "|128+|", "line 4: sums up unlike nodes"),
        ("(null)", "gpu:a100:4(S:0", "line 4, column Gres: 'gpu:a100:4(S:0' is cut short"),
        ("c01|cpu", "g01|cpu", "line 4: the node 'g01' is listed already, at line 2"),
        ("|256000", "|256.000", "may be a decimal mark or may group thousands"),
        ("MEMORY", "FREE_MEM", "lacks sinfo's column MEMORY"),
    ],
)
def test_sinfo_that_would_mislead_is_refused(refusal, old, new, message):
    assert message in refusal(sample("sinfo.txt").replace(old, new))


def test_slurm_conf_has_defaults_ranges_and_continued_lines(read):
    assert rows(read(sample("slurm.conf")), NODE) == [
        *((name, 64000, 512000, 2, "A100", "all|gpu") for name in ("n03", "n07", "n08")),
        ("c1", 48000, 256000, 0, "", "all"),
    ]


def test_slurm_conf_defaults_add_up_and_apply_downward(read):
    trace = read(
        "nodename=a cpus=2 realmemory=3\nNodeName=DEFAULT CPUs=4 RealMemory=8\n"
        "NodeName=DEFAULT Gres=gpu:2\nNodeName=b Feature=ib\n"
        "NodeSet=fast Feature=ib\nPartitionName=p Nodes=fast\nPartitionName=q Nodes=a,b\n"
    )
    assert rows(trace, NODE) == [("a", 2000, 3, 0, "", "q"), ("b", 4000, 8, 2, "", "p|q")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ClusterName=c\nInclude nodes.conf\n", "were not found beside it (nodes.conf)"),
        ("NodeName=n1 Name=gpu File=/dev/nvidia0\n", "this is a gres.conf"),
        ("NodeName=n1 CPUs=4\n  Gres=gpu:8\n", "line 2: describes nodes but names none"),
        ("NodeName=n[9-1] CPUs=4\n", "line 1: 'n[9-1]' has the range 9-1"),
        ("NodeName=n[1-4 CPUs=4\n", "is not a list of hosts"),
    ],
)
def test_slurm_conf_refusals(refusal, text, message):
    assert message in refusal(text)


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        ("n[03,07-08]", "n03 n07 n08"),
        ("n[9-11],m1", "n9 n10 n11 m1"),
        ("n[098-100]", "n098 n099 n100"),
        ("r[1-2]n[1-2]-ib", "r1n1-ib r1n2-ib r2n1-ib r2n2-ib"),
    ],
)
def test_host_ranges(text, hosts):
    assert expand_hosts(text) == hosts.split()


@pytest.mark.parametrize(
    ("gres", "gpus"),
    [
        ("gpu:a100:2(S:2,7),nsight:no_consume:1", {"a100": 2}),
        ("gpu:4", {"": 4}),
        ("gpu:2080:4", {"2080": 4}),
        ("gpu:t4", {"t4": 1}),
        ("gpu:a:1(S:0),gpu:a:1(S:1),gpu:b:3,shard:a:8,mps:200", {"a": 2, "b": 3}),
        ("(null)", {}),
    ],
)
def test_gres(gres, gpus):
    assert gpus_by_model(gres) == gpus


@pytest.mark.parametrize("name", ["kubernetes.json", "kubernetes.yaml"])
def test_kubernetes_nodes_offer_what_is_allocatable(read, name):
    trace = read(sample(name))
    assert rows(trace, "node cpu_milli memory_mib disk_mib gpus gpu_model zone") == [
        ("gpu-1", 95500, 1024000, None, 8, "NVIDIA-A100-SXM4-80GB", "north"),
        ("cpu-1", 1900, 15984, 95367, 0, "", ""),
    ]
    assert "topology.kubernetes.io/zone=north" in column(trace, "labels")[0].split("|")


def one_node(spec=None, labels=None, **allocatable):
    return json.dumps(
        {
            "kind": "Node",
            "metadata": {"name": "n", "labels": labels},
            "spec": spec,
            "status": {"allocatable": {"cpu": "1", "memory": "1Gi"} | allocatable},
        }
    )


@pytest.mark.parametrize(
    ("quantity", "mib"),
    [("2Gi", 2048), ("2G", 1907), ("2097152", 2), ("2097152000m", 2), ("3e9", 2861), (2097152, 2)],
)
def test_kubernetes_quantities(read, quantity, mib):
    assert column(read(one_node(memory=quantity)), "memory_mib") == [mib]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (one_node(memory="2 gigs"), "item 1, column memory: '2 gigs' is not a quantity"),
        (one_node().replace("Node", "Pod"), "item 1: is a 'Pod'"),
        (sample("kubernetes.json")[:400], "not valid JSON"),
        ("NAME    STATUS   ROLES   AGE\nn       Ready    <none>  9d\n", "has no capacities"),
    ],
)
def test_kubernetes_refusals(refusal, text, message):
    assert message in refusal(text)
