"""What is said of the record: which trials it is of, what is compared, and how near they come."""

from schedlab_core.analysis.as_written import what_ifs
from schedlab_core.analysis.cells import SCENARIO, Cell, visible
from schedlab_core.analysis.measures import MEAN_WAIT
from schedlab_core.analysis.record import Beside
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.wording import listing
from schedlab_core.plurals import counted

_MAX_NAMED = 4
_LARGEST_QUEUES = 12


def whose(study: Study) -> str:
    """Which scenario the record is of. Blank if there is only the one, and it has no what-if."""
    cells, plan = study.record.as_written, study.folder.plan
    if not cells:
        kinds = ["scenario"] * bool(plan.experiment.scenarios)
        kinds += ["point of the sweep"] * bool(plan.swept)
        mend = ", as `today: {}` would" * (not plan.swept)
        return (
            f"No {' and '.join(kinds)} leaves the experiment as it is written{mend}, so the "
            "record may be of none of these."
        )
    parts = []
    if len(plan.points) > 1:
        names = list(dict.fromkeys(_variation(study, cell) for cell in cells))
        noun = f"the scenario{'s' * (len(names) > 1)} " * bool(plan.experiment.scenarios)
        parts.append(
            f"The record is taken to be of {noun}{listing(names)}, which "
            f"{'leaves' if len(names) == 1 else 'leave'} the experiment as it is written."
        )
    if keys := what_ifs(study.spec(cells[0]).experiment):
        parts.append(
            f"The experiment itself has {listing(keys)}: if that is a what-if, the record is of "
            "another cluster."
        )
    return " ".join(parts)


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
    cell = max(counts, key=counts.__getitem__)
    if not counts[cell]:
        return ""
    under = f" under {study.label(cell)}" * (len(counts) > 1)
    return (
        f"Both sides leave out {counted(counts[cell], study.task_noun)} that started in the record "
        f"but not in the simulation{under}."
    )


def nearness(study: Study) -> str | None:
    """How far the simulation is from the trace's own waits."""
    record = study.record
    if not record.matches:
        return None
    cells = list(record.matches)
    if len(cells) > _MAX_NAMED:
        cells = [cell for cell in cells if cell in record.as_written][:_MAX_NAMED] or cells[:1]
    first = next((cell for cell in cells if record.is_whole(cell)), cells[0])
    recorded = MEAN_WAIT.text(record.matches[first].overall.mean.recorded)
    simulated = listing(
        [f"{_off(record.matches[c].overall.mean)} under {study.label(c)}" for c in cells]
    )
    if not record.is_whole(first):
        return (
            f"The trace recorded a mean wait of {recorded}, up to a task's first start. For that "
            f"time the simulation gives {simulated}. Trust absolute waits only as far as the "
            "set-up that matches the real cluster comes near the record."
        )
    text = f"Slurm recorded a mean wait of {recorded}, and the simulation gives {simulated}."
    queues = list(record.matches[first].queues.items())
    if len(queues) > 1:
        name, waits = max(
            queues[:_LARGEST_QUEUES],
            key=lambda each: abs(each[1].mean.simulated.mean - each[1].mean.recorded),
        )
        among = f" of the {_LARGEST_QUEUES} largest" * (len(queues) > _LARGEST_QUEUES)
        text += (
            f" The account{among} that is furthest off is {visible(name)}: {_off(waits.mean)} "
            f"against {MEAN_WAIT.text(waits.mean.recorded)} recorded."
        )
    return f"{text} Trust a what-if only as far as these agree."


def _variation(study: Study, cell: Cell) -> str:
    swept = [f"{study.short_key(at)} = {cell[at]}" for at in range(SCENARIO + 1, len(cell))]
    return " at ".join(filter(None, [cell[SCENARIO], ", ".join(swept)]))


def _off(waits: Beside) -> str:
    return MEAN_WAIT.text(waits.simulated.mean) + f" ({waits.error})" * bool(waits.error)
