"""Giving the cluster to a list of tasks in turn, as if it were empty."""

from .cluster import copy_without, fits
from .quotas import within


class InOrder:
    """A layout maps tasks to their workers. Nothing happens until the walk has settled on one."""

    def __init__(self, simulation):
        self.sim = simulation
        self.own = {segment.progress: segment.workers for segment in simulation.running}

    def run(self, order):
        layout = self.walk(order)
        moved = [p for p in layout if p in self.own and layout[p] != self.own[p]]
        if moved and (calmer := self.without_moves(layout, order)) is not None:
            self.sim.seen.add("placed around a running task")
            layout = calmer
        for segment in sorted(self.sim.running, key=lambda segment: segment.progress.number):
            if layout.get(segment.progress) != segment.workers:
                self.sim.suspend(segment)
        for progress in order:
            starts = progress in layout and progress.state != "running"
            if starts and (workers := self.with_what_is_free(progress.task, layout[progress])):
                self.sim.start(self.sim.scheduler.segment_on(progress, workers))

    def with_what_is_free(self, task, planned):
        """Where GPUs are optional, more or fewer may be free now than when it was placed."""
        hosts, workers = copy_without(self.sim.hosts, []), []
        for row, devices in planned:
            if (offered := hosts[row].offer(task)) is None:
                self.sim.seen.add("no longer fitted at its start")
                return None
            free = set(devices) <= set(hosts[row].devices_with_room(task))
            workers.append((row, devices if free and len(devices) == len(offered) else offered))
            hosts[row].take(task, workers[-1][1])
        if workers != planned:
            self.sim.seen.add("took the GPUs that were free at its start")
        return workers

    def walk(self, order):
        given = {}
        later = {progress: self.own[progress] for progress in order if progress in self.own}
        for progress in order:
            if progress in later:
                given[progress] = later.pop(progress)
            elif not self.has_room(progress, given):
                self.sim.seen.add("skipped in order")
            else:
                staying = self.making_room(progress, given, later)
                if workers := self.place(progress, given | staying):
                    given[progress], later = workers, staying
        return given

    def making_room(self, progress, given, later):
        """Those of the running tasks further down the list that may stay beside this one."""
        staying, taken = dict(later), []
        while not self.has_room(progress, given | staying):
            taken.append(staying.popitem()[0])
        for other in taken[::-1]:
            if self.has_room(progress, given | staying | {other: later[other]}):
                self.sim.seen.add("spared in order")
                staying[other] = later[other]
        return {other: workers for other, workers in later.items() if other in staying}

    def without_moves(self, layout, order):
        """The same tasks with every running one where it is, or None if the rest do not fit."""
        calmer = {progress: self.own[progress] for progress in layout if progress in self.own}
        for progress in order:
            if progress in layout and progress not in calmer:
                if not (self.has_room(progress, calmer) and (at := self.place(progress, calmer))):
                    return None
                calmer[progress] = at
        return calmer

    def hosts(self, layout):
        hosts = copy_without(self.sim.hosts, self.sim.running)
        for progress, workers in layout.items():
            for row, devices in workers:
                hosts[row].take(progress.at_size(len(workers)), devices)
        return hosts

    def has_room(self, progress, layout):
        task = progress.task
        beside = [p.at_size(len(w)) for p, w in layout.items() if p.task.queue == task.queue]
        limits = self.sim.scheduler.quotas.queue(task).max
        return within([*beside, task], limits) and fits(task, self.hosts(layout))

    def place(self, progress, layout):
        return self.sim.scheduler.place(progress, progress.task.workers, self.hosts(layout))
