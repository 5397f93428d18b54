"""A process that checks submissions, one at a time. It may be killed at any moment."""

import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from schedlab_common.fork_server import end_with_the_parent
from schedlab_common.protocol.replicas import Replica
from schedlab_common.streams import PART_BYTES
from schedlab_core.admission.check import SMALL_TRIAL, Limits, admit
from schedlab_core.errors import InputError, TooLarge
from schedlab_core.experiment.builtin import example_text
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import Plan, TooManyTrials, read_plan
from schedlab_core.memory import MIB, MemoryLimit, proc_bytes, shown
from schedlab_core.scheduling.registry import trial_features
from schedlab_gateway.plugin_needs import PluginNeeds, check_hosting, plugin_needs

_MAX_EXPERIMENT_BYTES = PART_BYTES
_UNCOUNTED = 512 * MIB
"""For what no count covers: threads' stacks, libraries, and the compiler."""


class Allowance(NamedTuple):
    room: int
    """Bytes of memory."""
    seconds: float
    cpu_seconds: int | None = None


class Submitted(NamedTuple):
    """The first request, which is answered with an Outline."""

    experiment_yaml: str
    example: str
    overrides: list[str]
    max_trials: int


class Outline(NamedTuple):
    name: str
    text: str
    files: list[str]
    needs: PluginNeeds


class Checker:
    """The gateway calls `outline`, `check_hosting` and `rows`, in that order."""

    def __init__(self, limits: Limits, room: int) -> None:
        self._limits, self._room = limits, room
        self._plan: Plan

    def outline(self, submitted: Submitted) -> Outline:
        text = submitted.experiment_yaml or example_text(submitted.example)
        _check_length("".join((text, *submitted.overrides)))
        # Simulators and the metrics service hold the plans of several runs.
        most = self._limits.memory.most / 8
        source = f"this gateway's limit is {shown(most)} (an eighth of --max-trial-mib)"
        try:
            self._plan = plan = read_plan(
                text,
                submitted.overrides,
                origin=submitted.example or "experiment",
                max_trials=submitted.max_trials,
                limit=_WithinRoom(most, source, self._room),
            )
        except TooManyTrials as error:
            raise TooLarge(f"{error} (--max-trials)") from None
        _check_length(plan.text)
        return Outline(plan.name, plan.text, plan.files, plugin_needs(plan))

    def check_hosting(self, replicas: list[Replica]) -> None:
        check_hosting(self._plan, replicas)

    def rows(self, files: dict[str, Path]) -> list[dict[str, Any]]:
        """Reads the files as a simulator will, and returns the trials' rows."""
        plan, memory = self._plan, self._limits.memory
        builder = InputBuilder(files, _WithinRoom(memory.most, memory.source, self._room))
        footprints = dict(
            zip(map(id, plan.points), admit(plan, builder, self._limits), strict=True)
        )
        keeps_much = builder.held > SMALL_TRIAL  # a simulator keeps the files of the whole run
        return [
            {
                "trial": spec.number,
                "policy": spec.policy.name,
                "label": spec.policy.label,
                "scheduler_name": spec.scheduler.name,
                "scheduler_label": spec.scheduler.label,
                "features": " ".join(sorted(trial_features(spec.scheduler.name, spec.scheduling))),
                "scenario": spec.point.scenario,
                "seed": spec.seed,
                "sweep": spec.point.values,
                "large": footprints[id(spec.point)].is_large or keeps_much,
                "telemetry": spec.experiment.telemetry is not None,
            }
            for spec in plan
        ]


@dataclass(frozen=True)
class _WithinRoom(MemoryLimit):
    """Also raises MemoryError for what is allowed, but more than this process has room for."""

    room: int

    def check(self, needed: float, subject: str, mend: str) -> None:
        super().check(needed, subject, mend)
        if needed > self.room:
            raise MemoryError


def _check_length(text: str) -> None:
    if len(text.encode(errors="replace")) > _MAX_EXPERIMENT_BYTES:
        raise TooLarge(
            f"the experiment is over {_MAX_EXPERIMENT_BYTES // 1024} KiB; "
            "put its nodes and tasks in files"
        )


def serve(pipe: Connection, limits: Limits, allowance: Allowance) -> None:
    """Answers each method of Checker and its argument with the result, or with the error."""
    end_with_the_parent()
    _confine(allowance)
    with suppress(EOFError, ConnectionError, MemoryError):
        while True:
            method, argument = pipe.recv()
            if method is Checker.outline:  # a new submission
                checker = Checker(limits, allowance.room)
                if allowance.cpu_seconds and sys.platform != "win32":
                    signal.setitimer(signal.ITIMER_PROF, allowance.cpu_seconds)  # it kills
            pipe.send(_answer(checker, method, argument))


def _answer(checker: Checker, method: Callable[[Checker, Any], object], argument: Any) -> object:
    try:
        return method(checker, argument)
    except Exception as error:
        # A reader takes any error of its library for a damaged file.
        if isinstance(error, MemoryError) or isinstance(error.__context__, MemoryError):
            return MemoryError()
        return error if isinstance(error, InputError) else RuntimeError(traceback.format_exc())


def _confine(allowance: Allowance) -> None:
    pa.set_cpu_count(min(pa.cpu_count(), 4))  # each thread's stack counts
    if sys.platform == "linux" and (present := proc_bytes("self/status", "VmData")):
        import resource

        most = present + allowance.room + _UNCOUNTED
        with suppress(ValueError):  # the operator has set a lower one
            resource.setrlimit(resource.RLIMIT_DATA, (most, most))
        with suppress(OSError):  # if memory runs out all the same, this goes before the gateway
            Path("/proc/self/oom_score_adj").write_text("1000")
