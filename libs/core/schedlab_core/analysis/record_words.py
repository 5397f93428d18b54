"""What is said of the record: which trials it is of, and what is compared."""

from schedlab_core.analysis.cells import SCENARIO, Cell
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.wording import listing
from schedlab_core.plurals import counted


def whose(study: Study) -> str:
    """Which scenario the record is of. Blank if there is only the one."""
    cells, plan = study.record.as_written, study.folder.plan
    if not cells:
        kinds = ["scenario"] * bool(plan.experiment.scenarios)
        kinds += ["point of the sweep"] * bool(plan.swept)
        mend = ", as `today: {}` would" * (not plan.swept)
        return (
            f"No {' and '.join(kinds)} leaves the experiment as it is written{mend}, so the "
            "record may be of none of these."
        )
    if len(plan.points) == 1:
        return ""
    names = list(dict.fromkeys(_variation(study, cell) for cell in cells))
    noun = f"the scenario{'s' * (len(names) > 1)} " * bool(plan.experiment.scenarios)
    return (
        f"The record is taken to be of {noun}{listing(names)}, which "
        f"{'leaves' if len(names) == 1 else 'leave'} the experiment as it is written."
    )


def what_is_compared(study: Study) -> str:
    record, task = study.record, study.task_noun
    whole = [record.is_whole(cell) for cell in record.matches]
    parts = [f"Both sides cover the same {task}s."]
    if any(whole):
        parts.append(
            f"{'A' if all(whole) else 'Under slurm, a'} wait starts when a job is eligible, and a "
            "requeued job's waits are added."
        )
    if not all(whole):
        parts.append(
            f"{'Otherwise a' if any(whole) else 'A'} wait is the time to a task's first start, "
            "which is all that a trace records."
        )
    if record.seeds < len(study.seeds):
        parts.append(f"These are of the first {counted(record.seeds, 'seed')}.")
    return " ".join(filter(None, [*parts, unstarted(study)]))


def unstarted(study: Study) -> str:
    counts = {cell: match.unstarted for cell, match in study.record.matches.items()}
    cell = max(counts, key=counts.__getitem__, default=None)
    if not cell or not counts[cell]:
        return ""
    under = f" under {study.label(cell)}" * (len(counts) > 1)
    return (
        f"Both sides leave out {counted(counts[cell], study.task_noun)} that started in the record "
        f"but not in the simulation{under}."
    )


def _variation(study: Study, cell: Cell) -> str:
    swept = [f"{study.short_key(at)} = {cell[at]}" for at in range(SCENARIO + 1, len(cell))]
    return " at ".join(filter(None, [cell[SCENARIO], ", ".join(swept)]))
