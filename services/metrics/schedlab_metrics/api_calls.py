"""The gateways' call durations, as a summary with quantiles, which prometheus-client's lacks."""

import math
import time
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field

from google.protobuf.message import DecodeError
from nats.aio.msg import Msg
from prometheus_client import Metric

from schedlab_common.wire.platform_pb2 import ApiCall

_NAME = "pf_metric_api_duration_millisecond"
_QUANTILES = (0.5, 0.9, 0.99, 1)
_WINDOW_S, _WINDOW_CALLS = 600, 1000
"""Quantiles are exact, over the latest calls. The count and the sum are since start-up."""


@dataclass
class _Series:
    count: int = 0
    total_ms: float = 0
    latest: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=_WINDOW_CALLS))


class ApiCalls:
    def __init__(self) -> None:
        self._series: defaultdict[tuple[str, str], _Series] = defaultdict(_Series)

    async def on_call(self, message: Msg) -> None:
        with suppress(DecodeError):
            self.add(ApiCall.FromString(message.data))

    def add(self, call: ApiCall) -> None:
        series, duration_ms = self._series[call.name, call.code], call.duration_us / 1000
        series.count += 1
        series.total_ms += duration_ms
        series.latest.append((time.monotonic(), duration_ms))

    def family(self) -> Metric:
        family = Metric(_NAME, "Milliseconds that calls to the gateway took.", "summary")
        since = time.monotonic() - _WINDOW_S
        for (name, code), series in self._series.items():
            labels = {"apiName": name, "method": "POST", "code": code}  # as gRPC is on HTTP/2
            ordered = sorted(duration_ms for when, duration_ms in series.latest if when >= since)
            for quantile in _QUANTILES:
                value = ordered[math.ceil(quantile * len(ordered)) - 1] if ordered else math.nan
                family.add_sample(_NAME, {**labels, "quantile": str(quantile)}, value)
            family.add_sample(f"{_NAME}_sum", labels, series.total_ms)
            family.add_sample(f"{_NAME}_count", labels, series.count)
        return family
