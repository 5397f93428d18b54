"""The search for an uneven task's nodes, against a try of every set of nodes."""

from itertools import combinations

import numpy as np

from schedlab_core.model.cluster import Cluster
from schedlab_core.model.uneven import Uneven, plan_uneven
from schedlab_core.model.verdicts import reasons_against
from schedlab_core.protocol.reasons import NO_GPU, NO_LABELS, TOO_FEW_NODES
from schedlab_core.trial import Trial
from tests.support.scenario import inputs, node, task


def cluster_of(sizes, asks=None, **request):
    nodes = [node(f"n{at}", *map(int, size)) for at, size in enumerate(sizes)]
    opening = Trial(inputs(nodes, [task("a", gpus=1, **asks or {})])).opening
    for name, value in request.items():
        opening.requests[name] = value
    return Cluster(opening)


def test_it_finds_nodes_exactly_when_there_are_some():
    random, found = np.random.default_rng(1), 0
    for _ in range(20):
        sizes = random.integers((1, 1, 0), (9, 9, 5), (7, 3))
        cluster = cluster_of(sizes)
        uneven, request = Uneven(cluster), cluster.requests[0]
        for _ in range(20):
            least, most = sorted(random.integers(1, 5, 2))
            totals = random.integers(1, (7 * most, 7 * most, 3 * most))
            request["workers"], request["max_workers"] = least, most
            request["total_cpu"] = totals[0] * 1000
            request["total_memory"], request["total_gpus"] = totals[1:]
            exists = any((sum(each) >= totals).all() for each in combinations(sizes, most))
            workers = uneven.workers[: plan_uneven(uneven, request)]
            assert bool(len(workers)) == exists
            if exists:
                found += 1
                gpus = np.bitwise_count(workers["devices"])
                held = np.stack([workers["cpu"] // 1000, workers["memory"], gpus], axis=1)
                assert least <= len(set(workers["node"])) == len(workers) <= most
                assert (held <= sizes[workers["node"]]).all() and held[:, :2].all()
                floor = len(workers), len(workers), 0  # each holds a core and some memory
                assert (held.sum(axis=0) == np.maximum(totals, floor)).all()
    assert 100 < found < 350


def test_it_takes_no_barred_node_and_no_failed_one():
    cluster = cluster_of([(8, 8, 1)] * 4, total_cpu=12_000, max_workers=4)
    uneven = Uneven(cluster)
    uneven.barred[0], cluster.nodes["up"][2] = 1, 0
    assert uneven.workers["node"][: plan_uneven(uneven, cluster.requests[0])].tolist() == [1, 3]
    cluster.nodes["link_up"][1] = 0
    assert plan_uneven(uneven, cluster.requests[0]) == 0


def test_the_reason_names_what_is_lacking():
    def reason(**asks):
        return reasons_against(cluster_of([(8, 8, 2)] * 2, asks, total_gpus=5, workers=2))[0]

    assert reason() == TOO_FEW_NODES
    assert reason(gpu_models="H100") == NO_GPU
    assert reason(labels="fast") == NO_LABELS
