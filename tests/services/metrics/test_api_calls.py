import math
import random
import time

from schedlab_common.wire.platform_pb2 import ApiCall
from schedlab_metrics.api_calls import ApiCalls


def values(calls):
    samples = calls.family().samples
    return {
        each.labels.get("quantile", each.name.rpartition("_")[2]): each.value for each in samples
    }


def test_quantiles_are_exact_and_age_out_while_the_count_stays(monkeypatch):
    calls = ApiCalls()
    for ms in random.Random(1).sample(range(1, 101), 100):
        calls.add(ApiCall(name="GetRun", code="OK", duration_us=ms * 1000))
    assert values(calls) == {"0.5": 50, "0.9": 90, "0.99": 99, "1": 100, "sum": 5050, "count": 100}

    later = time.monotonic() + 601
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert math.isnan(values(calls)["1"])
    assert values(calls)["count"] == 100
