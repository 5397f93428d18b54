"""What GetPlatform answers."""

from collections.abc import Iterator, Sequence

import numpy as np
from nats.aio.client import Client

from schedlab_common.stages import STAGES, stage_seconds
from schedlab_common.store.database import Database
from schedlab_common.store.observations import latest_time_points, read_backlog
from schedlab_common.store.schema import AnyRow
from schedlab_common.streams import count_simulators
from schedlab_common.wire.gateway_pb2 import GetPlatformResponse, StageTime
from schedlab_gateway.hosted import ROLL_CALL_S, check_heard

_TIMED_TRIALS = 1000


async def overview(nc: Client, database: Database) -> GetPlatformResponse:
    simulators = await count_simulators(nc, ROLL_CALL_S)
    await check_heard(nc)
    points = await database.read(latest_time_points, _TIMED_TRIALS)
    return GetPlatformResponse(
        backlog=await database.read(read_backlog),
        simulators=simulators,
        timed_trials=len(points),
        stages=_stage_times(points),
    )


def _stage_times(points: Sequence[AnyRow]) -> Iterator[StageTime]:
    by_stage = zip(*map(stage_seconds, points), strict=True)
    for stage, column in zip(STAGES, by_stage, strict=False):  # no column without a trial
        if seconds := [each for each in column if each is not None]:
            median, p95 = np.percentile(seconds, [50, 95])
            yield StageTime(stage=stage, mean_s=float(np.mean(seconds)), median_s=median, p95_s=p95)
