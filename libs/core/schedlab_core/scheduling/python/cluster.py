"""The decisions that a Python scheduler can make."""

import math
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from schedlab_core.plugins.views import Viewer
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, Ints
from schedlab_core.scheduling.parts.in_order_state import MODELS, SIZES, TASKS
from schedlab_core.scheduling.parts.tasks import AWAY, RUNNING, WAITING
from schedlab_core.scheduling.python import commands as command
from schedlab_core.scheduling.python.arguments import (
    BadDecision,
    counts,
    model,
    models,
    shown,
    whole,
)
from schedlab_core.scheduling.python.cluster_view import NOT_ROWS, ClusterView
from schedlab_core.scheduling.python.state import Commands
from schedlab_core.scheduling.python.tasks import Tasks
from schedlab_core.scheduling.python.timers import Timers
from schedlab_core.units import MAX_SECONDS, NEVER, to_micros

NodeNames = int | str | Sequence[int | str] | Ints
_ANY_NODES = np.empty(0, np.int64)
MAX_FUTILE_EVICTIONS = 10_000
"""An evicted task returns, so a scheduler that evicts for ever is never seen to be idle."""


class Cluster(ClusterView):
    """A scheduler's view of its trial, and its decisions. Each decision takes effect at once.

    A method's `task` is a row of `tasks`. A `gpu_model` is a name or an index, and -1 is any.

    To start, list or reject one component of a heterogeneous job that has not started is to do so
    for all. `nodes`, `workers` and `gpu_model` hold for the one that is named. An uneven task is
    spread over `nodes` as they have room.
    """

    def __init__(
        self,
        opening: Opening,
        commands: Commands,
        obey: Callable[[int], bool],
        viewer: Callable[[], Viewer],
    ) -> None:
        super().__init__(opening, commands, viewer)
        self._obey = obey
        self._timers = Timers(commands.view)
        self._timer_line = ("", 0)
        self._last_eviction, self._futile_evictions = NONE, 0  # the count is of instants
        self._components = commands.planner.components
        self._taken_along: set[int] = set()  # started or rejected with their job, in this call

    def run_in_order(
        self, tasks: ArrayLike, workers: ArrayLike | None = None, gpu_model: ArrayLike | None = None
    ) -> None:
        """Give the cluster to these tasks in turn, and skip those that do not fit.

        A running task that still fits keeps its nodes if it can. All others are suspended. With a
        size or a model for each, a task may be listed again, and its first entry that fits counts.
        A size of 0 drops its entry. Uneven tasks and a job's components run as they ask.

        A task takes free room first, and then displaces as few as it can from the list's end.
        """
        numbers = self._numbers(tasks, "run_in_order")
        if numbers.ndim != 1:
            raise BadDecision(
                NOT_ROWS.format("run_in_order", np.asarray(tasks).dtype, numbers.shape)
            )
        entries = np.empty((3, len(numbers)), np.int64)
        sizes, wanted = counts(workers, "workers"), models(gpu_model, self.gpu_models)
        try:
            entries[TASKS], entries[SIZES], entries[MODELS] = numbers, sizes, wanted
        except ValueError:
            raise BadDecision(
                f"run_in_order takes one size and one GPU model, or one for each of its "
                f"{len(numbers)} tasks"
            ) from None
        if workers is not None:
            entries = np.compress(entries[SIZES] != 0, entries, axis=1)
            self._check_sizes(entries[TASKS], entries[SIZES])
        elif gpu_model is None:
            listed = np.bincount(np.asarray(tasks, int), minlength=1)
            if listed.max() > 1:
                raise BadDecision(f"run_in_order is given row {listed.argmax()} more than once")
        in_order = self._commands.in_order
        in_order.entries = self._in_jobs(entries)
        in_order.entry_count = in_order.entries.shape[1]
        self._decide(command.RUN_IN_ORDER)

    def start(
        self,
        task: int,
        workers: int | None = None,
        nodes: NodeNames | None = None,
        gpu_model: str | int | None = None,
    ) -> bool:
        """Start or resume a waiting task. Returns False, and changes nothing, if it does not fit.

        `nodes` has a name or an index for each worker, or one for all. Without it the trial's
        policy places, on `gpu_model` alone if that is given. The rest of a heterogeneous job
        starts with it, where the policy puts them.
        """
        if self._taken_along and self._was_taken_along(task, RUNNING):
            return True
        number = self._number(task, WAITING)
        others = self._rest_of_job(number)
        if started := self._place(number, self._size(number, workers), nodes, gpu_model):
            self._taken_along.update(others)
        return started

    def resize(
        self,
        task: int,
        workers: int,
        nodes: NodeNames | None = None,
        gpu_model: str | int | None = None,
    ) -> bool:
        """Place a running task anew, at this size. Returns False, and leaves it, with no room."""
        number = self._number(task, RUNNING)
        size = self._size(number, workers)
        if size == self._view.tasks.rows[number]["workers"] and nodes is None and gpu_model is None:
            return True
        return self._place(number, size, nodes, gpu_model)

    def move(
        self, task: int, nodes: NodeNames | None = None, gpu_model: str | int | None = None
    ) -> bool:
        """Place a running task anew. Returns False, and leaves it where it is, with no room."""
        number = self._number(task, RUNNING)
        return self._place(number, int(self._view.tasks.rows[number]["workers"]), nodes, gpu_model)

    def suspend(self, task: int) -> None:
        """Free a running task's nodes. It keeps its work, and waits."""
        self._decide(command.SUSPEND_TASK, self._number(task, RUNNING))

    def evict(self, task: int) -> None:
        """Stop a running task. It loses its work since its last checkpoint, and returns in 1 µs."""
        number = self._number(task, RUNNING)
        self._count_eviction()
        self._decide(command.EVICT, number)

    def reject(self, task: int) -> None:
        """Give up a waiting task for good, with any that were to start together with it."""
        if not (self._taken_along and self._was_taken_along(task, AWAY)):
            number = self._number(task, WAITING)
            self._taken_along.update(self._rest_of_job(number))
            self._decide(command.REJECT_TASK, number)

    def wake_at(self, time_s: float) -> None:
        """Be called at this time, whatever else is asked for before then."""
        if (time := self._moment(time_s, self.now_s, "wake_at")) < NEVER:
            self._timers.add(max(time, self._view.now + 1))

    def wake_in(self, delay_s: float) -> None:
        """Be called after this long. Each `wake_in` replaces the last, and infinity cancels it."""
        delay = max(self._moment(delay_s, 0, "wake_in"), 1)
        self._timers.countdown = min(self._view.now + delay, NEVER)

    def wake_every(self, period_s: float) -> None:
        """Be called at this period from now on. The same period again changes nothing."""
        self._timers.period = max(self._moment(period_s, 0, "wake_every"), 1)

    def round_begins(self, round_s: float) -> bool:
        """Whether tasks are there and the time is a multiple of this. Sets a timer for the next.

        It takes over the timer of `wake_every`, and `when_full: reject` then acts only at rounds.
        """
        length, has_tasks = max(self._moment(round_s, 0, "round_begins"), 1), len(self.tasks) > 0
        self._timers.keep_rounds(length, are_needed=has_tasks)
        return has_tasks and not self._timers.is_between_rounds

    def _begin_call(self) -> None:
        commands = self._commands
        numbers = commands.active[: commands.active_count]
        self.tasks = Tasks(commands.service, self._names, numbers)
        self._taken_along.clear()
        self._timers.is_between_rounds = False

    def _wake_after_downtime(self) -> None:
        downtime = self._commands.planner.downtime
        if (end := int(downtime.all_ends[downtime.passed])) < NEVER:
            active = self._commands.active[: self._commands.active_count]
            if (self._view.tasks.rows["state"][active] == WAITING).any():
                self._timers.add(end)

    def _in_jobs(self, entries: Ints) -> Ints:
        """An entry for a component of a job that has not started stands for all of them."""
        if not len(self._components):
            return entries
        components = self._components[entries[TASKS]]
        sizes = components["size"]
        firsts = np.where(components["leader"] == NONE, entries[TASKS], components["leader"])
        entries = entries.repeat(sizes, axis=1)
        entries[TASKS] = np.repeat(firsts - (sizes.cumsum() - sizes), sizes) + np.arange(
            sizes.sum()
        )
        return entries

    def _rest_of_job(self, number: int) -> list[int]:
        if not len(self._components):
            return []
        job = self._in_jobs(np.array([[number]]))[TASKS].tolist()
        return [other for other in job if other != number]

    def _was_taken_along(self, task: Any, state: int) -> bool:
        """A loop over the tasks that waited comes to these too, and that is no mistake."""
        number = self._number(task)
        return number in self._taken_along and self._view.tasks.rows["state"][number] == state

    def _count_eviction(self) -> None:
        if self._commands.last_progress > self._last_eviction:
            self._futile_evictions = 0
        self._futile_evictions += self._view.now > self._last_eviction
        self._last_eviction = self._view.now
        if self._futile_evictions > MAX_FUTILE_EVICTIONS:
            raise BadDecision(
                f"it evicted {MAX_FUTILE_EVICTIONS:,} times in a row, up to {self.now_s:.12g} s, "
                "while no task arrived, finished or kept a checkpoint; an evicted task returns at "
                "once and loses its work, which a suspended one keeps"
            )

    def _decide(self, kind: int, number: int = 0) -> bool:
        self._commands.task = number
        if done := self._obey(kind):
            self.tasks._note_decision()
        return done

    def _check_sizes(self, numbers: Ints, sizes: Ints) -> None:
        least, most = self._size_ranges[:, self._view.tasks.rows["request"][numbers]]
        is_wrong = ((sizes < least) & (sizes != NONE)) | (sizes > most)
        if is_wrong.any():
            self._size(int(numbers[is_wrong][0]), sizes[is_wrong][0])

    @cached_property
    def _size_ranges(self) -> Ints:
        requests = self._opening.requests
        limits = np.array([requests["min_workers"], requests["max_workers"]])
        return np.where(limits, limits, requests["workers"])

    def _size(self, number: int, workers: Any) -> int:
        request = self._view.tasks.rows["request"][number]
        asked = int(self._view.cluster.requests["workers"][request])
        if workers is None:
            return asked
        least, most = self._size_ranges[:, request].tolist()
        if (size := whole(workers)) is None or not least <= size <= most:
            sizes = f"{least} to {most}" if least < most else f"just {asked}"
            raise BadDecision(
                f"task number {number} takes {sizes} workers (its min_workers and max_workers), "
                f"not {shown(workers)}"
            )
        return size

    def _place(self, number: int, workers: int, nodes: Any, gpu_model: Any) -> bool:
        commands = self._commands
        commands.nodes = _ANY_NODES if nodes is None else self._indexes(number, workers, nodes)
        commands.model = model(gpu_model, self.gpu_models)
        commands.workers = workers
        return self._decide(command.PLACE, number)

    def _indexes(self, number: int, workers: int, nodes: Any) -> Ints:
        indexes = [self._index(node) for node in (nodes if np.ndim(nodes) else [nodes])]
        if len(indexes) not in (1, workers):
            raise BadDecision(
                f"task number {number} needs one node, or one for each of its {workers} workers; "
                f"not {len(indexes)}"
            )
        request = self._view.cluster.requests[self._view.tasks.rows["request"][number]]
        if request["spread"] and len(set(indexes)) < workers:
            raise BadDecision(f"task number {number} is spread, so needs {workers} different nodes")
        return np.resize(np.array(indexes, np.int64), workers)

    def _index(self, node: Any) -> int:
        places = self._node_places
        index = places.get(node) if isinstance(node, str) else whole(node)
        if index is None or not 0 <= index < len(self._opening.node_names):
            raise BadDecision(f"there is no node {shown(node)}; see cluster.nodes.name and .index")
        return index

    @cached_property
    def _node_places(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self._opening.node_names)}

    def _moment(self, seconds: Any, after: float, method: str) -> int:
        if not isinstance(seconds, Real) or math.isnan(seconds):
            raise BadDecision(f"{method} takes a number of seconds, not {shown(seconds)}")
        if float(seconds) <= after:
            raise BadDecision(
                f"{method}({float(seconds):.12g}) at {self.now_s:.12g} s sets a timer in the past "
                "or for now; it must be for later"
            )
        caller = sys._getframe(2)
        self._timer_line = caller.f_code.co_filename, caller.f_lineno
        return NEVER if float(seconds) > 100 * MAX_SECONDS else to_micros(float(seconds))
