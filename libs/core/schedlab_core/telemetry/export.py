"""Writing a trial's telemetry to files, a block at a time."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from schedlab_core.errors import InputError, suggest
from schedlab_core.files.csv_text import csv_bytes, write_csv
from schedlab_core.records import Floats
from schedlab_core.telemetry.dcgm import FIELDS, SHORT_NAMED
from schedlab_core.telemetry.exposition import (
    MODELLED,
    Family,
    join,
    number_text,
    openmetrics_text,
    text_bytes,
)
from schedlab_core.telemetry.fatal import FATAL
from schedlab_core.telemetry.gpus import GpuReadings, Gpus
from schedlab_core.telemetry.lookup import Points
from schedlab_core.telemetry.nodes import ACME_NODE_FIELDS, NODE_FIELDS, NodeReadings, Nodes
from schedlab_core.telemetry.output import entries, first_line, staged
from schedlab_core.telemetry.record import Record, column
from schedlab_core.telemetry.replay import families
from schedlab_core.telemetry.sampling import blocks

_ABOUT = {"format": "schedlab-telemetry", "format_version": 1, "note": MODELLED}
_ABOUT_FILE = "telemetry.json"
_TIMES_TO_ESTIMATE_FROM = 7


@dataclass(frozen=True)
class Export:
    record: Record
    times: Floats
    start: datetime
    """The date of simulated time 0, with its time zone."""
    patterns: Sequence[str] = ()
    """Which metrics; by default all."""
    advance: Callable[[float], None] = lambda share: None
    """Called with the share of the work that each step has done."""

    def chosen(self, names: Sequence[str]) -> set[str]:
        for pattern in self.patterns:
            if not any(fnmatchcase(name, pattern) for name in names):
                mend = suggest(pattern, names)
                raise InputError(f"--metric {pattern} matches no metric of this format; {mend}")
        return {n for n in names if any(fnmatchcase(n, p) for p in self.patterns or ["*"])}

    def date(self, time_s: float) -> datetime:
        return self.start + timedelta(seconds=time_s)

    def about(self, **more: Any) -> str:
        start = self.start.isoformat()
        return json.dumps({**_ABOUT, "trial": self.record.trial, "start": start, **more}, indent=2)

    def blocks(self, units: Gpus | Nodes) -> Iterator[tuple[Floats, Points]]:
        """Split the sampling into blocks, each of all units at a few times."""
        nodes = self.record.nodes
        in_all = len(self.times) * (len(nodes) + int(column(nodes, "gpus").sum()))
        if len(units):
            for steps in blocks(len(self.times), len(units) + units.work.spans.crowd):
                times = self.times[steps.start : steps.stop]
                yield times, Points.grid(range(len(units)), times)
                self.advance(len(times) * len(units) / in_all)


def write_acme(export: Export, out: Path, *, full_names: bool = False) -> None:
    """Write a folder with one wide CSV file a metric."""
    gpu_fields = {
        field.name if full_names else field.short_name: field
        for field in SHORT_NAMED
        if field.short_name != "SM_CLOCK"
    }
    node_fields = {field.name: field for field in ACME_NODE_FIELDS}
    chosen = export.chosen([*gpu_fields, *node_fields])
    gpus, nodes, names = Gpus(export.record), Nodes(export.record), export.record.node_names
    devices = [
        f"{names[n]}-{i}" for n, i in zip(gpus.node.tolist(), gpus.index.tolist(), strict=True)
    ]

    with staged(out, _is_acme_folder) as folder, ExitStack() as stack:
        folder.mkdir()

        def open_files(fields: dict[str, Any], columns: list[str]) -> dict[str, IO[bytes]]:
            header = csv_bytes(pa.table([pa.nulls(0)] * (len(columns) + 1), ["Time", *columns]))
            wanted = [name for name in fields if name in chosen and columns]
            files = {n: stack.enter_context((folder / f"{n}.csv").open("wb")) for n in wanted}
            for file in files.values():
                file.write(header)
            return dict(files)

        if files := open_files(gpu_fields, devices):
            for times, points in export.blocks(gpus):
                at, dates = GpuReadings(gpus, points), _dates(export, times)
                for name, file in files.items():
                    field = gpu_fields[name]
                    scale = 100 if field.name.startswith("DCGM_FI_PROF_") else 1
                    file.write(_rows(dates, scale * field.read(at), min(field.decimals, 3)))
        if files := open_files(node_fields, names):
            for times, points in export.blocks(nodes):
                on, dates = NodeReadings(nodes, points), _dates(export, times)
                for name, file in files.items():
                    file.write(_rows(dates, node_fields[name].read(on), node_fields[name].decimals))
        written = sorted(path.name for path in folder.iterdir())
        (folder / _ABOUT_FILE).write_text(export.about(files=written) + "\n")


def _dates(export: Export, times: Floats) -> pa.Array:
    whole = not export.start.microsecond and not (export.times[:2] % 1).any()
    precision = "seconds" if whole else "milliseconds"
    return pa.array([export.date(time).isoformat(" ", precision) for time in times.tolist()])


def _rows(dates: pa.Array, values: Floats, decimals: int) -> bytes:
    by_time = values.reshape(-1, len(dates)).T
    cells = number_text(by_time.ravel(), decimals).fill_null("")
    offsets = np.arange(len(dates) + 1, dtype=np.int32) * by_time.shape[1]
    return text_bytes(
        join(dates, ",", pc.binary_join(pa.ListArray.from_arrays(offsets, cells), ","), "\n")
    )


def _is_acme_folder(path: Path) -> bool:
    if not path.is_dir():
        return False
    present = entries(path)
    try:
        about = json.loads((path / _ABOUT_FILE).read_bytes())
        return bool(about["format"] == _ABOUT["format"]) and present <= {
            _ABOUT_FILE,
            *about["files"],
        }
    except (OSError, ValueError, KeyError, TypeError):
        return not present


def write_parquet(export: Export, out: Path) -> None:
    """Write one table: a row for each GPU and time, then a row for each node and time."""
    node_columns = {field.column: field for field in (*ACME_NODE_FIELDS, *NODE_FIELDS)}
    chosen = export.chosen([*(field.name for field in FIELDS), *node_columns])
    gpu_fields = {field.name: field for field in FIELDS if field.name in chosen}
    node_fields = {name: field for name, field in node_columns.items() if name in chosen}
    record = export.record
    schema = pa.schema(
        [
            ("time", pa.timestamp("ms", "UTC")),
            ("time_s", pa.float64()),
            ("node", pa.string()),
            ("gpu", pa.int64()),
            *((name, pa.string()) for name in ("gpu_model", "task", "queue")),
            *((name, pa.float64()) for name in (*gpu_fields, *node_fields)),
        ],
        metadata={"schedlab": export.about()},
    )

    def rows(points: Points, **columns: Any) -> pa.Table:
        millis = np.rint(1000 * (points.time + export.start.timestamp())).astype(np.int64)
        columns |= {"time": millis, "time_s": points.time}
        filled = [columns.get(f.name, pa.nulls(len(points), f.type)) for f in schema]
        return pa.table(filled, schema=schema)

    def values(fields: dict[str, Any], at: GpuReadings | NodeReadings) -> dict[str, pa.Array]:
        return {name: pa.array(field.read(at), from_pandas=True) for name, field in fields.items()}

    gpus, nodes = Gpus(record), Nodes(record)
    with (
        staged(out, _is_our_parquet) as path,
        pq.ParquetWriter(path, schema, compression="zstd") as writer,
    ):
        for _, points in export.blocks(gpus) if gpu_fields else ():
            at, node = GpuReadings(gpus, points), gpus.node[points.unit]
            placement = pa.array(at.placement, mask=at.placement < 0)
            table = rows(
                points,
                node=record.nodes["node"].take(node),
                gpu=gpus.index[points.unit],
                gpu_model=pa.array(gpus.models, pa.string()).take(gpus.model[points.unit]),
                task=record.placements["task"].take(placement),
                queue=record.namespaces.take(placement),
                **values(gpu_fields, at),
            )
            writer.write_table(table)
        for _, points in export.blocks(nodes) if node_fields else ():
            readings = values(node_fields, NodeReadings(nodes, points))
            writer.write_table(
                rows(points, node=record.nodes["node"].take(points.unit), **readings)
            )


def _is_our_parquet(path: Path) -> bool:
    try:
        return path.is_file() and MODELLED.encode() in pq.read_metadata(path).metadata[b"schedlab"]
    except (OSError, pa.ArrowException, KeyError, TypeError):
        return False


def openmetrics(export: Export) -> Iterator[bytes]:
    return openmetrics_text(_chosen_families(export), export.times, export.start.timestamp())


def write_openmetrics(export: Export, out: Path) -> None:
    """Write every series as OpenMetrics. Each line repeats its labels, so this can fill a disk."""
    wanted, times, epoch_s = _chosen_families(export), export.times, export.start.timestamp()
    few = times[:: len(times) // _TIMES_TO_ESTIMATE_FROM + 1]
    size = sum(map(len, openmetrics_text(wanted, few, epoch_s))) * len(times) / len(few)
    with staged(out, _is_our_openmetrics) as path, path.open("wb") as file:
        if size > (free := shutil.disk_usage(path).free):
            raise InputError(
                f"{out}: would take about {size / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free; "
                "export less with --metric, --from, --to or --step, or use --format parquet"
            )
        for text in openmetrics_text(wanted, times, epoch_s):
            export.advance(file.write(text) / size)


def _chosen_families(export: Export) -> list[Family]:
    every = families(export.record)
    chosen = export.chosen([family.name for family in every])
    return [family for family in every if family.name in chosen]


def _is_our_openmetrics(path: Path) -> bool:
    line = first_line(path)
    return line.startswith(b"# HELP ") and MODELLED.encode() in line


def write_fatal(table: pa.Table, out: Path, *, full_names: bool = False) -> None:
    if full_names:
        table = table.rename_columns({field.short_name: field.name for field in SHORT_NAMED})
    header = ",".join(FATAL.names[: -len(SHORT_NAMED)]).encode()
    with staged(out, lambda old: first_line(old).startswith(header)) as path:
        write_csv(table, path)
