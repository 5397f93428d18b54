"""What each release stored or queued, opened by this one."""

import json
from importlib.metadata import version

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from schedlab_common.wire import gateway_pb2 as wire
from tests.platform.releases.snapshot import FOLDER, NODES, answers, restore
from tests.support.platform import Platform, local_digests

SNAPSHOTS = sorted(str(path.parent.relative_to(FOLDER)) for path in FOLDER.glob("*/*/runs.json"))


def test_this_release_has_its_snapshots():
    assert {f"{version('schedlab')}/{kind}" for kind in ("sqlite", "postgresql")} <= {*SNAPSHOTS}


@pytest.mark.parametrize("name", SNAPSHOTS)
def test_its_results_are_read_and_its_queued_work_is_finished(name, request, tmp_path):
    url = request.getfixturevalue("postgres_url") if name.endswith("postgresql") else None
    runs = json.loads((FOLDER / name / "runs.json").read_text())
    platform = Platform(database_url=url, schedulers=[{"policy": "lrp"}])
    request.addfinalizer(platform.close)
    restore(FOLDER / name, platform)
    platform.start()

    assert answers(platform, runs["ended"]) == runs["answers"]
    described, stored = runs["answers"]
    assert platform.digests(runs["reported"]) == [stored["summary"]["digest"]]
    (tmp_path / "nodes.csv").write_bytes(NODES)
    expected = local_digests(described["experimentYaml"], {"nodes.csv": tmp_path / "nodes.csv"})
    assert platform.digests(runs["ordered"]) == expected
    # The queued messages did it, and not the reconciler.
    assert platform.sql("SELECT attempt FROM trials") == [(1,)] * 3
    for run_id in (runs["ended"], runs["reported"]):
        (table,) = platform.table(run_id, "tasks").values()
        assert pq.read_table(pa.BufferReader(table)).num_rows == int(stored["summary"]["tasks"])
    parts = platform.stub.ReadInput(wire.ReadInputRequest(run_id=runs["ended"], name="nodes.csv"))
    assert b"".join(part.data for part in parts) == NODES
