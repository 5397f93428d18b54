"""Tables for the terminal, of as many columns as there is room for."""

from collections.abc import Sequence

from rich import box
from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

_GAP = 2

Column = tuple[str, list[Text]]


def _width(column: Column) -> int:
    heading, texts = column
    return max(cell_len(heading), *(text.cell_len for text in texts)) + _GAP


def fitting(
    labels: Sequence[Column], values: Sequence[Column], width: int, at_least: int = 1
) -> Sequence[Column]:
    """The leading columns that there is room for."""
    count = len(values)
    while count > at_least and sum(map(_width, [*labels, *values[:count]])) > width + _GAP:
        count -= 1
    return values[:count]


def table_of(labels: Sequence[Column], values: Sequence[Column]) -> Table:
    table = Table(box=box.SIMPLE, padding=(0, 0, 0, 1), pad_edge=False, show_edge=False)
    for heading, _ in labels:
        table.add_column(Text(heading), overflow="fold")
    for heading, _ in values:
        table.add_column(Text(heading), justify="right", no_wrap=True)
    for row in zip(*(texts for _, texts in [*labels, *values]), strict=True):
        table.add_row(*row)
    return table
