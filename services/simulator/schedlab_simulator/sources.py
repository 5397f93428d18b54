"""Parsed experiments and input files, kept for a process's next trials."""

import asyncio
from collections.abc import Mapping
from tempfile import TemporaryDirectory

from schedlab_common import input_files, scratch
from schedlab_common.blobs import Blobs
from schedlab_common.retry import keep_trying
from schedlab_common.wire.platform_pb2 import Blob, TrialOrder
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import Plan, read_plan

_SETS_KEPT = 2
_PLANS_KEPT, _POINTS_KEPT = 32, 5_000
"""A sweep point takes some 10 KiB."""


class Sources:
    """In both dicts the last used comes last. The trials in flight are all of one run."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._plans: dict[str, Plan] = {}
        self._sets: dict[object, tuple[InputBuilder, TemporaryDirectory[str]]] = {}
        self._loading = asyncio.Lock()

    async def load(self, order: TrialOrder) -> tuple[Plan, InputBuilder]:
        async with self._loading:  # so that a run's first trials do not each do it
            return await self._plan(order.experiment_yaml), await self._builder(order.inputs)

    async def _plan(self, experiment_yaml: str) -> Plan:
        plans = self._plans
        plan = plans.pop(experiment_yaml, None)
        plan = plan or await asyncio.to_thread(read_plan, experiment_yaml)
        while (
            len(plans) >= _PLANS_KEPT
            or sum(len(each.points) for each in plans.values()) > _POINTS_KEPT
        ):
            del plans[next(iter(plans))]
        plans[experiment_yaml] = plan
        return plan

    async def _builder(self, inputs: Mapping[str, Blob]) -> InputBuilder:
        key = frozenset((name, blob.sha256) for name, blob in inputs.items())
        kept = self._sets.pop(key, None)
        while len(self._sets) >= _SETS_KEPT:
            self._sets.pop(next(iter(self._sets)))[1].cleanup()
        self._sets[key] = kept = kept or await self._download(inputs)
        return kept[0]

    async def _download(
        self, inputs: Mapping[str, Blob]
    ) -> tuple[InputBuilder, TemporaryDirectory[str]]:
        folder = scratch.new_folder()
        try:
            paths = await keep_trying(
                "fetch the inputs", lambda: input_files.download(self._blobs, inputs, folder.name)
            )
        except BaseException:
            folder.cleanup()
            raise
        return InputBuilder(paths), folder
