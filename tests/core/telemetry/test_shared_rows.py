"""Workers that share a row of the placements read as they would with a row each."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from schedlab_core.results.schema import PLACEMENTS
from schedlab_core.telemetry import sampling
from schedlab_core.telemetry.task_series import TaskSeries
from tests.support.scenario import by_worker
from tests.support.telemetry import node, play, task

TIMES = np.array([100.0, 2000.0, 4000.0])


def samples(played):
    return sorted(
        (family.name, block.labels[series].as_py(), step, value)
        for family in TaskSeries(played.record).families()
        for block in family.samples(TIMES)
        for series, step, value in zip(block.series, block.step, block.value, strict=True)
    )


def test_each_worker_has_its_pod_and_its_part_in_its_node_s_readings(monkeypatch):
    monkeypatch.setattr(sampling, "BLOCK", 3)
    nodes = [node(name, labels="any") for name in "ab"]
    tasks = [task("wide", "any", gpus=0, workers=6), task("pair", "any", 50, gpus=0, workers=2)]
    shared = play(nodes, tasks, policies=["best-fit"])
    assert shared.tables["placements"]["worker_count"].to_pylist() == [4, 2, 2]
    rows = pa.Table.from_pylist(by_worker(shared.tables["placements"]), PLACEMENTS)
    apart = replace(shared, tables=shared.tables | {"placements": rows})
    assert samples(shared) == samples(apart)
    assert sum(name == "kube_pod_info" and step == 0 for name, _, step, _ in samples(shared)) == 8
    expected = apart.every_node(TIMES)
    assert expected["NODE_IB_SEND"].any()
    for name, values in shared.every_node(TIMES).items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-5, atol=0.011, err_msg=name)
