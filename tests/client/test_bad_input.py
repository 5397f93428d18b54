import socket

import pytest

from tests.support.command import invoke


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


# The file, what to replace in it, with what, and the parts of the message.
MISTAKES = {
    "misspelt key": (
        "small.yaml",
        "policies",
        "polices",
        ["small.yaml, line 5", "did you mean 'policies'"],
    ),
    "misspelt policy": (
        "small.yaml",
        "best-fit",
        "bestfit",
        ["small.yaml, line 5", "did you mean 'best-fit'"],
    ),
    "misspelt parameter": (
        "small.yaml",
        "lrp",
        "{name: rccs, params: {group: 2}}",
        ["small.yaml, line 5", "did you mean 'groups'"],
    ),
    "missing file": ("small.yaml", "tasks.csv", "may.csv", ["line 4", "no such file: may.csv"]),
    "dataset not fetched": (
        "small.yaml",
        "tasks.csv",
        "openb/openb_pod_list_default.csv",
        ["line 4", "schedlab fetch openb"],
    ),
    "missing column": ("tasks.csv", "duration_s", "length", ["tasks.csv", "duration_s"]),
    "negative request": ("tasks.csv", "c,10,50,8", "c,10,50,-8", ["tasks.csv, line 4", "cpu"]),
    "one and a half GPUs": ("tasks.csv", "0.5", "1.5", ["tasks.csv, line 5", "gpus", "1.5"]),
    "empty cluster": (
        "small.yaml",
        "file: nodes.csv",
        "pools: [{count: 0, cpu: 1}]",
        ["small.yaml, line 1", "has no nodes"],
    ),
    "empty node list": (
        "nodes.csv",
        "n0,8,8192,2,A100\nn1,8,16384,2,A100\n",
        "",
        ["nodes.csv", "no "],
    ),
    "unknown queue": (
        "small.yaml",
        "policies",
        "queues: {research: {}, products: {}}\npolicies",
        ["small.yaml, line 5", "'product'", "did you mean 'products'"],
    ),
    "unknown queue late in a sweep": (
        "small.yaml",
        "policies",
        "sweep:\n  queues: [{research: {}, product: {}}, {research: {}}]\npolicies",
        ["small.yaml, line 6", "'product'"],
    ),
    "minimum above maximum": (
        "small.yaml",
        "policies",
        "queues: {research: {min: {gpus: 4}, max: {gpus: 2}}}\npolicies",
        ["small.yaml, line 5", "min.gpus (4) is above max.gpus (2)"],
    ),
    "fault on an unknown node": (
        "small.yaml",
        "policies",
        "faults: {events: [{time_s: 5, kind: node_crash, node: n7}]}\npolicies",
        ["small.yaml, line 5", "'n7'"],
    ),
}


@pytest.mark.parametrize("command", ["run", "validate"])
@pytest.mark.parametrize(("file", "old", "new", "parts"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_gets_one_message_and_writes_nothing(
    project, monkeypatch, command, file, old, new, parts
):
    if "openb" in new:
        monkeypatch.setenv("SCHEDLAB_CACHE_DIR", str(project.parent / "empty"))
    edit(project / file, old, new)
    before = set(project.rglob("*"))
    ended = invoke(command, "small.yaml")
    (message,) = [line for line in ended.err.splitlines() if not line.startswith("Compiling")]
    assert (ended.status, ended.out) == (2, "")
    assert message.startswith("error: ")
    assert [part for part in parts if part not in message] == [], message
    assert set(project.rglob("*")) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "smal.yaml"], "did you mean 'small.yaml'"),
        (["run", "quikstart"], "did you mean 'quickstart'"),
        (["run", "tasks.csv"], "not an experiment"),
        (["run", "."], "not a results folder"),
        (["run", "small.yaml", "--plugin", "none.py"], "none.py"),
        (["run", "capacity", "--set", "cluster.pools.0.count=3"], "has no effect"),
        (["run", "small.yaml", "--set", "measure.interval_s=1us"], "make it longer"),
        (["run", "small.yaml", "--detach"], "add --gateway"),
        (["run", "small.yaml", "--jobs", "0"], "--jobs"),
        (["init", "capasity"], "did you mean 'capacity'"),
        (["init", "--out", "small.yaml"], "already exists"),
        (["rnu"], "did you mean 'run'"),
    ],
)
def test_a_wrong_command_line_is_named(project, arguments, message):
    before = {path: path.read_bytes() for path in project.iterdir()}
    ended = invoke(*arguments)
    assert ended.status == 2
    assert message in ended.err
    assert {path: path.read_bytes() for path in project.iterdir()} == before


def test_an_unreachable_gateway_is_named_and_nothing_is_written(project):
    before = set(project.rglob("*"))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        ended = invoke("run", "small.yaml", "--gateway", address)
    (message,) = ended.err.splitlines()
    assert ended.status == 1
    assert address in message
    assert set(project.rglob("*")) == before


def test_a_gang_larger_than_the_cluster_is_rejected_with_its_reason(project):
    (project / "tasks.csv").write_text(
        "task,submit_s,duration_s,cpu,memory_mib,gpus,workers\nbig,0,9,1,1,2,3\nsmall,1,9,1,1,1,1\n"
    )
    ended = invoke("run", "small.yaml", "--no-report", "--set", "scheduling.backfill=none")
    assert ended.status == 0
    assert "room for some of its workers, but not for all" in " ".join(ended.out.split())
    assert "50%" in ended.out
