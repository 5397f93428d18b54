"""The report's tables, as text."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple, TypeAlias

from schedlab._report.measures import (
    COMPLETED,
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


Column: TypeAlias = list[Entry]
_BLANK = Entry("–", "number faint")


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
    means = {c: value.mean for c in ranked[:_MAX_ROWS] if (value := study.estimate(c, measure))}
    order = list(means.values())
    places = [Entry(f"{order.index(means[cell]) + 1}" if cell in means else "") for cell in cells]
    rows = _rows(places, *_compared(study, cells, measure, beside))
    head = [Entry("#"), *_head(study, measure, beside)]
    return Table(measure.title, head, rows, _cut(len(cells), len(ranked), "The best", "summary"))


def other_rankings(study: Study) -> list[Table]:
    measures = (m for m in MEASURES.values() if m != study.measure)
    return [ranking(study, m) for m in measures if study.differs(m, study.contenders)]


def single(study: Study) -> Table:
    """Every measure of a run that compares nothing."""
    (cell,) = study.contenders
    rows = [
        [Entry(measure.title, "name"), *_means(study, [cell], measure, intervals=True)]
        for measure in MEASURES.values()
        if study.has(measure)
    ]
    return Table("Measures", [Entry("Measure", "name"), Entry(study.label(cell))], rows)


def leaders(study: Study) -> Table | None:
    """The best two at each point of the sweep."""
    points = [point for point, cells in study.points.items() if len(cells) > 1][:_MAX_POINTS]
    if len(points) < 2:
        return None
    measure = study.measure
    ranks = [study.ranked(study.points[point]) for point in points]
    firsts, seconds = ([cells[place] for cells in ranks] for place in (0, 1))
    beside = _share_if_needed(study, [measure])
    rows = _rows(
        [Entry(", ".join(point), "name") for point in points],
        [_name(study, cell) for cell in firsts],
        _means(study, firsts, measure, intervals=True),
        *(_means(study, firsts, other) for other in beside),
        [_name(study, cell) for cell in seconds],
        _differences(study, firsts, seconds, measure),
    )
    keys = ", ".join(study.short_key(place) for place in study.held)
    head = [Entry(keys, "name"), Entry("Best", "name")]
    head += [Entry(m.title) for m in (measure, *beside)]
    head += [Entry("Next best", "name"), Entry("Difference from it")]
    note = _cut(len(rows), len(study.points), "The first", "summary")
    return Table("The best at each point", head, rows, note, titled=True)


def queues(study: Study) -> Table | None:
    measure = study.queue_measure
    if len(study.queues) < 2 or measure is None:
        return None
    other_wait = MEAN_WAIT if measure == P95_WAIT else P95_WAIT
    beside = [m for m in (COMPLETED, other_wait) if m != measure]
    cells = study.in_order(study.contenders)[:_MAX_ROWS]
    columns = {name: _compared(study, cells, measure, beside, name) for name in _largest(study)}
    return _by_queue(study, "Each queue", _head(study, measure, beside), columns)


def recorded(study: Study) -> Table | None:
    if not study.has_recorded_waits:
        return None
    cells = study.in_order(study.contenders)[:_MAX_ROWS]
    columns = {}
    for queue in _largest(study):
        columns[queue] = [[_name(study, cell) for cell in cells]]
        for ours, theirs in RECORDED.items():
            unit = _typical([study.estimate(cell, theirs, queue) for cell in cells])
            columns[queue] += [_means(study, cells, m, queue, beside=unit) for m in (ours, theirs)]
        columns[queue].append(_means(study, cells, COMPLETED, queue))
    titles = [f"{who} {m.name}" for m in RECORDED for who in ("Simulated", "Recorded")]
    head = [_who(study), *map(Entry, [*titles, COMPLETED.title])]
    return _by_queue(study, "Simulated and recorded waits of each queue", head, columns)


def _largest(study: Study) -> list[str]:
    return list(study.queues)[:_MAX_QUEUES]


def _by_queue(study: Study, title: str, head: Column, columns: dict[str, list[Column]]) -> Table:
    rows = [
        [Entry("", "name") if number else Entry(visible(queue), "name group"), *row]
        for queue, own in columns.items()
        for number, row in enumerate(_rows(*own))
    ]
    note = _cut(len(columns), len(study.queues), "The queues with most tasks:", "queues")
    return Table(title, [Entry("Queue", "name"), *head], rows, note)


def _rows(*columns: Column) -> list[list[Entry]]:
    return [list(row) for row in zip(*columns, strict=True)]


def _share_if_needed(study: Study, measures: Sequence[Measure]) -> list[Measure]:
    needed = measures[0] != COMPLETED and not study.fills
    return [COMPLETED] if needed and any(m.of_completed for m in measures) else []


def _who(study: Study) -> Entry:
    if study.compares_sweep:
        return Entry(study.short_key(study.axis), "name")
    who = " / ".join(study.dimensions[place] for place in study.compared[::-1]) or "policy"
    return Entry(who.capitalize(), "name")


def _head(study: Study, measure: Measure, beside: Sequence[Measure]) -> list[Entry]:
    titles = [measure.title, f"Difference from {study.baseline}", *(m.title for m in beside)]
    return [_who(study), *map(Entry, titles)]


def _compared(
    study: Study,
    cells: Sequence[Cell],
    measure: Measure,
    beside: Sequence[Measure],
    queue: str | None = None,
) -> list[Column]:
    return [
        [_name(study, cell) for cell in cells],
        _means(study, cells, measure, queue, intervals=True),
        _differences(study, cells, [study.reference(cell) for cell in cells], measure, queue),
        *(_means(study, cells, other, queue) for other in beside),
    ]


def _name(study: Study, cell: Cell) -> Entry:
    seeds = len(study.cells[cell])
    note = f"{seeds} of {len(study.seeds)} seeds" if seeds < len(study.seeds) else ""
    return Entry(
        cell[study.axis] if study.compares_sweep else study.label(cell), "name", note, cell
    )


def _typical(values: Sequence[Estimate | None]) -> float:
    """The value whose unit a column takes, so that its rows compare at a glance."""
    return median([abs(value.mean) for value in values if value and value.mean] or [0])


def _means(
    study: Study,
    cells: Sequence[Cell],
    measure: Measure,
    queue: str | None = None,
    *,
    intervals: bool = False,
    beside: float | None = None,
) -> Column:
    values = [study.estimate(cell, measure, queue) for cell in cells]
    beside = beside or _typical(values)
    return [
        Entry(measure.with_interval(v if intervals else Estimate(v.mean, None, v.seeds), beside))
        if v
        else _BLANK
        for v in values
    ]


def _differences(
    study: Study,
    cells: Sequence[Cell],
    others: Sequence[Cell],
    measure: Measure,
    queue: str | None = None,
) -> Column:
    pairs = list(zip(cells, others, strict=True))
    gaps = [study.difference(cell, other, measure, queue) for cell, other in pairs]
    unit = _typical([study.estimate(cell, measure, queue) for cell in cells])
    largest = max((abs(gap.mean) for gap in gaps if gap), default=0)
    unit = unit if largest > unit / 20 else largest
    return [
        Entry("baseline", "number faint") if cell == other else _difference(measure, gap, unit)
        for (cell, other), gap in zip(pairs, gaps, strict=True)
    ]


def _difference(measure: Measure, gap: Estimate | None, beside: float) -> Entry:
    if gap is None:
        return _BLANK
    text = measure.gap(gap, beside)
    if gap.half_width is None:
        return Entry(text) if gap.mean else Entry("no difference", "number faint")
    if not gap.excludes_zero:
        return Entry(text, "number faint", "unclear")
    verdict = "better" if measure.badness(gap.mean) < 0 else "worse"
    return Entry(text, f"number {verdict}", verdict)


def _cut(shown: int, total: int, which: str, file: str) -> str:
    return f"{which} {shown:,} of {total:,}; {file}.csv has all." if shown < total else ""
