"""Comparing a step with a run of the same trials."""

from schedlab._local.runner import LocalRunner
from schedlab_core.results.destination import Destination

WANTED = {"tasks": ["start_s", "task"], "placements": None}


def assert_as_in_a_run(measured, source, out):
    """`measured` are of a step that asked for WANTED."""

    def timeless(rows):
        return [row | {"decision_us": None} for row in rows]

    with LocalRunner(jobs=1) as runner:
        folder = runner.run(source, Destination(out), report=False)
    assert [each.spec for each in measured] == list(source.plan)
    assert timeless(each.summary for each in measured) == timeless(folder.summary.to_pylist())
    assert [row for each in measured for row in each.queues] == folder.queues.to_pylist()
    for trial, each in enumerate(measured):
        assert each.tables == {name: folder.table(name, trial, WANTED[name]) for name in WANTED}
