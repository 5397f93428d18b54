"""sacct lists the tasks of a job array that have not started in one row, as in `50_[2-1000%20]`."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError
from schedlab_core.files import limits
from schedlab_core.plurals import counted
from schedlab_core.traces.formats import bounds
from schedlab_core.traces.raw_table import RawTable, as_mask

_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([1-9][0-9]{0,8}))?)?")
# The bytes that decoding a row takes, and that a row which a range names takes beside its text.
_PER_ROW, _PER_ARRAY_TASK = 350, 600


def expand_arrays(raw: RawTable, id_key: str) -> None:
    """Give each task in such a range a row of its own."""
    limits.expect(raw.name, len(raw) * _PER_ROW)
    ids = raw.text(id_key)
    is_range = as_mask(pc.match_substring(ids, "_[")) & raw.keep
    if not is_range.any():
        return
    rows, texts = np.flatnonzero(is_range), ids.filter(is_range).to_pylist()
    ranges = [_ranges(text) for text in texts]
    sizes = np.array([sum(map(len, each)) for each in ranges])
    if sizes.sum() > bounds.MAX_ARRAY_TASKS:
        raise InputError(
            f"{raw.name}: the ranges of its job arrays name more than the limit of "
            f"{bounds.MAX_ARRAY_TASKS:,} tasks; export a shorter period"
        )
    texts_of_row = (pc.binary_length(raw.text(key).take(rows)) for key in raw.columns)
    copied = sum(np.asarray(lengths, np.int64) for lengths in texts_of_row) + _PER_ARRAY_TASK
    limits.expect(raw.name, int((sizes * copied).sum()), "arrays")
    if cut := sum(not text.endswith("]") or "..." in text for text in texts):
        raw.notes.append(
            f"Array tasks that never started are missing where their list is cut short "
            f"({counted(cut, 'row')}); SLURM_BITSTR_LEN=0 makes sacct print it whole."
        )
    if not sizes.any():
        return
    indexes = np.concatenate([np.arange(r.start, r.stop, r.step) for each in ranges for r in each])
    owners = np.repeat(np.arange(len(rows)), sizes)
    jobs = pa.array([text.partition("_")[0] for text in texts]).take(owners)
    names = pc.binary_join_element_wise(jobs, pa.array(indexes).cast(pa.string()), "_")
    # Slurm may go on listing a task in the range after it has started.
    is_new = ~as_mask(pc.is_in(names, ids.combine_chunks()))
    counts, is_expanded = np.ones(len(raw), np.int64), np.zeros(len(raw), bool)
    is_expanded[rows[sizes > 0]] = True
    counts[is_expanded] = np.bincount(owners[is_new], minlength=len(rows))[sizes > 0]
    raw.repeat(counts)
    raw.columns[id_key] = pa.chunked_array(
        [
            pc.replace_with_mask(
                raw.text(id_key).combine_chunks(),
                pa.array(np.repeat(is_expanded, counts)),
                names.filter(is_new),
            )
        ]
    )


def _ranges(job_id: str) -> list[range]:
    """Of `50_[1-9:2,12%4]`. The last item of a list that is cut short is left out."""
    listed = job_id.partition("[")[2]
    items = re.split(r"[%\]]", listed)[0].split(",")
    whole = items if re.search(r"[%\]]", listed) else items[:-1]
    found = filter(None, map(_RANGE.fullmatch, whole))
    return [range(int(each[1]), int(each[2] or each[1]) + 1, int(each[3] or 1)) for each in found]
