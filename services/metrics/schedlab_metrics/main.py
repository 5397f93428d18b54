"""schedlab-metrics."""

from typing import Annotated

from pydantic import Field, FilePath

from schedlab_common.service import Service, run_service
from schedlab_common.settings import Port, StoreSettings
from schedlab_common.streams import API_CALLS
from schedlab_common.tokens import ACCESS
from schedlab_common.web import serve_http
from schedlab_metrics.access import Access


class MetricsSettings(StoreSettings):
    """Stores trials' results and stage timings, and serves Prometheus metrics."""

    port: Port = 8231
    """The port of /metrics, /telemetry and /ready."""
    tokens_file: FilePath | None = None
    """The gateways' tokens file. Without it, nobody may read the metrics if they have one."""
    telemetry_speed: Annotated[float, Field(gt=0, le=1e6)] = 60
    """Simulated seconds a second in the replay at /telemetry."""


async def serve(settings: MetricsSettings, service: Service) -> None:
    from schedlab_common.blobs import Blobs
    from schedlab_common.store.pairing import open_stores
    from schedlab_metrics.recorder import Recorder
    from schedlab_metrics.scrape import Scraper
    from schedlab_metrics.telemetry import LatestReplay

    access = Access(settings.tokens_file)
    database, nc = await open_stores(settings, service)
    await nc.subscribe(ACCESS, cb=access.on_gateway)
    scraper = Scraper(nc, database)
    await nc.subscribe(API_CALLS, cb=scraper.api_calls.on_call)
    replay = LatestReplay(database, Blobs(nc), settings.telemetry_speed)
    recorder = Recorder(nc, database)
    routes = {"/metrics": scraper.scrape, "/telemetry": replay.scrape, "/ready": service.readiness}
    async with serve_http(settings.host, settings.port, routes, access.refusal):
        await service.run_until_stopped(recorder.run())
        await recorder.reports.close()


def main() -> None:
    run_service("metrics", MetricsSettings, serve)


if __name__ == "__main__":
    main()
