"""Moves simulators' reports from their queue into the database."""

import logging

from google.protobuf.message import DecodeError
from nats.aio.client import Client
from sqlalchemy.exc import StatementError

from schedlab_common.blobs import Blobs, MissingBlob
from schedlab_common.logs import describe_error, log_context
from schedlab_common.retry import keep_trying
from schedlab_common.store.database import Database
from schedlab_common.store.losses import chunks_in
from schedlab_common.store.outcomes import record_report
from schedlab_common.streams import REPORTS, RUN_CHANGED, QueueReader, acknowledge, announce
from schedlab_common.wire.platform_pb2 import ATTEMPT_OUTCOME_HANDED_BACK, TrialReport

log = logging.getLogger(__name__)


class Recorder:
    def __init__(self, nc: Client, database: Database) -> None:
        self._nc, self._database, self._blobs = nc, database, Blobs(nc)
        self.reports = QueueReader(nc.jetstream(), REPORTS)

    async def run(self) -> None:
        while True:
            message = await self.reports.next()
            try:
                await self._record(TrialReport.FromString(message.data))
            except (DecodeError, MissingBlob, StatementError) as error:
                # It must not block the queue. Its lease will run out, and the trial start over.
                log.error("dropped a report: %s", describe_error(error))
            await acknowledge(message)

    async def _record(self, report: TrialReport) -> None:
        with log_context(run=report.attempt.run_id, trial=report.attempt.trial):
            unwanted = await keep_trying("store a report", lambda: self._store(report))
            log.debug("report stored")
        await announce(self._nc, RUN_CHANGED, report.attempt.run_id.encode())
        if unwanted:
            await self._blobs.discard(unwanted)

    async def _store(self, report: TrialReport) -> str | None:
        if report.HasField("stored_results"):
            encoded = await self._blobs.get(report.stored_results, "the trial's results")
            report.results.MergeFromString(encoded)
        if not await self._has_its_tables(report):
            log.warning("a report's tables are no longer in NATS")
            report.outcome = ATTEMPT_OUTCOME_HANDED_BACK
        return await self._database.write(record_report, report)

    async def _has_its_tables(self, report: TrialReport) -> bool:
        """NATS may have lost them since they were stored, and after a gateway last looked."""
        if not (tables := list(report.results.tables.values())):
            return True
        held = await self._blobs.chunk_counts(tables[0].subject)
        return sum(held.values()) >= sum(chunks_in(blob.size_bytes) for blob in tables)
