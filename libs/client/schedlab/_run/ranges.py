"""The terminal's table for a run with several models: every figure is a range over them."""

from collections.abc import Iterator, Mapping

from rich.console import RenderableType
from rich.text import Text

from schedlab._run.columns import Column, fitting, table_of
from schedlab_core.analysis.cells import SCENARIO, Cell
from schedlab_core.analysis.measures import Measure
from schedlab_core.analysis.range_words import findings_in_range
from schedlab_core.analysis.ranges import Change, measures_in_range, range_of
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.wording import in_the_simulation

_MOST_ROWS = 120


def ranges(study: Study, width: int, headings: Mapping[str, str]) -> Iterator[RenderableType]:
    """`headings` are short names of measures, by key."""
    every = [cell for cells in study.points_of_one_model.values() for cell in cells]
    cells = every if len(every) <= _MOST_ROWS else study.contenders[:_MOST_ROWS]
    places = [*study.held_keys, *study.compared[::-1]] or study.stated
    labels: list[Column] = [
        (
            study.short_key(place) if place > SCENARIO else study.dimensions[place],
            [Text(cell[place]) for cell in cells],
        )
        for place in places
    ]
    everywhere = [each for cell in cells for each in study.under_each_model(cell).values()]
    shares = study.shares(everywhere)[study.all_completed(everywhere) :]
    changing = measures_in_range(study) * (len(study.contenders) > 1)
    listed = [*shares, *measures_in_range(study), *study.key_measures, *study.utilisation]
    columns: list[Column] = []
    for measure in dict.fromkeys(listed):
        texts = [_value(study, cell, measure) for cell in cells]
        columns.append((headings.get(measure.key, measure.name), texts))
        if measure in changing:
            columns.append(("change", [_change(study, cell, measure) for cell in cells]))
    yield table_of(labels, fitting(labels, columns, width, at_least=len(shares) + 2))
    if len(cells) < len(every):
        yield Text(f"{len(cells)} of {len(every):,} rows are shown; summary.csv has every trial.")
    if len(study.contenders) > 1:
        found = findings_in_range(study)
        claims = [(in_the_simulation(study, f) if study.is_off else f).claim for f in found]
        where = [f"At {study.describe_keys(study.focus)}:"] * bool(study.held_keys)
        yield Text("\n".join([*where, *claims]) + "\n")


def _value(study: Study, cell: Cell, measure: Measure) -> Text:
    value = range_of(study, cell, measure)
    return Text(value.text(measure) if value else "-")


def _change(study: Study, cell: Cell, measure: Measure) -> Text:
    if cell == (base := study.reference(cell)):
        return Text("baseline", style="dim")
    change = Change(study, cell, base, measure)
    if not change.range:
        return Text("-", style="dim")
    vague = {"unfair": "other work", "none": "none", "unclear": "unclear"}
    if change.agreement in vague:
        return Text(vague[change.agreement], style="dim")
    return Text(change.signed)
