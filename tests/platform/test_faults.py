"""The short fault suites. `python -m tests.support.faults` runs the long one."""

import pytest

from tests.support.faults import PARTS, kinds_of_fault, run_suite

pytestmark = pytest.mark.long


@pytest.mark.parametrize(
    ("clustered", "parts"),
    [
        pytest.param(False, PARTS, id="lone"),
        pytest.param(True, ("nats",), id="cluster"),
    ],
)
def test_each_kind_of_fault_loses_nothing(clustered, parts):
    kinds = kinds_of_fault(parts, clustered)
    verdict = run_suite(len(kinds), seed=1, clustered=clustered, parts=parts, longest_freeze_s=5)
    assert verdict.problems == []
    assert set(verdict.faults) == set(kinds)
    assert verdict.runs >= 2
