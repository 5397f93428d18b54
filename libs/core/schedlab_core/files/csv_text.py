"""The one CSV writer. Text stays text in a spreadsheet, whatever it starts with."""

import csv
import io
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_BATCH_ROWS = 16_384


def _needs_guard(text: str) -> bool:
    # Apostrophes that the text came with are guarded too, so that `unguard` is exact.
    return text.lstrip("' ").startswith(_FORMULA_STARTS)


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{text}" if _needs_guard(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _needs_guard(text) else text


def write_csv(table: pa.Table, target: Path | str | IO[bytes], header: bool = True) -> None:
    """UTF-8 with LF. A null is an empty cell, and a list is its items joined by `|`."""
    if isinstance(target, Path | str):
        with open(target, "wb") as file:
            write_csv(table, file, header)
        return
    if header:
        target.write(_lines([map(guard, table.column_names)]))
    for batch in table.to_batches(_BATCH_ROWS):
        target.write(_lines(zip(*map(_cells, batch.columns), strict=True)))


def csv_bytes(table: pa.Table, header: bool = True) -> bytes:
    buffer = io.BytesIO()
    write_csv(table, buffer, header)
    return buffer.getvalue()


def _cells(column: pa.Array) -> list[Any]:
    values: list[Any] = column.to_pylist()
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return values
    return [_text(value) for value in values]


def _text(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    return guard("|".join(map(str, value)) if isinstance(value, list) else str(value))


class _LineFeeds(io.StringIO):
    def write(self, row: str, /) -> int:
        return super().write(row.removesuffix("\r\n") + "\n")


def _lines(rows: Any) -> bytes:
    # The csv module quotes a carriage return only when its own rows end with one.
    text = _LineFeeds(newline="")
    csv.writer(text, lineterminator="\r\n").writerows(rows)
    return text.getvalue().encode()
