"""A spreadsheet's last row may add up the others, and is then no task and no node."""

import re

import numpy as np
import pyarrow as pa

from schedlab_core.errors import InputError
from schedlab_core.traces.raw_table import TOTALS, TOTALS_LABEL, RawTable
from schedlab_core.traces.times import seconds

_SPEAKS_OF_TOTALS = re.compile(r"\b((sub)?total[ei]?s?|summe|gesamt\w*)\b", re.I)
_MAY_BE_A_LABEL = re.compile(r"((suma?|all)( \w+)?:?)?", re.I)


def skip_totals(raw: RawTable, name_key: str | None) -> None:
    """Call it before decoding, since sums need not be sound values."""
    if len(raw) < 2:
        return
    last = {key: _text(column[-1]) for key, column in raw.columns.items()}
    cells = raw.last_cells or list(last.values())
    name = last.get(name_key or "", cells[0])
    is_named_so = bool(TOTALS_LABEL.fullmatch(name))
    if not (
        is_named_so or _MAY_BE_A_LABEL.fullmatch(name) or any(map(_SPEAKS_OF_TOTALS.search, cells))
    ):
        return
    filled = [key for key, cell in last.items() if cell and key != name_key]
    sums = [found for key in filled if (found := _is_a_sum(raw, key)) is not None]
    # A real row may have such a name too, and equal the sum of a column or two by chance.
    if is_named_so:
        is_totals = not filled or (any(sums) and 2 * sum(sums) >= len(sums))
    else:
        is_totals = len(raw) > 2 and 2 * sum(sums) > len(sums)
    if is_totals:
        raw.skip(np.arange(len(raw)) == len(raw) - 1, TOTALS)


def _text(cell: pa.Scalar) -> str:
    return str(cell).strip() if cell.is_valid else ""


def _is_a_sum(raw: RawTable, key: str) -> bool | None:
    """None where the column cannot tell: it holds no numbers, or ends in 0."""
    try:
        values = seconds(raw.lenient_copy(), key)  # takes plain numbers too
    except InputError:
        return None
    if not abs(values[-1]) > 0:
        return None
    with np.errstate(all="ignore"):
        # Cells are saved as they are shown, so their rounding may differ from their sum's.
        return bool(np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-3))
