"""Hands the model's cases to the real engine."""

from dataclasses import astuple
from math import inf

import numpy as np

from schedlab_core.gpu_layouts import layout_text
from schedlab_core.inputs import TrialInputs
from schedlab_core.protocol.opening import DOWNTIME
from schedlab_core.settings.trial import Link, Policy, Reserved, SchedulerChoice, Settings
from schedlab_core.tables import node_table, task_table
from schedlab_core.trial import run_trial
from schedlab_core.units import NEVER
from tests.reference.simpy_model.case import SECOND


def run_engine(case, max_instants=None, **scheduler):
    return run_trial(trial_inputs(case, **scheduler), max_instants=max_instants)


def trial_inputs(case, **scheduler):
    return TrialInputs(
        nodes=_table(node_table, [_node(node) for node in case.nodes]),
        tasks=_table(task_table, [_task(task) for task in case.tasks]),
        policy=Policy(name=case.policy),
        scheduler=SchedulerChoice(**scheduler),
        settings=_settings(case),
        reserved=Reserved(**case.reserved, containers=case.reserved_containers),
        downtime=np.array([astuple(each) for each in case.downtime], DOWNTIME),
        links=tuple(
            Link(
                zones=link.zones,
                latency_s=link.latency / SECOND,
                bandwidth_mbps=link.bandwidth_mbps,
            )
            for link in case.links
        ),
    )


def _table(build, rows):
    return build(**{name: [row[name] for row in rows] for name in rows[0]})


def _node(node):
    return {
        "node": node.name,
        "cpu_milli": node.cpu,
        "memory_mib": node.memory,
        "disk_mib": node.disk,
        "gpus": node.gpus,
        "gpu_model": layout_text((model, 1) for model in node.device_models),
        "labels": "|".join(node.labels),
        "zone": node.zone,
        "bandwidth_mbps": node.bandwidth_mbps,
        "price": node.price,
    }


def _task(task):
    same = ("workers", "spread", "queue", "priority", "image", "image_mib", "data_zone", "data_mib")
    return {name: getattr(task, name) for name in same} | {
        "task": task.name,
        "min_workers": task.min_workers,
        "max_workers": task.max_workers,
        "submit_us": task.submit,
        "duration_us": min(task.duration, NEVER),
        "cpu_milli": task.cpu,
        "memory_mib": task.memory,
        "disk_mib": task.disk,
        "gpu_milli": task.gpu,
        "gpu_models": "|".join(task.gpu_models),
        "labels": "|".join(task.labels),
        "transmit_us": task.transmit,
        "estimate_us": task.estimate,
    }


def _settings(case):
    watts = {"idle_w": case.gpu_idle_w, "tdp_w": case.gpu_tdp_w}
    settings = {
        "model": {
            "gpu_sharing": case.gpu_sharing,
            "gpu_shortfall": case.gpu_shortfall,
            "slowdown": case.slowdown,
            "decision_delay_s": case.decision_delay / SECOND,
            "resume_s": case.resume / SECOND,
            "max_time_s": _seconds(case.max_time),
            "power": {
                "idle_w_per_core": case.idle_w_per_core,
                "busy_w_per_core": case.busy_w_per_core,
            },
            "gpus": {model: watts for node in case.nodes for model in node.device_models},
        },
        "telemetry": {
            "profile": "steady",
            "profiles": {
                "steady": {"phases": [{"seconds": 1, "power": case.gpu_activity, "sm": 1}]}
            },
        },
        "measure": {
            "from_s": _seconds(case.measured[0]),
            "to_s": _seconds(case.measured[1]),
            "interval_s": _seconds(case.interval),
        },
        "scheduling": {
            name: getattr(case, name) for name in ("when_full", "order", "backfill", "preemption")
        },
        "queues": {
            name: {"min": _limits(queue.min), "max": _limits(queue.max), "weight": queue.weight}
            for name, queue in case.queues.items()
        },
    }
    if case.faults:
        events = [_fault(fault) for fault in case.faults]
        settings["faults"] = {"events": events, "max_retries": case.max_retries}
    if case.checkpoints:
        settings["checkpoints"] = {
            f"{name}_s": value / SECOND for name, value in vars(case.checkpoints).items()
        }
    return Settings.model_validate(settings)


def _seconds(time):
    return None if time == inf else time / SECOND


def _limits(limits):
    keys = {
        "cpu": ("cpu", 1000),
        "memory": ("memory_mib", 1),
        "disk": ("disk_mib", 1),
        "gpu": ("gpus", 1000),
    }
    return {keys[name][0]: amount / keys[name][1] for name, amount in limits.items()}


def _fault(fault):
    return {
        "time_s": fault.time / SECOND,
        "kind": fault.kind,
        "node": fault.node,
        "gpu": fault.gpu,
        "repair_s": fault.repair / SECOND,
    }
