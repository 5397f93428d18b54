"""Text tables: finding the header and the separator, and parsing the rows with Arrow."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from schedlab_core.errors import InputError
from schedlab_core.files import limits
from schedlab_core.tables import column_key
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.raw_table import (
    BAD_ROW,
    PADDING,
    TOTALS,
    TOTALS_LABEL,
    RawTable,
    as_mask,
)

SEPARATORS = ",;\t|"
_HEADER_LINES = 50
"""How far down a header may stand, under titles and comments."""
_TAIL_BYTES = 1 << 16
_BLOCK_BYTES = 4 * limits.MAX_LINE_BYTES


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    separator: str
    line: int
    """Counted from 1."""
    end: int
    """The offset of the first byte below it."""
    has_quotes: bool

    @property
    def keys(self) -> list[str]:
        return [column_key(name) for name in self.names]


def possible_headers(text: bytes) -> Iterator[Header]:
    """Each of the first lines, split by each separator that it holds."""
    end = 0
    for number, encoded in enumerate(islice(io.BytesIO(text), _HEADER_LINES), start=1):
        end += len(encoded)
        line = encoded.decode().rstrip("\n").lstrip("# ")
        for separator in SEPARATORS:
            if separator in line and len(line) < csv.field_size_limit():
                names = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                stripped = tuple(name.strip() for name in names)
                yield Header(stripped, separator, number, end, '"' in line)


def given_header(text: bytes, names: tuple[str, ...], name: str) -> Header:
    """For a table with no header row, whose columns the user names."""
    rows = [(row.separator, row.names) for row in possible_headers(text) if row.separator != "|"]
    # sacct quotes nothing, and with -p ends each row with a bar.
    lines = islice(io.BytesIO(text), _HEADER_LINES)
    rows += [("|", tuple(line.decode().strip().split("|"))) for line in lines]
    shapes: Counter[tuple[str, int]] = Counter()
    for separator, cells in rows:
        if len(cells) >= len(names) and cells[len(names) :] in ((), ("",)):
            # Commas are the likeliest to stand inside values, as in a list of TRES.
            shapes[separator, len(cells)] += 1 if separator == "," else 3
    if not shapes:
        raise InputError(
            f"{name}: `fields` names {len(names)} columns, but its first rows have "
            f"{max(len(cells) for _, cells in rows)}; list them all, in order"
        )
    separator, width = shapes.most_common(1)[0][0]
    return Header((*names, "")[:width], separator, 0, 0, text.startswith(b'"'))


def check_header(names: Collection[str], wanted: Collection[str], where: str) -> None:
    if len(names) > limits.MAX_COLUMNS:
        raise InputError(f"{where}: has more than the limit of {limits.MAX_COLUMNS:,} columns")
    keys = [column_key(name) for name in names]
    for key in wanted:
        if keys.count(key) > 1:
            raise InputError(f"{where}: two columns are named {key!r}; rename or remove one")


def read_delimited(
    text: bytes,
    header: Header,
    name: str,
    options: ReadOptions,
    wanted: Collection[str],
    numeric: Collection[str] = (),
    quoted: bool = True,
    further: Collection[str] = (),
) -> RawTable:
    """The `wanted` columns as text. `numeric` ones come as numbers if all are plainly spelt."""
    check_header(header.names, wanted, f"{name}, line {header.line}")
    rows = _Rows(text, header, name, quoted and text.find(b'"', header.end) >= 0)
    # Spreadsheets that write 1.024 for 1024 part their cells with semicolons or tabs.
    usual_decimal = None if header.separator in ";\t" else "."
    plain_numbers = (options.decimal or usual_decimal) == "."
    table, left_out = rows.parse({*wanted, *further}, numeric if plain_numbers else ())
    if rows.quoted and text.count(b"\n", header.end, -1) + 1 != table.num_rows:
        rows.check_quotes()
    raw = RawTable(table, name, options, rows.place)
    raw.set_aside(further)
    raw.may_be_guarded = b"'" in text
    # The last byte of a no-break space is enough to look for, and one byte is found fastest.
    raw.padding = "".join(space for space in PADDING if space.encode()[-1] in text)
    raw.usual_decimal = usual_decimal
    raw.last_cells = _last_cells(text, header)
    if left_out[BAD_ROW]:
        raw.refuse_row(rows.first_ragged(), left_out[BAD_ROW])
    for reason in (BAD_ROW, TOTALS):
        raw.count_unparsed(reason, left_out[reason])
    _drop_filler(raw)
    return raw


def _last_cells(text: bytes, header: Header) -> list[str]:
    for line in reversed(text[-_TAIL_BYTES:].decode(errors="ignore").split("\n")):
        cells = next(csv.reader([line], delimiter=header.separator))
        if len(cells) == len(header.names) and not _is_filler(line):
            return [cell.strip() for cell in cells]
    return []


def _is_filler(line: str) -> bool:
    return not line.strip(SEPARATORS + ' "\x1a\xa0') or line.lstrip().startswith("#")


def _why_ragged(line: str, header: Header) -> str | None:
    """Why a line of another width than the header is left out; None if it is mere filler."""
    if _is_filler(line):
        return None
    first, *others = line.split(header.separator)
    is_short = 1 + len(others) < len(header.names)
    return TOTALS if is_short and TOTALS_LABEL.fullmatch(first.strip(' "')) else BAD_ROW


def _drop_filler(raw: RawTable) -> None:
    """Rows of separators alone, and the header again where files were joined."""
    if not raw.columns:
        return
    blank, repeated = np.ones(len(raw), bool), np.ones(len(raw), bool)
    for key, column in sorted(raw.columns.items(), key=lambda item: item[1].type == pa.string()):
        if column.type == pa.string():
            cells = raw.text(key)
            blank &= as_mask(pc.equal(cells, ""))
            repeated &= as_mask(pc.equal(pc.utf8_ltrim(cells, "\ufeff"), raw.headers[key]))
        else:
            blank &= as_mask(column.is_null())
            repeated[:] = False
        if not blank.any() and not repeated.any():
            return
    raw.rows_read -= int(blank.sum())
    raw.keep &= ~blank
    raw.skip(repeated, "repeated header")
    raw.compact()


class _Rows:
    """The rows below a header. Arrow parses them; Python walks them only to place an error."""

    def __init__(self, text: bytes, header: Header, name: str, quoted: bool) -> None:
        self._text, self._header, self._name, self.quoted = text, header, name, quoted

    def parse(
        self, wanted: Collection[str], numeric: Collection[str]
    ) -> tuple[pa.Table, Counter[str | None]]:
        """The table, and the rows left out for having too few or too many cells, by reason."""
        try:
            return self._parse(wanted, numeric)
        except pa.ArrowInvalid as error:
            if numeric:
                return self.parse(wanted, ())
            self.check_quotes()
            raise InputError(f"{self._name}: cannot be read as a table: {error}") from None

    def _parse(
        self, wanted: Collection[str], numeric: Collection[str]
    ) -> tuple[pa.Table, Counter[str | None]]:
        header = self._header
        chosen = {str(index): key for index, key in enumerate(header.keys) if key in wanted}
        ragged: Counter[str | None] = Counter()

        def leave_out(row: arrow_csv.InvalidRow) -> str:
            ragged[_why_ragged(row.text, header)] += 1
            return "skip"

        table = arrow_csv.read_csv(
            pa.py_buffer(self._text)[header.end :] or pa.py_buffer(b"\n"),
            arrow_csv.ReadOptions(
                column_names=[str(index) for index in range(len(header.names))],
                block_size=_BLOCK_BYTES,
                use_threads=len(self._text) > _BLOCK_BYTES,
            ),
            arrow_csv.ParseOptions(
                delimiter=header.separator,
                quote_char='"' if self.quoted else False,
                newlines_in_values=self.quoted,
                invalid_row_handler=leave_out,
            ),
            arrow_csv.ConvertOptions(
                include_columns=list(chosen),
                column_types={
                    index: pa.float64() if key in numeric else pa.string()
                    for index, key in chosen.items()
                },
                null_values=[""],
                check_utf8=False,
            ),
        )
        return table.rename_columns([header.names[int(index)] for index in chosen]), ragged

    def place(self, row: int) -> str:
        width = len(self._header.names)
        lines = (line for line, cells in self._walk() if len(cells) == width)
        return f"line {next(islice(lines, row, None), '?')}"

    def first_ragged(self) -> str:
        width, separator = len(self._header.names), self._header.separator
        for line, cells in self._walk():
            if len(cells) != width and _why_ragged(separator.join(cells), self._header) == BAD_ROW:
                cause = f"a value may hold a bare {separator!r}"
                if len(cells) < width:
                    cause = "it may be cut short, or be no row at all"
                return f"line {line}: has {len(cells)} cells, but the header has {width}; {cause}"
        return "one row: has another number of cells than the header"

    def check_quotes(self) -> None:
        """A quote that is never closed would swallow the rows below it."""
        for _ in self._walk(strict=True):
            pass

    def _walk(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        body = io.BytesIO(self._text)
        body.seek(self._header.end)
        reader = csv.reader(
            (line.decode() for line in body),
            delimiter=self._header.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            strict=strict,
        )
        line = self._header.line + 1
        try:
            for cells in reader:
                yield line, cells
                line = self._header.line + 1 + reader.line_num
        except csv.Error as error:
            cause = "a quote opens here and is not closed at the end of its value"
            if not self.quoted and re.search("limit", str(error)):
                cause = "a value is too long"
            raise InputError(f"{self._name}, line {line}: {cause}") from None
