"""Schedulers for a platform to host, good and bad, and plugins that read further columns."""

import os
import signal
import time

import numpy as np

import schedlab


@schedlab.scheduler
def rounds_in_python(cluster, round_s=60):
    """The example scheduler's `rounds`."""
    waiting = np.flatnonzero(cluster.tasks.waiting)
    if cluster.now_s % round_s == 0:
        for task in waiting:
            cluster.start(task)
    elif len(waiting):
        cluster.wake_at((cluster.now_s // round_s + 1) * round_s)


@schedlab.scheduler
def earliest_due(cluster):
    tasks = cluster.tasks
    cluster.run_in_order(np.lexsort([tasks.due, tasks.team != "é", tasks.user != "ann"]))


@schedlab.policy
def by_team(nodes, task):
    return nodes.index if task.team == "é" else -nodes.index


@schedlab.queue_order
def by_column(task, column="due", sign=1):
    return sign * getattr(task, column)


@schedlab.scheduler
def wayward(cluster, how="", pause_s=0.0):
    time.sleep(pause_s)
    if how == "starts twice":
        cluster.start(0)
        cluster.start(0)
    if how == "wakes in the past":
        cluster.wake_at(-1)
    if how == "wakes for ever":
        cluster.wake_in(5)
        return
    if how == "crashes":
        os.kill(os.getpid(), signal.SIGBUS)
    while how == "sleeps":
        time.sleep(0.01)
    cluster.run_in_order(np.arange(len(cluster.tasks)))
