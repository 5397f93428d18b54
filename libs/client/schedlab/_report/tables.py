"""The report's tables, as text."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from schedlab_core.analysis.cells import Cell, visible
from schedlab_core.analysis.measures import COMPLETED, GPUS, MEAN_WAIT, P95_WAIT, Measure
from schedlab_core.analysis.statistics import Estimate
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.wording import Pair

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
BLANK = Entry("–", "number faint")


class Table(NamedTuple):
    title: str
    head: list[Entry]
    rows: list[list[Entry]]
    note: str = ""
    titled: bool = False
    """Whether its title shows while it is open, as no figure above says what it is."""
    folded: bool = False
    """Whether it starts folded, however short it is."""


def ranking(study: Study, measure: Measure, extra: int = 0) -> Table:
    """The contenders by `measure`, with so many further measures beside it."""
    ranked = study.ranked(study.contenders, measure)
    cells = ranked[:_MAX_ROWS]
    if not study.algorithms:
        cells = [cell for cell in study.contenders if cell in cells]
    beside = [m for m in study.key_measures if m not in (measure, COMPLETED)]
    if study.differs(GPUS, cells):
        beside.insert(0, GPUS)
    beside = _share_if_needed(study, [measure, *beside[:extra]]) + beside[:extra]
    peers = study.work.peers(ranked, measure)
    placed = [] if study.varies_the_work else peers
    means = {c: value.mean for c in placed if (value := study.estimate(c, measure))}
    order = list(means.values())
    places = [Entry(f"{order.index(means[cell]) + 1}" if cell in means else "") for cell in cells]
    rows = _rows(places, *_compared(study, cells, measure, beside))
    head = [Entry("#"), *_head(study, measure, beside)]
    note = _cut(len(cells), len(ranked), "The best", "summary")
    if study.varies_the_work:
        note += " They did different work, so they have no places."
    elif len(peers) < len(ranked):
        note += (
            " Those that did less work than another have no place, and no verdict in their favour."
        )
    return Table(measure.title, head, rows, note.strip())


def other_rankings(study: Study) -> list[Table]:
    measures = (m for m in study.measures if m != study.measure)
    return [ranking(study, m) for m in measures if study.differs(m, study.contenders)]


def single(study: Study) -> Table:
    """Every measure of a run that compares nothing."""
    (cell,) = study.contenders
    rows = [
        [Entry(measure.title, "name"), *_means(study, [cell], measure, intervals=True)]
        for measure in study.measures
        if study.has(measure)
    ]
    return Table("Measures", [Entry("Measure", "name"), Entry(study.label(cell))], rows)


def leaders(study: Study) -> Table | None:
    """The best two at each point of the sweep."""
    points = [point for point, cells in study.points.items() if len(cells) > 1][:_MAX_POINTS]
    if len(points) < 2 or study.varies_the_work:
        return None
    measure = study.measure
    ranks = [study.ranked(study.points[point]) for point in points]
    firsts, seconds = ([cells[place] for cells in ranks] for place in (0, 1))
    beside = _share_if_needed(study, [measure])
    rows = _rows(
        [Entry(", ".join(point), "name") for point in points],
        [name_entry(study, cell) for cell in firsts],
        _means(study, firsts, measure, intervals=True),
        *(_means(study, firsts, other) for other in beside),
        [name_entry(study, cell) for cell in seconds],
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
    beside = [m for m in (*study.shares(study.contenders), other_wait) if m != measure]
    cells = study.in_order(study.contenders)[:_MAX_ROWS]
    columns = {name: _compared(study, cells, measure, beside, name) for name in _largest(study)}
    return _by_queue(study, f"Each {study.queue_noun}", _head(study, measure, beside), columns)


def gap_unit(measure: Measure, gaps: Sequence[Estimate | None]) -> Measure:
    """Differences keep the measure's unit, unless all of them would vanish in it."""
    largest = max((max(abs(gap.mean), gap.half_width or 0) for gap in gaps if gap), default=0)
    return measure.in_one_unit([largest]) if 0 < largest < measure.unit(0).size / 20 else measure


def _largest(study: Study) -> list[str]:
    return list(study.queues)[:_MAX_QUEUES]


def _by_queue(study: Study, title: str, head: Column, columns: dict[str, list[Column]]) -> Table:
    rows = [
        [Entry("", "name") if number else Entry(visible(queue), "name group"), *row]
        for queue, own in columns.items()
        for number, row in enumerate(_rows(*own))
    ]
    noun = study.queue_noun
    which = f"The {noun}s with most {study.task_noun}s:"
    note = _cut(len(columns), len(study.queues), which, "queues")
    return Table(title, [Entry(noun.capitalize(), "name"), *head], rows, note)


def _rows(*columns: Column) -> list[list[Entry]]:
    return [list(row) for row in zip(*columns, strict=True)]


def _share_if_needed(study: Study, measures: Sequence[Measure]) -> list[Measure]:
    uneven = any(study.work.tier(cell, measures[0]) for cell in study.contenders)
    needed = uneven or any(m.of_completed for m in measures)
    return [share for share in study.shares(study.cells) if needed and share != measures[0]]


def who(study: Study) -> Entry:
    if study.compares_sweep:
        return Entry(study.short_key(study.axis), "name")
    return Entry(" / ".join(study.dimensions[place] for place in study.named).capitalize(), "name")


def _head(study: Study, measure: Measure, beside: Sequence[Measure]) -> list[Entry]:
    titles = [measure.title, f"Difference from {study.baseline}", *(m.title for m in beside)]
    return [who(study), *map(Entry, titles)]


def _compared(
    study: Study,
    cells: Sequence[Cell],
    measure: Measure,
    beside: Sequence[Measure],
    queue: str | None = None,
) -> list[Column]:
    return [
        [name_entry(study, cell) for cell in cells],
        _means(study, cells, measure, queue, intervals=True),
        _differences(study, cells, [study.reference(cell) for cell in cells], measure, queue),
        *(_means(study, cells, other, queue) for other in beside),
    ]


def name_entry(study: Study, cell: Cell) -> Entry:
    seeds = len(study.cells[cell])
    note = f"{seeds} of {len(study.seeds)} seeds" if seeds < len(study.seeds) else ""
    return Entry(
        cell[study.axis] if study.compares_sweep else study.label(cell), "name", note, cell
    )


def _means(
    study: Study,
    cells: Sequence[Cell],
    measure: Measure,
    queue: str | None = None,
    *,
    intervals: bool = False,
) -> Column:
    written = study.in_unit(measure, queue)
    return [
        Entry(written.with_interval(v if intervals else Estimate(v.mean, None, v.seeds)))
        if (v := study.estimate(cell, measure, queue))
        else BLANK
        for cell in cells
    ]


def _differences(
    study: Study,
    cells: Sequence[Cell],
    others: Sequence[Cell],
    measure: Measure,
    queue: str | None = None,
) -> Column:
    sides = list(zip(cells, others, strict=True))
    pairs = [Pair(study, cell, other, measure, queue) for cell, other in sides]
    written = gap_unit(study.in_unit(measure, queue), [pair.gap for pair in pairs])
    return [
        Entry("baseline", "number faint") if cell == other else _difference(written, pair)
        for (cell, other), pair in zip(sides, pairs, strict=True)
    ]


def _difference(measure: Measure, pair: Pair) -> Entry:
    if (gap := pair.gap) is None:
        return BLANK
    text = measure.gap(gap)
    if pair.is_unfair:
        return Entry(text, "number faint", "less work" if pair.less_work else "more work")
    if gap.half_width is None:
        return Entry(text) if gap.mean else Entry("no difference", "number faint")
    if not gap.excludes_zero:
        return Entry(text, "number faint", "unclear")
    verdict = "better" if pair.is_better else "worse"
    return Entry(text, f"number {verdict}", verdict)


def _cut(shown: int, total: int, which: str, file: str) -> str:
    return f"{which} {shown:,} of {total:,}; {file}.csv has all." if shown < total else ""
