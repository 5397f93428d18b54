"""Parsed experiments and input files, shared by the trials that need them."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import pyarrow as pa

from schedlab_common import input_files
from schedlab_common.blobs import Blobs
from schedlab_common.retry import keep_trying
from schedlab_common.wire.platform_pb2 import Blob
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import Plan, read_plan

_IDLE_SETS = 2
"""Sets of files that are kept while no trial uses them."""
_IDLE_S = 30
_PLANS_KEPT, _POINTS_KEPT = 32, 15_000
"""A sweep point takes some 10 KiB."""


class _FileSet:
    def __init__(self) -> None:
        self.folder = input_files.new_folder()
        self.builder: InputBuilder | None = None
        self.loading = asyncio.Lock()
        self.users = 0
        self.last_used = 0.0


class Sources:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._sets: dict[frozenset[tuple[str, str]], _FileSet] = {}
        self._plans: dict[str, Plan] = {}
        """The last used comes last."""
        self._parsing = asyncio.Lock()

    async def plan(self, experiment_yaml: str) -> Plan:
        async with self._parsing:  # So that a run's first trials do not each parse it.
            plans = self._plans
            plan = plans.pop(experiment_yaml, None)
            plan = plan or await asyncio.to_thread(read_plan, experiment_yaml)
            while plans and (
                len(plans) >= _PLANS_KEPT
                or sum(len(each.points) for each in plans.values()) > _POINTS_KEPT
            ):
                del plans[next(iter(plans))]
            plans[experiment_yaml] = plan
            return plan

    @asynccontextmanager
    async def builder(self, inputs: Mapping[str, Blob]) -> AsyncIterator[InputBuilder]:
        key = frozenset((name, blob.sha256) for name, blob in inputs.items())
        files = self._sets[key] = self._sets.get(key) or _FileSet()
        files.users += 1
        try:
            async with files.loading:
                if files.builder is None:
                    paths = await keep_trying(
                        "fetch the inputs",
                        lambda: input_files.download(self._blobs, inputs, files.folder.name),
                    )
                    files.builder = InputBuilder(paths)
            yield files.builder
        finally:
            files.users -= 1
            files.last_used = time.monotonic()
            self.forget(keep=_IDLE_SETS)

    async def forget_idle(self) -> None:
        while True:
            await asyncio.sleep(_IDLE_S)
            self.forget(keep=_IDLE_SETS)
            pa.default_memory_pool().release_unused()

    def forget(self, keep: int) -> None:
        idle = [key for key, files in self._sets.items() if not files.users]
        idle.sort(key=lambda key: -self._sets[key].last_used)
        for rank, key in enumerate(idle):
            if rank >= keep or time.monotonic() - self._sets[key].last_used > _IDLE_S:
                self._sets.pop(key).folder.cleanup()
