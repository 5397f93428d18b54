"""Numbers as tables spell them: decimal commas, grouped digits, and units."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError
from schedlab_core.records import Flags, Floats
from schedlab_core.traces.raw_table import RawTable, as_floats, as_mask

Units = Mapping[str, float]
"""The worth of each suffix, in lower case; under "", of a bare number (by default 1)."""

BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\\n")
_NUMBER = (
    r"^(?P<number>[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?)) *(?P<unit>[a-z]*)$"
)
_SPACED = r"^[-+]?\d{1,3}([ \x{a0}\x{202f}'’]\d{3})+([.,]\d+)?$"  # noqa: RUF001
_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}([.,]\d{3})+$"
"""A mark here may be a decimal mark, or may group thousands."""
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|\b(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN)\b"
_TRUE, _FALSE = ("true", "yes", "y", "t", "1", "1.0"), ("false", "no", "n", "f", "0", "0.0")


def per_distinct(cells: Any, decode: Callable[[pa.Array], Any]) -> Any:
    """Decodes each distinct cell once. `decode` returns an array, or a tuple of them."""
    encoded = pc.dictionary_encode(cells).combine_chunks()
    decoded = decode(encoded.dictionary)
    rows = np.asarray(encoded.indices)
    if isinstance(decoded, tuple):
        return tuple(part.take(rows) for part in decoded)
    return decoded.take(rows)


def map_text(cells: Any, change: Callable[[str], str]) -> pa.Array:
    """Change each distinct text once. For columns with few of them, such as GPU models."""
    return per_distinct(
        cells, lambda texts: pa.array([change(text) for text in texts.to_pylist()], pa.string())
    )


def is_among(cells: Any, words: tuple[str, ...]) -> Flags:
    return as_mask(pc.is_in(pc.ascii_lower(cells), pa.array(words)))


def matches(cells: Any, pattern: str) -> Flags:
    # Most of what a file may say it leaves blank, and a search costs as much there as anywhere.
    if len(cells) > 1 and not cells.null_count and not pc.max(pc.binary_length(cells)).as_py():
        return matches(cells[:1], pattern).repeat(len(cells))
    return as_mask(pc.match_substring_regex(cells, pattern))


def captured(groups: Any, name: str) -> Floats:
    """A group of `extract_regex` as numbers, with NaN where it is absent or empty."""
    digits = pc.struct_field(groups, name)
    return as_floats(pc.if_else(pc.equal(digits, ""), None, digits))


def quantities(cells: Any, units: Units) -> Floats:
    """Lower-case cells such as `62.5g` as numbers, with NaN for any other."""
    groups = pc.extract_regex(cells, _NUMBER)
    worth = {"": 1.0, **units}
    unit = pc.index_in(pc.struct_field(groups, "unit"), pa.array(list(worth)))
    return captured(groups, "number") * as_floats(pa.array(list(worth.values()), "f8").take(unit))


def number(raw: RawTable, key: str | None, units: Units | None = None) -> Floats:
    """A column as numbers, with NaN for blanks. Any other cell is refused."""
    if key is None or key not in raw:
        return np.full(len(raw), np.nan)
    units = units or {}
    column = raw.columns[key]
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return as_floats(column) * units[""] if "" in units else as_floats(column)

    def decode(cells: pa.Array) -> tuple[Floats, Flags]:
        values = quantities(pc.ascii_lower(_with_decimal_points(raw, key, cells)), units)
        return values, np.isnan(values) & ~is_among(cells, BLANKS)

    cells = raw.text(key)
    if (plain := _plain_integers(cells)) is not None:
        return plain * units.get("", 1.0)
    values, unreadable = per_distinct(cells, decode)
    suffixes = ", ".join(unit for unit in units if unit)
    raw.refuse(unreadable, key, "is not a number" + (suffixes and f" (units: {suffixes})"))
    return np.asarray(values)


def _plain_integers(cells: pa.ChunkedArray) -> Floats | None:
    """None unless every cell is one. These need none of the patterns, which cost far more."""
    if pc.all(pc.ascii_is_decimal(pc.ascii_ltrim(cells, "-"))).as_py():
        with suppress(pa.ArrowInvalid):  # such as --1
            return as_floats(cells)
    return None


def amount(
    raw: RawTable,
    key: str | None,
    units: Units | None = None,
    *,
    blank: float | None = None,
    least: float = 0,
    most: float = 1e12,
    whole: bool = False,
) -> Floats:
    """A checked number. A blank cell is worth `blank`, and is refused if that is None."""
    return checked(
        raw,
        key or "",
        number(raw, key, units),
        blank=blank,
        least=least,
        most=most,
        whole=whole,
    )


def checked(
    raw: RawTable,
    key: str,
    values: Floats,
    *,
    blank: float | None = None,
    least: float = 0,
    most: float = 1e12,
    whole: bool = False,
) -> Floats:
    """`values` with every refused one replaced, so that later arithmetic is safe."""
    if not len(values):
        return values
    if not least <= values.min() <= values.max() <= most:  # also true if any is NaN
        blanks, low, high = np.isnan(values), values < least, values > most
        if blank is None:
            raw.refuse(blanks, key, "where a number is needed")
        raw.refuse(low, key, f"is under {least:g}" if least else "is negative")
        limit = f"{most:,.0f}" if most < 1e15 else f"{most:g}"
        raw.refuse(high, key, f"is over the limit of {limit}")
        values = np.where(blanks, least if blank is None else blank, values)
        values[low | high] = least
    if whole:
        raw.refuse(np.floor(values) < values, key, "is not a whole number")
    return values


def drop_currency(raw: RawTable, key: str) -> None:
    """Leave the bare numbers of `$12.50` and `12,50 €`. A column may have one currency."""
    if key not in raw or not matches(cells := raw.text(key), _CURRENCY).any():
        return
    signs = pc.struct_field(pc.extract_regex(cells, f"(?P<sign>{_CURRENCY})"), "sign")
    first = signs.drop_null()[0]
    why = f"is not in {first.as_py()}, as the first is; give the whole column in one currency"
    raw.refuse(as_mask(pc.not_equal(signs, first)), key, why)
    around = rf"^(?:{_CURRENCY})[\pZ]*|[\pZ]*(?:{_CURRENCY})$"
    raw.columns[key] = pc.replace_substring_regex(cells, around, "")


def flag(raw: RawTable, key: str) -> Flags:
    def decode(cells: pa.Array) -> tuple[Flags, Flags]:
        return is_among(cells, _TRUE), ~is_among(cells, _TRUE + _FALSE + BLANKS)

    values, unreadable = per_distinct(raw.text(key), decode)
    raw.refuse(unreadable, key, "is neither true nor false")
    return np.asarray(values)


def integers(values: Floats, scale: float = 1) -> pa.Array:
    """Rounded to the integers that we simulate with; null for NaN."""
    scaled = np.rint(values if scale == 1 else values * scale)
    blanks = np.isnan(scaled)
    if not blanks.any():
        return pa.array(scaled.astype(np.int64))
    scaled[blanks] = 0
    return pa.array(scaled.astype(np.int64), mask=blanks)


def _grouped(mark: str) -> str:
    """Digits grouped by `mark`, perhaps with decimals after the other one."""
    return rf"^[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{_other(mark)}]\d+)?$"


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def _with_decimal_points(raw: RawTable, key: str, cells: pa.Array) -> pa.Array:
    cells = pc.replace_substring(cells, "−", "-")
    if (spaced := matches(cells, _SPACED)).any():
        cells = pc.if_else(spaced, pc.replace_substring_regex(cells, r"[^-+\d.,]", ""), cells)
    if not matches(cells, f",|{_EITHER_WAY}" + (r"|\." if raw.options.decimal else "")).any():
        return cells
    mark = raw.options.decimal or _decimal_mark(raw, key, cells)
    grouping = _other(mark)
    cells = pc.if_else(
        matches(cells, _grouped(grouping)), pc.replace_substring(cells, grouping, ""), cells
    )
    return pc.replace_substring(cells, ",", ".") if mark == "," else cells


def marks_shown(cells: Any) -> set[str]:
    """The marks that some cell can only be using as its decimal mark."""
    return {
        mark
        for mark in ".,"
        if (
            matches(cells, rf"^[-+]?[\d{_other(mark)}]*[{mark}]\d+([eE][-+]?\d+)? *[A-Za-z]*$")
            & ~matches(cells, rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")
        ).any()
        or matches(cells, rf"^[-+]?\d{{1,3}}([{_other(mark)}]\d{{3}}){{2,}}$").any()
    }


def _decimal_mark(raw: RawTable, key: str, cells: pa.Array) -> str:
    """By this column's own cells, or else by the rest of the file."""
    marks = marks_shown(cells) or {
        mark for other in raw.columns for mark in marks_shown(pc.unique(raw.text(other)))
    }
    if len(marks) == 1:
        return marks.pop()
    if not marks and raw.usual_decimal and not matches(cells, ",").any():
        return raw.usual_decimal
    column = raw.text(key)
    open_to_doubt = matches(column, r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$")
    if not open_to_doubt.any():
        return "," if "," in marks else "."
    row = int(open_to_doubt.argmax())
    raise InputError(
        f"{raw.name}, {raw.place(row)}, column {raw.headers[key]}: the mark in "
        f"{column[row].as_py()!r} may be a decimal mark or may group thousands; "
        'say which is the decimal mark with `decimal: ","` or `decimal: "."` (--decimal)'
    )
