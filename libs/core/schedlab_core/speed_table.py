"""How fast each kind of task works, by GPU model, GPUs and nodes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError
from schedlab_core.gpu_names import alike
from schedlab_core.records import Floats, Ints
from schedlab_core.tables import has_work, split_list
from schedlab_core.units import MICROS, NEVER

ANY_NODES = 0
SPEED_SCHEMA = pa.schema(
    [
        ("kind", pa.string()),
        ("gpu_model", pa.string()),  # "" for any
        ("gpu_milli", pa.int64()),  # of all the task's workers
        ("nodes", pa.int64()),  # or ANY_NODES
        ("rate", pa.float64()),  # work a second
    ]
)
MAX_RATES = 1_000_000
"""In all grids together."""

_Rates = dict[tuple[int, int], float]
"""By GPUs, in thousandths, and nodes."""


class Grid(NamedTuple):
    """One kind's rates on one model. Between its counts they are linear, if neither is 0."""

    gpu_milli: Ints  # rising; outside these the task cannot run
    nodes: Ints  # rising; outside these the nearest holds
    rates: Floats  # [GPUs, nodes]

    def on_fewest_nodes(self, gpu_milli: Ints) -> Floats:
        rates = self.rates[:, 0]
        can_run = np.interp(gpu_milli, self.gpu_milli, rates == 0, left=1, right=1) == 0
        return np.where(can_run, np.interp(gpu_milli, self.gpu_milli, rates), 0.0)


class SpeedTable:
    def __init__(self, rows: pa.Table) -> None:
        """No two rows are for the same case, and a rate of 0 holds on any number of nodes."""
        self.rows = rows
        listed: dict[str, dict[str, _Rates]] = defaultdict(lambda: defaultdict(dict))
        for kind, model, gpus, nodes, rate in zip(*rows.to_pydict().values(), strict=True):
            listed[kind][model][gpus, nodes] = rate
        self._grids: dict[str, dict[str, Grid]] = {kind: {} for kind in listed}
        room = MAX_RATES
        for kind, by_model in listed.items():
            for_any = _grid(by_model[""], room) if "" in by_model else None
            for model, own in by_model.items():
                grid = for_any if for_any and not model else _over(_grid(own, room), for_any, room)
                self._grids[kind][model] = grid
                room -= grid.rates.size

    @property
    def kinds(self) -> list[str]:
        return list(self._grids)

    def grid(self, kind: str, gpu_model: str) -> Grid | None:
        """On a cluster's model, which the table may spell in more or fewer words."""
        grids = self._grids.get(kind, {})
        names = alike(gpu_model, grids)
        if len(names) > 1:
            raise InputError(
                f"workload.speeds: for {kind!r}, the GPU model {gpu_model} may be "
                f"{' or '.join(names)}; spell it as the cluster does"
            )
        return grids.get(names[0] if names else "")

    def reference_rates(self, tasks: pa.Table) -> Floats:
        """Each task's rate at the size that it asks for, on the fewest nodes of its quickest model.

        That is the table's quickest, so a task has the same work on every cluster. The rate is 0 if
        no model can run the task, and NaN if it has no kind or no GPUs, and so no use for one.
        """
        gpu_milli = tasks["gpu_milli"].to_numpy() * tasks["workers"].to_numpy()
        rates = np.full(len(tasks), np.nan)
        numbered = tasks.select(["kind", "gpu_models"]).append_column(
            "row", pa.array(np.arange(len(tasks)))
        )
        groups = numbered.filter(pc.not_equal(tasks["kind"], "")).group_by(["kind", "gpu_models"])
        found = groups.aggregate([("row", "list")])
        kinds, model_lists = found["kind"].to_pylist(), found["gpu_models"].to_pylist()
        for kind, models, listed in zip(kinds, model_lists, found["row_list"], strict=True):
            rows = listed.values.to_numpy()
            grids = self._accepted(kind, split_list(models))
            each = [grid.on_fewest_nodes(gpu_milli[rows]) for grid in grids]
            rates[rows] = np.max(each, axis=0) if each else 0
        return np.where(gpu_milli > 0, rates, np.nan)

    def with_durations(self, tasks: pa.Table) -> pa.Table:
        """A task that states `work` takes that over its reference rate; with none, for ever."""
        if not has_work(tasks):
            return tasks
        work, rates = tasks["work"].to_numpy(), self.reference_rates(tasks)
        with np.errstate(all="ignore"):
            micros = np.where(rates > 0, (work / rates * MICROS).round(), NEVER)
        derived = pa.array(np.fmin(micros, NEVER).astype(np.int64))
        durations = pc.if_else(pc.is_valid(tasks["work"]), derived, tasks["duration_us"])
        return tasks.set_column(tasks.column_names.index("duration_us"), "duration_us", durations)

    def _accepted(self, kind: str, models: Sequence[str]) -> list[Grid]:
        grids = self._grids.get(kind, {})
        names = {name for model in models for name in alike(model, grids) or [""]}
        return [grid for name, grid in grids.items() if not models or name in names]


def _over(own: Grid, for_any: Grid | None, room: int) -> Grid:
    """A model's own rates, and beyond their sizes those for any model."""
    if not for_any:
        return own
    beyond = (for_any.gpu_milli < own.gpu_milli[0]) | (for_any.gpu_milli > own.gpu_milli[-1])
    if not beyond.any():
        return own
    gpu_milli = np.concatenate([own.gpu_milli, for_any.gpu_milli[beyond]])
    nodes = np.union1d(own.nodes, for_any.nodes)
    _check_size(gpu_milli, nodes, room)
    rates = [np.interp(nodes, own.nodes, row) for row in own.rates]
    rates += [np.interp(nodes, for_any.nodes, row) for row in for_any.rates[beyond]]
    order = np.argsort(gpu_milli)
    return Grid(gpu_milli[order], nodes, np.array(rates)[order])


def _check_size(gpu_milli: Ints, nodes: Ints, room: int) -> None:
    if len(gpu_milli) * len(nodes) > room:
        raise InputError(
            f"its counts of GPUs and of nodes make more than {MAX_RATES:,} pairs; list fewer, "
            "since those between are interpolated"
        )


def _grid(listed: _Rates, room: int) -> Grid:
    gpu_milli = np.unique([gpus for gpus, _ in listed])
    counts = {nodes for _, nodes in listed}
    if ANY_NODES in counts:  # such a row holds right beside a count that has its own
        counts = {max(count + step, 1) for count in counts for step in (-1, 0, 1)}
    nodes = np.array(sorted(counts))
    _check_size(gpu_milli, nodes, room)
    curves: dict[int, list[tuple[int, float]]] = defaultdict(list)
    for (gpus, count), rate in sorted(listed.items()):
        if rate:
            curves[count].append((gpus, rate))

    def along(count: int) -> Floats:
        if count not in curves:
            return np.full(len(gpu_milli), np.nan)
        sizes, rates = np.array(curves[count]).T
        curve: Floats = np.interp(gpu_milli, sizes, rates, left=np.nan, right=np.nan)
        return curve

    rates = np.column_stack([along(count) for count in nodes.tolist()])
    for row, gpus, for_any in zip(rates, gpu_milli.tolist(), along(ANY_NODES), strict=True):
        is_known = ~np.isnan(row)
        if (gpus, ANY_NODES) in listed:
            row[[(gpus, count) not in listed for count in nodes.tolist()]] = for_any
        elif not np.isnan(for_any):
            row[~is_known] = for_any
        elif is_known.any():
            row[:] = np.interp(nodes, nodes[is_known], row[is_known])
    rates[np.isin(gpu_milli, [gpus for (gpus, _), rate in listed.items() if not rate])] = 0
    return Grid(gpu_milli, nodes, rates)
