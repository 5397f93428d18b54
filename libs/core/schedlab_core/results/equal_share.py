"""How fast a task would work on 1/N of the cluster, at the best of the sizes that it may have."""

from functools import cached_property

import numpy as np

from schedlab_core.model.cluster import accepted_models, device_models
from schedlab_core.model.speed_queries import SpeedQueries
from schedlab_core.model.uneven import are_uneven
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, UNLIMITED, Floats, Ints
from schedlab_core.results.fairness import room_for
from schedlab_core.units import MILLI

_ALL_SIZES = 128
"""Up to so many sizes are all tried. Of more, so many are, and then those around the best."""
_NEARBY = 9
_BLOCK = 1 << 16
"""Speeds that are weighed at once."""


class EqualShare:
    def __init__(self, opening: Opening) -> None:
        self._opening, asked = opening, opening.requests
        self._asked, self._gpu_milli = asked["workers"], asked["gpus"] * asked["gpu_share"]
        hosts = [(self._capacity(name), asked[name]) for name in ("cpu", "memory")]
        self._host_room = room_for(self._asked, hosts)
        gpu_room = room_for(self._asked, [(self._accepted_gpus() * MILLI, self._gpu_milli)])
        self._room = np.minimum(self._host_room, gpu_room)
        least, most = asked["min_workers"], asked["max_workers"] * ~are_uneven(asked)
        self._least = np.where(least, np.minimum(least, self._asked), self._asked)
        self._limit = np.maximum(self._asked, np.minimum(most, self._room)).astype(np.int64)
        """By request: no larger size can run."""
        self._has_rates = asked["speed"] != 0

    def speed(self, requests: Ints, present: Floats) -> Floats:
        """By task, from its request and its N."""
        # With linear scaling, no size is better than the largest.
        workers = np.minimum(self._largest()[requests], self._room[requests] / present)
        speeds: Floats = workers / self._asked[requests]
        if self._has_rates.any():
            counts = np.minimum(self._limit - self._least + 1, _ALL_SIZES) * self._has_rates
            # Tasks with about as many sizes go together, and those of a request side by side.
            widths = np.where(counts, 2 ** np.frexp(counts - 1)[1], 0)[requests]
            for width in np.unique(widths[widths > 0]).tolist():
                tasks = np.flatnonzero(widths == width)
                tasks = tasks[np.argsort(requests[tasks], kind="stable")]
                step = max(_BLOCK // (width * len(self._queries.gpus) or 1), 1)
                for block in np.split(tasks, range(step, len(tasks), step)):
                    best = self._best(requests[block], present[block], width)
                    speeds[block] = np.where(best > 0, best, speeds[block])
        return speeds

    def _best(self, requests: Ints, present: Floats, width: int) -> Floats:
        distinct, places = np.unique(requests, return_inverse=True)
        least, most = self._least[distinct, None], self._limit[distinct, None]
        # Close together among the small sizes, where a step matters most.
        steps = np.arange(width)
        beyond = (most - least - steps[-1]).clip(0) * steps**3 // max(steps[-1], 1) ** 3
        sizes = np.minimum(least + steps + beyond, most)
        if beyond.any():  # the table may have rates near that size alone
            sizes = np.sort(np.hstack([sizes, self._asked[distinct, None]]))
        means = self._mean_speeds(distinct, sizes, places, present)
        best: Floats = means.max(axis=1)
        tasks = np.flatnonzero(beyond[places, -1])
        sizes, means = sizes[places[tasks]], means[tasks]
        while len(tasks):
            peak = np.take_along_axis(sizes, means.argmax(axis=1)[:, None], axis=1)
            low = np.where(sizes < peak, sizes, sizes[:, :1]).max(axis=1, keepdims=True)
            high = np.where(sizes > peak, sizes, sizes[:, -1:]).min(axis=1, keepdims=True)
            around = low + (high - low) * np.arange(_NEARBY) // (_NEARBY - 1)
            sizes = np.sort(np.hstack([around, peak]))
            means = self._mean_speeds(requests[tasks], sizes, np.arange(len(tasks)), present[tasks])
            best[tasks] = means.max(axis=1)
            has_gaps = (high - low)[:, 0] >= _NEARBY
            tasks, sizes, means = tasks[has_gaps], sizes[has_gaps], means[has_gaps]
        return best

    def _mean_speeds(self, requests: Ints, sizes: Ints, places: Ints, present: Floats) -> Floats:
        """[task, size]. `sizes` has a row for each request, and `places` gives each task's."""
        gpus = self._queries.gpus
        models = np.arange(len(gpus))[:, None, None]
        speeds = self._queries.speed(requests[:, None], sizes, models, NONE)
        quickest_first = np.argsort(-speeds, axis=0, kind="stable")
        covered = gpus[quickest_first] * MILLI / (sizes * self._gpu_milli[requests, None])
        share = 1 / present[:, None]
        left = np.minimum((self._host_room[requests, None] / sizes)[places] * share, 1)
        means = np.zeros(left.shape)
        speeds = np.take_along_axis(speeds, quickest_first, axis=0)
        for speed, whole in zip(speeds, covered, strict=True):
            time = np.minimum(whole[places] * share, left)
            means += time * speed[places]
            left -= time
        return means

    def _largest(self) -> Ints:
        """By request without rates: the most workers that the idle cluster lets it have."""
        least, most = self._asked.copy(), np.where(self._has_rates, self._asked, self._limit)
        while len(rows := np.flatnonzero(least < most)):
            tried = (least[rows] + most[rows] + 1) // 2
            fits = self._queries.speed(rows, tried, NONE, NONE) > 0
            least[rows[fits]], most[rows[~fits]] = tried[fits], tried[~fits] - 1
        return least

    @cached_property
    def _queries(self) -> SpeedQueries:
        return SpeedQueries(self._opening)

    def _accepted_gpus(self) -> Floats:
        opening, models = self._opening, device_models(self._opening)
        models = models[np.arange(models.shape[1]) < opening.nodes["gpus"][:, None]]
        counts = np.bincount(models + 1, minlength=len(opening.gpu_models) + 1)
        accepted: Ints = (accepted_models(opening) @ counts)[opening.requests["model_set"]]
        return accepted.astype(np.float64)

    def _capacity(self, resource: str) -> float:
        nodes = self._opening.nodes
        if (nodes[resource] >= UNLIMITED).any():
            return np.inf
        return float((nodes[resource] - nodes[f"reserved_{resource}"]).sum())
