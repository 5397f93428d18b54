"""The short fault suite. `python -m tests.support.faults` runs the long one."""

from tests.support.faults import PARTS, run_suite


def test_killing_and_freezing_every_part_loses_nothing():
    verdict = run_suite(2 * len(PARTS), seed=1, longest_freeze_s=5, say=print)
    assert verdict.problems == []
    assert set(verdict.faults) == {(part, s) for part in PARTS for s in ("SIGKILL", "SIGSTOP")}
    assert verdict.runs >= 2
