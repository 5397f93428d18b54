"""Tasks that fit the whole cluster but not its usable part are cut to what there is.

A gang is cut to the workers that fit, and a job that names withheld nodes takes alike ones.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from schedlab_core.engine.withheld import kinds_of, withhold
from schedlab_core.inputs import TrialInputs
from schedlab_core.model.cluster import Cluster, accepted_models, device_models
from schedlab_core.model.fit import FITS
from schedlab_core.model.verdicts import reasons_against
from schedlab_core.protocol.node_rows import members_of, named_in, rows_text
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import UNLIMITED, Flags, Ints, Records

_AMOUNTS = ("cpu", "memory", "disk", "gpus")
_CONFINING = ("slurm_partition", "slurm_reservation", "slurm_nodes")


class _Group(NamedTuple):
    """Tasks that may use the same nodes."""

    tasks: Ints
    allowed: Flags
    named: Flags | None = None
    """Those to which the jobs themselves are tied, if they are."""


def usable_part(whole: Opening, requests: Ints, inputs: TrialInputs) -> tuple[Opening, Ints]:
    """The usable nodes with requests that they can hold, and each task's place among those."""
    if inputs.usable == 1:
        return whole, requests
    kinds = kinds_of(whole, inputs.nodes)
    usable = withhold(whole, kinds, inputs.usable)
    before, after = _Judge(whole), _Judge(usable)
    added, places, untied = [whole.requests], requests.copy(), []
    count = len(whole.requests)
    for tasks, allowed, named in _groups(whole):
        own = allowed if named is None else allowed & named
        rows = np.flatnonzero(np.bincount(requests[tasks]))
        rows = rows[~after.fits(whole.requests[rows], own)]
        if not len(rows := rows[before.fits(whole.requests[rows], own)]):
            continue
        tasks = tasks[np.isin(requests[tasks], rows)]
        if named is not None:  # no node in particular is lost, so any that is alike will do
            alike = np.isin(kinds, kinds[named])
            own = allowed & alike
            untied.append((tasks, rows_text(alike)))
        cut = whole.requests[rows]
        misfits = ~after.fits(cut, own)
        cut[misfits] = _fewer_workers(
            _smaller_workers(cut[misfits], before, after, kinds, own), after, own
        )
        added.append(cut)
        places[tasks] = count + np.searchsorted(rows, requests[tasks])
        count += len(rows)
    if len(added) == 1:
        return usable, requests
    used = np.bincount(places, minlength=count) > 0
    distinct, renumbered = np.unique(np.concatenate(added)[used], return_inverse=True)
    usable = replace(usable, requests=distinct)
    if untied:
        named_nodes = usable.task_columns["slurm_nodes"].copy()
        for tasks, text in untied:
            named_nodes[tasks] = text
        usable = replace(usable, task_columns=usable.task_columns | {"slurm_nodes": named_nodes})
    return usable, renumbered[used.cumsum() - 1][places]


class _Judge:
    """Tells what fits some of an idle cluster's nodes."""

    def __init__(self, opening: Opening) -> None:
        self.opening = opening
        self.cluster = Cluster(replace(opening, requests=opening.requests.copy()))
        self._accepts, self._models = accepted_models(opening), device_models(opening)

    def fits(self, requests: Records, allowed: Flags) -> Flags:
        """There are at most as many requests as the opening has."""
        self.cluster.requests[: len(requests)] = requests
        self.cluster.nodes["up"] = allowed
        fit: Flags = reasons_against(self.cluster, np.arange(len(requests))) == FITS
        return fit

    def offer(self, row: int, requests: Records) -> Ints:
        """[amount, request]: what a worker can have of this node."""
        node, shortfall = self.cluster.nodes[row], self.opening.gpu_shortfall
        gpus = self._accepts[:, self._models[row, : node["gpus"]] + 1].sum(axis=1)
        if shortfall == "slow":
            gpus[:] = UNLIMITED
        elif shortfall == "slow_on_mismatch":
            gpus[gpus == 0] = node["gpus"]
        free = (node["free_cpu"], node["free_memory"], node["free_disk"])
        return np.array(np.broadcast_arrays(*free, gpus[requests["model_set"]]))


def _smaller_workers(
    requests: Records, before: _Judge, after: _Judge, kinds: Ints, allowed: Flags
) -> Records:
    """Cut each worker to the node that leaves it most, of the kinds that it fitted."""
    asked = np.array([requests[name] for name in _AMOUNTS])
    best, merits = asked.copy(), np.zeros(len(requests))
    rows, label_sets = np.flatnonzero(allowed), after.opening.nodes["label_set"]
    for row in rows[np.unique(kinds[rows], return_index=True)[1]]:  # the largest of each kind
        left = np.minimum(asked, after.offer(row, requests))
        is_open = after.cluster.carries[requests["label_set"], label_sets[row]]
        is_open = is_open & ((left > 0) == (asked > 0)).all(axis=0)
        # An uneven task's even share may have fitted no node.
        fitted = (asked <= before.offer(row, requests)).all(axis=0)
        merit = ((left / np.maximum(asked, 1)).sum(axis=0) + len(_AMOUNTS) * fitted + 1) * is_open
        best, merits = np.where(merit > merits, left, best), np.maximum(merit, merits)
    cut = requests.copy()
    for name, amounts in zip(_AMOUNTS, best, strict=True):
        cut[name] = amounts
    return cut


def _fewer_workers(requests: Records, after: _Judge, allowed: Flags) -> Records:
    """Find the most workers that have room, by bisection; and then the most that can run."""
    least, most = np.ones(len(requests), np.int64), requests["workers"]
    unrated = requests.copy()
    unrated["speed"] = 0  # a table may lack any size, so bisection cannot heed it
    while (least < most).any():
        tried = (least + most + 1) // 2
        fit = after.fits(_resized(unrated, tried), allowed)
        least, most = np.where(fit, tried, least), np.where(fit, most, np.maximum(tried - 1, least))
    rows = np.flatnonzero(requests["speed"])
    while len(rows := rows[least[rows] > 1]):
        rows = rows[~after.fits(_resized(requests[rows], least[rows]), allowed)]
        least[rows] -= 1
    return _resized(requests, least)


def _resized(requests: Records, workers: Ints) -> Records:
    resized = requests.copy()
    resized["workers"] = workers
    resized["min_workers"] = np.minimum(requests["min_workers"], workers)
    resized["max_workers"][requests["max_workers"] <= requests["workers"]] = 0
    for name in ("cpu", "memory", "gpus"):
        total = f"total_{name}"
        resized[total] = np.minimum(requests[total], requests[name] * workers)
    return resized


def _groups(opening: Opening) -> Iterator[_Group]:
    count, site = len(opening.nodes), opening.site
    if not site:
        yield _Group(np.arange(opening.task_count), np.ones(count, bool))
        return
    blank = np.full(opening.task_count, "", object)
    columns = {name: pa.array(opening.task_columns.get(name, blank)) for name in _CONFINING}
    table = pa.table(columns | {"task": np.arange(opening.task_count)})
    groups = table.group_by(list(_CONFINING), use_threads=False).aggregate([("task", "list")])
    partitions = {each.name: members_of(each.nodes, count) for each in site.partitions}
    partitions[""] = partitions.get(
        next((each.name for each in site.partitions if each.default), ""), np.ones(count, bool)
    )
    reserved = {each.name: each.nodes for each in site.reservations if not each.flex}
    for *names, tasks in zip(*(groups[name] for name in (*_CONFINING, "task_list")), strict=True):
        listed, reservation, nodes = (name.as_py() for name in names)
        # A job with several partitions runs in one.
        allowed = max(
            (partitions.get(name, partitions[""]) for name in listed.split(",")), key=np.sum
        )
        if reservation in reserved:
            allowed = allowed & members_of(reserved[reservation], count)
        yield _Group(tasks.values.to_numpy(), allowed, named_in(nodes, count) if nodes else None)
