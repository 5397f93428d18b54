"""Ranges, targets and sizes, as users write them."""

import numpy as np
import pytest

from schedlab_core.experiment.draft import read_draft
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.overrides import Override
from schedlab_core.experiment.plan import Plan
from schedlab_core.search.goal import choose_goal
from schedlab_core.search.keys import parse_ranges, resolve_keys
from schedlab_core.search.question import guards_for
from schedlab_core.search.sizes import sizes_of
from schedlab_core.search.targets import parse_target

DRAFT = read_draft(
    """
cluster:
  file: nodes.csv
  pools:
    - {name: a, count: 2, cpu: 8, gpus: 4, gpu_model: A100, hourly_cost: 0.1}
    - {name: b, count: 1, cpu: 4, gpus: 1, gpu_model: T4}
  hourly_cost: {T4: 0.3, default: 2}
workload: {arrivals: poisson, rate_per_s: 1, tasks: 9, mix: [{cpu: 1, duration_s: 60}]}
schedulers: [{name: gavel}]
""",
    "experiment",
)


def keys_of(*texts):
    return resolve_keys(parse_ranges(texts), DRAFT)


@pytest.mark.parametrize(
    ("text", "first", "count"),
    [
        ("cluster.pools.a.count=0..1000", [0, 1, 2], 1001),
        ("cluster.pools.a.count=1..10:4", [1, 5, 9, 10], 4),
        ("cluster.pools.a.count=3..3", [3], 1),
        ("cluster.first=1..3", [1, 2, 3], 3),
        ("cluster.pools.a.cpu=1..8", [1, 2, 3], 8),
        ("cluster.pools.a.cpu=500m..2:0.5", [0.5, 1, 1.5], 4),
        ("cluster.pools.a.memory_mib=1Gi..64Gi", [1024, 2048], 64),
        ("workload.rate_per_s=1..2", [1, 1.01, 1.02], 101),
        ("workload.rate_per_s=0.1..0.5:0.1", [0.1, 0.2, 0.3], 5),
        ("workload.mix.0.duration_s=1m..1h", [60, 120], 60),
        ("cluster.usable=0.5..1", [0.5, 0.505], 101),
        ("model.resume_s=0..90m", [0, 60], 91),
        ("queues.default.max.gpus=1..4", [1, 2], 4),
        ("schedulers.gavel.params.round_s=1m..10m:3m", [60, 240], 4),
    ],
)
def test_a_range_has_the_values_that_suit_its_key(text, first, count):
    (key,) = keys_of(text)
    assert (key.values[: len(first)], len(key.values)) == (first, count)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("p95_wait_s<=1h", ("p95_wait_s", None, True, 3600)),
        (" mean_wait_s @ a b <= 90 min", ("mean_wait_s", "a b", True, 5400)),
        ("gpu_util>=70%", ("gpu_util", None, False, 0.7)),
        ("completed_share@x>=0.99", ("completed_share", "x", False, 0.99)),
        ("rejected<=0", ("rejected", None, True, 0)),
    ],
)
def test_targets_take_units_shares_and_queues(text, expected):
    gauge, is_upper, limit, _ = parse_target(text)
    assert (*gauge, is_upper, limit) == expected


def test_only_a_target_that_allows_a_loss_lifts_the_guard_against_one():
    def guarded(*texts):
        return {guard.queue for guard in guards_for(list(map(parse_target, texts)))}

    assert guarded("p95_wait_s@a<=1", "failed<=0") == {None, "a"}
    assert guarded("p95_wait_s@a<=1", "completed_share@a>=90%") == {None}
    assert guarded("p95_wait_s@a<=1", "rejected<=5") == set()


def test_sizes_and_costs_are_those_of_the_nodes_that_a_trial_would_have(tmp_path):
    (tmp_path / "nodes.csv").write_text(
        "node,cpu,memory_mib,gpus,hourly_cost\nx,2,1,0,5\ny,16,1,8,\nz,1,1,1,0.5\n"
    )
    builder = InputBuilder({"nodes.csv": tmp_path / "nodes.csv"})
    texts = ("pools.a.count=0..2", "pools.a.gpus=1..2", "pools.b.count=0..1", "first=1..3")
    keys, spec = keys_of(*(f"cluster.{each}" for each in texts)), Plan(DRAFT)[0]
    sizes = sizes_of(spec.experiment.cluster, builder.tables(spec).nodes, keys)
    for setting in np.ndindex(sizes["nodes"].shape):
        draft = DRAFT
        for key, place in zip(keys, setting, strict=True):
            draft = draft.with_override(Override(key.name, key.values[place], ""))
        nodes = builder.build(Plan(draft)[0]).nodes.to_pydict()
        built = [
            *(sum(nodes[name]) for name in ("hourly_cost", "gpus")),
            sum(nodes["cpu_milli"]) / 1000,
        ]
        assert [each[setting] for each in sizes.values()] == pytest.approx(
            [*built, len(nodes["node"])]
        )


def test_the_goal_is_cost_or_else_the_one_key_or_else_a_size_that_every_key_moves():
    keys = keys_of("cluster.pools.a.count=0..1", "cluster.pools.b.count=0..1")
    a, b = np.indices((2, 2))
    sizes = {"hourly_cost": 0 * a, "gpus": 8 * a, "cores": 8 * a + 4 * b, "nodes": a + b}
    assert choose_goal(None, None, keys, sizes | {"hourly_cost": a}).name == "hourly_cost"
    assert choose_goal(None, None, keys, sizes | {"gpus": 8 * a + b}).name == "gpus"
    assert choose_goal(None, None, keys, sizes).name == "cores"
    one = {name: each[:, 0] for name, each in sizes.items()}
    assert choose_goal(None, None, keys[:1], one).name == keys[0].name
