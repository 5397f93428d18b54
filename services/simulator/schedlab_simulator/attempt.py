"""One attempt at a trial, from its order to its report."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import nats.errors
import pyarrow as pa
from nats.aio.client import Client
from nats.js.errors import APIError

from schedlab_common.blobs import Blobs, new_subject
from schedlab_common.clock import now_us
from schedlab_common.logs import describe_error
from schedlab_common.measures import message_of
from schedlab_common.protocol.driver import Deadlines, drive_trial
from schedlab_common.protocol.errors import Declined, NoReplica, ReplicaLost
from schedlab_common.retry import keep_trying
from schedlab_common.streams import PART_BYTES
from schedlab_common.wire import platform_pb2 as wire
from schedlab_common.wire.results_pb2 import QueueSummary, Summary
from schedlab_core.errors import SchedlabError
from schedlab_core.results.parquet import write_parquet
from schedlab_core.trial import Trial
from schedlab_simulator.settings import SimulatorSettings
from schedlab_simulator.sources import Sources

log = logging.getLogger(__name__)

T = TypeVar("T")
_NO_REPLICA_S = 2
"""Short, to free its room. The gateway does the waiting."""
_MAX_ERROR = 4000
_TIME_POINTS = {5: "asked_us", 6: "accepted_us", 7: "first_event_us"}


class Runner:
    def __init__(
        self, settings: SimulatorSettings, nc: Client, tell: Callable[[wire.TrialReport], None]
    ) -> None:
        """`tell` is shown a report with no outcome yet, when a scheduler is asked and accepts."""
        self._tell = tell
        self._nc, self._blobs = nc, Blobs(nc)
        self._sources = Sources(self._blobs)
        self._max_instants = settings.max_instants
        # Only one, since allocators keep each thread's peak for it.
        self._thread = ThreadPoolExecutor(1, "compute")
        self._deadlines = Deadlines(
            no_replica_s=_NO_REPLICA_S,
            lost_s=settings.scheduler_timeout_s,
            hung_s=settings.policy_timeout_s,
        )

    async def run(self, order: wire.TrialOrder) -> wire.TrialReport:
        """The outcome, whatever it is, with the time points from T5 on."""
        report = wire.TrialReport(attempt=order.attempt)
        try:
            await self._simulate(order, report)
            report.outcome = wire.ATTEMPT_OUTCOME_SUCCEEDED
        except Exception as error:
            report.outcome, cause = _outcome_of(error)
            report.error = cause[:_MAX_ERROR].encode(errors="replace").decode()
            report.times.finished_us = report.times.finished_us or now_us()
        return report

    async def _simulate(self, order: wire.TrialOrder, report: wire.TrialReport) -> None:
        run_id, number = order.attempt.run_id, order.attempt.trial
        plan, builder = await self._sources.load(order)
        trial = await self._compute(
            lambda: Trial(builder.build(plan[number]), max_instants=self._max_instants)
        )
        report.features.extend(sorted(trial.opening.features))

        def mark(point: int) -> None:
            setattr(report.times, _TIME_POINTS[point], now_us())
            if not report.times.first_event_us:
                self._tell(report)

        replica = await drive_trial(
            self._nc,
            trial,
            name=f"{run_id}/{number}",
            user=order.user,
            mark=mark,
            deadlines=self._deadlines,
        )
        report.times.finished_us, report.scheduler = now_us(), replica
        results, files = await self._compute(lambda: encode(trial, number))
        await keep_trying("store the tables", lambda: self._store(report, results, files))

    async def _compute(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    async def _store(
        self, report: wire.TrialReport, results: wire.TrialResults, files: dict[str, bytes]
    ) -> None:
        subject = new_subject(report.attempt.run_id)
        try:
            for name, data in files.items():
                results.tables[name].CopyFrom(await self._blobs.put(subject, data))
            if results.ByteSize() <= PART_BYTES:
                report.results.CopyFrom(results)
            else:
                stored = await self._blobs.put(subject, results.SerializeToString())
                report.stored_results.CopyFrom(stored)
        except APIError:
            # Or tries at a store that is nearly full would use up what is left of it.
            await self._blobs.discard(subject)
            raise


def encode(trial: Trial, number: int) -> tuple[wire.TrialResults, dict[str, bytes]]:
    result = trial.result(number)
    queues = [message_of(QueueSummary, row) for row in result.queues]
    files = {}
    for name, table in result.tables.items():
        sink = pa.BufferOutputStream()
        write_parquet(table, sink)
        files[name] = sink.getvalue().to_pybytes()
    return wire.TrialResults(summary=message_of(Summary, result.summary), queues=queues), files


def _outcome_of(error: Exception) -> tuple["wire.AttemptOutcome.ValueType", str]:
    match error:
        case Declined():
            # A gateway would see that a replica meets its need, and queue the trial again for ever.
            return wire.ATTEMPT_OUTCOME_FAILED, str(error)
        case NoReplica():
            return wire.ATTEMPT_OUTCOME_NO_REPLICA, str(error)
        case ReplicaLost(handed_back=True):
            return wire.ATTEMPT_OUTCOME_HANDED_BACK, str(error)
        case ReplicaLost():
            return wire.ATTEMPT_OUTCOME_SCHEDULER_LOST, str(error)
        case SchedlabError():
            return wire.ATTEMPT_OUTCOME_FAILED, str(error)
    log.exception("trial raised")
    cause = f"the simulator raised {type(error).__name__}: {describe_error(error)}"
    # Memory, disk or the network may be in a better way next time, or on another replica.
    passing = isinstance(error, MemoryError | OSError | nats.errors.Error)
    return wire.ATTEMPT_OUTCOME_SCHEDULER_LOST if passing else wire.ATTEMPT_OUTCOME_FAILED, cause
