"""Dependencies by name become ones by row, as `protocol.slurm_jobs` writes them.

Invariant: a parent's row is before its child's, and before those that start together with the
child. So there is no circle, and the first rows of a table depend on no others.
"""

import re
from collections import defaultdict
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.experiment.problems import KeyProblem
from schedlab_core.experiment.shapes import integers
from schedlab_core.records import NONE, Flags, Ints
from schedlab_core.task_columns import RESOLVED
from schedlab_core.traces.dependencies import RERUN, SINGLETON, Condition, read_dependency
from schedlab_core.traces.job_ids import rows_by_name
from schedlab_core.traces.numbers import captured
from schedlab_core.traces.raw_table import as_mask
from schedlab_core.traces.slurm_columns import texts, values, with_slurm
from schedlab_core.units import MICROS

DEPENDENCY = RESOLVED + "slurm_dependency"
_ROW = re.compile(r"(?<![+\d])\d+")
_OF_THE_ROW = ("aftercorr", SINGLETON, RERUN)
"""These mean another parent for each task that states them."""


def with_dependencies(tasks: pa.Table) -> tuple[pa.Table, Flags]:
    """Resolve dependencies, and flag tasks that wait for jobs which the table lacks.

    Those are eligible as was recorded.
    """
    as_recorded = np.zeros(tasks.num_rows, bool)
    if "slurm_dependency" not in tasks.column_names:
        return tasks, as_recorded
    resolver = _Resolver(tasks)
    found: dict[str, int] = {"": 0}
    codes = np.zeros(tasks.num_rows, np.int32)
    for rows in resolver.jobs():
        resolved = [resolver.resolve(row, rows[0]) for row in rows]
        as_recorded[rows] = None in resolved
        parts = list(dict.fromkeys(filter(None, resolved)))
        text = parts[0] if len(parts) == 1 else ",".join(parts).replace("?", ",")
        codes[rows] = found.setdefault(text, len(found))
    # Encoded, since each task of an array may wait for each of another.
    encoded = pa.DictionaryArray.from_arrays(codes, pa.array(list(found), pa.large_string()))
    return with_slurm(tasks, **{DEPENDENCY: encoded}), as_recorded


class _Resolver:
    def __init__(self, tasks: pa.Table) -> None:
        self._tasks = tasks
        self._running = values(tasks, "slurm_running")
        self._is_held = ~self._running & (values(tasks, "slurm_age_us") == 0)
        self._recorded = values(tasks, "slurm_recorded")
        self._duration = integers(tasks, "duration_us")
        self._lag = values(tasks, "slurm_begin_us")
        self._element = captured(pc.extract_regex(tasks["task"], r"_(?P<n>\d{1,15})$"), "n")
        self._names = tasks["task"].combine_chunks()
        cells = tasks["slurm_dependency"]
        rows = np.flatnonzero(as_mask(pc.not_equal(cells, "")))
        self._texts: dict[int, str] = dict(
            zip(rows.tolist(), cells.take(rows).to_pylist(), strict=True)
        )
        self._read = {text: read_dependency(text) for text in set(self._texts.values())}
        named = {each.job for read in self._read.values() for each in read.conditions}
        self._rows = rows_by_name(tasks["task"], named - {""})
        self._shared: dict[str, str | None] = {}
        self._peers = cache(self._find_peers)
        self._namesakes = self._find_namesakes()
        self._runs = rows_by_name(
            tasks["task"], tasks["task"].filter(pc.equal(cells, RERUN)).to_pylist()
        )

    def jobs(self) -> list[list[int]]:
        """The rows that may wait for others. Those that start together do so together."""
        jobs = texts(self._tasks, "slurm_het_job")
        rows = np.flatnonzero(as_mask(pc.not_equal(jobs, "")))
        components = defaultdict(list)
        for row, job in zip(rows.tolist(), jobs.take(rows).to_pylist(), strict=True):
            components[job].append(row)
        alone = self._texts.keys() - set(rows.tolist())
        return sorted([*components.values(), *([row] for row in alone)])

    def resolve(self, row: int, before: int) -> str | None:
        """Its parents, which lie `before` a row. None if those do not tell when it is eligible."""
        if not (text := self._texts.get(row)) or not self._is_held[row]:
            return ""
        if text in self._shared:
            return self._shared[text]
        conditions, one_is_enough = self._read[text]
        each = [self._terms(condition, row, before) for condition in conditions]
        known = [terms for terms in each if terms is not None]
        if len(known) < len(each) or (one_is_enough and not all(known)):
            resolved = None
        elif one_is_enough:  # an array's last task stands for it
            resolved = "?".join(terms[-1] for terms in known)
        else:
            resolved = ",".join(dict.fromkeys(term for terms in known for term in terms))
        is_for_all = all(
            kind not in _OF_THE_ROW and self._rows.get(job, [NONE])[-1] < before
            for kind, job, _ in conditions
        )
        if is_for_all:
            self._shared[text] = resolved
        return resolved

    def _terms(self, condition: Condition, row: int, before: int) -> list[str] | None:
        kind, job, minutes = condition
        if kind == RERUN:
            return self._after_its_last_run(row)
        if kind == SINGLETON:
            return [str(each) for each in self._namesakes.get(row, ()) if each < before]
        parents = self._rows.get(job, [])
        if kind == "aftercorr" and self._peers(job) and not np.isnan(self._element[row]):
            parents = self._peers(job).get(self._element[row], [])
        if parents and parents[-1] >= before and not self._recorded[row]:
            raise KeyProblem(
                "workload.file",
                f"the task {self._names[row]} depends on {job}, which is not submitted before it; "
                "give that an earlier time, or list it first",
            )
        if parents and parents[0] >= before:
            return None
        parents = [each for each in parents if each < before]
        if kind != "after":
            return list(map(str, parents))
        if minutes and (not parents or self._running[parents].any()):
            return None  # the delay began before the trial
        delay = f"+{minutes * 60}" if minutes else ""
        return [f"s{each}{delay}" for each in parents if self._texts.get(each) != RERUN]

    def _after_its_last_run(self, row: int) -> list[str] | None:
        if not (earlier := [each for each in self._runs[str(self._names[row])] if each < row]):
            return None
        last, lag = earlier[-1], self._lag[row]
        # Slurm holds a requeued job for a while.
        pause = [f"s{last}+{(self._duration[last] + lag) // MICROS}"] if lag else []
        return [str(last), *pause]

    def _find_peers(self, job: str) -> dict[float, list[int]]:
        peers = defaultdict(list)
        for row in self._rows.get(job, ()):
            if not np.isnan(self._element[row]):
                peers[self._element[row]].append(row)
        return peers

    def _find_namesakes(self) -> dict[int, list[int]]:
        """For each singleton, the earlier jobs of its user and name that no other waits for."""
        tasks = self._tasks
        names = texts(tasks, "slurm_job_name")
        rows = np.flatnonzero(as_mask(pc.not_equal(names, "")))
        keys = zip(tasks["user"].take(rows).to_pylist(), names.take(rows).to_pylist(), strict=True)
        alive: dict[tuple[str, str], list[int]] = defaultdict(list)
        found = {}
        for row, key in zip(rows.tolist(), keys, strict=True):
            read = self._read.get(self._texts.get(row, ""))
            if read and self._is_held[row] and Condition(SINGLETON) in read.conditions:
                found[row] = alive[key]
                alive[key] = []
            alive[key].append(row)
        return found


def no_sooner_than_parents(tasks: pa.Table, submit: Ints) -> Ints:
    """These submissions, with each child's put off until its parents'."""
    if DEPENDENCY not in tasks.column_names:
        return submit
    encoded = tasks[DEPENDENCY].combine_chunks()
    codes, known = np.asarray(encoded.indices), encoded.dictionary.to_pylist()
    times: list[int] = submit.tolist()
    latest = cache(lambda code: max(times[int(row)] for row in _ROW.findall(known[code])))
    rows = np.flatnonzero(codes)
    for row, code in zip(rows.tolist(), codes[rows].tolist(), strict=True):
        times[row] = max(times[row], latest(code))
    return np.array(times, np.int64)


def in_order_of_submission(tasks: pa.Table) -> pa.Table:
    """Sorted as the engine numbers them, with their dependencies renumbered."""
    submit = integers(tasks, "submit_us")
    if not (np.diff(submit) < 0).any():
        return tasks
    order = np.argsort(submit, kind="stable")
    tasks = tasks.take(order)
    if DEPENDENCY not in tasks.column_names:
        return tasks
    encoded, places = tasks[DEPENDENCY].combine_chunks(), np.argsort(order).tolist()
    used = set(np.unique(encoded.indices).tolist())  # the others may name rows that are cut off
    renumbered = [
        _ROW.sub(lambda row: str(places[int(row[0])]), text) if code in used else ""
        for code, text in enumerate(encoded.dictionary.to_pylist())
    ]
    encoded = pa.DictionaryArray.from_arrays(
        encoded.indices, pa.array(renumbered, pa.large_string())
    )
    return with_slurm(tasks, **{DEPENDENCY: encoded})
