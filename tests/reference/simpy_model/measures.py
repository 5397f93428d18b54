"""Summary measures, from their definitions."""

import statistics
from collections import Counter

from .case import SECOND
from .cluster import devices_asked, under_any_policy
from .policies import fragmentation, watts, workload_profile

HOUR = 3600 * SECOND


def task_measures(tasks):
    """Counts and latencies of these tasks, which are a trial's or one queue's."""
    states = Counter(progress.state for progress in tasks)
    attempts = [attempt for progress in tasks for attempt in progress.attempts]
    done = [progress for progress in tasks if progress.state == "completed"]
    waits = [(p.attempts[0].start - p.task.submit) / SECOND for p in done]
    runs = [(p.attempts[-1].end - p.attempts[-1].start) / SECOND for p in done]
    jcts = [(p.attempts[-1].end - p.task.submit) / SECOND for p in done]
    slowdowns = [
        max(1, jct / max(p.task.duration / SECOND, 10)) for p, jct in zip(done, jcts, strict=True)
    ]
    return {
        "tasks": len(tasks),
        **{s: states[s] for s in ("completed", "rejected", "failed", "running", "pending")},
        "mean_wait_s": _mean(waits),
        "p95_wait_s": _percentile(waits, 95),
        "max_wait_s": max(waits, default=None),
        "mean_run_s": _mean(runs),
        "mean_jct_s": _mean(jcts),
        "p95_jct_s": _percentile(jcts, 95),
        "p99_jct_s": _percentile(jcts, 99),
        "mean_bounded_slowdown": _mean(slowdowns),
        "preemptions": sum(attempt.outcome == "preempted" for attempt in attempts),
        "interruptions": sum(attempt.outcome == "interrupted" for attempt in attempts),
    }


def queue_measures(simulation, queue):
    tasks = [progress for progress in simulation.tasks if progress.task.queue == queue]
    held = sum(_gpus(a) * (a.end - a.start) for progress in tasks for a in progress.attempts)
    return task_measures(tasks) | {"gpu_hours": held / HOUR}


def cluster_measures(simulation):
    """For a trial that takes some time, on a cluster with GPUs."""
    case, attempts = simulation.case, simulation.attempts
    first = min(task.submit for task in case.tasks)
    span = simulation.end - first
    gpus = sum(node.gpus for node in case.nodes)
    idle, at_end = simulation.idle, under_any_policy(simulation.hosts)

    def utilisation(resource):
        held = sum(getattr(a.task, resource) * a.task.workers * (a.end - a.start) for a in attempts)
        reserved = sum(host.used[resource] for host in idle)
        return (held / span + reserved) / sum(host.capacity(resource) for host in idle)

    gpu_time = sum(_gpus(a) * (a.end - a.start) for a in attempts)
    core_time = sum(a.task.cpu / 1000 * a.task.workers * (a.end - a.start) for a in attempts)
    gpu_above_idle = gpu_time * case.gpu_activity * (case.gpu_tdp_w - case.gpu_idle_w)
    above_idle = gpu_above_idle + core_time * case.busy_w_per_core
    classes = workload_profile(case.tasks)
    return {
        "makespan_s": span / SECOND,
        "cpu_util": utilisation("cpu"),
        "memory_util": utilisation("memory"),
        "gpu_util": gpu_time / span / gpus,
        "final_gpu_allocation": sum(_gpus(a) for a in simulation.running) / gpus,
        "gpu_fragmentation": sum(fragmentation(h, classes) for h in at_end) / gpus / 1000,
        "slowed": sum(any(a.factor > 1 for a in p.attempts[-1:]) for p in simulation.tasks),
        "goodput": sum(_gpus(a) * a.kept for a in attempts) / gpu_time if gpu_time else None,
        "energy_kwh": (span * sum(watts(host) for host in idle) + above_idle) / HOUR / 1000,
        "gpu_energy_kwh": (span * gpus * case.gpu_idle_w + gpu_above_idle) / HOUR / 1000,
        "cost": sum(
            case.nodes[row].price * a.task.cpu / 1000 * (a.end - a.start) / HOUR
            for a in attempts
            for row, _ in a.workers
        ),
    }


def _gpus(attempt):
    share = devices_asked(attempt.task)[1] / 1000
    return share * sum(len(devices) for _, devices in attempt.workers)


def _mean(values):
    return statistics.fmean(values) if values else None


def _percentile(values, percent):
    if len(values) < 2:
        return _mean(values)
    return statistics.quantiles(values, n=100, method="inclusive")[percent - 1]
