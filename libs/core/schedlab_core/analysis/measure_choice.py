"""Which measures a run's question turns on, and the one that its report ranks by."""

from collections import Counter

from schedlab_core.analysis.cells import SCENARIO
from schedlab_core.analysis.measured import MeasuredCells
from schedlab_core.analysis.measures import (
    COMPLETED,
    FAIRNESS,
    MEAN_JCT,
    MEAN_WAIT,
    MEASURES,
    SEGMENTS,
    WORK,
    Measure,
)
from schedlab_core.errors import InputError, suggest
from schedlab_core.scheduling.registry import BUILT_IN_SCHEDULERS
from schedlab_core.settings.slurm import SLURM
from schedlab_core.settings.trial import BASIC


def key_measures(study: MeasuredCells) -> list[Measure]:
    """What this experiment has and a decision turns on, the weightiest first."""
    use = " ".join(measure.key for measure in study.utilisation)
    if study.fills:
        keys = "final_gpu_allocation gpu_fragmentation gpu_util cpu_util"
    elif not study.has(COMPLETED):
        keys = "cpu_util memory_util"
    elif study.has(MEASURES["interruptions"]):
        keys = "mean_jct_s goodput lost_gpu_hours completed_share p95_wait_s cost energy_kwh"
        if not study.has(MEASURES["gpu_util"]):
            keys = keys.replace("cost", "cost cpu_util")
    elif is_training(study) or (any(map(study.has, SEGMENTS)) and not _only_chains(study)):
        # Waits would hide the time paid to resume, and that of running on fewer workers.
        keys = "mean_jct_s p95_jct_s mean_wait_s completed_share mean_bounded_slowdown"
        keys += f" cost {use} energy_kwh"
    elif study.has(MEASURES["p95_wait_s"]):
        keys = "mean_wait_s p95_wait_s" if _few_wait(study) else "p95_wait_s mean_wait_s"
        keys += f" mean_jct_s completed_share mean_bounded_slowdown cost {use} energy_kwh"
    else:
        keys = f"mean_jct_s completed_share p95_jct_s mean_wait_s cost {use} energy_kwh"
    chosen = keys.split()
    if is_training(study) and chosen[0] == MEAN_JCT.key:
        # It is no merit to hold more GPUs for the same work, or to start all tasks on too few.
        idle = use.split() + ["mean_wait_s", "p95_wait_s"] * study.has(MEASURES["resizes"])
        chosen = [key for key in chosen if key not in idle]
        chosen[1:1] = [measure.key for measure in FAIRNESS]
    if study.has_total_cost:  # a fill takes no time to speak of, so only the rate counts
        chosen = [key for key in chosen if key != "cost"]
        chosen.insert(2, "hourly_cost" if study.fills else "total_cost")
    return [MEASURES[key] for key in chosen if study.has(MEASURES[key])] or [COMPLETED]


def choose_measure(study: MeasuredCells, key: str | None, weighty: list[Measure]) -> Measure:
    if key is None:
        return _default_measure(study, weighty)
    known = [name for name in MEASURES if any(row[name] is not None for row in study.rows)]
    if key not in known:
        raise InputError(f"--measure: this run has no {key!r}; {suggest(key, known)}")
    return MEASURES[key]


def _default_measure(study: MeasuredCells, weighty: list[Measure]) -> Measure:
    cells = study.contenders
    telling = (m for m in weighty if study.differs(m, cells))
    measure = next(telling, weighty[0])
    peers = study.work.peers(cells, measure)
    if len(peers) > 1 or not study.differs(COMPLETED, cells):
        return measure
    # No two did the same work. How much they did is then the answer, where tasks are turned
    # away instead of waiting, or where an algorithm would otherwise lead with a worse value.
    turns_away = not study.has(MEAN_WAIT, cells) and not study.stopped_tasks
    if turns_away or (study.compares_algorithms_alone and study.work.flattered(cells, measure)):
        agree = study.sweeps_workload or study.work.leaders(cells, COMPLETED) == peers
        return COMPLETED if agree else WORK
    return measure


def is_training(study: MeasuredCells) -> bool:
    """Whether it has a speed table, or a scheduler that may share the cluster out over time."""
    plan = study.folder.plan
    return (
        bool({*plan.scheduler_names} & {*BUILT_IN_SCHEDULERS} - {BASIC, SLURM})
        or any(point.experiment.workload.speeds for point in plan.points)
        or any(
            study.has(measure, [cell])
            for cell in study.cells
            for measure in SEGMENTS
            if not study.is_slurm(cell)
        )
    )


def _only_chains(study: MeasuredCells) -> bool:
    """Whether tasks stop only under `slurm` and resume for nothing, so that waits hide no cost."""
    points = study.folder.plan.points
    return study.all_slurm and not any(point.experiment.model.resume_s for point in points)


def _few_wait(study: MeasuredCells) -> bool:
    """Whether algorithms tie at a 95th-percentile wait of zero, so that it cannot rank them."""
    at_zero = Counter(
        (cell[SCENARIO:], seed)
        for cell in study.contenders
        for seed, row in study.cells[cell].items()
        if row["p95_wait_s"] == 0
    )
    return max(at_zero.values(), default=0) > 1
