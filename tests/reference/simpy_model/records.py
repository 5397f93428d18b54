"""What the model keeps about tasks and their attempts."""

from dataclasses import dataclass, field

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
    attempts: list["Attempt"] = field(default_factory=list)

    @property
    def work_left(self):
        """A task takes at least a microsecond."""
        return max(self.task.duration - self.saved, 1)

    def estimate(self, checkpoints):
        """The work that a scheduler expects to be left, pauses included."""
        whole = self.task.duration if self.task.estimate is None else self.task.estimate
        return with_pauses(max(whole - self.saved, 1), checkpoints)


@dataclass(eq=False)
class Attempt:
    """One start of a task."""

    progress: Progress
    workers: list[tuple[int, tuple[int, ...]]]  # each one's node, by row, and devices
    start: int
    setup: int
    factor: float
    estimated_end: float
    guaranteed: bool  # it started within its queue's minimum, so no queue may reclaim it
    evicted_others: bool = False
    end: int | None = None
    outcome: str = "running"
    cause: str = ""
    kept: float = 0  # the time that it spent on work that was kept

    @property
    def task(self):
        return self.progress.task
