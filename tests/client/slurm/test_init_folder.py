"""`schedlab init DIR`, and `init` for a Slurm's files by name."""

import gzip
import re
from pathlib import Path

import pytest
import yaml

import schedlab
from tests.support.command import invoke, read_rows

SETTINGS = {
    "config": "config.txt",
    "partitions": "partitions.txt",
    "qos": "qos.txt",
    "associations": "assoc.txt",
    "reservations": "reservations.txt",
}
SLURM_CONF = """\
SchedulerType=sched/builtin
TopologyPlugin=topology/tree
NodeName=n[01-12] CPUs=64 RealMemory=512000 Gres=gpu:a100:8 Weight=5 Features=ib,nvme
NodeName=n[13-16] CPUs=64 RealMemory=512000 Gres=gpu:a100:8
NodeName=idle[01-20] CPUs=64 RealMemory=512000 Gres=gpu:a100:8
PartitionName=batch Nodes=n[01-16] Default=YES
PartitionName=long Nodes=n[01-12]
PartitionName=debug Nodes=n[15-16]
PartitionName=unused Nodes=idle[01-20]
"""


def init(*arguments):
    ended = invoke("init", *arguments)
    assert ended.status == 0, ended.err
    return yaml.safe_load(Path("experiment.yaml").read_text()), ended.out


def refused(*arguments):
    ended = invoke("init", *arguments)
    assert ended.status == 2
    assert not Path("experiment.yaml").exists()
    return ended.err


def run():
    options = ("--out", "out", "--no-report", "--jobs", 1, "--set", "seeds=1")
    ended = invoke("run", "experiment.yaml", *options)
    assert ended.status == 0, ended.err
    return read_rows("out/summary.csv")


def with_columns(text, count):
    return "".join("|".join(line.split("|")[:count]) + "\n" for line in text.splitlines())


def test_each_file_is_known_by_its_content(site):
    names = {name: f"{index}.out" for index, name in enumerate(sorted(site.iterdir()))}
    for path, name in names.items():
        path.rename(site / name)
    (site / "jobs.txt").write_text("Exported on Monday.\n")
    (site / "gres.conf").write_text("NodeName=n[01-16] Name=gpu File=/dev/nvidia[0-7]\n")
    (site / "photo.png").write_bytes(b"\x89PNG\0\0\0\x01\xff")
    (site / "older").mkdir()
    written, said = init("site")
    assert written["slurm"] == {key: f"site/{names[site / name]}" for key, name in SETTINGS.items()}
    assert written["cluster"]["file"] == f"site/{names[site / 'nodes.txt']}"
    assert written["workload"]["file"] == f"site/{names[site / 'jobs.txt']}"
    assert (written["schedulers"], written["policies"]) == (["slurm"], ["slurm"])
    assert written["seeds"] >= 5
    assert 0 < written["workload"]["jitter_s"] <= 3
    passed_over = "".join(re.findall("Passed over.*", said))
    assert all(name in passed_over for name in ("jobs.txt", "gres.conf", "photo.png", "older/"))


def test_every_what_if_runs_and_changes_something(site):
    init("site")
    text = Path("experiment.yaml").read_text()
    Path("experiment.yaml").write_text(re.sub(r"(?m)^# (?=scenarios:|  )", "", text))
    digests = [trial["digest"] for trial in run()]
    assert len(set(digests)) == len(digests) == 6


def test_of_two_of_a_kind_the_one_that_tells_more_is_used(site):
    jobs = (site / "jobs.txt").read_text()
    (site / "jobs.txt").write_text(with_columns(jobs, 14))
    (site / "jobs-full.txt").write_text(jobs)
    (site / "slurm.conf").write_text(SLURM_CONF)
    (site / "qos.txt.gz").write_bytes(gzip.compress((site / "qos.txt").read_bytes()))
    written, said = init("site")
    assert written["workload"]["file"] == "site/jobs-full.txt"
    assert written["cluster"]["file"] == "site/nodes.txt"
    assert written["slurm"] == {key: f"site/{name}" for key, name in SETTINGS.items()}
    assert "Passed over jobs.txt, qos.txt.gz, slurm.conf" in said


def test_a_slurm_conf_gives_what_no_other_file_does(site):
    (site / "slurm.conf").write_text(SLURM_CONF)
    (site / "partitions.txt").unlink()
    written, _ = init("site")
    assert written["slurm"]["config"] == "site/config.txt"
    assert written["slurm"]["partitions"] == "site/slurm.conf"


def test_what_a_slurm_conf_includes_is_part_of_it(site):
    for name in ("nodes.txt", "config.txt", "partitions.txt"):
        (site / name).unlink()
    settings, _, nodes = SLURM_CONF.partition("NodeName")
    (site / "slurm.conf").write_text(f"{settings}Include /etc/slurm/nodes.conf\n")
    (site / "nodes.conf").write_text(f"NodeName{nodes}")
    written, _ = init("site")
    assert written["cluster"]["file"] == written["slurm"]["config"] == "site/slurm.conf"


@pytest.mark.parametrize(
    ("name", "old", "new", "mend"),
    [
        ("jobs.txt", "|999|", "|998|", "choose one with --tasks"),
        ("nodes.txt", "n16", "n17", "choose one with --nodes"),
        ("qos.txt", "=48", "=40", "move one out of the folder"),
    ],
)
def test_two_that_differ_are_refused(site, name, old, new, mend):
    (site / "other").write_text((site / name).read_text().replace(old, new))
    message = refused("site")
    assert all(part in message for part in (f"site/{name}", "site/other", mend))
    if flag := re.search(r"--\w+", mend):
        assert "file: site/other" in invoke("init", "site", flag[0], "site/other", "--out", "-").out


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("jobs.txt", "|999|", "|soon|", "site/jobs.txt, line 2"),
        ("nodes.txt", "RealMemory", "Real", "site/nodes.txt, line 1"),
        ("qos.txt", "gres/gpu=48", "many", "site/qos.txt, line 2"),
        ("jobs.txt", "JobID", "Job", "site/jobs.txt: lacks the column jobid"),
    ],
)
def test_a_damaged_export_is_refused_and_not_passed_over(site, name, old, new, message):
    (site / name).write_text((site / name).read_text().replace(old, new))
    assert message in refused("site")


@pytest.mark.parametrize(
    ("argument", "message"),
    [("sitte", "did you mean 'site'"), ("site/jobs.txt", "give its folder")],
)
def test_what_is_no_folder(site, argument, message):
    assert message in refused(argument)


def test_added_nodes_join_the_partitions_of_the_commonest_node(site):
    (more,) = init("site")[0]["cluster"]["pools"]
    assert more["labels"] == ["batch"]


def test_a_slurm_conf_as_the_node_list_is_followed(site):
    Path("slurm.conf").write_text(SLURM_CONF)
    written, said = init("--nodes", "slurm.conf", "--tasks", "site/jobs.txt")
    assert written["slurm"] == {"config": "slurm.conf"}
    assert "TopologyPlugin" in said
    assert "TopologyPlugin" in Path("experiment.yaml").read_text()
    (more,) = written["cluster"]["pools"]
    assert (more["labels"], more["features"], more["weight"]) == (
        ["batch", "long"],
        ["ib", "nvme"],
        5,
    )


def test_a_dump_alone_gives_its_nodes_away_and_is_told_what_more_to_export(site):
    written, said = init("--tasks", "site/jobs.txt")
    assert written["schedulers"] == ["slurm"]
    assert "A GUESS" in said
    assert "schedlab collect slurm" in said
    pools = written["cluster"]["pools"]
    assert {(pool["cpu"], pool["gpus"], pool["gpu_model"]) for pool in pools} == {(64, 8, "A100")}
    assert sum(pool["count"] for pool in pools) == 16
    assert [pool["labels"] for pool in pools if pool["count"] == 1][-1] == ["batch", "debug"]
    (trial,) = run()
    assert trial["completed"] == trial["tasks"]


def test_with_no_node_names_the_busiest_moment_sizes_the_cluster(site):
    Path("jobs.txt").write_text(with_columns((site / "jobs.txt").read_text(), 14))
    written, said = init("--tasks", "jobs.txt")
    assert "no NodeList" in said
    assert [(pool["count"], pool["gpus"]) for pool in written["cluster"]["pools"]] == [(16, 8)]


def test_the_options_of_basic_do_no_harm(site):
    init("--nodes", "site/nodes.txt", "--tasks", "site/jobs.txt")
    overrides = {"policies": "best-fit", "scheduling.backfill": "none", "seeds": 1}
    results = schedlab.run("experiment.yaml", overrides=overrides, jobs=1)
    assert any("only basic reads it" in note for note in results.notes)
