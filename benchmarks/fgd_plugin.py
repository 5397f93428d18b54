"""`fgd` as a plugin whose rounding and order of ties can be switched off. For `arrivals: fill`."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

import schedlab

MOST_NODES = 10_000


@schedlab.policy(name="fgd-variant")
class FgdVariant:
    """The least growth in fragmentation."""

    def __init__(
        self, rng: np.random.Generator, profile: Any, floor: bool = True, random_ties: bool = False
    ) -> None:
        self._rng, self._floor, self._random_ties = rng, floor, random_ties
        counts: Counter[tuple[float, float, tuple[str, ...]]] = Counter()
        for row, count in enumerate(profile.count):
            counts[profile.cpu[row], profile.gpus[row], profile.gpu_models[row]] += count
        ranked = sorted(counts, key=lambda shape: (-counts[shape], -shape[0], -shape[1]))
        covered = np.cumsum([counts[shape] for shape in ranked])
        common = ranked[: np.searchsorted(covered, 0.95 * covered[-1]) + 1]
        self._counts = np.array([counts[shape] for shape in common])
        self._cpu, gpus = (np.array([shape[field] for shape in common]) for field in (0, 1))
        self._devices, self._share = np.ceil(gpus), np.round(1000 * np.minimum(gpus, 1))
        self._models = [models for _, _, models in common]
        # By request: each node's containers when it was last scored, its score and its device.
        self._known: defaultdict[tuple[float, float], np.ndarray] = defaultdict(
            lambda: np.full((3, MOST_NODES), -1.0)
        )

    def score(self, nodes: schedlab.Nodes, task: schedlab.Task) -> Any:
        (seen, scores, devices), index = self._known[task.cpu, task.gpus], nodes.index
        # No task ends, so a node with as many containers as before has not changed.
        changed = seen[index] != nodes.containers
        if changed.any():
            rows = index[changed]
            seen[rows] = nodes.containers[changed]
            scores[rows], devices[rows] = self._best(nodes, changed, task)
        found = scores[index]
        if self._random_ties:
            found = np.where(found == found.max(), self._rng.random(len(index)), -1)
        return (found, devices[index].astype(int)) if 0 < task.gpus < 1 else found

    def _best(self, nodes: schedlab.Nodes, rows: np.ndarray, task: schedlab.Task) -> Any:
        cpu, free = nodes.free_cpu[rows], np.round(1000 * nodes.free_shares[rows])
        names, kinds = np.unique(nodes.gpu_model[rows], return_inverse=True)
        by_name = [[not models or name in models for models in self._models] for name in names]
        accepted = np.array(by_name)[kinds]
        if 0 < task.gpus < 1:
            taken = round(1000 * task.gpus) * np.eye(free.shape[1])
        else:
            empty = free == 1000
            taken = 1000 * (empty & (empty.cumsum(1) <= task.gpus))[:, None]
        left = free[:, None] - taken  # [node, choice, device]
        before = self._fragments(cpu, free[:, None], accepted)
        gain = before - self._fragments(np.round(cpu - task.cpu, 3), left, accepted)
        scores = 100 / (1 + np.exp(-gain / self._counts.sum() / 1000))
        scores = np.where(left.min(2) < 0, -1, np.floor(scores) if self._floor else scores)
        return scores.max(1), scores.argmax(1)

    def _fragments(self, cpu: np.ndarray, free: np.ndarray, accepted: np.ndarray) -> Any:
        """By node and choice, summed over the classes by their counts."""
        enough = free[..., None] >= self._share
        runs = (accepted & (cpu[:, None] >= self._cpu) & (self._devices > 0))[:, None]
        runs = runs & (enough.sum(2) >= self._devices)
        return (free.sum(2)[..., None] - runs * (free[..., None] * enough).sum(2)) @ self._counts
