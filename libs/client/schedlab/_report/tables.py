"""The report's tables, as text."""

from collections.abc import Sequence
from typing import NamedTuple

from schedlab._report.caveats import as_recorded
from schedlab._report.measures import (
    COMPLETED,
    GPU_HOURS,
    GPUS,
    MEAN_WAIT,
    MEASURES,
    P95_WAIT,
    RECORDED,
    Measure,
)
from schedlab._report.statistics import Estimate
from schedlab._report.study import POLICY, Cell, Study, visible

_MAX_ROWS = 60
_MAX_QUEUES = 25
_MAX_POINTS = 100


class Entry(NamedTuple):
    text: str
    kind: str = "number"
    """Its class in the style sheet."""
    note: str = ""
    cell: Cell | None = None
    """Whose marker stands before the text."""


class Table(NamedTuple):
    title: str
    head: list[Entry]
    rows: list[list[Entry]]
    note: str = ""
    titled: bool = False
    """Whether its title shows while it is open, as no figure above says what it is."""


def ranking(study: Study, measure: Measure, extra: int = 0) -> Table:
    """The contenders by `measure`, with so many further measures beside it."""
    ranked = study.ranked(study.contenders, measure)
    cells = ranked[:_MAX_ROWS]
    if POLICY not in study.compared:
        cells = [cell for cell in study.contenders if cell in cells]
    beside = [m for m in study.key_measures if m not in (measure, COMPLETED)]
    if study.differs(GPUS, cells):
        beside.insert(0, GPUS)
    beside = _share_if_needed(study, [measure, *beside[:extra]]) + beside[:extra]
    means = [value.mean if (value := study.estimate(c, measure)) else None for c in ranked]
    rows = [
        [
            Entry(
                "" if (mean := means[ranked.index(cell)]) is None else f"{means.index(mean) + 1}"
            ),
            *_compared(study, cell, measure, beside),
        ]
        for cell in cells
    ]
    head = [Entry("#"), *_head(study, measure, beside)]
    return Table(measure.title, head, rows, _cut(len(cells), len(ranked), "The best", "summary"))


def other_rankings(study: Study) -> list[Table]:
    measures = (m for m in MEASURES.values() if m != study.measure)
    return [ranking(study, m) for m in measures if study.differs(m, study.contenders)]


def single(study: Study) -> Table:
    """Every measure of a run that compares nothing."""
    (cell,) = study.contenders
    rows = [
        [Entry(measure.title, "name"), _mean(measure, study.estimate(cell, measure))]
        for measure in MEASURES.values()
        if study.has(measure)
    ]
    return Table("Measures", [Entry("Measure", "name"), Entry(study.label(cell))], rows)


def leaders(study: Study) -> Table | None:
    """The best two at each point of the sweep."""
    if len(study.points) < 2:
        return None
    measure, rows = study.measure, []
    beside = _share_if_needed(study, [measure])
    for point, cells in list(study.points.items())[:_MAX_POINTS]:
        first, *rest = study.ranked(cells)
        row = [Entry(", ".join(point), "name"), _name(study, first)]
        row += [_mean(m, study.estimate(first, m)) for m in (measure, *beside)]
        if rest:
            row += [_name(study, rest[0]), _difference(study, first, rest[0], measure)]
        rows.append(row)
    keys = ", ".join(study.short_key(place) for place in study.held)
    head = [Entry(keys, "name"), Entry("Best", "name")]
    head += [Entry(m.title) for m in (measure, *beside)]
    head += [Entry("Next best", "name"), Entry("Difference from it")]
    note = _cut(len(rows), len(study.points), "The first", "summary")
    return Table("The best at each point", head, rows, note)


def queues(study: Study) -> Table | None:
    measure = study.queue_measure
    if len(study.queues) < 2 or measure is None:
        return None
    beside = [
        m for m in (COMPLETED, MEAN_WAIT if measure == P95_WAIT else P95_WAIT) if m != measure
    ]
    beside += [GPU_HOURS] * study.has(MEASURES["gpu_util"])
    names = list(study.queues)[:_MAX_QUEUES]
    cells = study.in_order(study.contenders)[:_MAX_ROWS]
    rows = [
        [
            Entry(visible(name), "name group") if cell == cells[0] else Entry(""),
            *_compared(study, cell, measure, beside, name),
        ]
        for name in names
        for cell in cells
    ]
    head = [Entry("Queue", "name"), *_head(study, measure, beside)]
    note = _cut(len(names), len(study.queues), "The queues with most tasks:", "queues")
    return Table("Each queue", head, rows, note)


def recorded(study: Study) -> Table | None:
    if not study.has_recorded_waits:
        return None
    cell = as_recorded(study)
    measures = [m for pair in RECORDED.items() for m in pair] + [COMPLETED]
    names = list(study.queues)[:_MAX_QUEUES]
    rows = [
        [Entry(visible(name), "name"), *(_mean(m, study.estimate(cell, m, name)) for m in measures)]
        for name in names
    ]
    titles = [f"Simulated {m.name}" if m in RECORDED else m.title for m in measures]
    note = f"Simulated under {study.label(cell)}. "
    note += _cut(len(names), len(study.queues), "The queues with most tasks:", "queues")
    return Table("Waits by queue", [Entry("Queue", "name"), *map(Entry, titles)], rows, note)


def _share_if_needed(study: Study, measures: Sequence[Measure]) -> list[Measure]:
    needed = measures[0] != COMPLETED and not study.fills
    return [COMPLETED] if needed and any(m.of_completed for m in measures) else []


def _head(study: Study, measure: Measure, beside: Sequence[Measure]) -> list[Entry]:
    who = " / ".join(study.dimensions[place] for place in study.compared[::-1]) or "policy"
    return [
        Entry(visible(who) if study.compares_sweep else who.capitalize(), "name"),
        Entry(measure.title),
        Entry(f"Difference from {study.baseline_name}"),
        *(Entry(other.title) for other in beside),
    ]


def _compared(
    study: Study, cell: Cell, measure: Measure, beside: Sequence[Measure], queue: str | None = None
) -> list[Entry]:
    return [
        _name(study, cell),
        _mean(measure, study.estimate(cell, measure, queue)),
        _difference(study, cell, study.reference(cell), measure, queue),
        *(_mean(other, study.estimate(cell, other, queue)) for other in beside),
    ]


def _name(study: Study, cell: Cell) -> Entry:
    seeds = len(study.cells[cell])
    note = f"{seeds} of {len(study.seeds)} seeds" if seeds < len(study.seeds) else ""
    return Entry(study.label(cell), "name", note, cell)


def _mean(measure: Measure, value: Estimate | None) -> Entry:
    return Entry(measure.with_interval(value)) if value else Entry("–", "number faint")


def _difference(
    study: Study, cell: Cell, other: Cell, measure: Measure, queue: str | None = None
) -> Entry:
    if cell == other:
        return Entry("baseline", "number faint")
    gap = study.difference(cell, other, measure, queue)
    if gap is None:
        return Entry("–", "number faint")
    if gap.half_width is None:
        return Entry(measure.gap(gap)) if gap.mean else Entry("no difference", "number faint")
    if not gap.excludes_zero:
        return Entry(measure.gap(gap), "number faint", "unclear")
    verdict = "better" if measure.badness(gap.mean) < 0 else "worse"
    return Entry(measure.gap(gap), f"number {verdict}", verdict)


def _cut(shown: int, total: int, which: str, file: str) -> str:
    return f"{which} {shown:,} of {total:,}; {file}.csv has all." if shown < total else ""
