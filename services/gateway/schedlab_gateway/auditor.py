"""Finds the inputs and tables that NATS has lost or has back, and records that in the database."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import NamedTuple

from nats.aio.client import Client

from schedlab_common.blobs import SHARDS, Blobs, MissingBlob, subjects_of
from schedlab_common.bus import BUS_ERRORS
from schedlab_common.logs import describe_error
from schedlab_common.retry import keep_trying
from schedlab_common.store import losses
from schedlab_common.store.database import Database
from schedlab_common.store.losses import Kept, chunks_in
from schedlab_common.store.pairing import check_pair
from schedlab_common.store.schema import Loss
from schedlab_common.streams import BLOBS
from schedlab_common.wire.platform_pb2 import Blob

log = logging.getLogger(__name__)

_POLL_S = 0.5
_LOOK_S = 2
_CATCH_UP_S = 5
_REST = 50
"""An audit that is not urgent waits for this many times the CPU time of the one before."""
_SCRUB_PAUSE_S = 20
_SCRUB_FILES_A_SECOND, _SCRUB_BYTES_A_SECOND = 20, 2**20
_READS_AT_ONCE = 8
_ROWS_A_WRITE = 1000

Finding = tuple[Kept, Loss | None]


class _Look(NamedTuple):
    """The stream from outside. It is only ever a hint that an audit is due."""

    life: tuple[int, object]
    """Changes when we connect again, and when the stream is made again."""
    last_sequence: int
    removed: int


class Auditor:
    """Every gateway runs one.

    An *audit* compares the chunks that NATS lists with those that the database expects. It follows
    whatever may have taken chunks away. A *scrub* slowly reads every file, for damage that only a
    hash shows. Both conclude only from answers: while NATS gives none, the record stays as it is.
    """

    def __init__(self, database: Database, nc: Client) -> None:
        self._database, self._nc = database, nc
        self._js, self._blobs = nc.jetstream(), Blobs(nc)
        self._seen: _Look | None = None
        self._rested_at = 0.0
        self._logged = {"lost_trials": 0, "lost_inputs": 0}
        self._awaited: tuple[int, float] | None = None
        """The connection whose first audit is awaited, and until when."""

    async def audit_forever(self) -> None:
        while True:
            try:
                # A question that is asked with no connection would hold us up until its deadline.
                if self._nc.is_connected:
                    await self._audit_if_due()
            except BUS_ERRORS as error:
                log.debug("cannot look for lost files: %s", describe_error(error))
            await asyncio.sleep(_POLL_S)

    async def scrub_forever(self) -> None:
        while True:
            await asyncio.sleep(_SCRUB_PAUSE_S)
            async for page in self._pages():
                for kept in page:
                    await keep_trying("check a file", partial(self._read_all, [kept]))
                    size = sum(size for _, size, _ in kept.places)
                    files_s = len(kept.places) / _SCRUB_FILES_A_SECOND
                    await asyncio.sleep(max(files_s, size / _SCRUB_BYTES_A_SECOND))

    async def catch_up(self) -> None:
        """Waits a little for the first audit of a NATS that has just come back."""
        connection = self._nc.stats["reconnects"]
        if self._awaited is None or self._awaited[0] != connection:
            self._awaited = connection, time.monotonic() + _CATCH_UP_S
        while self._nc.is_connected and time.monotonic() < self._awaited[1]:
            if self._seen and self._seen.life[0] >= connection:
                return
            await asyncio.sleep(0.02)

    async def check_inputs(self, run_id: str) -> None:
        """Reads a run's input files, and records which are lost."""
        await self._read_all(await self._database.read(losses.kept_inputs, run_id))

    async def check_tables(self, run_id: str) -> None:
        """Reads a run's tables, and records which are lost."""
        tables = await self._database.read(losses.tables_of, run_id)
        held = await self._blobs.chunk_counts(subjects_of(run_id)) if tables else {}
        await self._record([(kept, Loss.GONE) for kept in tables if kept.subject not in held])
        await self._read_all([kept for kept in tables if kept.subject in held])

    async def is_intact(self, blob: Blob) -> bool:
        try:
            async for _ in self._blobs.chunks(blob, "a file"):
                pass
        except MissingBlob:
            return False
        return True

    async def record_damage(self, subject: str, trial: tuple[str, int] | None = None) -> None:
        """For a reader that met a loss which was not known."""
        await self._record([(Kept(trial, subject, (), None), Loss.DAMAGED)])

    async def _audit_if_due(self) -> None:
        connection, now = self._nc.stats["reconnects"], time.monotonic()
        async with asyncio.timeout(_LOOK_S):
            info = await self._js.stream_info(BLOBS)
        state, seen = info.state, self._seen
        look = _Look((connection, info.created), state.last_seq, state.last_seq - state.messages)
        is_urgent = not seen or look.life != seen.life or look.last_sequence < seen.last_sequence
        # Deleting a run removes chunks too, so that alone is no cause for haste.
        if is_urgent or (seen and look.removed != seen.removed and now > self._rested_at):
            began = time.process_time()
            await self._audit()
            self._seen = look
            self._rested_at = time.monotonic() + _REST * (time.process_time() - began)
        elif seen:
            self._seen = look._replace(removed=seen.removed)

    async def _audit(self) -> None:
        await check_pair(self._database, self._js)
        # The database first: a file is stored before the row that names it.
        expected = [
            (
                kept if kept.loss == Loss.DAMAGED else kept._replace(places=()),  # to save memory
                sum(chunks_in(size) for _, size, _ in kept.places),
            )
            async for page in self._pages()
            for kept in page
        ]
        held: dict[str, int] = {}
        for shard in SHARDS:
            held |= await self._blobs.subjects(shard)
        findings: list[Finding] = []
        doubtful = []
        for kept, chunks in expected:
            if (count := held.get(kept.subject, 0)) < chunks:
                findings.append((kept, Loss.DAMAGED if count else Loss.GONE))
            elif kept.loss == Loss.DAMAGED:
                doubtful.append(kept)
            elif kept.loss:
                findings.append((kept, None))
        await self._record(findings)
        await self._read_all(doubtful)

    async def _pages(self) -> AsyncIterator[list[Kept]]:
        read = self._database.read
        yield await keep_trying("list the inputs", lambda: read(losses.kept_inputs))
        after = ("", 0)
        while page := await keep_trying(
            "list the tables", partial(read, losses.kept_tables, after)
        ):
            after = page[-1].trial or after
            yield page

    async def _read_all(self, files: Sequence[Kept]) -> None:
        findings: list[Finding] = []
        for first in range(0, len(files), _READS_AT_ONCE):
            findings += await asyncio.gather(
                *map(self._read, files[first : first + _READS_AT_ONCE])
            )
        await self._record(findings)

    async def _read(self, kept: Kept) -> Finding:
        for blob in kept.blobs():
            if not await self.is_intact(blob):
                return kept, kept.loss or Loss.DAMAGED
        return kept, None

    async def _record(self, findings: Sequence[Finding]) -> None:
        news = [(kept, loss) for kept, loss in findings if loss != kept.loss]
        for first in range(0, len(news), _ROWS_A_WRITE):
            await self._database.write(losses.record_losses, news[first : first + _ROWS_A_WRITE])
        if news:
            await self._log_losses()

    async def _log_losses(self) -> None:
        """From the record, since a finding may be of a run that was deleted meanwhile."""
        counts = await self._database.read(losses.count_losses)
        if counts != self._logged:
            level = logging.WARNING if any(counts.values()) else logging.INFO
            log.log(level, "files that NATS has lost", extra=counts)
        self._logged = counts
