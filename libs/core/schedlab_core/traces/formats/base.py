"""What every table format states about itself, and the steps that their readers share."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.plurals import counted
from schedlab_core.records import Flags, Floats
from schedlab_core.tables import MAX_GPUS_PER_NODE
from schedlab_core.traces.delimited import Header
from schedlab_core.traces.numbers import checked, integers
from schedlab_core.traces.options import FormatName
from schedlab_core.traces.raw_table import RawTable, as_mask
from schedlab_core.traces.trace import Kind
from schedlab_core.units import MICROS, MILLI

NEVER_STARTED = "never started"
UNKNOWN_RUN_TIME = "unknown run time"


@dataclass(frozen=True)
class TableFormat:
    name: FormatName
    kind: Kind
    required: tuple[str, ...]
    """Column keys. `a/b` means either."""
    optional: tuple[str, ...]
    decode: Callable[[RawTable], pa.Table]
    """Gives a row for each of the table's, skipped ones included."""
    numeric: tuple[str, ...] = ()
    """Columns that usually hold plain numbers, which parse faster as such."""
    name_key: str | None = None
    """The column that names the rows, if that is not the first required one."""
    mend: Callable[[bytes, Header, Collection[str]], tuple[bytes, list[str]]] | None = None
    """For a format that quotes nothing: makes each row one line of the right width, with notes."""
    for_slurm: tuple[str, ...] = ()
    """Further optional columns, which only the scheduler `slurm` has a use for."""
    stand_in: tuple[str, str] | None = None
    """A required column, and an optional one that may be there in its place."""

    @property
    def known(self) -> set[str]:
        return {key for keys in self.required + self.optional for key in keys.split("/")}

    def missing(self, keys: Collection[str]) -> list[str]:
        if self.stand_in and self.stand_in[1] in keys:
            keys = [*keys, self.stand_in[0]]
        return [need for need in self.required if not any(k in keys for k in need.split("/"))]


def names(raw: RawTable, key: str) -> Any:
    cells = raw.text(key)
    raw.refuse(as_mask(pc.equal(cells, "")), key, "where a name is needed")
    return cells


def micros(seconds: Floats) -> pa.Array:
    return integers(seconds, MICROS)


def node_gpus(raw: RawTable, key: str, counts: Floats) -> pa.Array:
    raw.refuse(
        counts > MAX_GPUS_PER_NODE,
        key,
        f"is more than the {MAX_GPUS_PER_NODE} GPUs that a node may have; list it as several nodes",
    )
    return integers(checked(raw, key, counts, blank=0, whole=True))


def gpu_request(raw: RawTable, key: str, gpus: Floats) -> pa.Array:
    """GPUs a worker, as thousandths."""
    gpus = checked(raw, key, gpus, blank=0, most=1e6)
    raw.refuse(
        (gpus > 1) & (np.floor(gpus) < gpus),
        key,
        "is neither whole GPUs nor a share of one; ask for a whole number, or for less than 1",
    )
    raw.refuse((gpus > 0) & (gpus < 0.5 / MILLI), key, "is under the least share, 0.001")
    return integers(gpus, MILLI)


def elapsed(raw: RawTable, earlier: Floats, later: Floats, later_key: str, event: str) -> Floats:
    """`later` − `earlier`, which must not be negative."""
    gap = later - earlier
    raw.refuse(gap < 0, later_key, f"is before the {event}")
    return gap


def time_so_far(start: Floats, *moments: Floats) -> Floats:
    """For jobs that are still running: from `start` to the last moment that the trace names."""
    return float(np.fmax.reduce(np.concatenate([start, *moments]), initial=0)) - start


def gpus_of_each(raw: RawTable, gpus: Floats, workers: Floats) -> Floats:
    """A job's GPUs shared out among its workers. Whole devices stay whole."""
    each = np.where(gpus < 1, gpus / workers, np.ceil(gpus / workers))
    uneven: Flags = (gpus >= 1) & (each * workers != gpus) & raw.keep
    if uneven.any():
        raw.notes.append(
            "Where GPUs do not divide evenly among a job's nodes, a scheduler that spreads it "
            f"evenly gives each worker the larger number ({counted(uneven.sum(), 'job')})."
        )
    return each


def share_out(
    raw: RawTable, workers: Floats, cores: Floats, memory_mib: Floats, gpus: Floats
) -> dict[str, Any]:
    """The requests of a job whose totals are spread over `workers` nodes, as task columns."""
    return {
        "workers": integers(workers),
        "spread": pa.array(np.ones(len(raw), bool)),
        "cpu_milli": integers(np.floor(np.rint(cores * MILLI) / workers)),
        "memory_mib": integers(np.floor(memory_mib / workers)),
        "gpu_milli": integers(gpus_of_each(raw, gpus, workers), MILLI),
    }
