"""A node's GPUs of several models, its weight and its features, in each kind of list."""

import numpy as np
import pytest
from pydantic import ValidationError

from schedlab_core.experiment.cluster import Cluster
from schedlab_core.experiment.nodes import draw_nodes
from schedlab_core.tables import task_table
from schedlab_core.traces.matching import match
from schedlab_core.traces.summary import describe_nodes
from schedlab_core.traces.write import write_trace
from tests.support.traces import column, noted, rows

COLUMNS = "node gpus gpu_model weight features"
NODES = [("m", 6, "A100:2|1G.10GB:4", 10, "Big|ib"), ("n", 0, "", 1, "")]
GRES = "gpu:a100:2(S:0),gpu:1g.10gb:4(S:1)"
LISTS = {
    "scontrol": f"NodeName=m CPUTot=8\n AvailableFeatures=ib,Big ActiveFeatures=ib\n Gres={GRES}\n"
    " RealMemory=9 Weight=10\nNodeName=n CPUTot=8 AvailableFeatures=(null) RealMemory=9 Weight=1\n",
    "slurm.conf": "NodeName=DEFAULT CPUs=8 RealMemory=9 Weight=1\n"
    "NodeName=m Weight=10 Features=ib,Big Gres=gpu:a100:1,gpu:1g.10gb:4,gpu:A100:1\nNodeName=n\n",
    "sinfo": "NODELIST|CPUS|MEMORY|GRES|WEIGHT|AVAIL_FEATURES\n"
    f"m|8|9|{GRES}|10|ib,Big\nn|8|9|(null)|1|(null)\n",
    "ours": "node,cpu,memory_mib,gpus,gpu_model,weight,features\n"
    "m,8,9,6,a100:2|1g.10gb:4,10,ib|Big\nn,8,9,,,1,\n",
    "ours, pasted from Slurm": "node,cpu,memory_mib,gpu_model,weight,features\n"
    'm,8,9,"gpu:a100:2, gpu:1g.10gb:4",10,"ib, Big"\nn,8,9,,1,\n',
}


def pool_nodes(listed=None, **pool):
    cluster = Cluster.model_validate({"file": "f", "pools": [{"count": 1, "cpu": 1} | pool]})
    return draw_nodes(cluster, listed, np.random.default_rng(0)).to_pylist()[-1]


@pytest.mark.parametrize("form", LISTS)
def test_every_list_gives_the_same_nodes_and_our_copy_keeps_them(read, tmp_path, form):
    trace = read(LISTS[form])
    assert rows(trace, COLUMNS) == NODES
    write_trace(trace.table, tmp_path / "copy.csv")
    assert read((tmp_path / "copy.csv").read_bytes()).table == trace.table


def test_features_that_sinfo_may_have_cut_are_not_read(read):
    titles, cells = "NODELIST CPUS MEMORY AVAIL_FEATURES GRES", "n 8 9 skylake,infiniband,i (null)"
    lines = ("".join(cell.ljust(20) for cell in line.split()) for line in (titles, cells))
    trace = read("\n".join(lines).replace(",i(", ",i ("))
    assert column(trace, "features") == [""]
    assert noted(trace, "Features that fill their column")


@pytest.mark.parametrize(
    ("gpus", "model", "message"),
    [
        (4, "a100|t4", "give the count of each"),
        (4, "a100:2|t4", "give the count of each"),
        (4, "a100:2|t4:1", "do not add up"),
        (None, "a100:8|1g.10gb:56", "more than the 63"),
    ],
)
def test_models_with_unclear_counts_are_refused(refusal, gpus, model, message):
    said = refusal(f"node,cpu,memory_mib,gpus,gpu_model\nn,1,1,{gpus or ''},{model}\n")
    assert "line 2, column gpu_model" in said
    assert message in said
    with pytest.raises(ValidationError, match=message):
        pool_nodes(gpu_model=model, **{"gpus": gpus} if gpus else {})


def test_a_name_with_a_colon_or_a_comma_stays_a_name(read):
    text = 'node,cpu,memory_mib,gpus,gpu_model\na,1,1,8,A100:80\nb,1,1,8,"A100, 80GB"\n'
    assert rows(read(text), "gpus gpu_model") == [(8, "A100:80"), (8, "A100, 80GB")]


def test_models_are_renamed_matched_and_counted_one_by_one(read):
    renamed = read(LISTS["ours"], gpu_model_names={"1g.10gb": "a100"})
    assert rows(renamed, "gpus gpu_model")[0] == (6, "A100")
    trace = read(LISTS["ours"], gpu_model_names={"a100": "NVIDIA-A100-80GB"})
    tasks = task_table(task=["t", "u"], gpu_models=["A100", "A100_1G.10GB"])
    matched = match(trace.table, tasks, trace.table).tasks
    assert matched["gpu_models"].to_pylist() == ["NVIDIA-A100-80GB", "1G.10GB"]
    assert describe_nodes(trace)["by_gpu_model"] == [
        {"gpu_model": "1G.10GB", "nodes": 1, "gpus": 4},
        {"gpu_model": "NVIDIA-A100-80GB", "nodes": 1, "gpus": 2},
    ]


def test_a_pool_has_them_too_and_by_default_the_commonest_weight(read):
    listed = read("NodeName=a CPUs=1\nNodeName=b[1-2] CPUs=1 Weight=50\n").table
    node = pool_nodes(listed, gpu_model="a100:2|1g.10gb:4", features=["ib", "Big"])
    assert [node[key] for key in COLUMNS.split()[1:]] == [6, "A100:2|1G.10GB:4", 50, "Big|ib"]
    assert pool_nodes(listed, weight=0)["weight"] == 0


def test_a_job_that_asks_for_several_models_accepts_each_with_a_note(read):
    tres = "cpu=1,gres/gpu=3,gres/gpu:a100=1,gres/gpu:1g.10gb=2,mem=1G,node=1"
    times = "|".join(f"2025-03-01T1{hour}:00:00" for hour in range(3))
    trace = read(
        f"JobID|State|Submit|Start|End|ReqTRES|AllocTRES\n1|COMPLETED|{times}|{tres}|{tres}\n"
    )
    assert rows(trace, "gpu_milli gpu_models") == [(3000, "1G.10GB|A100")]
    assert noted(trace, "takes any mix of them (1 job)")
