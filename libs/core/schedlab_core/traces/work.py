"""Tasks that state `work` in place of a duration, and what they need of a speed table."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError, suggest
from schedlab_core.records import Flags
from schedlab_core.speed_table import SpeedTable
from schedlab_core.tables import SHARED_GRES, has_work
from schedlab_core.traces.formats.mapping import cell_key
from schedlab_core.traces.raw_table import RawTable, as_floats, as_mask
from schedlab_core.traces.trace import Trace
from schedlab_core.units import MAX_SECONDS, MICROS, NEVER

UNTIMED = "work, and no speed table"
TOO_LONG = "takes over 300 years at its rate; give it in the unit of the speed table"
_MOST_CHOICES = 200


def speed_table(file: Trace) -> SpeedTable:
    try:
        return SpeedTable(file.table)
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None


def uses_speeds(tasks: pa.Table) -> Flags:
    """The tasks that a speed table applies to."""
    asks = sum(tasks[name].to_numpy() for name in ("gpu_milli", *SHARED_GRES)) > 0
    return np.asarray(asks & as_mask(pc.not_equal(tasks["kind"], "")))


def unknown_kind(kind: str, speeds: SpeedTable) -> str:
    spelt_alike = [each for each in speeds.kinds if each.casefold() == kind.casefold()]
    mend = f"did you mean {spelt_alike[0]!r}?" if spelt_alike else suggest(kind, speeds.kinds)
    mend = mend if len(mend) < _MOST_CHOICES else "add one"
    return f"has no row in the speed table; {mend}"


def timed(tasks: pa.Table, speeds: SpeedTable) -> pa.ChunkedArray:
    """Each task's duration. One that no model can run will be rejected, so it adds no load."""
    durations = speeds.with_durations(tasks)["duration_us"]
    endless = as_mask(tasks["work"].is_valid()) & (as_floats(durations) >= NEVER)
    if not endless.any():
        return durations
    return pc.if_else(endless & (speeds.reference_rates(tasks) == 0), 0, durations)


def checked_durations(
    raw: RawTable, tasks: pa.Table, speeds: SpeedTable | None, runs: bool
) -> pa.ChunkedArray:
    """Refuses the rows that do not suit the table. Tasks that are to run must get a duration."""
    key, works = cell_key(raw.options, "work"), as_mask(tasks["work"].is_valid())
    instead = "or give a duration_s instead"
    for is_amiss, why in (
        (tasks["duration_us"].is_valid(), "is given together with duration_s; keep one of them"),
        (pc.equal(tasks["kind"], ""), f"has no `kind` to find its rates by; add one, {instead}"),
        (pc.equal(tasks["gpu_milli"], 0), f"has no GPUs to do it; add `gpus`, {instead}"),
    ):
        raw.refuse(works & as_mask(is_amiss), key, why)
    works = works & raw.keep
    if speeds is None:
        if runs and works.any():
            place = f"{raw.name}, {raw.place(int(works.argmax()))}"
            raise InputError(f"{place}: `work` needs a speed table; add workload.speeds, {instead}")
        raw.never_ran = {UNTIMED: works, **raw.never_ran}
        return tasks["duration_us"]
    is_listed = as_mask(pc.is_in(tasks["kind"], pa.array(speeds.kinds, pa.string())))
    if (unknown := uses_speeds(tasks) & ~is_listed & raw.keep).any():
        why = unknown_kind(tasks["kind"][int(unknown.argmax())].as_py(), speeds)
        raw.refuse(unknown, cell_key(raw.options, "kind"), why)
    durations = timed(tasks, speeds)
    raw.refuse(works & (as_floats(durations) > MAX_SECONDS * MICROS), key, TOO_LONG)
    return durations


def shortened(tasks: pa.Table, durations: pa.Array | pa.ChunkedArray) -> pa.Table:
    """The tasks with these shorter durations, and their work cut in proportion."""
    names = tasks.column_names
    if has_work(tasks):
        before, after = as_floats(tasks["duration_us"]), as_floats(durations)
        share = np.divide(after, before, out=np.ones(len(tasks)), where=after < before)
        tasks = tasks.set_column(names.index("work"), "work", pc.multiply(tasks["work"], share))
    return tasks.set_column(names.index("duration_us"), "duration_us", durations)
