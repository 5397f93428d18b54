"""Input files going in, and inputs and tables coming out."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.parquet as pq
from grpc import StatusCode

from schedlab_common.blobs import UPLOADS, Blobs, MissingBlob, new_subject, subjects_of
from schedlab_common.store import inputs, queries
from schedlab_common.store.database import Database
from schedlab_common.store.schema import Loss
from schedlab_common.streams import PART_BYTES
from schedlab_common.wire import gateway_pb2 as wire
from schedlab_common.wire.platform_pb2 import Blob
from schedlab_core.errors import InputError, suggest
from schedlab_core.files.csv_text import csv_bytes
from schedlab_core.results.schema import TABLES
from schedlab_core.results.upgrade import added_columns
from schedlab_gateway.auditor import Auditor
from schedlab_gateway.refusal import Refusal

_CSV_ROWS = 16_384
_FREE_WAIT_S = 5


class Files:
    def __init__(
        self, database: Database, blobs: Blobs, auditor: Auditor, max_upload_mib: int
    ) -> None:
        self._database, self._blobs, self._max_upload_mib = database, blobs, max_upload_mib
        self._auditor = auditor
        self._freeing: set[asyncio.Task[None]] = set()

    async def upload(self, parts: AsyncIterable[wire.UploadInputRequest]) -> Blob:
        subject = new_subject(UPLOADS)
        writer = self._blobs.writer(subject)
        try:
            async for part in parts:
                if writer.size + len(part.data) > self._max_upload_mib * 2**20:
                    raise Refusal(
                        StatusCode.RESOURCE_EXHAUSTED,
                        f"the file is over this gateway's limit of {self._max_upload_mib:,} MiB "
                        "(--max-upload-mib); compress it, or cut a window out of it",
                    )
                await writer.write(part.data)
            blob = await writer.finish()
        except BaseException:
            await self._blobs.discard(subject)
            raise
        kept = await self._database.write(inputs.record_upload, blob)
        if kept.subject != subject:
            if await self._auditor.is_intact(kept):
                await self._database.write(inputs.record_intact, kept)
                await self._blobs.discard(subject)
            else:
                await self._database.write(inputs.record_upload, blob, replace=True)
        return blob

    async def free(self, run_id: str, input_subjects: list[str]) -> None:
        """Removes a deleted run's files. A large run's go on being removed after this returns."""
        task = asyncio.create_task(self._blobs.discard(*input_subjects, subjects_of(run_id)))
        self._freeing.add(task)
        task.add_done_callback(self._freeing.remove)
        await asyncio.wait([task], timeout=_FREE_WAIT_S)

    async def read_input(self, run_id: str, name: str) -> AsyncIterator[bytes]:
        await self._database.read(queries.get_run, run_id)
        blobs = await self._database.read(inputs.inputs_of, run_id)
        if name not in blobs:
            message = f"the run has no input {name[:200]!r}; {suggest(name, blobs)}"
            raise Refusal(StatusCode.NOT_FOUND, message)
        try:
            async for chunk in self._blobs.chunks(blobs[name], f"the input file {name!r}"):
                yield chunk
        except MissingBlob as error:
            await self._auditor.record_damage(blobs[name].subject)
            raise MissingBlob(f"{error}; upload it again") from None

    async def read_table(
        self, request: wire.ReadTableRequest
    ) -> AsyncIterator[wire.ReadTableResponse]:
        name = request.table
        if name not in TABLES:
            raise InputError(f"there is no table {name[:64]!r}; {suggest(name, TABLES)}")
        if request.format not in wire.TableFormat.values():
            raise InputError(f"there is no table format {request.format}")
        tables = await self._database.read(
            queries.find_tables, request.run_id, name, list(request.trials)
        )
        if missing := set(request.trials) - tables.keys():
            message = f"trial {min(missing)} has no tables: there is none, or it has not succeeded"
            raise Refusal(StatusCode.FAILED_PRECONDITION, message)
        is_first = True
        for trial, (blob, loss) in tables.items():
            if request.skip_lost and loss == Loss.GONE:
                yield wire.ReadTableResponse(trial=trial, lost=True)
                continue
            try:
                async for part in await self._parts(request, trial, blob, header=is_first):
                    yield wire.ReadTableResponse(trial=trial, data=part)
                is_first = False
            except MissingBlob as error:
                if not loss:
                    await self._auditor.record_damage(blob.subject, (request.run_id, trial))
                if not request.skip_lost:
                    raise MissingBlob(f"{error}; retry the run to make it again") from None
                yield wire.ReadTableResponse(trial=trial, lost=True)

    async def _parts(
        self, request: wire.ReadTableRequest, trial: int, blob: Blob, header: bool
    ) -> AsyncIterator[bytes]:
        what = f"trial {trial}'s {request.table} table"
        if request.format != wire.TABLE_FORMAT_CSV:
            return self._blobs.chunks(blob, what)
        file = pq.ParquetFile(pa.BufferReader(await self._blobs.get(blob, what)))
        added = await self._added_columns(request.run_id, trial, request.table, file)
        return _as_csv(file, added, header)

    async def _added_columns(
        self, run_id: str, trial: int, name: str, file: pq.ParquetFile
    ) -> dict[str, pa.Array]:
        """Those that an earlier release did not store. One CSV may hold trials of two releases."""
        loop = asyncio.get_running_loop()

        async def fetch(table: str) -> bytes:
            found = await self._database.read(queries.find_tables, run_id, table, [trial])
            return await self._blobs.get(found[trial].blob, f"trial {trial}'s {table} table")

        def read(table: str, columns: Sequence[str]) -> pa.Table:
            if table == name:
                return file.read(columns)
            stored = asyncio.run_coroutine_threadsafe(fetch(table), loop).result()
            return pq.ParquetFile(pa.BufferReader(stored)).read(columns)

        stored, rows = file.schema_arrow.names, file.metadata.num_rows
        return await asyncio.to_thread(added_columns, name, stored, rows, read)


async def _as_csv(
    file: pq.ParquetFile, added: Mapping[str, pa.Array], header: bool
) -> AsyncIterator[bytes]:
    done = 0

    def widened(table: pa.Table) -> pa.Table:
        nonlocal done
        for name, values in added.items():
            table = table.append_column(name, values.slice(done, len(table)))
        done += len(table)
        return table

    if header:
        yield csv_bytes(widened(file.schema_arrow.empty_table()))
    batches = file.iter_batches(_CSV_ROWS, use_threads=False)

    def convert_next() -> bytes:
        batch = next(batches, None)
        return b"" if batch is None else csv_bytes(widened(pa.table(batch)), header=False)

    while text := await asyncio.to_thread(convert_next):
        for start in range(0, len(text), PART_BYTES):
            yield text[start : start + PART_BYTES]
