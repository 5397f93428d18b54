"""The report's tables, as text."""

import json
from collections import defaultdict
from collections.abc import Sequence
from textwrap import shorten
from typing import NamedTuple, TypeAlias

from schedlab_core.analysis.cells import Cell
from schedlab_core.analysis.measures import (
    COMPLETED,
    FAIRNESS,
    GPUS,
    MEAN_JCT,
    MEAN_WAIT,
    P95_WAIT,
    SEGMENTS,
    SUSPENDED,
    TOTAL_COST,
    Measure,
)
from schedlab_core.analysis.range_words import models_named
from schedlab_core.analysis.ranges import Change, range_of
from schedlab_core.analysis.statistics import Estimate
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.visible import visible
from schedlab_core.analysis.wording import Pair

_MAX_ROWS = 60
_MAX_COLUMNS = 8
_MAX_QUEUES = 25
_MAX_POINTS = 100
_MAX_CHARACTERS = 200


class Entry(NamedTuple):
    text: str
    kind: str = "number"
    """Its class in the style sheet."""
    note: str = ""
    cell: Cell | None = None
    """Whose marker stands before the text."""


Column: TypeAlias = list[Entry]
BLANK = Entry("–", "number faint")
_BASELINE = Entry("baseline", "number faint")


class Table(NamedTuple):
    title: str
    head: list[Entry]
    rows: list[list[Entry]]
    note: str = ""
    titled: bool = False
    """Whether its title shows while it is open, as no figure above says what it is."""
    folded: bool = False
    """Whether it starts folded, however short it is."""


def main(study: Study) -> Table:
    return ranking(study, study.measure, extra=2) if len(study.contenders) > 1 else single(study)


def ranking(study: Study, measure: Measure, extra: int = 0) -> Table:
    """The contenders by `measure`, with so many further measures beside it."""
    ranked = study.ranked(study.contenders, measure)
    cells = ranked[:_MAX_ROWS]
    if not study.algorithms:
        cells = [cell for cell in study.contenders if cell in cells]
    beside = [m for m in study.key_measures if m not in (measure, COMPLETED)]
    if TOTAL_COST in beside and study.differs(TOTAL_COST, cells):
        beside.sort(key=lambda each: each != TOTAL_COST)
    if study.differs(GPUS, cells):
        beside.insert(0, GPUS)
    beside = _share_if_needed(study, [measure, *beside[:extra]]) + beside[:extra]
    peers = study.work.peers(ranked, measure)
    rows = _rows(_places(study, cells, measure), *_compared(study, cells, measure, beside))
    head = [Entry("#"), *_head(study, measure, beside)]
    note = _cut(len(cells), len(ranked), "The best", "summary")
    if study.varies_the_work:
        note += " They did different work, so they have no places."
    elif len(peers) < len(ranked):
        note += (
            " Those that did less work than another have no place, and no verdict in their favour."
        )
    return Table(measure.title, head, rows, note.strip())


def _places(study: Study, cells: Sequence[Cell], measure: Measure) -> Column:
    """Such as `2`, or `1–3` where the models differ."""
    found: dict[Cell, set[int]] = defaultdict(set)
    for point, rivals in () if study.varies_the_work else study.points.items():
        if point[: len(study.held_keys)] == study.focus[: len(study.held_keys)]:
            peers = study.work.peers(study.ranked(rivals, measure), measure)
            means = {c: value.mean for c in peers if (value := study.estimate(c, measure))}
            order = list(means.values())
            for cell, mean in means.items():
                found[_less_model(study, cell)].add(order.index(mean) + 1)
    places = (sorted(found[_less_model(study, cell)]) for cell in cells)
    return [Entry("–".join(map(str, dict.fromkeys(each[:1] + each[-1:])))) for each in places]


def _less_model(study: Study, cell: Cell) -> Cell:
    return cell[: study.model]


def each_model(study: Study) -> Table | None:
    """The ranked measure under each of a calibration's models. None if there are none."""
    if not study.model:
        return None
    cells = study.in_order(study.contenders)[:_MAX_COLUMNS]
    measure, written = study.measure, study.in_unit(study.measure)
    settings = study.folder.plan.experiment.calibration.models
    rows = []
    for name, values in settings.items():
        own = [study.moved(cell, study.model, visible(name)) for cell in cells]
        changes = ", ".join(f"{key}: {json.dumps(value)}" for key, value in values.items())
        changes = shorten(visible(changes), _MAX_CHARACTERS, placeholder=" …") or "nothing"
        entries = [
            Entry(written.text(v.mean))
            if c in study.cells and (v := study.estimate(c, measure))
            else BLANK
            for c in own
        ]
        rows.append([Entry(visible(name), "name"), Entry(changes, "name"), *entries])
    head = [Entry("Model", "name"), Entry("What it changes", "name")]
    head += [Entry(study.label(cell)) for cell in cells]
    note = _cut(len(cells), len(study.contenders), "The first", "summary")
    return Table(f"{written.title} under each model", head, rows, note, titled=True)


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
    every = study.points_of_one_model
    points = [point for point, cells in every.items() if len(cells) > 1][:_MAX_POINTS]
    if len(points) < 2 or study.varies_the_work:
        return None
    measure = study.measure
    ranks = [study.ranked(study.points[point]) for point in points]
    firsts, seconds = ([cells[place] for cells in ranks] for place in (0, 1))
    beside = _share_if_needed(study, [measure])
    rows = _rows(
        [Entry(", ".join(point[: len(study.held_keys)]), "name") for point in points],
        [name_entry(study, cell) for cell in firsts],
        _means(study, firsts, measure, intervals=True),
        *(_means(study, firsts, other) for other in beside),
        [name_entry(study, cell) for cell in seconds],
        _differences(study, firsts, seconds, measure),
    )
    keys = ", ".join(study.short_key(place) for place in study.held_keys)
    head = [Entry(keys, "name"), Entry("Best", "name")]
    head += [Entry(m.title) for m in (measure, *beside)]
    head += [Entry("Next best", "name"), Entry("Difference from it")]
    note = _cut(len(rows), len(every), "The first", "summary")
    note += f" They are chosen by {models_named(study.focus[-1:])}." * bool(study.model)
    return Table("The best at each point", head, rows, note.strip(), titled=True)


def queues(study: Study) -> Table | None:
    measure = study.queue_measure
    if len(study.queues) < 2 or measure is None:
        return None
    other_wait = MEAN_WAIT if measure == P95_WAIT else P95_WAIT
    beside = [m for m in (*study.shares(study.contenders), other_wait) if m != measure]
    cells = study.in_order(study.contenders)[:_MAX_ROWS]
    columns = {name: _compared(study, cells, measure, beside, name) for name in _largest(study)}
    return _by_queue(study, f"Each {study.queue_noun}", _head(study, measure, beside), columns)


def fairness(study: Study) -> Table | None:
    """Beside completion time, and the stops that a scheduler made to reach them."""
    if not study.weighs_fairness or len(study.contenders) < 2 or not study.has(MEAN_JCT):
        return None
    cells = study.in_order(study.contenders)[:_MAX_ROWS]
    stops = [each for each in (SUSPENDED, *SEGMENTS) if study.has(each, cells)]
    shares = [] if study.all_completed(cells) else [COMPLETED]
    rows = _rows(
        [name_entry(study, cell) for cell in cells],
        *(_means(study, cells, each, intervals=True) for each in (MEAN_JCT, *FAIRNESS)),
        *(_means(study, cells, each) for each in (*shares, *stops)),
    )
    head = [who(study), *(Entry(each.title) for each in (MEAN_JCT, *FAIRNESS, *shares, *stops))]
    note = _cut(len(cells), len(study.contenders), "The first", "summary")
    return Table("Fairness and stops", head, rows, note)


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
    if study.model:
        spans = (range_of(study, cell, measure, queue) for cell in cells)
        return [Entry(span.text(written)) if span else BLANK for span in spans]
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
    if study.model:
        return [
            _BASELINE if cell == other else _change(Change(study, cell, other, measure, queue))
            for cell, other in sides
        ]
    pairs = [Pair(study, cell, other, measure, queue) for cell, other in sides]
    written = gap_unit(study.in_unit(measure, queue), [pair.gap for pair in pairs])
    return [
        _BASELINE if cell == other else _difference(written, pair)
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


def _change(change: Change) -> Entry:
    if not change.range:
        return BLANK
    if change.agreement == "none":
        return Entry("no difference", "number faint")
    if change.agreement in ("better", "worse"):
        return Entry(change.signed, f"number {change.agreement}", change.agreement)
    notes = {"unfair": "other work", "unclear": "unclear", "disagree": "the models disagree"}
    return Entry(change.signed, "number faint", notes[change.agreement])


def _cut(shown: int, total: int, which: str, file: str) -> str:
    return f"{which} {shown:,} of {total:,}; {file}.csv has all." if shown < total else ""
