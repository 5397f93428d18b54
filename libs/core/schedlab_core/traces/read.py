"""From a file or a table to a `Trace`."""

import unicodedata
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError, suggest
from schedlab_core.files import limits, source, workbook
from schedlab_core.gpu_layouts import layout_text, mixed_counts
from schedlab_core.speed_table import SpeedTable
from schedlab_core.tables import canonical_gpu_model, column_key, has_work, split_list
from schedlab_core.task_columns import TASK_COLUMNS, Unit
from schedlab_core.traces import detect
from schedlab_core.traces.delimited import (
    check_header,
    given_header,
    possible_headers,
    read_delimited,
)
from schedlab_core.traces.formats import own
from schedlab_core.traces.formats.base import UNKNOWN_RUN_TIME, TableFormat
from schedlab_core.traces.formats.further import expect_further, with_further
from schedlab_core.traces.formats.speeds import check_other_columns
from schedlab_core.traces.numbers import map_text
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.raw_table import RawTable, as_mask
from schedlab_core.traces.totals import skip_totals
from schedlab_core.traces.trace import Count, Kind, Trace
from schedlab_core.traces.work import checked_durations

Source: TypeAlias = Path | str | pa.Table
_PARQUET_MARK = b"PAR1"


class Uses(NamedTuple):
    """What a trace is read for, beside what every trial needs."""

    plugins: bool
    slurm: bool
    speeds: SpeedTable | None = None
    runs: bool = False
    """Whether its tasks are to be run, so that `work` with no speed table is an error."""


def read_nodes(file: Source, options: ReadOptions | None = None, name: str | None = None) -> Trace:
    return read_trace(file, options, name, "nodes")


def read_tasks(file: Source, options: ReadOptions | None = None, name: str | None = None) -> Trace:
    return read_trace(file, options, name, "tasks")


def read_trace(
    file: Source,
    options: ReadOptions | None = None,
    name: str | None = None,
    kind: Kind | None = None,
    for_plugins: bool = True,
    for_slurm: bool = True,
    speeds: SpeedTable | None = None,
    runs: bool = False,
) -> Trace:
    """Nodes, tasks or speeds, whichever the file holds. `name` is what messages call it.

    A task file's further columns are read only `for_plugins`, and what only the scheduler `slurm`
    needs only `for_slurm`. Tasks that state `work` get their durations from `speeds`.
    """
    uses = Uses(for_plugins, for_slurm, speeds, runs)
    options = options or ReadOptions()
    if not isinstance(file, Path | str):
        return _read_table(file, name or f"the table of {kind or 'rows'}", options, kind, uses)
    name = name or str(file)
    data = source.load(Path(file), name)
    if data.startswith(_PARQUET_MARK):
        from schedlab_core.files.parquet import read_parquet

        return _read_table(read_parquet(data, name), name, options, kind, uses)
    if workbook.is_workbook(data):
        return _read_workbook(data, name, options, kind, uses)
    if options.sheet is not None:
        raise InputError(f"{name}: is no xlsx workbook; remove `sheet`")
    data = source.to_utf8(data, name)
    return _read_text(data, name, options, kind, uses)


def _read_workbook(
    data: bytes, name: str, options: ReadOptions, kind: Kind | None, uses: Uses
) -> Trace:
    texts = {
        title: source.to_utf8(text, name)
        for title, text in workbook.worksheets(data, name, options.sheet).items()
        if text.strip()
    }
    if len(texts) > 1:
        kinds = {title: _kind_in(text, name, options, kind) for title, text in texts.items()}
        texts = {
            title: texts[title] for title, its in kinds.items() if its and kind in (None, its)
        } or texts
    if len(texts) > 1:
        raise InputError(
            f"{name}: has the worksheets {', '.join(map(repr, texts))}; "
            "choose one with `sheet:` (--sheet)"
        )
    return _read_text(next(iter(texts.values()), b""), name, options, kind, uses)


def _kind_in(text: bytes, name: str, options: ReadOptions, kind: Kind | None) -> Kind | None:
    formats = detect.table_formats(kind, options, name)
    for header in possible_headers(text):
        if found := detect.complete_format(formats, header.keys):
            return found.kind
    other = detect.text_format(text, name, options)
    return other and other.kind


def _read_table(
    table: pa.Table, name: str, options: ReadOptions, kind: Kind | None, uses: Uses
) -> Trace:
    limits.check_rows(name, table.num_rows)
    keys = [column_key(header) for header in table.column_names]
    formats = detect.table_formats(kind, options, name)
    found = detect.complete_format(formats, keys)
    if found is None:
        raise detect.no_format(formats, [keys], kind, name, options)
    further, notes = _check_columns(found, keys, kind, name, options, uses)
    wanted = _wanted(found, options, uses)
    check_header(table.column_names, wanted, name)
    expect_further(name, table.num_rows, len(further))
    read = {*wanted, *further}
    table = table.select([index for index, key in enumerate(keys) if key in read])
    raw = RawTable(table, name, options, lambda row: f"row {row + 1}")
    raw.set_aside(further)
    raw.notes += notes
    return _decode(raw, found, uses)


def _read_text(
    text: bytes, name: str, options: ReadOptions, kind: Kind | None, uses: Uses
) -> Trace:
    if not text or text.isspace():
        raise InputError(f"{name}: is empty; check the command that wrote it")
    if not text[:100].lstrip(b"[ \t\n").startswith(b"{"):  # JSON may be one long line
        limits.check_lines(name, text)
    formats = detect.table_formats(kind, options, name)
    given = options.field_names
    headers = [given_header(text, given, name)] if given else list(possible_headers(text))
    for header in headers:
        if found := detect.complete_format(formats, header.keys):
            further, notes = _check_columns(found, header.keys, kind, name, options, uses)
            if further:
                expect_further(name, limits.count_line_ends(text), len(further))
            wanted, quoted = _wanted(found, options, uses), True
            if found.mend and header.separator == "|" and not header.has_quotes:
                (text, mends), quoted = found.mend(text, header, wanted), False
                notes += mends
            raw = read_delimited(
                text, header, name, options, wanted, found.numeric, quoted, further
            )
            raw.notes += notes
            return _decode(raw, found, uses)
    if not options.columns and not given and (other := detect.text_format(text, name, options)):
        _check_kind(other.kind, kind, other.name, name)
        raw, table = other.read(text, name, options)
        raw.for_slurm = uses.slurm
        return _finish(raw, table, other.kind, other.name, uses)
    raise detect.no_format(formats, [header.keys for header in headers], kind, name, options)


def _decode(raw: RawTable, found: TableFormat, uses: Uses) -> Trace:
    raw.for_slurm, raw.has_speeds = uses.slurm, uses.speeds is not None
    skip_totals(raw, raw.first_of(*(found.name_key or found.required[0]).split("/")))
    raw.compact()
    return _finish(raw, found.decode(raw), found.kind, found.name, uses)


def _wanted(found: TableFormat, options: ReadOptions, uses: Uses) -> set[str]:
    queue = [column_key(options.queue_column)] if options.queue_column else []
    return found.known.union(queue, found.for_slurm if uses.slurm else ())


def _check_kind(found: Kind, expected: Kind | None, format_name: str, name: str) -> None:
    if expected not in (None, found):
        raise InputError(
            f"{name}: lists {found} ({format_name} format), where {expected} are needed; "
            "are the two files swapped?"
        )


def _check_columns(
    found: TableFormat,
    keys: list[str],
    kind: Kind | None,
    name: str,
    options: ReadOptions,
    uses: Uses,
) -> tuple[list[str], list[str]]:
    """The further columns to read, and notes."""
    _check_kind(found.kind, kind, found.name, name)
    queue_key = column_key(options.queue_column or "")
    if queue_key and queue_key not in keys:
        raise _no_queue_column(name, queue_key, keys)
    if found.name != "schedlab":
        return [], []
    if found.kind == "speeds":
        check_other_columns(keys, name)
    keys = [key for key in keys if key != queue_key or key in found.known]
    further, notes = own.other_columns(found, keys, name, strict=not options.columns)
    if further and not uses.plugins:
        return [], [*notes, f"Columns that only plugins read: {', '.join(further)}."]
    return further, notes


def _no_queue_column(name: str, key: str, keys: list[str]) -> InputError:
    return InputError(f"{name}: has no column {key!r} for queue_column; {suggest(key, keys)}")


def _finish(raw: RawTable, table: pa.Table, kind: Kind, format_name: str, uses: Uses) -> Trace:
    """The steps that are the same for every format."""
    if kind != "tasks" and raw.options.queue_column:
        raise InputError(f"{raw.name}: lists {kind}, which have no queue; remove queue_column")
    if kind == "nodes":
        _refuse_repeated_nodes(raw, table)
    elif key := column_key(raw.options.queue_column or ""):
        if key not in raw:
            raise _no_queue_column(raw.name, key, list(raw.columns))
        table = with_column(table, "queue", raw.text(key))
    if kind == "tasks" and (uses.speeds or has_work(table)):
        spelt = _with_lists_in_order(table, raw)
        durations = checked_durations(raw, spelt, uses.speeds, uses.runs)
        table = with_column(table, "duration_us", durations)
    never_ran = _never_ran(raw, table) if kind == "tasks" else {}
    if not raw.keep.all():
        table = table.filter(raw.keep)
    if not table.num_rows:
        reasons = ", ".join(f"{why}: {count.rows:,}" for why, count in raw.skipped.items())
        cause = f"every row was skipped ({reasons})" if reasons else "it has no rows"
        raise InputError(f"{raw.name}: lists no {kind}; {cause}")
    if kind == "tasks":
        raw.notes += _notes_on_queues(table)
        table = with_further(table, raw)
    return Trace(
        table=_with_lists_in_order(table, raw),
        kind=kind,
        format=format_name,
        name=raw.name,
        rows_read=raw.rows_read,
        skipped=raw.skipped,
        never_ran=never_ran,
        notes=tuple(raw.notes),
        origin=raw.origin,
        processors=raw.processors,
        complete_from_us=raw.complete_from_us,
        utc_offsets=raw.utc_offsets,
        for_slurm=raw.for_slurm,
    )


def with_column(table: pa.Table, name: str, values: object) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), table.field(name), values)


def _refuse_repeated_nodes(raw: RawTable, nodes: pa.Table) -> None:
    rows = np.flatnonzero(raw.keep)
    names = nodes["node"].take(rows)
    first = np.asarray(pc.index_in(names, names))
    if len(again := np.flatnonzero(first != np.arange(len(rows)))):
        row, earlier = rows[again[0]], rows[first[again[0]]]
        raw.refuse_row(
            f"{raw.place(row)}: the node {nodes['node'][row].as_py()!r} is listed already, "
            f"at {raw.place(earlier)}; each node needs a name of its own",
            len(again),
        )
        raw.skip(np.isin(np.arange(len(raw)), rows[again]), "name listed already")


def _never_ran(raw: RawTable, tasks: pa.Table) -> dict[str, Count]:
    if not tasks["duration_us"].null_count:
        return {}
    left = as_mask(tasks["duration_us"].is_null()) & raw.keep
    counts = {}
    for reason, rows in raw.never_ran.items():
        counts[reason] = Count(int(np.count_nonzero(left & rows)), 0.0)
        left &= ~rows
    counts[UNKNOWN_RUN_TIME] = Count(int(np.count_nonzero(left)))
    if tasks["submit_us"].null_count == tasks.num_rows:
        raw.notes.append("It has no times, so it cannot be replayed; `arrivals: fill` can use it.")
    return {reason: count for reason, count in counts.items() if count.rows}


def _notes_on_queues(tasks: pa.Table) -> list[str]:
    spellings: dict[str, str] = {}
    for queue in pc.unique(tasks["queue"]).to_pylist():
        plain = unicodedata.normalize("NFKC", queue).casefold().rstrip(".")
        if (other := spellings.setdefault(plain, queue)) != queue:
            return [f"The queues {other!r} and {queue!r} are spelt almost alike, but count as two."]
    return []


def _with_lists_in_order(table: pa.Table, raw: RawTable) -> pa.Table:
    """One spelling for each GPU model and each list, with `gpu_model_names` applied."""
    renames = {canonical_gpu_model(old): new for old, new in raw.options.gpu_model_names.items()}

    def models(text: str) -> str:
        names = (canonical_gpu_model(name) for name in split_list(text.replace(",", "|")))
        renamed = [canonical_gpu_model(renames.get(name, name)) for name in names]
        return "" if "" in renamed else in_order("|".join(renamed))

    def node_models(text: str) -> str:
        if counts := mixed_counts(text):
            return layout_text((models(name), count) for name, count in counts.items())
        name = canonical_gpu_model(text)  # a comma may be a part of it
        return canonical_gpu_model(renames.get(name, name)) if "|" in models(text) else models(text)

    def in_order(text: str) -> str:
        return "|".join(split_list(text))

    lists = {column.name: in_order for column in TASK_COLUMNS if column.unit is Unit.LIST}
    if "node" in table.column_names:
        lists["features"] = lambda text: in_order(text.replace(",", "|"))
    for name, spell in (lists | {"gpu_model": node_models, "gpu_models": models}).items():
        if name in table.column_names and pc.max(pc.binary_length(table[name])).as_py():
            table = with_column(table, name, map_text(table[name], spell))
    return table
