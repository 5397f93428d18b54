"""The built-in `fgd` as a plugin: it keeps the workload profile, and chooses the device."""

from collections import Counter

import numpy as np

import schedlab


def thousandths(amount):
    return np.rint(np.multiply(amount, 1000)).astype(int)


@schedlab.policy(name="my_fgd")
class Fgd:
    """The least growth in GPU fragmentation."""

    def __init__(self, profile):
        counts = Counter()
        cpus, gpus = thousandths(profile.cpu), thousandths(profile.gpus)
        for *shape, count in zip(cpus, gpus, profile.gpu_models, profile.count, strict=True):
            counts[tuple(shape)] += count
        self.classes = {}
        for shape in sorted(counts, key=lambda shape: (counts[shape], shape), reverse=True):
            if 100 * sum(self.classes.values()) < 95 * counts.total():
                self.classes[shape] = counts[shape]

    def fragments(self, cpu, shares, model):
        """For each node, summed over the rows of the profile."""
        total = 0
        for (asked_cpu, asked_gpu, models), count in self.classes.items():
            usable = shares >= min(asked_gpu, 1000)
            runs = (asked_gpu > 0) & (cpu >= asked_cpu) & (usable.sum(1) >= asked_gpu / 1000)
            if models:
                runs &= np.isin(model, models)
            total += count * (shares * ~(usable & runs[:, None])).sum(1)
        return total

    def score(self, nodes, task):
        cpu, shares = thousandths(nodes.free_cpu), thousandths(nodes.free_shares)
        model, asked = nodes.gpu_model, thousandths(task.gpus)
        before = self.fragments(cpu, shares, model)

        def score_after(left):
            gain = before - self.fragments(cpu - thousandths(task.cpu), left, model)
            return np.floor(100 / (1 + np.exp(-gain / sum(self.classes.values()) / 1000)))

        if not 0 < asked < 1000:
            empty = shares == 1000
            return score_after(shares * ~(empty & (empty.cumsum(1) <= task.gpus)))
        on_device = asked * np.eye(shares.shape[1], dtype=int)
        scores = np.column_stack([score_after(shares - taken) for taken in on_device])
        scores[shares < asked] = -np.inf
        return scores.max(1), scores.argmax(1)
