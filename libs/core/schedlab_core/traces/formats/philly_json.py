"""The JSON of Philly's job log, as a table of jobs and one of their attempts."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from schedlab_core.errors import InputError
from schedlab_core.files import limits
from schedlab_core.records import Flags, Floats, Ints
from schedlab_core.traces.formats import bounds
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.raw_table import BAD_ROW, RawTable

_JOB_KEYS = ("jobid", "submitted_time", "vc", "user", "status")
_ATTEMPT_KEYS = ("start_time", "end_time")
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_GAP = re.compile(r"[\s,]*")
_MEND = "copy the whole of `cluster_job_log` again"
_PER_OBJECT, _JOB_GROWTH = 600, 48
"""The bytes that an object of the file leaves in the tables; that a byte of one job becomes."""


class Log(NamedTuple):
    jobs: RawTable
    attempts: RawTable
    owners: Ints
    """Each attempt's job. They rise."""
    gpus: Floats
    """Of each attempt, on all its servers."""

    def per_job(self, attempts: Flags) -> Ints:
        """How many of these each job has."""
        return np.bincount(self.owners[attempts], minlength=len(self.jobs))

    def first(self, values: Floats, attempts: Flags) -> Floats:
        """For each job, the value of its first attempt among these, or NaN."""
        jobs, rows = np.unique(self.owners[attempts], return_index=True)
        found = np.full(len(self.jobs), np.nan)
        found[jobs] = values[attempts][rows]
        return found


class _Misshapen(Exception):
    pass


def parse(data: bytes, name: str, options: ReadOptions) -> Log:
    _check_size(data, name)
    text = data.decode()
    jobs: list[list[str]] = []
    attempts: list[list[str]] = []
    offsets, owners, gpus, misshapen, problem = [], [], [], [], ""
    for row, (offset, job) in enumerate(_jobs(text, name)):
        try:
            cells, tries = _cells(job, _JOB_KEYS), _list(job, "attempts")
            times, sizes = [_cells(each, _ATTEMPT_KEYS) for each in tries], list(map(_gpus, tries))
        except _Misshapen as error:
            misshapen.append(row)
            problem = problem or str(error)
            known_as = job["jobid"] if _is_text(job.get("jobid")) else ""
            cells, times, sizes = [known_as] + [""] * (len(_JOB_KEYS) - 1), [], []
        jobs.append(cells)
        offsets.append(offset)
        attempts += times
        gpus += sizes
        owners += [row] * len(times)

    def place(row: int) -> str:
        line, known_as = text.count("\n", 0, offsets[row]) + 1, jobs[row][0]
        return f"line {line}, item {row + 1}" + f" (job {known_as[:60]!r})" * bool(known_as)

    def place_of_attempt(row: int) -> str:
        return f"{place(owners[row])}, attempt {row - owners.index(owners[row]) + 1}"

    raw = RawTable(_table(jobs, _JOB_KEYS), name, options, place)
    if misshapen:
        raw.refuse_row(f"{place(misshapen[0])}: {problem}", len(misshapen))
        raw.skip(np.isin(np.arange(len(raw)), misshapen), BAD_ROW)
    tried = RawTable(_table(attempts, _ATTEMPT_KEYS), name, options, place_of_attempt)
    return Log(raw, tried, np.array(owners, np.int64), np.array(gpus, float))


def _check_size(data: bytes, name: str) -> None:
    if len(data) > bounds.MAX_DOCUMENT_BYTES:
        raise InputError(
            f"{name}: larger than the limit of {bounds.MAX_DOCUMENT_BYTES >> 20} MiB "
            "for JSON and YAML; keep fewer jobs"
        )
    tables = _PER_OBJECT * data.count(b"{")
    limits.expect(name, tables)
    # Jobs are parsed one at a time, and each lies within two of these stretches.
    limits.expect(name, tables + _JOB_GROWTH * max(map(len, data.split(b'"jobid"'))))


def _jobs(text: str, name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each with its offset. They are in an array, or one after another as from `jq '.[]'`."""
    is_array = text.lstrip().startswith("[")
    at = text.index("[") + 1 if is_array else 0
    try:
        while text.startswith("{", at := _past_gap(text, at)):
            job, end = _DECODER.raw_decode(text, at)
            yield at, job
            at = end
        if is_array and at == len(text):
            raise json.JSONDecodeError("it ends before its `]`", text, at)
        if is_array and text[at] == "]":
            at = _past_gap(text, at + 1)
        if at < len(text):
            raise json.JSONDecodeError(f"{text[at : at + 20]!r} is out of place", text, at)
    except RecursionError:
        line = text.count("\n", 0, at) + 1
        raise InputError(
            f"{name}, line {line}: nested deeper than the limit of {bounds.MAX_DEPTH}; {_MEND}"
        ) from None
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {error.lineno}, character {error.colno}: not a JSON array of jobs "
            f"({error.msg}); {_MEND}"
        ) from None


def _past_gap(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _is_text(value: Any) -> bool:
    """JSON can spell half of a surrogate pair, which Arrow refuses."""
    return isinstance(value, str) and (value.isascii() or not re.search("[\ud800-\udfff]", value))


def _cells(record: dict[str, Any], keys: tuple[str, ...]) -> list[str]:
    cells = ["" if (value := record.get(key)) is None else value for key in keys]
    for key, cell in zip(keys, cells, strict=True):
        if not _is_text(cell):
            raise _Misshapen(f"its `{key}` is not text")
    return cells


def _list(record: dict[str, Any], key: str, of: type = dict) -> list[Any]:
    if key not in record:
        raise _Misshapen(f"`{key}` is missing")
    items = [] if record[key] is None else record[key]
    if not isinstance(items, list) or not all(isinstance(item, of) for item in items):
        raise _Misshapen(f"its `{key}` is not a list of {'objects' if of is dict else 'names'}")
    return items


def _gpus(attempt: dict[str, Any]) -> int:
    servers = _list(attempt, "detail") if "detail" in attempt else []
    return sum(len(_list(server, "gpus", str)) for server in servers)


def _table(rows: list[list[str]], keys: tuple[str, ...]) -> pa.Table:
    columns = enumerate(keys)
    return pa.table({key: pa.array([row[at] for row in rows], pa.string()) for at, key in columns})
