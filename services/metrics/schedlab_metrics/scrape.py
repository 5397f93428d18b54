"""/metrics. All but the call durations is read afresh, so it agrees with the database, survives a
restart, and takes no memory between scrapes."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import product

from nats.aio.client import Client
from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from schedlab_common.bus import BUS_ERRORS
from schedlab_common.clock import micros, now_us
from schedlab_common.protocol.replicas import Replica, live_replicas
from schedlab_common.store.database import Database
from schedlab_common.store.observations import Observations, observe
from schedlab_common.streams import BLOBS, count_simulators
from schedlab_core.policies.registry import BUILT_IN
from schedlab_core.scheduling.registry import BUILT_IN_SCHEDULERS
from schedlab_core.settings.trial import BASIC
from schedlab_metrics.api_calls import ApiCalls
from schedlab_metrics.stages import render_stages

_RECENT_S, _RECENT_ROWS = 3600, 10_000
_DATABASE_TIMEOUT_S, _NATS_TIMEOUT_S, _ROLL_CALL_S = 3, 0.7, 0.25
_OUTCOMES = ("succeeded", "failed", "cancelled")
_RETRY_CAUSES = (
    "simulator_lost",
    "scheduler_lost",
    "handed_back",
    "no_replica",
    "order_lost",
    "requested",
)


class _Families(Collector):
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


class Scraper:
    def __init__(self, nc: Client, database: Database) -> None:
        self.api_calls = ApiCalls()
        self._nc, self._js, self._database = nc, nc.jetstream(), database

    async def scrape(self) -> tuple[int, bytes]:
        """A dependency that is away takes its own series with it, and no others."""
        (stored, stages), live = await asyncio.gather(self._from_database(), self._from_nats())
        up = {"database": bool(stored), "nats": bool(live)}
        reached = _gauges("dependency_up", "Whether it answered this scrape.", "dependency", up)
        families = _Families([reached, self.api_calls.family(), *stored, *live])
        return 200, generate_latest(families) + stages

    async def _from_database(self) -> tuple[list[Metric], bytes]:
        try:
            async with asyncio.timeout(_DATABASE_TIMEOUT_S):
                since_us = now_us() - micros(_RECENT_S)
                seen = await self._database.read(observe, since_us, _RECENT_ROWS)
        except BUS_ERRORS:
            return [], b""
        stages = await asyncio.to_thread(render_stages, seen.runs, seen.trials)
        return list(_stored_families(seen)), stages

    async def _from_nats(self) -> list[Metric]:
        if not self._nc.is_connected:
            return []
        try:
            async with asyncio.timeout(_NATS_TIMEOUT_S):
                stored = (await self._js.stream_info(BLOBS)).state.bytes
            replicas, simulators = await asyncio.gather(
                live_replicas(self._nc, _ROLL_CALL_S), count_simulators(self._nc, _ROLL_CALL_S)
            )
        except BUS_ERRORS:
            return []
        return [
            *_replica_families(replicas),
            _gauge("simulator_replicas", "Live simulator replicas.", simulators),
            _gauge("stored_bytes", "Inputs and result tables that NATS holds.", stored),
        ]


def _replica_families(replicas: Iterable[Replica]) -> Iterator[Metric]:
    pairs = Counter(dict.fromkeys(product(BUILT_IN_SCHEDULERS, BUILT_IN), 0))
    for replica in replicas:
        pairs.update(product(replica.schedulers, replica.policies))
    of_basic = {policy: count for (name, policy), count in pairs.items() if name == BASIC}
    yield _gauges("scheduler_replicas", "Live replicas of basic.", "policy", of_basic)
    meaning = "Live replicas that host a scheduler with a policy."
    family = GaugeMetricFamily("schedlab_hosting_replicas", meaning, labels=["scheduler", "policy"])
    for pair, count in pairs.items():
        family.add_metric(pair, count)
    yield family


def _stored_families(seen: Observations) -> Iterator[Metric]:
    backlog = seen.backlog
    by_state = {"waiting": backlog.parked, "queued": backlog.queued, "running": backlog.running}
    yield _gauges("backlog_trials", "Unfinished trials.", "state", by_state)
    yield _gauge("parked_trials", "Trials that no scheduler replica can serve.", backlog.parked)
    yield _gauge("lost_trials", "Trials whose tables NATS has lost.", seen.losses["lost_trials"])
    yield _gauge("lost_inputs", "Runs' input files that NATS has lost.", seen.losses["lost_inputs"])
    yield _gauge("backlog_runs", "Unfinished runs.", backlog.runs)
    age_s = backlog.oldest_run_age_s
    yield _gauge("oldest_run_age_seconds", "The age of the oldest unfinished run.", age_s)
    for name, meaning, label, values in (
        ("runs", "Runs that have ended.", "outcome", _OUTCOMES),
        ("trials", "Trials that have ended.", "outcome", _OUTCOMES),
        ("retries", "Times that a trial went back to wait.", "cause", _RETRY_CAUSES),
    ):
        family = CounterMetricFamily(f"schedlab_{name}", meaning, labels=[label])
        for value in values:
            family.add_metric([value], seen.totals.get(f"{name}.{value}", 0))
        yield family


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"schedlab_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"schedlab_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
