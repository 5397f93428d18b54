"""Figures that others published: EASY on the KTH log, and the FGD paper's allocation."""

import pytest

from benchmarks import fgd
from benchmarks.trials import results

# Mean bounded slowdown and mean JCT in seconds. The first row is Gaussier et al.'s (SC 2015).
KTH = {
    "easy with exact estimates": ("easy", {"estimates": "exact"}, 71.722385, 15_187.607703),
    "easy with users' estimates": ("easy", {}, 92.687654, 15_694.513360),
    "no backfill": ("none", {}, 6_814.973310, 362_636.335241),
}


@pytest.mark.parametrize(("nodes", "cores"), [(1, 100), (100, 1)])
@pytest.mark.parametrize("row", KTH)
def test_kth(test_data, row, nodes, cores):
    backfill, workload, slowdown, jct_s = KTH[row]
    experiment = {
        "cluster": {"pools": [{"count": nodes, "cpu": cores, "memory_mib": 1024}]},
        "workload": {"file": "swf/KTH-SP2.swf.gz", **workload},
        "scheduling": {"backfill": backfill},
        "policies": ["lrp"],
    }
    (result,) = results(experiment, test_data)
    assert result.summary["completed"] == 28_481
    assert result.summary["mean_bounded_slowdown"] == pytest.approx(slowdown, abs=1e-6)
    assert result.summary["mean_jct_s"] == pytest.approx(jct_s, abs=1e-6)


@pytest.mark.parametrize("policy", fgd.DETERMINISTIC)
def test_the_papers_own_order_gives_the_papers_allocation(test_data, policy):
    ours, published = fgd.seed_42(test_data, policy)
    assert ours == pytest.approx(published, abs=0.02)


@pytest.mark.parametrize(
    ("trace", "policy"),
    [("default", "fgd"), ("gpuspec33", "random"), ("multigpu50", "gpu-packing")],
)
def test_our_own_seeds_meet_the_published_means(test_data, trace, policy):
    ours = fgd.allocations(test_data, trace, policy, seeds=10)
    published = fgd.published_table(test_data)
    for offered in fgd.OFFERED:
        assert abs(fgd.standard_errors_apart(ours[offered], published[trace, policy, offered])) < 4
