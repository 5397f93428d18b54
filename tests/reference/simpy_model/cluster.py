"""Nodes as they are at one moment, and what fits on them."""

import copy
import math
from dataclasses import replace

RESOURCES = ("cpu", "memory", "disk")


def devices_asked(task):
    """How many devices a worker asks for, and the share of each."""
    if task.gpu == 0:
        return 0, 0
    return (1, task.gpu) if task.gpu < 1000 else (task.gpu // 1000, 1000)


def accepts_model(task, node):
    return task.gpu == 0 or not task.gpu_models or bool(accepted_devices(task, node))


def accepted_devices(task, node):
    models = enumerate(node.device_models)
    return [gpu for gpu, model in models if not task.gpu_models or model in task.gpu_models]


class Host:
    """A node and the workers on it."""

    def __init__(self, node, case):
        self.node = node
        self.case = case
        self.needs_accepted_model = case.policy == "rccs"  # whatever the rule for a shortfall
        self.used = {
            name: round((getattr(node, name) or 0) * case.reserved.get(name, 0))
            for name in RESOURCES
        }
        self.gpu_free = [1000] * node.gpus
        self.workers = []  # (task, devices)
        self.outages = []  # "node", "link" or a device's index, once for each repair under way
        self.image_ready = {}
        self.closed = False  # to the task that is being tried, which would run into a downtime

    def copy(self):
        other = copy.copy(self)
        other.used, other.gpu_free = dict(self.used), list(self.gpu_free)
        other.workers = list(self.workers)
        return other

    def capacity(self, resource):
        amount = getattr(self.node, resource)
        return math.inf if amount is None else amount

    def free(self, resource):
        return self.capacity(resource) - self.used[resource]

    def percent(self, resource, more=0):
        capacity = self.capacity(resource)
        return 100 * (self.used[resource] + more) / capacity if capacity else 0

    @property
    def up(self):
        return "node" not in self.outages

    @property
    def usable_shares(self):
        return [0 if gpu in self.outages else free for gpu, free in enumerate(self.gpu_free)]

    def devices_with_room(self, task):
        """Fullest first, which for whole devices is lowest-numbered first.

        A task sees only the devices that it accepts, unless it accepts none.
        """
        _, share = devices_asked(task)
        shares = self.usable_shares
        seen = accepted_devices(task, self.node) or range(self.node.gpus)
        return sorted((gpu for gpu in seen if shares[gpu] >= share), key=shares.__getitem__)

    def offer(self, task):
        """The devices that one more worker would hold here, or None if it does not fit."""
        if self.closed or not self.up:
            return None
        if (task.workers > 1 or task.shrunk) and "link" in self.outages:
            return None
        if task.spread and any(other is task for other, _ in self.workers):
            return None
        if any(getattr(task, name) > self.free(name) for name in RESOURCES):
            return None
        if any(label not in self.node.labels for label in task.labels):
            return None
        count, _ = devices_asked(task)
        devices = tuple(self.devices_with_room(task)[:count])
        enough, accepted = len(devices) == count, accepts_model(task, self.node)
        needs = {"forbid": enough and accepted, "slow_on_mismatch": enough, "slow": True}
        if not needs[self.case.gpu_shortfall] or (self.needs_accepted_model and not accepted):
            return None
        return devices if accepted else ()

    def suits(self, task):
        """Whether it is of a kind and a size to take a worker, whatever runs on it."""
        bare = Host(self.node, self.case)
        bare.used = dict.fromkeys(RESOURCES, 0)
        bare.outages = [outage for outage in self.outages if outage in ("node", "link")]
        bare.needs_accepted_model, bare.closed = self.needs_accepted_model, self.closed
        return bare.offer(task) is not None

    def room(self, task, counted=(*RESOURCES, "gpu")):
        """How many of a task's workers it could take, if only these resources counted."""
        if not self.suits(task):
            return 0
        worker = replace(task, **{name: 0 for name in (*RESOURCES, "gpu") if name not in counted})
        host, workers = self.copy(), 0
        while workers < task.workers and (devices := host.offer(worker)) is not None:
            host.take(worker, devices)
            workers += 1
        return workers

    def short_for(self, task):
        """The resources that keep it from taking one more of a task's workers."""
        room = self.room(task)
        if room == self.room(task, counted=()):
            return set()
        return {name for name in (*RESOURCES, "gpu") if self.room(task, [name]) == room}

    def take(self, task, devices):
        self.workers.append((task, devices))
        self._count(task, devices, 1)

    def release(self, task, devices):
        self.workers.remove((task, devices))
        self._count(task, devices, -1)

    def _count(self, task, devices, sign):
        for name in RESOURCES:
            self.used[name] += sign * getattr(task, name)
        for gpu in devices:
            self.gpu_free[gpu] -= sign * devices_asked(task)[1]


def copy_without(hosts, leaving):
    """A copy of the cluster, less the workers of the segments in `leaving`."""
    hosts = [host.copy() for host in hosts]
    for segment in leaving:
        for row, devices in segment.workers:
            hosts[row].release(segment.task, devices)
    return hosts


def under_any_policy(hosts):
    """A copy of the cluster with everything in service, and no policy's own limits."""
    hosts = [host.copy() for host in hosts]
    for host in hosts:
        host.outages, host.needs_accepted_model = [], False
    return hosts


def enough_free(task, hosts, resources):
    return sum(host.room(task, resources) for host in hosts) >= task.workers


def fits(task, hosts):
    """Whether all of a task's workers fit at once. They are alike, so any order will do."""
    left = task.workers
    for host in hosts:
        if host.offer(task) is None:
            continue
        host = host.copy()
        while (devices := host.offer(task)) is not None:
            host.take(task, devices)
            left -= 1
            if left == 0:
                return True
    return False
