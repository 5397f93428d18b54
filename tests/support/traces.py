"""Small traces of our own writing, and a short way to look at what was read from them."""

import io
from pathlib import Path

import openpyxl
import pyarrow as pa

from schedlab_core.units import MICROS

SAMPLES = Path(__file__).parents[1] / "core/traces/samples"
SAMPLE_NAMES = sorted(path.name for path in SAMPLES.iterdir())


def sample(name):
    return (SAMPLES / name).read_text(encoding="utf-8")


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def xlsx(**worksheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, table in worksheets.items():
        worksheet = book.create_sheet(title)
        for row in table:
            worksheet.append(row)
    book.save(data)
    return data.getvalue()


def column(trace, name):
    """A column as a list. `duration_s` is `duration_us` in seconds."""
    if not name.endswith("_s"):
        return trace.table[name].to_pylist()
    return [each and each / MICROS for each in trace.table[f"{name[:-2]}_us"].to_pylist()]


def rows(trace, names):
    return list(zip(*(column(trace, name) for name in names.split()), strict=True))


def counts(reasons):
    return {reason: count.rows for reason, count in reasons.items()}


def noted(trace, words):
    return any(words in note for note in trace.notes)
