"""The worksheets of an xlsx workbook, as the CSV that a spreadsheet would save."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any

from schedlab_core.errors import InputError, suggest
from schedlab_core.files import limits


def is_workbook(data: bytes) -> bool:
    return zipfile.is_zipfile(io.BytesIO(data))


def worksheets(data: bytes, name: str, only: str | None) -> dict[str, bytes]:
    """By title: the one that `only` names, or else all that are not hidden."""
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            limits.check_unpacked(name, sum(part.file_size for part in archive.filelist), len(data))
        with warnings.catch_warnings(action="ignore"):  # they are about styles and charts
            book, formulas = (
                load_workbook(io.BytesIO(data), read_only=True, data_only=values)
                for values in (True, False)
            )
            titles = [each.title for each in book.worksheets]
            if only is not None and only not in titles:
                raise InputError(f"{name}: has no worksheet {only!r}; {suggest(only, titles)}")
            return {
                each.title: _as_csv(_rows(each, formulas[each.title]), name, len(data))
                for each in book.worksheets
                if each.title == only or (only is None and each.sheet_state == "visible")
            }
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(
            f"{name}: is a zip archive, but no sound xlsx workbook ({str(error)[:100]}); "
            "unpack it, or save the table as xlsx or CSV"
        ) from None


def _rows(values: Any, formulas: Any) -> Iterator[list[str]]:
    for worksheet in (values, formulas):
        worksheet.reset_dimensions()  # some programs state a wrong size
    for cells, as_typed in zip(values.rows, formulas.values, strict=True):
        yield list(map(_text, cells, as_typed))


def _as_csv(cells: Iterable[list[str]], name: str, packed_bytes: int) -> bytes:
    rows, size = [], 0
    for row in cells:
        while row and not row[-1]:
            row.pop()
        rows.append(row)
        # One long text can stand in any number of cells.
        size += 1 + len(row) + sum(map(len, row))
        limits.check_unpacked(name, size, packed_bytes)
        limits.check_rows(name, len(rows))
    width = max(map(len, rows), default=0)
    if width <= 1:  # a command's output, pasted into one column
        return "".join(f"{''.join(row)}\n" for row in rows).encode()
    limits.check_unpacked(name, width * len(rows), packed_bytes)
    text = io.StringIO()
    csv.writer(text).writerows(row + [""] * (width - len(row)) for row in rows)
    return text.getvalue().encode()


def _text(cell: Any, as_typed: object) -> str:
    value = cell.value
    if value is None:  # a formula that was never computed is no blank
        return str(as_typed) if as_typed is not None and cell.data_type == "n" else ""
    if isinstance(value, int | float) and "%" in cell.number_format:
        return f"{value * 100:g}%"
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return str(value)
