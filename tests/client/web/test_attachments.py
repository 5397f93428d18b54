"""Which file each name in an experiment means."""

import hashlib
import io
import re

import pytest
from starlette.datastructures import UploadFile

from schedlab._web.attachments import Inputs
from schedlab_core.errors import InputError
from schedlab_core.experiment.builtin import example_names, example_text
from schedlab_core.experiment.draft import read_draft
from schedlab_core.experiment.plan import read_plan
from schedlab_core.files.slurm_conf import with_includes
from schedlab_core.traces.datasets import DATASETS

VARIED = """
cluster: {file: ../site/nodes.csv}
workload: {file: 'C:\\traces\\a.csv', speeds: speeds.csv}
slurm: {config: config.txt}
scenarios: {other: {workload.profile: b.csv}, whole: {cluster: {file: more.csv}}}
sweep: {workload.speeds: [fast.csv, slow.csv]}
"""


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


@pytest.fixture
def inputs_of(tmp_path):
    """Each file holds its own name, unless `contents` has another text."""

    def make(text, *names, earlier=(), contents=()):
        data = {name: dict(contents).get(name, name).encode() for name in names}
        uploads = [UploadFile(io.BytesIO(data[name]), filename=name) for name in names]
        return Inputs(read_draft(text, "experiment"), uploads, dict(earlier), tmp_path)

    return make


def test_every_file_that_a_plan_reads_is_found_by_the_last_part_of_its_name(inputs_of):
    wanted = {name: sha256(re.split(r"[/\\]", name)[-1]) for name in read_plan(VARIED).files}
    attached = ["nodes.csv", "a.csv", "config.txt", "b.csv", "more.csv", "fast.csv", "slow.csv"]
    assert inputs_of(VARIED, *attached).sha256s == wanted


def test_an_attached_file_takes_the_place_of_the_earlier_runs(inputs_of):
    earlier = {"data/n.csv": "nodes", "data/t.csv": "tasks", "unnamed.csv": "other"}
    found = inputs_of(
        "cluster: {file: data/n.csv}\nworkload: {file: data/t.csv}", "t.csv", earlier=earlier
    )
    assert found.sha256s == {"data/n.csv": "nodes", "data/t.csv": sha256("t.csv")}


def test_a_name_matches_however_its_accents_are_stored(inputs_of):
    assert list(inputs_of("workload: {file: caf\u00e9.csv}", "cafe\u0301.csv").files) == [
        "café.csv"
    ]


@pytest.mark.parametrize(
    ("text", "attached", "problem"),
    [
        (
            "cluster: {file: a/x.csv}\nworkload: {file: b/x.csv}",
            ["x.csv"],
            "line 2: .*would both be",
        ),
        ("workload: {file: x.csv}", ["x.csv", "x.csv"], "two attached files are called 'x.csv'"),
        ("name: x.csv", ["x.csv"], "'x.csv' is attached, but the experiment names no such file"),
    ],
)
def test_what_is_ambiguous_or_unused_is_refused(inputs_of, text, attached, problem):
    with pytest.raises(InputError, match=problem):
        inputs_of(text, *attached)


def test_includes_come_from_the_attached_files_as_they_would_from_a_folder(inputs_of, tmp_path):
    contents = {
        "slurm.conf": "ClusterName=lab\nInclude /etc/slurm/%c.conf\n",
        "lab.conf": "NodeName=n[1-2] CPUs=4\n",
    }
    found = inputs_of("cluster: {file: slurm.conf}", *contents, contents=contents)
    for name, text in contents.items():
        (tmp_path / name).write_text(text)
    whole = with_includes(tmp_path / "slurm.conf").read_text()
    assert ("NodeName" in whole, found.sha256s) == (True, {"slurm.conf": sha256(whole)})


def test_an_error_in_an_include_names_no_folder_of_the_server(inputs_of):
    contents = {"slurm.conf": "ClusterName=lab\nInclude slurm.conf\n"}
    with pytest.raises(InputError, match=r"^slurm.conf, line 2: slurm.conf includes itself"):
        inputs_of("cluster: {file: slurm.conf}", *contents, contents=contents)


def test_the_examples_public_traces_go_by_their_hashes(inputs_of, tmp_path, monkeypatch):
    monkeypatch.setenv("SCHEDLAB_CACHE_DIR", str(tmp_path))
    nodes = "openb/openb_node_list_gpu_node.csv"
    (fetched := tmp_path / "datasets" / nodes).parent.mkdir(parents=True)
    fetched.touch()
    public = {f"openb/{name}": sha for name, sha in DATASETS["openb"].sha256.items()}
    for text in map(example_text, example_names()):
        named = [name for name in read_plan(text).files if name in public]
        found = inputs_of(text)
        assert found.sha256s == {name: public[name] for name in named}
        assert found.files == ({nodes: fetched} if named else {})
