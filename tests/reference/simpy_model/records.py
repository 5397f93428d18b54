"""What the model keeps about tasks and their segments."""

from dataclasses import dataclass, field, replace
from fractions import Fraction

from .case import Task
from .timing import with_pauses


@dataclass(eq=False)
class Progress:
    """A task, and how far it has come."""

    task: Task
    number: int
    state: str = "pending"
    saved: int = 0  # work behind its last checkpoint
    interruptions: int = 0
    attempts: int = 0
    attempt: list["Segment"] = field(default_factory=list)  # the segments of the one under way
    segments: list["Segment"] = field(default_factory=list)

    @property
    def work_left(self):
        """A task takes at least a microsecond."""
        return max(self.task.duration - self.saved, 1)

    @property
    def done(self):
        """How far the attempt under way got in its closed segments, pauses included. Exact."""
        return sum(segment.done for segment in self.attempt)

    def at_size(self, workers):
        if workers == self.task.workers:
            return self.task
        return replace(self.task, workers=workers, shrunk=workers < self.task.workers)

    def estimate(self, checkpoints):
        """The work that a scheduler expects to be left, pauses included."""
        whole = self.task.duration if self.task.estimate is None else self.task.estimate
        left = with_pauses(max(whole - self.saved, 1), checkpoints)
        return max(left - sum(int(segment.done) for segment in self.attempt), 1)


@dataclass(eq=False)
class Segment:
    """A task's time on one set of workers. An attempt has one, and one more for each resumption."""

    progress: Progress
    workers: list[tuple[int, tuple[int, ...]]]  # each one's node, by row, and devices
    start: int
    setup: int
    unpaid: int  # the end of `setup`: transmit and restart time, which an attempt pays once
    slowdown: float
    factor: float  # the time that a unit of work takes: the slowdown, over its share of workers
    estimated_end: float
    guaranteed: bool  # it started within its queue's minimum, so no queue may reclaim it
    evicted_others: bool = False
    end: int | None = None
    outcome: str = "running"
    cause: str = ""
    attempt: int = 0
    done: Fraction = 0  # of work and pauses, once it is cut short
    kept: float = 0  # the time that it spent on work that was kept

    @property
    def task(self):
        """At the size that it was given."""
        return self.progress.at_size(len(self.workers))
