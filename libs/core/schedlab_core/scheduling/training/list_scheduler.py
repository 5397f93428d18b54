"""The base of the compiled schedulers that keep a `TaskList`."""

from abc import abstractmethod

from schedlab_core.compiled import Hook
from schedlab_core.protocol.features import SUSPENSION, TIMERS
from schedlab_core.protocol.opening import Opening
from schedlab_core.protocol.reasons import BLOCKED, REASONS, REFUSED
from schedlab_core.scheduling.parts.answers import obstacle_words
from schedlab_core.scheduling.parts.tasks import RUNNING
from schedlab_core.scheduling.parts.view import begin_window
from schedlab_core.scheduling.python.commanding import CommandingScheduler
from schedlab_core.scheduling.scheduler import Obstacle
from schedlab_core.scheduling.training.task_list import TaskList
from schedlab_core.units import to_micros


class ListScheduler(CommandingScheduler):
    features = frozenset({TIMERS, SUSPENSION})
    _rule: Hook
    """The subclass's entry, bound to its state."""

    def __init__(self, opening: Opening, round_s: float | None) -> None:
        super().__init__(opening, directs=False)
        length = to_micros(round_s) if round_s else 1
        rejects = opening.scheduling.when_full == "reject"
        self._tasks = TaskList(self._commands, self._obey_hook, length, rejects=rejects)

    @abstractmethod
    def _behind(self, task: int) -> str:
        """Where a task stands that has running ones ahead of it."""

    def why_waiting(self, task: int) -> Obstacle:
        obstacle, tasks = super().why_waiting(task), self._tasks
        if obstacle.reason == BLOCKED:
            words = obstacle_words(self._planner, task)
            if not words and self.view.now % tasks.round:
                words = "it fits, but the next round has not begun"
            return obstacle._replace(words=words or REASONS[REFUSED])
        if tasks.seen[task] != tasks.decision:
            return obstacle._replace(words="it joins the list when the next round begins")
        numbers = tasks.numbers[: tasks.count]
        ahead = numbers[: (numbers == task).argmax()]
        if not (self.view.tasks.rows["state"][ahead] == RUNNING).any():
            return obstacle
        return obstacle._replace(words=f"{self._behind(task)}: {REASONS[obstacle.reason]}")

    def _consume_window(self) -> None:
        begin_window(self.view)
        self._rule.run()
        while self._tasks.needs_room:
            self._make_room()
            self._rule.run()
