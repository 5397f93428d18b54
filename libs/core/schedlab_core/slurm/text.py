"""An export's text, and the line that says when it was taken."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from schedlab_core.errors import InputError
from schedlab_core.files import limits, source
from schedlab_core.slurm import values

MAX_BYTES = 64 << 20
_PER_BYTE = 40
"""The bytes that the entries take, for each byte of an export."""
_STAMP = re.compile(
    r"\s*(?:#|Configuration data as of)\s*(\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(?:Z| ?[-+][\d:]+)?)",
    re.I,
)


def load_text(path: Path, name: str) -> str:
    too_large = InputError(
        f"{name}: holds more than the {MAX_BYTES >> 20} MiB that an export of Slurm's settings "
        "may; check that this is the right file"
    )
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise too_large
    if len(data := source.load(path, name)) > MAX_BYTES:
        raise too_large
    limits.expect(name, len(data) * _PER_BYTE)
    data = source.to_utf8(data, name)
    limits.check_lines(name, data)
    return cleaned(data.decode())


def cleaned(text: str) -> str:
    """Without what comes with text that is copied from a page."""
    return text.translate({0xA0: " ", 0x200B: None, 0xFEFF: None, 0x201C: '"', 0x201D: '"'})


def stamp_in(line: str) -> datetime | None:
    if match := _STAMP.match(line):
        with suppress(ValueError):
            return values.date(re.sub(r" (?=[-+])", "", match[1]))
    return None


def first_stamp(text: str) -> datetime | None:
    return next(filter(None, map(stamp_in, text.split("\n", 10)[:10])), None)
