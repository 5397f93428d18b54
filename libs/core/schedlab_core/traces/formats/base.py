"""What every table format states about itself, and the steps that their readers share."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.plurals import counted
from schedlab_core.tables import MAX_GPUS_PER_NODE
from schedlab_core.traces.delimited import Header
from schedlab_core.traces.numbers import checked, integers
from schedlab_core.traces.options import FormatName
from schedlab_core.traces.sheet import Floats, Mask, Sheet, as_mask
from schedlab_core.traces.trace import Kind
from schedlab_core.units import MICROS, MILLI

NEVER_STARTED = "never started"
UNKNOWN_RUN_TIME = "unknown run time"
MAX_CORES = 1e9


@dataclass(frozen=True)
class TableFormat:
    name: FormatName
    kind: Kind
    required: tuple[str, ...]
    """Column keys. `a/b` means either."""
    optional: tuple[str, ...]
    decode: Callable[[Sheet], pa.Table]
    """Gives a row for each of the sheet's, skipped ones included."""
    numeric: tuple[str, ...] = ()
    """Columns that usually hold plain numbers, which parse faster as such."""
    name_key: str | None = None
    """The column that names the rows, if that is not the first required one."""
    mend: Callable[[bytes, Header, Collection[str]], tuple[bytes, list[str]]] | None = None
    """For a format that quotes nothing: makes each row one line of the right width, with notes."""

    @property
    def known(self) -> set[str]:
        return {key for keys in self.required + self.optional for key in keys.split("/")}

    def missing(self, keys: Collection[str]) -> list[str]:
        return [need for need in self.required if not any(k in keys for k in need.split("/"))]


def names(sheet: Sheet, key: str) -> Any:
    cells = sheet.text(key)
    sheet.refuse(as_mask(pc.equal(cells, "")), key, "where a name is needed")
    return cells


def micros(seconds: Floats) -> pa.Array:
    return integers(seconds, MICROS)


def node_gpus(sheet: Sheet, key: str, counts: Floats) -> pa.Array:
    sheet.refuse(
        counts > MAX_GPUS_PER_NODE,
        key,
        f"is more than the {MAX_GPUS_PER_NODE} GPUs that a node may have; list it as several nodes",
    )
    return integers(checked(sheet, key, counts, blank=0, whole=True))


def gpu_request(sheet: Sheet, key: str, gpus: Floats) -> pa.Array:
    """GPUs a worker, as thousandths."""
    gpus = checked(sheet, key, gpus, blank=0, most=1e6)
    sheet.refuse(
        (gpus > 1) & (np.floor(gpus) < gpus),
        key,
        "is neither whole GPUs nor a share of one; ask for a whole number, or for less than 1",
    )
    sheet.refuse((gpus > 0) & (gpus < 0.5 / MILLI), key, "is under the least share, 0.001")
    return integers(gpus, MILLI)


def elapsed(sheet: Sheet, earlier: Floats, later: Floats, later_key: str, event: str) -> Floats:
    """`later` − `earlier`, which must not be negative."""
    gap = later - earlier
    sheet.refuse(gap < 0, later_key, f"is before the {event}")
    return gap


def time_so_far(start: Floats, *moments: Floats) -> Floats:
    """For jobs that are still running: from `start` to the last moment that the trace names."""
    return float(np.fmax.reduce(np.concatenate([start, *moments]), initial=0)) - start


def gpus_of_each(sheet: Sheet, gpus: Floats, workers: Floats) -> Floats:
    """A job's GPUs shared out among its workers. Whole devices stay whole."""
    each = np.where(gpus < 1, gpus / workers, np.ceil(gpus / workers))
    uneven: Mask = (gpus >= 1) & (each * workers != gpus) & sheet.keep
    if uneven.any():
        sheet.notes.append(
            "Where GPUs do not divide evenly among a job's nodes, each worker asks for the "
            f"larger number ({counted(uneven.sum(), 'job')})."
        )
    return each


def share_out(
    sheet: Sheet, workers: Floats, cores: Floats, memory_mib: Floats, gpus: Floats
) -> dict[str, Any]:
    """The requests of a job whose totals are spread over `workers` nodes, as task columns."""
    return {
        "workers": integers(workers),
        "spread": pa.array(np.ones(len(sheet), bool)),
        "cpu_milli": integers(np.floor(np.rint(cores * MILLI) / workers)),
        "memory_mib": integers(np.floor(memory_mib / workers)),
        "gpu_milli": integers(gpus_of_each(sheet, gpus, workers), MILLI),
    }
