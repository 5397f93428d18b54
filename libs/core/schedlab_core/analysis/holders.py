"""Which task held which GPU and when, in as much of some trials as one figure can show."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.gpu_layouts import model_counts
from schedlab_core.records import NONE, Floats, Ints, Records, record
from schedlab_core.results.folder import ResultsFolder

STOPS = ("suspended", "moved", "resized", "preempted", "interrupted")
BAR = record("task stop", "start end low high")
"""A segment on neighbouring GPUs, each of which is a lane of height 1. `stop` is an index into
STOPS on the widest bar of a segment that ended so, and otherwise NONE."""
MOST_LANES = 128
_MOST_MODELS = 8


class Lane(NamedTuple):
    model: str
    node_row: int
    gpu: int
    node: str


class Holders(NamedTuple):
    lanes: list[Lane]
    """By model, and then in the cluster's order."""
    bars: Records
    gpus: int
    """Of the whole cluster."""


def holders_of(folder: ResultsFolder, trials: Sequence[int]) -> list[Holders]:
    """On the same nodes in each trial: all, or the busiest of each model."""
    clusters = [folder.table("nodes", trial, ["node", "gpus", "gpu_model"]) for trial in trials]
    busy: dict[str, float] = defaultdict(float)
    for trial, nodes in zip(trials, clusters, strict=True):
        if pc.sum(nodes["gpus"]).as_py() > MOST_LANES:
            held = folder.table("placements", trial, ["node_row", "gpu_share", "start_s", "end_s"])
            row, share, start, end = (column.to_numpy() for column in held.columns)
            times = np.bincount(row, share * (end - start), len(nodes)).tolist()
            for name, time in zip(nodes["node"].to_pylist(), times, strict=True):
                busy[name] += time
    found = []
    for trial, nodes in zip(trials, clusters, strict=True):
        lanes = _lanes(nodes, busy)
        bars = _bars(folder, trial, lanes, len(nodes))
        found.append(Holders(lanes, bars, pc.sum(nodes["gpus"]).as_py()))
    return found


def _lanes(nodes: pa.Table, busy: dict[str, float]) -> list[Lane]:
    """Models take turns, each with its busiest node that is left."""
    names, gpus, models = nodes.to_pydict().values()
    turns: Counter[str] = Counter()
    all_fit = sum(gpus) <= MOST_LANES
    ranks = {}
    for row in sorted(np.flatnonzero(gpus).tolist(), key=lambda row: -busy[names[row]]):
        if models[row] in turns or len(turns) < _MOST_MODELS or all_fit:
            ranks[row] = turns[models[row]]
            turns[models[row]] += gpus[row]
    lanes: list[Lane] = []
    for row in sorted(ranks, key=ranks.__getitem__):
        if len(lanes) + gpus[row] <= MOST_LANES:
            devices = Counter(model_counts(models[row], gpus[row])).elements()
            lanes += [Lane(model, row, gpu, names[row]) for gpu, model in enumerate(devices)]
    return sorted(lanes)


def _bars(folder: ResultsFolder, trial: int, lanes: Sequence[Lane], nodes: int) -> Records:
    columns = ["node_row", "gpu_indexes", "gpu_share", "task_row", "start_s", "end_s", "outcome"]
    held = folder.table("placements", trial, columns)
    lane_of = np.full((nodes, max((lane.gpu for lane in lanes), default=0) + 1), NONE)
    for number, lane in enumerate(lanes):
        lane_of[lane.node_row, lane.gpu] = number
    is_shown = (lane_of[:, 0] != NONE)[held["node_row"].to_numpy()]
    held = held.filter(is_shown & (held["end_s"].to_numpy() > held["start_s"].to_numpy()))
    devices = held["gpu_indexes"].combine_chunks()
    rows = pc.list_parent_indices(devices).to_numpy()
    if not len(rows):
        return np.zeros(0, BAR)
    node, share, task, start, end = (
        held[name].to_numpy()[rows] for name in columns if name not in ("gpu_indexes", "outcome")
    )
    stop = pc.index_in(held["outcome"], pa.array(STOPS)).fill_null(NONE).to_numpy()[rows]
    low = lane_of[node, devices.flatten().to_numpy()]
    order = np.lexsort((low, task, start))
    share, task, start, end, stop, low = (x[order] for x in (share, task, start, end, stop, low))
    is_new = np.append(True, (np.diff(task) != 0) | (np.diff(start) != 0))
    first = np.flatnonzero(is_new | (np.diff(low, prepend=0) != 1) | (share < 1))
    bars = np.zeros(len(first), BAR)
    for name, values in {"task": task, "start": start, "end": end, "low": low}.items():
        bars[name] = values[first]
    heights = np.add.reduceat(share, first)
    bars["high"], bars["stop"] = bars["low"] + heights, NONE
    widest = np.lexsort((-heights, is_new[first].cumsum()))[is_new[first]]
    bars["stop"][widest] = stop[first[widest]]
    return bars


def stretch_around(
    moment: float, trials: Iterable[Records], most_bars: int, most_stops: int
) -> tuple[float, float]:
    """The longest in which no trial has more bars and stops than these. It may be unbounded."""
    reach = np.inf
    for bars in trials:
        away = np.maximum(bars["start"] - moment, moment - bars["end"])
        stops = np.abs(bars["end"][bars["stop"] != NONE] - moment)
        reach = min(reach, _next_after(away, most_bars), _next_after(stops, most_stops))
    return moment - reach, moment + reach


def _next_after(distances: Floats, count: int) -> float:
    distances = distances[distances > 0]
    return float(np.partition(distances, count)[count]) if len(distances) > count else np.inf


def within(bars: Records, first: float, last: float, most: int) -> Records:
    """Cut to this stretch, with the shares of a GPU stacked. Past `most`, the longest are kept."""
    bars = bars[(bars["start"] < last) & (bars["end"] > first)]
    bars["stop"][bars["end"] > last] = NONE
    bars["start"], bars["end"] = bars["start"].clip(first), bars["end"].clip(None, last)
    bars = bars[np.sort(np.argsort(bars["start"] - bars["end"], kind="stable")[:most])]
    beside: dict[float, list[tuple[float, float, float]]] = defaultdict(list)
    shared: Ints = np.flatnonzero(bars["high"] - bars["low"] < 1)
    for at, (_, _, start, end, lane, high) in zip(shared, bars[shared].tolist(), strict=True):
        others = beside[lane] = sorted(each for each in beside[lane] if each[2] > start)
        low, share = lane, high - lane
        for other_low, other_high, _ in others:
            if other_low < low + share - 1e-9:
                low = max(low, other_high)
        low = min(low, lane + 1 - share)  # what is free may not lie together
        others.append((low, low + share, end))
        bars["low"][at], bars["high"][at] = low, low + share
    return bars
