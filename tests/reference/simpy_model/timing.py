"""How long a start takes, and how much of its work an interrupted task keeps."""

import math

from .cluster import devices_asked


def sending_time(mib, bandwidth_mbps):
    return round(mib * 2**20 * 8 / bandwidth_mbps)


def pull_time(task, host, now):
    if not task.image or host.image_ready.get(task.image, math.inf) <= now:
        return 0
    return sending_time(task.image_mib, host.node.bandwidth_mbps)


def transfer_time(task, host):
    if not task.data_zone or task.data_zone == host.node.zone:
        return 0
    paths = _paths(host.case.links, task.data_zone, host.node.zone, visited={task.data_zone})
    latency, narrowest = min(paths)
    return latency + sending_time(task.data_mib, narrowest)


def _paths(links, source, target, visited):
    """The latency and the narrowest link of every path that has no loop."""
    if source == target:
        yield 0, math.inf
        return
    for link in links:
        for here, there in (link.zones, link.zones[::-1]):
            if here == source and there not in visited:
                for latency, narrowest in _paths(links, there, target, visited | {there}):
                    yield link.latency + latency, min(link.bandwidth_mbps, narrowest)


def slowdown_factor(task, devices, case):
    count, _ = devices_asked(task)
    missing = (count - len(devices)) / count if count else 0
    return case.slowdown if missing == 1 else 1 + (case.slowdown - 1) * missing


def stretch(time, factor):
    return time if time == math.inf else round(time * factor)


def with_pauses(work, checkpoints):
    if checkpoints is None or work == math.inf:
        return work
    intervals = -(-work // checkpoints.interval)
    return work + (intervals - 1) * checkpoints.cost


def work_saved(work, done, checkpoints):
    """The work behind the last checkpoint whose pause has ended, after `done` of both."""
    if checkpoints is None:
        return 0
    taken, cycle = 0, checkpoints.interval + checkpoints.cost
    while (taken + 1) * checkpoints.interval < work and done >= (taken + 1) * cycle:
        taken += 1
    return taken * checkpoints.interval


def without_pauses(done, checkpoints):
    if checkpoints is None:
        return done
    taken, since = divmod(done, checkpoints.interval + checkpoints.cost)
    return taken * checkpoints.interval + min(since, checkpoints.interval)
