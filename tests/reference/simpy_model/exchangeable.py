"""Schedulers other than the built-in pass: functions that are called at every instant."""

from .cluster import copy_without
from .in_order import InOrder


class Controls:
    """What such a function may do. A task is a row of `tasks`."""

    def __init__(self, simulation):
        self.sim = simulation
        self.now = simulation.env.now
        active = [*simulation.waiting, *(segment.progress for segment in simulation.running)]
        self.tasks = sorted(active, key=lambda progress: progress.number)
        self.wake_in, self.wake_every = simulation.wake_in, simulation.wake_every

    def run_in_order(self, rows):
        InOrder(self.sim).run([self.tasks[row] for row in rows])

    def suspend(self, row):
        self.sim.suspend(self.tasks[row].segments[-1])

    def evict(self, row):
        self.sim.evict(self.tasks[row].segments[-1])

    def place(self, row, size):
        """Start a waiting task, or place a running one anew. With no room, nothing changes."""
        sim, progress = self.sim, self.tasks[row]
        leaving = progress.segments[-1:] if progress.state == "running" else []
        if not sim.scheduler.quotas.within_max(progress.at_size(size), leaving=leaving):
            return
        workers = sim.scheduler.place(progress, size, copy_without(sim.hosts, leaving))
        if workers is None or (leaving and workers == leaving[0].workers):
            return
        if leaving:
            sim.suspend(leaving[0])
        sim.start(sim.scheduler.segment_on(progress, workers))


def least_attained(round_time):
    """Least attained service: the tasks that have held the least GPU time run first."""

    def decide(controls):
        def attained(row):
            return sum(
                ((controls.now if s.end is None else s.end) - s.start) * s.task.workers * s.task.gpu
                for s in controls.tasks[row].segments
            )

        controls.run_in_order(sorted(range(len(controls.tasks)), key=attained))
        controls.wake_in(round_time)

    return decide
