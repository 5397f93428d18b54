"""What a Python scheduler is given: the state of the trial, and the decisions that it can make."""

import math
import operator
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from schedlab_core.errors import suggest
from schedlab_core.plugins.views import Nodes
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, Floats, Ints
from schedlab_core.scheduling.parts.tasks import AWAY, RUNNING, WAITING
from schedlab_core.scheduling.python import commands as command
from schedlab_core.scheduling.python.state import Commands
from schedlab_core.scheduling.python.tasks import Names, Tasks
from schedlab_core.scheduling.python.timers import Timers
from schedlab_core.tables import canonical_gpu_model
from schedlab_core.units import MAX_SECONDS, MICROS, NEVER, to_micros

NodeNames = int | str | Sequence[int | str] | Ints
_STATES = {WAITING: "waiting", RUNNING: "running", AWAY: "already evicted or rejected"}
_ANY_NODES = np.empty(0, np.int64)
MAX_FUTILE_EVICTIONS = 10_000
"""An evicted task returns, so a scheduler that evicts for ever is never seen to be idle."""


class BadDecision(ValueError):
    """A scheduler asked for what cannot be. Nothing has changed."""


class Cluster:
    """A scheduler's view of its trial, and its decisions. Each decision takes effect at once.

    A method's `task` is a row of `tasks`.
    """

    tasks: Tasks

    def __init__(
        self,
        opening: Opening,
        commands: Commands,
        obey: Callable[[int], bool],
        nodes: Callable[[], Nodes],
    ) -> None:
        self._opening, self._commands, self._obey, self._nodes = opening, commands, obey, nodes
        self._view, self._names = commands.view, Names(opening)
        self._timers = Timers(commands.view)
        self._timer_line = ("", 0)
        self._last_eviction, self._futile_evictions = NONE, 0  # the count is of instants
        self._components = commands.planner.components
        self._taken_along: set[int] = set()  # started or rejected with their job, in this call

    @property
    def now_s(self) -> float:
        return self._view.now / MICROS

    @property
    def nodes(self) -> Nodes:
        """Every node, with the attributes that a policy sees."""
        return self._nodes()

    @property
    def next_downtime_s(self) -> Floats:
        """By node: when its next downtime begins, which is past while it lasts; or infinity."""
        starts = self._commands.planner.downtime.open_until
        if not len(starts):
            return np.full(len(self._opening.nodes), np.inf)
        return np.where(starts < NEVER, starts / MICROS, np.inf)

    def run_in_order(self, tasks: ArrayLike) -> None:
        """Give the cluster to these tasks in turn, and skip those that do not fit.

        A running task that still fits keeps its nodes if it can. All others are suspended.
        """
        rows = np.asarray(tasks)
        if rows.ndim != 1 or (len(rows) and rows.dtype.kind not in "iu"):
            raise BadDecision(
                f"run_in_order takes a list of rows, as np.argsort or np.flatnonzero gives, "
                f"not {rows.dtype} of the shape {rows.shape}"
            )
        rows = rows.astype(np.int64, copy=False)
        if len(rows):
            self._number(rows.min())
            self._number(rows.max())
            if (counts := np.bincount(rows)).max() > 1:
                raise BadDecision(f"run_in_order is given row {counts.argmax()} more than once")
        self._commands.in_order.order = self._in_jobs(self._commands.active[rows])
        self._decide(command.RUN_IN_ORDER)

    def start(
        self,
        task: int,
        workers: int | None = None,
        nodes: NodeNames | None = None,
        gpu_model: str | None = None,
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
        self, task: int, workers: int, nodes: NodeNames | None = None, gpu_model: str | None = None
    ) -> bool:
        """Place a running task anew, at this size. Returns False, and leaves it, with no room."""
        number = self._number(task, RUNNING)
        size = self._size(number, workers)
        if size == self._view.tasks.rows[number]["workers"] and nodes is None and not gpu_model:
            return True
        return self._place(number, size, nodes, gpu_model)

    def move(self, task: int, nodes: NodeNames | None = None, gpu_model: str | None = None) -> bool:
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

    def _begin_call(self) -> None:
        commands = self._commands
        numbers = commands.active[: commands.active_count]
        self.tasks = Tasks(commands.service, self._names, numbers)
        self._taken_along.clear()

    def _wake_after_downtime(self) -> None:
        downtime = self._commands.planner.downtime
        if (end := int(downtime.all_ends[downtime.passed])) < NEVER:
            active = self._commands.active[: self._commands.active_count]
            if (self._view.tasks.rows["state"][active] == WAITING).any():
                self._timers.add(end)

    def _in_jobs(self, numbers: Ints) -> Ints:
        """Put all components of a job that has not started where the first of them is."""
        if not len(self._components):
            return numbers
        leaders = self._components["leader"][numbers]
        if not (leaders != NONE).any():
            return numbers
        leaders = np.where(leaders == NONE, numbers, leaders)
        leaders = leaders[np.sort(np.unique(leaders, return_index=True)[1])]
        sizes = self._components["size"][leaders]
        offsets: Ints = np.repeat(leaders - (sizes.cumsum() - sizes), sizes)
        return offsets + np.arange(len(offsets))

    def _rest_of_job(self, number: int) -> list[int]:
        if not len(self._components):
            return []
        return [other for other in self._in_jobs(np.array([number])).tolist() if other != number]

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

    def _number(self, task: Any, state: int | None = None) -> int:
        count = self._commands.active_count
        row = _whole(task)
        if row is None or not 0 <= row < count:
            rows = f"from 0 to {count - 1}" if count else "and it has none now"
            raise BadDecision(f"a task is a row of cluster.tasks, {rows}; not {_shown(task)}")
        number = int(self._commands.active[row])
        if state is not None and (actual := self._view.tasks.rows["state"][number]) != state:
            raise BadDecision(
                f"task number {number} is not {_STATES[state]} at {self.now_s:.12g} s, "
                f"but {_STATES[actual]}"
            )
        return number

    def _size(self, number: int, workers: Any) -> int:
        request = self._view.cluster.requests[self._view.tasks.rows["request"][number]]
        asked = int(request["workers"])
        if workers is None:
            return asked
        least, most = request["min_workers"] or asked, request["max_workers"] or asked
        if (size := _whole(workers)) is None or not least <= size <= most:
            sizes = f"{least} to {most}" if least < most else f"just {asked}"
            raise BadDecision(
                f"task number {number} takes {sizes} workers (its min_workers and max_workers), "
                f"not {_shown(workers)}"
            )
        return size

    def _place(self, number: int, workers: int, nodes: Any, gpu_model: Any) -> bool:
        commands = self._commands
        commands.nodes = _ANY_NODES if nodes is None else self._indexes(number, workers, nodes)
        commands.model = NONE if gpu_model is None else self._model(gpu_model)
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
        index = places.get(node) if isinstance(node, str) else _whole(node)
        if index is None or not 0 <= index < len(self._opening.node_names):
            raise BadDecision(f"there is no node {_shown(node)}; see cluster.nodes.name and .index")
        return index

    @cached_property
    def _node_places(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self._opening.node_names)}

    def _model(self, name: Any) -> int:
        models, spelt = self._opening.gpu_models, canonical_gpu_model(str(name))
        if spelt not in models:
            raise BadDecision(f"no node has the GPU model {_shown(name)}; {suggest(spelt, models)}")
        return models.index(spelt)

    def _moment(self, seconds: Any, after: float, method: str) -> int:
        if not isinstance(seconds, Real) or math.isnan(seconds):
            raise BadDecision(f"{method} takes a number of seconds, not {_shown(seconds)}")
        if float(seconds) <= after:
            raise BadDecision(
                f"{method}({float(seconds):.12g}) at {self.now_s:.12g} s sets a timer in the past "
                "or for now; it must be for later"
            )
        caller = sys._getframe(2)
        self._timer_line = caller.f_code.co_filename, caller.f_lineno
        return NEVER if float(seconds) > 100 * MAX_SECONDS else to_micros(float(seconds))


def _whole(value: Any) -> int | None:
    try:
        return None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        return None


def _shown(value: Any) -> str:
    return f"{value.item() if isinstance(value, np.generic) else value!r:.60}"
