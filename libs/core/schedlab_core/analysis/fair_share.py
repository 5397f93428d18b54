"""Each account's usage against its entitlement, and its users' factors, over a trial of `slurm`."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.analysis.cells import Cell, Cells
from schedlab_core.errors import InputError
from schedlab_core.records import Floats, Ints, Records, record
from schedlab_core.results.folder import ResultsFolder
from schedlab_core.settings.slurm import Site
from schedlab_core.units import MICROS, MILLI

_POINTS = 150
_MAX_CELLS = 3
_MAX_TASKS = 150_000
"""No further trial is read once so many have been."""
_PLACEMENT = record("task request node devices cpu memory count start end")
_COLUMNS = [
    *("task_row", "node_row", "gpu_indexes", "cpu", "memory_mib", "worker_count"),
    *("start_s", "end_s"),
]


class Account(NamedTuple):
    parent: str
    """Blank directly under the root."""
    entitlement: float
    usage: Floats
    """Its share of all decayed usage at each time, with that of the accounts below it."""
    factors: dict[str, Floats]
    """Those of the users in it and below it that have any usage, the heaviest first."""


class Course(NamedTuple):
    times_s: Floats
    accounts: dict[str, Account]
    """The heaviest first."""
    weight: int
    """PriorityWeightFairShare."""


def courses(study: Cells, cells: Iterable[Cell], seed: int) -> dict[Cell, Course]:
    """Those of the first few cells that run `slurm`, if it has multifactor priority."""
    found, budget = {}, _MAX_TASKS
    for cell in [cell for cell in cells if study.is_slurm(cell)][:_MAX_CELLS]:
        if budget > 0 and (row := study.cells[cell].get(seed)):
            budget -= row["tasks"]
            try:
                course = _course(study.folder, row["trial"])
            except InputError:  # the summary outlives tables and inputs that were deleted
                continue
            if course and course.accounts:
                found[cell] = course
    return found


def _course(folder: ResultsFolder, trial: int) -> Course | None:
    from schedlab_core.engine.setup import set_up
    from schedlab_core.scheduling.registry import trial_features
    from schedlab_core.scheduling.slurm.history import share_history

    inputs = folder.inputs(trial)
    if not (site := inputs.site) or not site.priority.multifactor:
        return None
    setup = set_up(inputs, trial_features(inputs.scheduler.name, inputs.settings.scheduling))
    # Kernels check no index, so the rows must be of these very tasks and nodes.
    for name, column, table in ("tasks", "task", setup.table), ("nodes", "node", inputs.nodes):
        if not folder.table(name, trial, [column])[column].equals(table[column]):
            return None
    rows = _placements(folder.table("placements", trial, _COLUMNS), setup.tasks["request"])
    if not len(rows) or rows["end"].max() <= rows["start"].min():
        return None
    times = np.linspace(rows["start"].min(), rows["end"].max(), _POINTS + 1)[1:].astype(np.int64)
    accounts = _accounts(site, *share_history(setup.opening, rows, times))
    return Course(times / MICROS, accounts, site.priority.weight_fairshare)


def _placements(table: pa.Table, requests: Ints) -> Records:
    rows = np.zeros(len(table), _PLACEMENT)
    rows["task"], rows["node"] = table["task_row"].to_numpy(), table["node_row"].to_numpy()
    rows["request"], rows["count"] = requests[rows["task"]], table["worker_count"].to_numpy()
    rows["cpu"] = np.round(table["cpu"].to_numpy() * MILLI) // rows["count"]
    rows["memory"] = table["memory_mib"].to_numpy() // rows["count"]
    for name in "start", "end":
        rows[name] = np.round(table[f"{name}_s"].to_numpy() * MICROS)
    gpus = table["gpu_indexes"].combine_chunks()
    bits = 1 << gpus.flatten().to_numpy().astype(np.int64)
    np.add.at(rows["devices"], pc.list_parent_indices(gpus).to_numpy(), bits)
    return rows


def _accounts(
    site: Site, usage: Floats, entitlements: Floats, factor: Floats
) -> dict[str, Account]:
    used = np.divide(usage, usage[:, :1], out=np.zeros_like(usage), where=usage[:, :1] > 0)
    means, listed = used.mean(axis=0), site.associations
    heaviest = np.argsort(-means, kind="stable").tolist()
    factors: dict[int, dict[str, Floats]] = defaultdict(dict)
    for index in heaviest:
        each = listed[index]
        above = each.parent if each.user and means[index] else None
        while above:
            name = each.user
            if name in factors[above]:  # a user may be in several accounts and partitions
                name += f" in {each.account} {each.partition}".rstrip()
            factors[above][name], above = factor[:, index], listed[above].parent
    return {
        each.account: Account(
            listed[each.parent].account if each.parent else "",
            float(entitlements[index]),
            used[:, index],
            factors[index],
        )
        for index in heaviest
        if not (each := listed[index]).user and each.parent is not None
    }
