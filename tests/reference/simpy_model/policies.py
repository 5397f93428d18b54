"""The deterministic policies, from their formulas.

Each takes a `Question` and yields (score, row of the node, devices) for the nodes that it would
take. The highest score wins, and the first of equals.
"""

import math
from collections import Counter
from dataclasses import dataclass

from .case import SECOND, Case, Task
from .cluster import Host, accepted_devices, accepts_model, devices_asked
from .timing import pull_time, slowdown_factor, transfer_time


@dataclass
class Question:
    task: Task
    estimate: float
    hosts: list[Host]
    now: int
    case: Case

    def offers(self):
        for row, host in enumerate(self.hosts):
            if (devices := host.offer(self.task)) is not None:
                yield row, host, devices

    def fetch_time(self, host):
        return pull_time(self.task, host, self.now) + transfer_time(self.task, host)


def choose(question):
    """The row of the node and the devices for one worker, or None."""
    best = max(POLICIES[question.case.policy](question), key=lambda bid: bid[0], default=None)
    return best and best[1:]


def lrp(question):
    for row, host, devices in question.offers():
        yield (200 - host.percent("cpu") - host.percent("memory")) / 2, row, devices


def bra(question):
    task = question.task
    for row, host, devices in question.offers():
        yield (
            -abs(host.percent("cpu", task.cpu) - host.percent("memory", task.memory)),
            row,
            devices,
        )


def dics(question):
    return _topsis(
        question,
        [0.2, 0.2, 0.2, -0.2, 0.2],
        lambda host: [*_utilisation(host), _containers(host), host.node.bandwidth_mbps],
    )


def kcss(question):
    def criteria(host):
        pull = pull_time(question.task, host, question.now) / SECOND
        return [*_utilisation(host), watts(host), _containers(host), pull]

    return _topsis(question, [sign / 6 for sign in (1, 1, 1, -1, -1, -1)], criteria)


def watts(host):
    """As a scheduler reckons it. It knows no activity, so a GPU that is not free is at its TDP."""
    case, node = host.case, host.node
    cores = case.idle_w_per_core * node.cpu + case.busy_w_per_core * host.used["cpu"]
    busy = node.gpus - sum(host.usable_shares) / 1000
    gpus = node.gpus * case.gpu_idle_w + busy * (case.gpu_tdp_w - case.gpu_idle_w)
    return cores / 1000 + gpus


def _utilisation(host):
    return [host.percent(name) for name in ("cpu", "memory", "disk")]


def _containers(host):
    return len(host.workers) + host.case.reserved_containers


def _could_hold(host, task):
    return host.capacity("cpu") >= task.cpu and host.capacity("memory") >= task.memory


def _topsis(question, weights, criteria):
    matrix = {
        row: criteria(host)
        for row, host in enumerate(question.hosts)
        if host.up and _could_hold(host, question.task)
    }
    norms = [math.hypot(*column) + 1e-6 for column in zip(*matrix.values(), strict=True)]
    for row, values in matrix.items():
        matrix[row] = [v / norm * w for v, norm, w in zip(values, norms, weights, strict=True)]
    ideal = [max(column) for column in zip(*matrix.values(), strict=True)]
    anti_ideal = [min(column) for column in zip(*matrix.values(), strict=True)]
    for row, _, devices in question.offers():
        a, b = math.dist(matrix[row], ideal), math.dist(matrix[row], anti_ideal)
        yield b / (a + b + 1e-6), row, devices


def odcs(question):
    task = question.task
    for row, host, devices in question.offers():
        factor = slowdown_factor(task, devices, question.case)
        endless = question.estimate == math.inf  # then any slowdown outweighs all else
        work = 0 if endless else question.estimate * factor
        cost = (work + question.fetch_time(host)) / SECOND + host.node.price * task.cpu / 1000
        yield (-factor if endless else 0, -cost), row, devices


def rccs(question):
    """Only for clusters of at most three sizes of node, where k-means gives each size a group."""
    task = question.task

    def size(host):
        return host.capacity("cpu"), host.capacity("memory")

    def criteria(host):
        gpus = 100 - sum(host.usable_shares) / (10 * host.node.gpus) if host.node.gpus else 0
        speed = 1 / (1 + question.fetch_time(host) / SECOND)
        return [speed, gpus, host.percent("cpu"), host.percent("memory")]

    sizes = sorted({size(host) for host in question.hosts})
    assert len(sizes) <= 3
    # A group whose one size cannot hold the task has no node that fits, so upward is enough.
    for group in sizes:
        matrix = {
            row: criteria(host)
            for row, host in enumerate(question.hosts)
            if size(host) == group and host.up and accepts_model(task, host.node)
        }
        ranges = [(min(column), max(column)) for column in zip(*matrix.values(), strict=True)]
        bids = [
            (_weighted_rank(matrix[row], ranges), row, devices)
            for row, _, devices in question.offers()
            if row in matrix
        ]
        if bids:
            return bids
    return []


def _weighted_rank(values, ranges):
    return sum(
        weight * ((value - low) / (high - low))
        for weight, value, (low, high) in zip([0.5, 0.27, 0.14, 0.09], values, ranges, strict=True)
        if high > low
    )


def _largest(question):
    """The largest node's CPU and GPU capacity."""
    nodes = question.case.nodes
    return max(node.cpu for node in nodes), 1000 * max(1, *(node.gpus for node in nodes))


def dot_product(question):
    task, (cpu, gpu) = question.task, _largest(question)
    for row, host, devices in question.offers():
        cpu_part = (host.free("cpu") / cpu) * (task.cpu / cpu)
        gpu_part = (sum(host.usable_shares) / gpu) * (task.gpu / gpu)
        yield math.floor(100 * (1 - (cpu_part + gpu_part) / 2)), row, devices


def best_fit(question):
    task, (cpu, gpu) = question.task, _largest(question)
    for row, host, devices in question.offers():
        cpu_left, gpu_left = host.free("cpu") - task.cpu, sum(host.usable_shares) - task.gpu
        yield math.floor(100 * (1 - (0.5 * cpu_left / cpu + 0.5 * gpu_left / gpu))), row, devices


def gpu_clustering(question):
    def kind(task):
        return "shared" if task.gpu < 1000 else task.gpu

    task, (_, gpu) = question.task, _largest(question)
    for row, host, devices in question.offers():
        kinds = {kind(other) for other, held in host.workers if held}
        base = 75 if kinds == {kind(task)} else 50 if kind(task) in kinds else 0 if kinds else 25
        score = math.floor(base + 25 * (gpu - sum(host.usable_shares)) / gpu)
        yield score if task.gpu else 0, row, devices


def gpu_packing(question):
    for row, host, devices in question.offers():
        shares = host.usable_shares
        opened = sum(shares[gpu] == 1000 for gpu in devices)
        if not devices:
            score = 0
        elif all(free == 1000 for free in shares):
            score = max(33 - len(shares), len(shares))
        elif opened:
            score = max(50 - opened, 33)
        else:
            score = 100 - shares[devices[0]] // 100
        yield score, row, devices


def fgd(question):
    task, classes = question.task, workload_profile(question.case.tasks)
    for row, host, devices in question.offers():
        choices = [devices]
        if devices and task.gpu < 1000:
            choices = [(gpu,) for gpu in sorted(host.devices_with_room(task))]
        for choice in choices:
            after = host.copy()
            after.take(task, choice)
            gain = fragmentation(host, classes) - fragmentation(after, classes)
            yield math.floor(100 / (1 + math.exp(-gain / 1000))), row, choice


def workload_profile(tasks):
    """The commonest classes that cover 95% of the tasks, each as a task, with its count."""
    counts = Counter(Task("", 0, 0, t.cpu, gpu=t.gpu, gpu_models=t.gpu_models) for t in tasks)
    classes = {}
    for shape in sorted(counts, key=lambda t: (counts[t], t.cpu, devices_asked(t)[::-1]))[::-1]:
        if sum(classes.values()) < 0.95 * len(tasks):
            classes[shape] = counts[shape]
    return classes


def fragmentation(host, classes):
    shares, total = host.usable_shares, 0
    for shape, weight in classes.items():
        count, share = devices_asked(shape)
        usable = [shares[gpu] for gpu in accepted_devices(shape, host.node) if shares[gpu] >= share]
        runs = 0 < count <= len(usable) and host.free("cpu") >= shape.cpu
        total += weight * (sum(shares) - runs * sum(usable))
    return total / sum(classes.values())


POLICIES = {
    policy.__name__.replace("_", "-"): policy
    for policy in (
        *(lrp, bra, dics, kcss, odcs, rccs),
        *(dot_product, best_fit, gpu_clustering, gpu_packing, fgd),
    )
}
