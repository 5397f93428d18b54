"""What a reader must know before trusting the answer, beyond the run's own notes."""

import pyarrow.compute as pc

from schedlab_core.analysis.measures import COMPLETED, WORK
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.wording import listing
from schedlab_core.plurals import counted
from schedlab_core.results.folder import NotExported

_MAX_TASKS_COMPARED = 5_000_000


def caveats(study: Study) -> list[str]:
    checks = (_failures, _different_work, _different_tasks, _seeds)
    return [text for check in checks if (text := check(study))]


def _failures(study: Study) -> str | None:
    missing = len(study.folder.plan) - len(study.rows)
    if not missing:
        return None
    return (
        f"{missing:,} of {counted(len(study.folder.plan), 'trial')} gave no result. Means leave "
        "them out, and differences use the seeds that both sides have."
    )


def _different_work(study: Study) -> str | None:
    short = [cell for cell in study.contenders if study.work.is_short(cell)]
    if not short or study.varies_the_work:
        return None
    shares = [
        f"{study.label(cell)} did {WORK.text(done.mean)} of it"
        if (done := study.estimate(cell, WORK)) and done.mean < 1
        else f"{study.label(cell)} served fewer tasks"
        for cell in study.ranked(short, WORK)[::-1]
    ]
    return (
        f"Not all did the same work: {listing(shares)}. Less work can look fast, so rankings give "
        "those that did less no place."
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
            try:
                tasks = study.folder.table("tasks", row["trial"], ["task", "state"])
            except NotExported:
                continue
            done = tasks.filter(pc.equal(tasks["state"], "completed"))["task"].sort()
            first = done if first is None else first
            if not done.equals(first):
                return True
            if (budget := budget - max(len(tasks), 50_000)) < 0:
                return False
    return False


def _seeds(study: Study) -> str | None:
    workload = study.folder.plan.experiment.workload
    jitter = ""
    if workload.arrivals == "replay" and not workload.jitter_s:
        jitter = " A replayed trace varies with the seed only if you set workload.jitter_s."
    if len(study.seeds) == 1:
        jitter *= not study.all_slurm  # whose timers may start at other times in each seed
        return (
            f"One seed gives no interval. Run more (seeds: 10) to see how much is chance.{jitter}"
        )
    if study.seeds_changed_nothing(study.contenders):
        return f"The {len(study.seeds)} seeds changed nothing, so they give no interval.{jitter}"
    return None
