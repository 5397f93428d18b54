"""What a reader must know before trusting the answer, beyond the run's own notes."""

import pyarrow.compute as pc

from schedlab._report.measures import COMPLETED, MEAN_WAIT, P95_WAIT, RECORDED
from schedlab._report.study import Cell, Study, visible
from schedlab._report.wording import counted

_MAX_TASKS_COMPARED = 5_000_000


def caveats(study: Study) -> list[str]:
    checks = (_failures, _different_tasks, _seeds, _recorded)
    return [text for check in checks if (text := check(study))]


def _failures(study: Study) -> str | None:
    missing = len(study.folder.plan) - len(study.rows)
    if not missing:
        return None
    return (
        f"{missing:,} of {counted(len(study.folder.plan), 'trial')} gave no result. Means leave "
        "them out, and differences use the seeds that both sides have."
    )


def _different_tasks(study: Study) -> str | None:
    shares = {c: v.mean for c in study.contenders if (v := study.estimate(c, COMPLETED))}
    if study.fills or not shares or min(shares.values()) == 1:
        return None
    if not study.has(COMPLETED, shares):
        return "No task completed, so there are no waits or completion times."
    least, most = min(shares, key=shares.__getitem__), max(shares, key=shares.__getitem__)
    consequence = "Waits and completion times cover completed tasks alone"
    if study.differs(COMPLETED, shares):
        return (
            f"They served different tasks: {study.label(least)} completed "
            f"{COMPLETED.text(shares[least])} and {study.label(most)} "
            f"{COMPLETED.text(shares[most])}. {consequence}, so turning away hard tasks can "
            "look fast."
        )
    share = COMPLETED.text(shares[least])
    if _completed_sets_differ(study):
        return f"They served different tasks, though each completed {share}. {consequence}."
    return f"Only {share} of tasks completed. {consequence}."


def _completed_sets_differ(study: Study) -> bool:
    """Equal counts can hide different tasks, so look at the tasks, as far as is quick."""
    budget = _MAX_TASKS_COMPARED
    for seed in study.seeds[:3]:
        rows = [row for cell in study.contenders if (row := study.cells[cell].get(seed))]
        first = None
        for row in {row["digest"]: row for row in rows}.values():
            tasks = study.folder.table("tasks", row["trial"], ["task", "state"])
            done = tasks.filter(pc.equal(tasks["state"], "completed"))["task"].sort()
            first = done if first is None else first
            if not done.equals(first):
                return True
            if (budget := budget - max(len(tasks), 50_000)) < 0:
                return False
    return False


def _seeds(study: Study) -> str | None:
    if len(study.seeds) == 1:
        return "One seed gives no interval. Run more (seeds: 10) to see how much is chance."
    if study.seeds_changed_nothing(study.contenders):
        return (
            f"The {len(study.seeds)} seeds changed nothing, so they give no interval. To vary a "
            "replayed trace, set workload.jitter_s."
        )
    return None


def _recorded(study: Study) -> str | None:
    """How far the model is from the trace's own waits, in the queue with most tasks."""
    cell = as_recorded(study)
    for queue in study.queues:
        pairs = [
            f"{measure.name} is {measure.text(ours.mean)} simulated and "
            f"{measure.text(theirs.mean)} recorded"
            for measure in (MEAN_WAIT, P95_WAIT)
            if (ours := study.estimate(cell, measure, queue))
            and (theirs := study.estimate(cell, RECORDED[measure], queue))
        ]
        if pairs:
            where = f" in the largest queue, {visible(queue)}" if len(study.queues) > 1 else ""
            return (
                f"The trace recorded its own waits. Under {study.label(cell)}{where}, "
                f"{'; '.join(pairs)}. Trust absolute waits only as far as these agree."
            )
    return None


def as_recorded(study: Study) -> Cell:
    """The cell to set beside the trace's own waits: the baseline, as the cluster of today."""
    first = study.contenders[0]
    return study.reference(first) if study.reference(first) in study.cells else first
