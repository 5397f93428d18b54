"""/telemetry: the simulated cluster of the latest trial that has `telemetry` set."""

import asyncio
import logging
from collections.abc import Callable

from schedlab_common.blobs import Blobs, MissingBlob
from schedlab_common.bus import BUS_ERRORS
from schedlab_common.logs import describe_error
from schedlab_common.store.database import Database
from schedlab_common.store.observations import latest_with_telemetry
from schedlab_common.store.queries import table_blobs
from schedlab_common.store.schema import AnyRow

log = logging.getLogger(__name__)

_LOOK_UP_S = 2
_MAX_DEVICES = 10_000
"""GPUs and nodes. A replay must not run the service that stores all results out of memory."""
_MAX_TASKS, _MAX_ROWS = 200_000, 1_000_000
_TOO_LARGE = b"# The latest trial is too large to replay here; use `schedlab telemetry serve`.\n"
_LOST = b"# NATS has lost the latest trial's tables; `schedlab runs retry` makes them again.\n"


class LatestReplay:
    """Loads a trial only when scraped, so that it costs nothing where nobody looks."""

    def __init__(self, database: Database, blobs: Blobs, speed: float) -> None:
        self._database, self._blobs, self._speed = database, blobs, speed
        self._subject: str | None = None
        self._render: Callable[[], bytes] | None = None
        self._loading = asyncio.Lock()

    async def scrape(self) -> tuple[int, bytes]:
        async with self._loading:
            try:
                await self._follow_latest()
            except MissingBlob:
                self._subject, self._render = None, lambda: _LOST
            except BUS_ERRORS as error:
                log.warning("cannot load the latest trial: %s", describe_error(error))
        return 200, await asyncio.to_thread(self._render) if self._render else b""

    async def _follow_latest(self) -> None:
        async with asyncio.timeout(_LOOK_UP_S):
            trial = await self._database.read(latest_with_telemetry)
        if trial is None:
            self._subject = self._render = None
        elif (
            trial.summary["gpus"] + trial.summary["nodes"] > _MAX_DEVICES
            or trial.summary["tasks"] > _MAX_TASKS
        ):
            self._subject, self._render = None, lambda: _TOO_LARGE
        elif trial.tables_subject != self._subject:
            files = {
                name: await self._blobs.get(blob, f"its {name} table")
                for name, blob in table_blobs(trial).items()
            }
            self._render = await asyncio.to_thread(self._replay, trial, files)
            self._subject = trial.tables_subject
            log.info("replaying", extra={"run": trial.run_id, "trial": trial.trial})

    def _replay(self, trial: AnyRow, files: dict[str, bytes]) -> Callable[[], bytes]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        from schedlab_core.experiment.plan import read_plan
        from schedlab_core.results.upgrade import upgrade_table
        from schedlab_core.telemetry.replay import Replay

        opened = {name: pq.ParquetFile(pa.BufferReader(data)) for name, data in files.items()}
        if any(file.metadata.num_rows > _MAX_ROWS for file in opened.values()):
            return lambda: _TOO_LARGE
        spec = read_plan(trial.experiment)[trial.trial]
        stored = {name: file.read() for name, file in opened.items()}
        tables = {
            name: upgrade_table(name, table, lambda other, columns: stored[other].select(columns))
            for name, table in stored.items()
        }
        return Replay(tables, spec.experiment, spec.seed, speed=self._speed).render
