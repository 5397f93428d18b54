"""Summary measures, from their definitions."""

import statistics
from collections import Counter
from math import inf

from .case import SECOND
from .cluster import devices_asked, under_any_policy
from .policies import fragmentation, watts, workload_profile

HOUR = 3600 * SECOND


def task_measures(tasks):
    """Counts and latencies of these tasks, which are a trial's or one queue's."""
    states = Counter(progress.state for progress in tasks)
    segments = [segment for progress in tasks for segment in progress.segments]
    done = [progress for progress in tasks if progress.state == "completed"]
    waits = [time_in_queue(p) / SECOND for p in done]
    first_waits = [(p.segments[0].start - p.task.submit) / SECOND for p in done]
    runs = [sum(s.end - s.start for s in p.attempt) / SECOND for p in done]
    jcts = [(p.segments[-1].end - p.task.submit) / SECOND for p in done]
    slowdowns = [
        max(1, jct / max(p.task.duration / SECOND, 10)) for p, jct in zip(done, jcts, strict=True)
    ]
    return {
        "tasks": len(tasks),
        **{s: states[s] for s in ("completed", "rejected", "failed", "running", "pending")},
        "mean_wait_s": _mean(waits),
        "p95_wait_s": _percentile(waits, 95),
        "max_wait_s": max(waits, default=None),
        "mean_first_wait_s": _mean(first_waits),
        "p95_first_wait_s": _percentile(first_waits, 95),
        "max_first_wait_s": max(first_waits, default=None),
        "mean_run_s": _mean(runs),
        "mean_jct_s": _mean(jcts),
        "p95_jct_s": _percentile(jcts, 95),
        "p99_jct_s": _percentile(jcts, 99),
        "mean_bounded_slowdown": _mean(slowdowns),
        "preemptions": sum(segment.outcome == "preempted" for segment in segments),
        "interruptions": sum(segment.outcome == "interrupted" for segment in segments),
        "suspensions": sum(segment.outcome == "suspended" for segment in segments),
        "moves": sum(segment.outcome == "moved" for segment in segments),
        "resizes": sum(segment.outcome == "resized" for segment in segments),
    }


def time_in_queue(progress, end=None):
    """From its submission and from each stop, to the next start or else to `end`."""
    joined = [progress.task.submit, *(segment.end for segment in progress.segments)]
    left = [segment.start for segment in progress.segments] + [end] * (end is not None)
    return sum(until - since for since, until in zip(joined, left, strict=False))


def work_measures(tasks, case):
    """By what `case` asks for, since a simulation may round its shares of GPUs up."""
    asked = {task.name: task for task in case.tasks if task.duration < inf}
    done = [progress for progress in tasks if progress.state == "completed"]

    def hours(some, resource):
        own = [asked[p.task.name] for p in some if p.task.name in asked]
        return sum(getattr(t, resource) * t.workers * max(t.duration, 1) for t in own) / 1000 / HOUR

    return {
        "offered_core_hours": hours(tasks, "cpu"),
        "completed_core_hours": hours(done, "cpu"),
        "offered_gpu_hours": hours(tasks, "gpu"),
        "completed_gpu_hours": hours(done, "gpu"),
    }


def measured_tasks(simulation):
    first, last = simulation.case.measured
    return [progress for progress in simulation.tasks if first <= progress.task.submit <= last]


def measured_span(simulation):
    first, last = simulation.case.measured
    return max(first, simulation.tasks[0].task.submit), min(last, simulation.end)


def queue_measures(simulation, queue):
    tasks = [progress for progress in measured_tasks(simulation) if progress.task.queue == queue]
    held = _integral(
        simulation, lambda s: _gpus(s) * (s.task.queue == queue), *measured_span(simulation)
    )
    return task_measures(tasks) | {"gpu_hours": held / HOUR}


def span_measures(simulation, first, last):
    """Over a span that takes some time, on a cluster with GPUs."""
    case, idle, span = simulation.case, simulation.idle, last - first

    def mean(rate):
        return _integral(simulation, rate, first, last) / span

    def utilisation(resource):
        held = mean(lambda s: getattr(s.task, resource) * s.task.workers)
        reserved = sum(host.used[resource] for host in idle)
        return (held + reserved) / sum(host.capacity(resource) for host in idle)

    gpus = sum(node.gpus for node in case.nodes)
    gpu_above_idle = mean(_gpus) * case.gpu_activity * (case.gpu_tdp_w - case.gpu_idle_w)
    cores = mean(lambda s: s.task.cpu / 1000 * s.task.workers)
    power = sum(watts(host) for host in idle) + gpu_above_idle + cores * case.busy_w_per_core
    price = mean(lambda s: sum(case.nodes[row].price for row, _ in s.workers) * s.task.cpu / 1000)
    return {
        "cpu_util": utilisation("cpu"),
        "memory_util": utilisation("memory"),
        "gpu_util": mean(_gpus) / gpus,
        "running": mean(lambda _: 1),
        "power_w": power,
        "energy_kwh": power * span / HOUR / 1000,
        "gpu_energy_kwh": (gpus * case.gpu_idle_w + gpu_above_idle) * span / HOUR / 1000,
        "cost": price * span / HOUR,
    }


def final_measures(simulation):
    case, tasks = simulation.case, measured_tasks(simulation)
    gpus, classes = sum(node.gpus for node in case.nodes), workload_profile(case.tasks)
    fragments = sum(fragmentation(host, classes) for host in under_any_policy(simulation.hosts))
    return {
        "makespan_s": (simulation.end - simulation.tasks[0].task.submit) / SECOND,
        "final_gpu_allocation": sum(_gpus(s) for s in simulation.running) / gpus,
        "gpu_fragmentation": fragments / gpus / 1000,
        "slowed": sum(
            any(s.slowdown > 1 and s.attempt == p.attempts - 1 for s in p.segments) for p in tasks
        ),
    }


def goodput(simulation):
    """For a trial that holds GPUs, and leaves no task running."""
    segments = [segment for p in measured_tasks(simulation) for segment in p.segments]
    held = sum(_gpus(s) * (s.end - s.start) for s in segments)
    kept = sum(_gpus(s) * s.kept for s in segments if s.progress.state in ("completed", "pending"))
    return {"goodput": kept / held, "lost_gpu_hours": (held - kept) / HOUR} if held else {}


def load_imbalance(simulation, first, last):
    """Of the workers of tasks that first start in (first, last], across nodes."""
    starts = [p.segments[0] for p in simulation.tasks if p.segments]
    counts = Counter(row for s in starts if first < s.start <= last for row, _ in s.workers)
    by_node = [counts[row] for row in range(len(simulation.hosts))]
    return statistics.pstdev(by_node) / statistics.fmean(by_node) if counts else None


def _integral(simulation, rate, first, last):
    return sum(
        rate(s) * max(0, min(s.end, last) - max(s.start, first)) for s in simulation.segments
    )


def _gpus(segment):
    share = devices_asked(segment.task)[1] / 1000
    return share * sum(len(devices) for _, devices in segment.workers)


def _mean(values):
    return statistics.fmean(values) if values else None


def _percentile(values, percent):
    if len(values) < 2:
        return _mean(values)
    return statistics.quantiles(values, n=100, method="inclusive")[percent - 1]
