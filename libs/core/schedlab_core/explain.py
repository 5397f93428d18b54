"""Why a task waited, or went where it did: found by replaying its trial up to that decision."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from schedlab_core.inputs import TrialInputs
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.fit import FITS, accepts, node_lack
from schedlab_core.model.gpu_models import devices_of
from schedlab_core.model.speed import can_run, has_rates
from schedlab_core.policies.base import Choice
from schedlab_core.protocol.decisions import PREEMPT, REJECT, START, SUSPEND
from schedlab_core.protocol.reasons import (
    NO_CPU,
    NO_DISK,
    NO_GPU,
    NO_LABELS,
    NO_MEMORY,
)
from schedlab_core.protocol.slurm_jobs import JOB_COLUMNS
from schedlab_core.records import Floats, Ints, Record, Records
from schedlab_core.scheduling.parts.tasks import WAITING
from schedlab_core.scheduling.registry import make_scheduler
from schedlab_core.scheduling.scheduler import Obstacle, Standing
from schedlab_core.trial import Trial

_LACKS = {
    FITS: "fit",
    NO_CPU: "too little CPU",
    NO_MEMORY: "too little memory",
    NO_GPU: "too few GPUs",
    NO_DISK: "too little disk",
    NO_LABELS: "a label missing",
}


class Scores(NamedTuple):
    """The policy's answer for a task's first worker, and the nodes as it saw them."""

    candidates: Ints
    scores: Floats
    nodes: Records
    shares: Ints
    """Empty unless some node is mixed, since only then does fit depend on each device."""

    def best(self, count: int) -> list[tuple[int, float]]:
        order = np.argsort(-self.scores, kind="stable")[:count]
        return [(int(self.candidates[at]), float(self.scores[at])) for at in order]


@dataclass
class Explanation:
    """Times are microseconds; tasks and nodes are rows of the trial's tables."""

    request: Record | None = None
    estimate: int = 0
    job: dict[str, Any] = field(default_factory=dict)
    """Its JOB_COLUMNS, under `slurm`."""
    decided: int | None = None
    """When it first started or was rejected; None if it never reached a decision."""
    workers: list[tuple[int, int]] = field(default_factory=list)
    """Of each worker: its node, and a bit for each GPU."""
    rejection: int | None = None
    refusal: str = ""
    """The scheduler's own reason for that."""
    evicted: list[int] = field(default_factory=list)
    suspended: list[int] = field(default_factory=list)
    """The tasks that the scheduler suspended or moved when it started this one."""
    waited: Counter[Obstacle] = field(default_factory=Counter)
    waited_later: Counter[Obstacle] = field(default_factory=Counter)
    """After it was suspended, evicted or interrupted."""
    held: Counter[Obstacle] = field(default_factory=Counter)
    """While it was not eligible, which is no wait."""
    held_later: Counter[Obstacle] = field(default_factory=Counter)
    first_standing: Standing | None = None
    """When it became eligible, if it did not start at once."""
    start_standing: Standing | None = None
    on_arrival: Counter[str] = field(default_factory=Counter)
    """Nodes by what they lacked, if it did not start on arrival."""
    on_start: Counter[str] = field(default_factory=Counter)
    scores: Scores | None = None
    """None if the scheduler chose the nodes itself."""


def explain_task(inputs: TrialInputs, task: int, end: int, until: int = 0) -> Explanation:
    """Replay up to the task's first start, and on to `until` if that is later.

    `end` is when the trial ended, to which a task that is never placed waits.
    """
    return _Replay(inputs, task).run(end, until)


class _Spell(NamedTuple):
    """A time with one obstacle, which lasts until the next."""

    since: int
    obstacle: Obstacle
    standing: Standing | None


class _Replay:
    def __init__(self, inputs: TrialInputs, task: int) -> None:
        self._trial, self._task = Trial(inputs), task
        self._scheduler = make_scheduler(self._trial.opening)
        self._row = self._trial.task(task)
        self._request = self._trial.opening.requests[self._row["request"]]
        self._found = Explanation(self._request, int(self._row["estimate"]))
        if inputs.site:
            columns = self._trial.opening.task_columns
            self._found.job = {
                name: columns[name][task] if name in columns else absent
                for name, absent in JOB_COLUMNS.items()
            }
        self._spells: list[_Spell] = []  # of its present stay in the queue
        self._answers: list[Scores] = []  # for its first worker, at this instant

    def run(self, end: int, until: int) -> Explanation:
        found, scheduler, submit = self._found, self._scheduler, int(self._row["submit"])
        if self._row["reason"]:  # the engine rejects what could never fit
            idle = Cluster(self._trial.opening)
            found.decided, found.rejection = submit, int(self._row["reason"])
            found.on_arrival = _lacks(idle, idle.nodes, self._request)
            return found
        windows = self._trial.windows()
        watching = False
        window = next(windows, None)
        while window is not None:
            now = int(window["time"][0])
            if now >= submit and not watching:
                scheduler.watch(self._observe)
                watching = True
            self._answers.clear()
            # All the instants before its submission at once, and then one at a time.
            reply = scheduler.decide(window[window["time"] < max(submit, now + 1)])
            if watching:
                is_rejected = self._note_decisions(reply.decisions)
                if is_rejected or (found.decided is not None and now >= until):
                    return found
                if scheduler.view.tasks.rows[self._task]["state"] == WAITING:
                    self._note_obstacle(now)
            try:
                window = windows.send(reply)
            except StopIteration:
                window = None
        self._end_stay(end)
        return found

    def _observe(self, choice: Choice) -> None:
        if choice.task == self._task and self._found.decided is None and not choice.worker:
            candidates, scores = choice.candidates[: choice.count], choice.scores[: choice.count]
            cluster = choice.cluster
            shares = cluster.shares.copy() if cluster.layouts else np.zeros((0, 0), np.int64)
            self._answers.append(
                Scores(candidates.copy(), scores.copy(), cluster.nodes.copy(), shares)
            )

    def _note_obstacle(self, now: int) -> None:
        found, scheduler, spells = self._found, self._scheduler, self._spells
        obstacle, is_first_stay = scheduler.why_waiting(self._task), found.decided is None
        if not spells or obstacle != spells[-1].obstacle:
            standing = scheduler.standing(self._task) if is_first_stay else None
            spells.append(_Spell(now, obstacle, standing))
        if is_first_stay:
            self._note_arrival()

    def _note_arrival(self) -> None:
        found, cluster = self._found, self._scheduler.view.cluster
        # Under `slurm`, partitions and reservations rule out nodes that fit.
        if not found.on_arrival and not found.job:
            found.on_arrival = _lacks(cluster, cluster.nodes, self._request)

    def _note_decisions(self, decisions: Records) -> bool:
        """Return whether they reject the task."""
        found = self._found
        is_own = (decisions["task"] == self._task) & np.isin(decisions["kind"], (START, REJECT))
        if not is_own.any():
            return False
        at = int(is_own.argmax())
        time, is_rejected = int(decisions["time"][at]), decisions["kind"][at] == REJECT
        self._end_stay(time, 0 if is_rejected else int(decisions["delay"][at]))
        if found.decided is None:
            found.decided = time
            if is_rejected:
                found.rejection = int(decisions["reason"][at])
                found.refusal = self._scheduler.why_waiting(self._task).words if found.job else ""
                self._note_arrival()
            else:
                self._note_start(decisions[:at], decisions[at:])
        return bool(is_rejected)

    def _end_stay(self, end: int, delay: int = 0) -> None:
        """Add up the spells. For the first `delay` of them, the task was not eligible."""
        found, spells, self._spells = self._found, self._spells, []
        held, waited = found.held, found.waited
        if found.decided is not None:
            held, waited = found.held_later, found.waited_later
        for at, (since, obstacle, standing) in enumerate(spells):
            until = spells[at + 1].since if at + 1 < len(spells) else end
            eligible = min(max(spells[0].since + delay, since), until)
            if eligible > since:
                held[obstacle] += eligible - since
            if until > eligible:
                waited[obstacle] += until - eligible
                found.first_standing = found.first_standing or standing

    def _note_start(self, before: Records, rest: Records) -> None:
        found = self._found
        workers = rest[0]["workers"] or self._request["workers"]
        counts = np.maximum(rest["count"], 1)
        rows = np.searchsorted(counts.cumsum(), workers) + 1
        each = rest[:rows].repeat(counts[:rows])
        found.workers = list(zip(each["node"].tolist(), each["devices"].tolist(), strict=True))
        found.start_standing = self._scheduler.standing(self._task)
        # The policy may have been asked about placements that were then dropped.
        taken = [each for each in self._answers if each.best(1)[0][0] == rest[0]["node"]]
        if taken:
            found.scores = taken[-1]
            found.on_start = _lacks_then(self._scheduler.view.cluster, taken[-1], self._request)
        if found.job:  # Slurm preempts some time before it starts the job
            return
        victims = takewhile(lambda row: row["kind"] == PREEMPT, before[::-1])
        found.evicted = [int(row["task"]) for row in victims][::-1]
        found.suspended = before["task"][before["kind"] == SUSPEND].tolist()


def _lacks_then(cluster: Cluster, answer: Scores, request: Record) -> Counter[str]:
    """What the nodes lacked when the policy gave this answer."""
    shares = cluster.shares
    cluster.shares = answer.shares if cluster.layouts else shares
    try:
        return _lacks(cluster, answer.nodes, request)
    finally:
        cluster.shares = shares


def _lacks(cluster: Cluster, nodes: Records, request: Record) -> Counter[str]:
    """How many nodes fit, and the first thing that each of the others lacks."""

    models = range(cluster.models if has_rates(request) else 0)
    able = [model for model in models if can_run(cluster, request, request["workers"], model)]

    def lack(node: Record) -> str:
        if not node["up"] or (not node["link_up"] and request["workers"] > 1):
            return "out of service"
        if cluster.needs_model and not accepts(cluster, node, request):
            return "another GPU model" if node["gpus"] else "no GPUs"
        has_model = (devices_of(cluster, node["index"], model) for model in able)
        if has_rates(request) and node["gpus"] and not any(has_model):
            return "no rate on its GPU model"
        return _LACKS[node_lack(cluster, node, request)]

    return Counter(map(lack, nodes))
