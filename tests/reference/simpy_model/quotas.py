"""How a task stands to its queue's minimum and maximum."""

from .case import Queue


def usage(tasks, resource):
    return sum(getattr(task, resource) * task.workers for task in tasks)


def beyond(tasks, limits):
    return {resource for resource, limit in limits.items() if usage(tasks, resource) > limit}


def within(tasks, limits):
    return not beyond(tasks, limits)


class Quotas:
    """`leaving` lists running segments that are to be left out."""

    def __init__(self, simulation):
        self.sim = simulation

    def queue(self, task):
        return self.sim.case.queues.get(task.queue, Queue())

    def running_in(self, queue, leaving=()):
        return [s.task for s in self.sim.running if s.task.queue == queue and s not in leaving]

    def over_max(self, task, *others, leaving=()):
        return beyond([*self.running_in(task.queue, leaving), task, *others], self.queue(task).max)

    def within_max(self, task, *others, leaving=()):
        return not self.queue(task).max or not self.over_max(task, *others, leaving=leaving)

    def named(self, task):
        """The resources that a task asks for and its queue's minimum names."""
        return {resource for resource in self.queue(task).min if getattr(task, resource)}

    def beyond_min(self, task, joining=False, leaving=()):
        """Those of them that it borrows. `joining`: it is not running yet."""
        tasks = self.running_in(task.queue, leaving) + [task] * joining
        return self.named(task) & beyond(tasks, self.queue(task).min)

    def within_min(self, task):
        """Whether a waiting task asks for something guaranteed, and would borrow nothing."""
        return bool(self.named(task)) and not self.beyond_min(task, joining=True)
