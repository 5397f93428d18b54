"""The terminal's comparison tables. They choose and round measures as the report does."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from schedlab._run.columns import Column, fitting, table_of
from schedlab._run.ranges import ranges
from schedlab._run.recorded import beside_the_record, headline
from schedlab_core.analysis.cells import SCENARIO, Cell
from schedlab_core.analysis.measures import (
    COMPLETED,
    FAIRNESS,
    FIRST_WAITS,
    RECORDED,
    SEGMENTS,
    SUSPENDED,
    WORK,
    Measure,
)
from schedlab_core.analysis.range_words import over_the_models
from schedlab_core.analysis.ranges import range_of
from schedlab_core.analysis.statistics import Estimate
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.visible import visible
from schedlab_core.analysis.wording import Pair
from schedlab_core.plurals import counted

_MOST_ROWS = 120
_MOST_QUEUES = 12
_SHORT = "*"
_SLOWDOWN = "mean_bounded_slowdown"
_HEADINGS = {
    "completed_share": "completed",
    "work_share": "work",
    "mean_jct_s": "mean JCT",
    "p95_jct_s": "p95 JCT",
    "max_finish_time_fairness": "worst fairness",
    "mean_finish_time_fairness": "mean fairness",
    "mean_suspended_s": "suspended",
    "p95_wait_s": "p95 wait",
    "mean_bounded_slowdown": "slowdown",
    "final_gpu_allocation": "GPUs allocated",
    "gpu_fragmentation": "fragmented",
    "gpu_util": "GPU util",
    "cpu_util": "CPU util",
}


def comparison(study: Study, width: int) -> Iterator[RenderableType]:
    plan = study.folder.plan
    trials = counted(len(plan), "trial")
    interval = " ± 95% interval" * (not study.doubts(study.measure) and not study.model)
    seeds = f", means of {len(study.seeds)} seeds{interval}" if len(study.seeds) > 1 else ""
    seeds += f", ranges {over_the_models(study)}" if study.model else ""
    yield Text.assemble((visible(plan.name), "bold"), f": {trials} of {_algorithms(study)}{seeds}")
    if plan.experiment.description:
        yield Text(visible(" ".join(plan.experiment.description.split())), style="dim")
    yield from headline(study)
    if study.is_off:
        yield Text("So these are the simulation's figures, and not the cluster's:")
    yield from ranges(study, width, _HEADINGS) if study.model else _of_one_model(study, width)
    if study.queue_measure and len(study.queues) > 1:
        yield from _queue_tables(study, study.queue_measure, width)
    yield from beside_the_record(study, width)


def _of_one_model(study: Study, width: int) -> Iterator[RenderableType]:
    cells = [cell for cells in study.points.values() for cell in cells]
    shown = cells if len(cells) <= _MOST_ROWS else study.contenders[:_MOST_ROWS]
    yield _overall(study, shown, width)
    if any(study.work.is_short(cell) for cell in shown):
        yield Text(f"{_SHORT} did less work than another, so its figures may flatter it.\n")
    if FAIRNESS[0] in study.key_measures:
        yield Text("Fairness is a task's JCT over that on an equal share; lower is better.\n")
    if len(shown) < len(cells):
        yield Text(f"{len(shown)} of {len(cells):,} rows are shown; summary.csv has every trial.")


def _algorithms(study: Study) -> str:
    """Such as `3 schedulers × 2 policies`, `3 schedulers with lrp` or `lrp`."""
    varied = (counted(len(study.values[at]), study.dimensions[at]) for at in study.algorithms)
    shared = (study.values[place][0] for place in study.stated)
    return " with ".join(filter(None, [" × ".join(varied), *shared]))


def _overall(study: Study, cells: list[Cell], width: int) -> Table:
    places = [*study.held, *study.compared[::-1]] or study.stated
    labels = [_labels(study, cells, place) for place in places]
    measures = [study.measure, *study.key_measures]
    if not study.fills:
        measures = [*study.shares(cells), *measures, *study.utilisation]
    if study.weighs_fairness:
        measures += [each for each in (SUSPENDED, *SEGMENTS) if study.has(each, cells)]
    columns = {}
    for measure in measures:
        columns[measure.key] = _values(study, cells, measure)
        if measure == study.measure and study.doubts(measure) and len(study.contenders) > 1:
            columns["change"] = "change", [_change(study, cell) for cell in cells]
    at_least = max(2, len(study.shares(cells)) + 1)
    values = fitting(labels, list(columns.values()), width, at_least)
    if study.measure.key != _SLOWDOWN and columns.get(study.utilisation[0].key) not in values:
        # On a narrow screen, how busy the cluster was says more than one more kind of latency.
        others = [column for key, column in columns.items() if key != _SLOWDOWN]
        values = fitting(labels, others, width, at_least)
    table = table_of(labels, values)
    if len(study.contenders) > 1:
        for row, cell, following in zip(table.rows, cells, cells[1:], strict=False):
            row.end_section = study.point_of(cell) != study.point_of(following)
    return table


def _labels(study: Study, cells: list[Cell], place: int) -> Column:
    heading = study.short_key(place) if place > SCENARIO else study.dimensions[place]
    texts = [Text(cell[place]) for cell in cells]
    if place in study.held:  # said once for each group of rows
        for row in range(1, len(cells)):
            if study.point_of(cells[row]) == study.point_of(cells[row - 1]):
                texts[row] = Text()
    return heading, texts


def _values(study: Study, cells: list[Cell], measure: Measure) -> Column:
    leads, shown = measure == study.measure, study.as_shown(measure)
    texts = []
    for cell in cells:
        value = study.estimate(cell, measure)
        text = shown.with_interval(value) if value and leads else _mean(measure, value)
        if measure == WORK and study.work.is_short(cell):
            text = f"{_SHORT} {text}"
        texts.append(Text(text, style="bold" if leads and _is_best(study, cell) else ""))
    return _HEADINGS.get(measure.key, measure.name), texts


def _change(study: Study, cell: Cell) -> Text:
    """A cell's change from the baseline, or `unclear` if it may be chance."""
    base = study.reference(cell)
    pair = Pair(study, cell, base, study.measure)
    if cell == base or not pair.gap:
        return Text("baseline" if cell == base else "-", style="dim")
    if not pair.differs:
        return Text("unclear" if pair.in_doubt else "none", style="dim")
    return Text(("+" if pair.gap.mean > 0 else "−") + pair.size)


def _is_best(study: Study, cell: Cell) -> bool:
    rivals = study.points[study.point_of(cell)]
    leaders = study.work.leaders(rivals, study.measure)
    return not study.varies_the_work and cell in leaders and len(leaders) < len(rivals)


def _queue_tables(study: Study, measure: Measure, width: int) -> Iterator[RenderableType]:
    """A record of times to the first start is one of whole waits only if no task was stopped."""
    first_wait = FIRST_WAITS.get(measure)
    whole = {study.record.is_whole(cell) for cell in study.contenders}
    has_record = study.has_recorded_waits and len(whole) == 1
    recorded = RECORDED.get(first_wait) if first_wait and has_record else None
    if first_wait and recorded and study.stopped_tasks and whole == {False}:
        yield from _by_queue(study, measure, None, width)
        measure = first_wait
    yield from _by_queue(study, measure, recorded, width)


def _by_queue(
    study: Study, measure: Measure, recorded: Measure | None, width: int
) -> Iterator[RenderableType]:
    queues = list(study.queues)[:_MOST_QUEUES]
    cells = study.contenders[:_MOST_ROWS]
    names = [study.label(cell) + f" {_SHORT}" * study.work.is_short(cell) for cell in cells]
    grid = [[_queue_value(study, cell, measure, queue) for queue in queues] for cell in cells]
    if recorded:
        record = (study.estimate(cells[0], recorded, queue) for queue in queues)
        names = ["recorded", *names]
        grid = [[Text(_mean(measure, value)) for value in record], *grid]
    queues = [visible(queue) for queue in queues]
    labels: list[Column] = [(study.queue_noun, [Text(queue) for queue in queues])]
    values = list(zip(names, grid, strict=True))
    if len(names) > len(queues) and len(fitting(labels, values, width)) < len(values):
        labels = [("", [Text(name) for name in names])]
        values = list(zip(queues, map(list, zip(*grid, strict=True)), strict=True))
    kept = fitting(labels, values, width, at_least=2 if recorded else 1)
    title = f"{study.as_shown(measure).title} by {study.queue_noun}"
    if study.held_keys:
        title += f", at {study.describe_keys(study.focus)}"
    if measure.of_completed and not study.all_completed(cells):
        title += " (and the share completed)"
    yield Text(title)
    yield table_of(labels, kept)
    if len(kept) < len(values) or len(queues) < len(study.queues):
        yield Text("Not all are shown; queues.csv has the rest.")


def _queue_value(study: Study, cell: Cell, measure: Measure, queue: str) -> Text:
    span = range_of(study, cell, measure, queue)
    text = span.text(measure) if span else "-"
    share = study.estimate(cell, COMPLETED, queue)
    if measure.of_completed and share and share.mean < 1:
        text += f" ({COMPLETED.text(share.mean)})"
    return Text(text)


def _mean(measure: Measure, value: Estimate | None) -> str:
    return measure.text(value.mean) if value else "-"
