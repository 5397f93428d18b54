"""A scheduler that makes every kind of decision at random, for the engine and the model alike."""

import random
from math import inf

import schedlab
from tests.reference.simpy_model.case import SECOND
from tests.reference.tables import micros

CALM_FROM = 20 * SECOND
"""From then on it only starts tasks, so that every trial ends."""


def decide(controls, tasks, seed):
    """`tasks` has, for each row, whether it runs, and its least, asked and most workers."""
    now, draw = controls.now, random.Random(f"{seed} {controls.now}")
    if now >= CALM_FROM:
        for row, (runs, _, asked, _) in enumerate(tasks):
            if not runs:
                controls.place(row, asked)
        controls.wake_every(inf)
        return
    rows = draw.sample(range(len(tasks)), len(tasks))
    if draw.random() < 0.2:
        controls.run_in_order(rows[: draw.randint(len(rows) // 2, len(rows))])
    else:
        for row in rows:
            runs, least, _, most = tasks[row]
            chance, size = draw.random(), draw.randint(least, most)
            if chance < (0.25 if runs else 0.7):
                controls.place(row, size)
            elif runs and chance < 0.4:
                controls.suspend(row)
            elif runs and chance < 0.45:
                controls.evict(row)
    controls.wake_every(draw.choice([2, 2, 2, 2, 3]) * SECOND)
    if draw.random() < 0.3:
        controls.wake_in(draw.choice([SECOND, 5 * SECOND, SECOND // 3, inf]))


def in_model(seed):
    def call(controls):
        tasks = [(progress.state == "running", progress.task) for progress in controls.tasks]
        sizes = [
            (runs, task.min_workers or task.workers, task.workers, task.max_workers or task.workers)
            for runs, task in tasks
        ]
        decide(controls, sizes, seed)

    return call


class _Controls:
    """The model's controls, over a Python scheduler's cluster."""

    def __init__(self, cluster):
        self._cluster, self.now = cluster, micros(cluster.now_s)
        self.suspend, self.evict = cluster.suspend, cluster.evict
        self.run_in_order = cluster.run_in_order
        self.wake_in = lambda delay: cluster.wake_in(delay / SECOND)
        self.wake_every = lambda period: cluster.wake_every(period / SECOND)

    def place(self, row, size):
        cluster = self._cluster
        if not cluster.tasks.running[row]:
            cluster.start(row, size)
        elif cluster.tasks.held_workers[row] == size:
            cluster.move(row)
        else:
            cluster.resize(row, size)


def register():
    @schedlab.scheduler
    def restless(cluster, draws=0):
        tasks = cluster.tasks
        columns = tasks.running, tasks.min_workers, tasks.workers, tasks.max_workers
        rows = list(zip(*(column.tolist() for column in columns), strict=True))
        decide(_Controls(cluster), rows, draws)
