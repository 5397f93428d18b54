"""A slurm.conf that includes other files, through the commands."""

import json
import shutil
from pathlib import Path

import pytest

import schedlab
from tests.support.command import invoke

FILES = {
    "slurm.conf": "ClusterName=Lab\nNodeName=DEFAULT CPUs=4 RealMemory=8000\n"
    "include /nowhere/slurm/conf.d/nodes.%c  # all nodes\n"
    "NodeSet=fast Feature=ib\nPartitionName=all Nodes=ALL\nInclude partitions.conf\n",
    "conf.d/nodes.lab": "NodeName=c[1-2]\nInclude gpu.conf\n",
    "gpu.conf": "NodeName=g1 Feature=ib \\\n  Gres=gpu:a100:2,gpu:1g.10gb:4\n",
    "partitions.conf": "PartitionName=gpu Nodes=fast",
    "tasks.csv": "task,submit_s,duration_s,cpu,memory_mib,gpus,gpu_models\nt,0,9,1,1,1,1g.10gb\n",
    "e.yaml": "cluster: {file: slurm.conf}\nworkload: {file: tasks.csv}\npolicies: [lrp]\n",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("conf.d").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_included_files_are_read_in_their_place(encoding):
    for name in "slurm.conf", "gpu.conf":
        Path(name).write_text(FILES[name], encoding, newline="\r\n")
    found = json.loads(invoke("inspect", "slurm.conf", "--json").out)
    assert (found["nodes"], found["cpu"], found["gpus"], found["notes"]) == (3, 12, 6, [])
    assert found["by_label"] == [{"label": "all", "nodes": 3}, {"label": "gpu", "nodes": 1}]


def test_the_results_keep_the_included_lines():
    first = schedlab.run("e.yaml", out="out", jobs=1, report=False)
    assert first.table("placements")["gpu_indexes"].to_pylist() == [[2]]
    shutil.rmtree("conf.d")
    again = schedlab.run("out", out="again", jobs=1, report=False)
    assert again.table("placements") == first.table("placements")


@pytest.mark.parametrize(
    ("name", "more", "message"),
    [
        ("gpu.conf", "NodeName=n[9-1]\n", "slurm.conf, line 3 of gpu.conf: 'n[9-1]'"),
        ("conf.d/nodes.lab", "NodeName=x CPUs=many\n", "line 3 of nodes.lab, column CPUs"),
        ("slurm.conf", "NodeName=n[9-1]\n", "slurm.conf, line 7: 'n[9-1]'"),
        ("gpu.conf", "Include slurm.conf\n", "line 3 of gpu.conf: slurm.conf includes itself"),
        ("slurm.conf", "Include partitions.conf\n" * 1000, "limit of 1,000 files"),
    ],
    ids=range(5),
)
def test_a_message_names_the_line_in_its_own_file(name, more, message):
    Path(name).write_text(FILES[name] + more)
    ended = invoke("inspect", "slurm.conf")
    assert ended.status == 2
    assert message in " ".join(ended.err.split())


def test_a_file_that_is_not_there_is_named():
    Path("gpu.conf").unlink()
    assert "not found beside it (gpu.conf)" in " ".join(invoke("inspect", "slurm.conf").out.split())
