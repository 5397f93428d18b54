"""schedlab-gateway, and its commands migrate and copy-files."""

import asyncio
import logging
import os
import sys

from schedlab_common import bus
from schedlab_common.service import Service, run_service
from schedlab_common.settings import StoreSettings, StreamSettings
from schedlab_core.errors import SchedlabError
from schedlab_gateway.settings import GatewaySettings

log = logging.getLogger("schedlab_gateway")


class MigrateSettings(StoreSettings):
    """Waits for the database, brings its schema up to date, and exits."""


async def _migrate(settings: MigrateSettings, service: Service) -> None:
    from schedlab_common.store.migrate import open_database

    (await open_database(settings, service)).close()
    log.info("the database is up to date")


class CopySettings(StreamSettings):
    """Copies the inputs and tables of another NATS into --nats-url, and exits. Stop the services
    first. Both take the same credentials."""

    from_url: str
    """The NATS that holds them now."""


async def _copy_files(settings: CopySettings, service: Service) -> None:
    from schedlab_gateway.copy_files import copy_files

    source = settings.model_copy(update={"nats_url": settings.from_url})
    try:
        async with await bus.connect(source, service.replica) as old:
            await copy_files(old, await service.connect(), settings.nats_replicas)
    except asyncio.CancelledError:
        raise SchedlabError("stopped before the copy was whole; run it again") from None


async def _serve(settings: GatewaySettings, service: Service) -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # gRPC's own lines are not JSON.
    from schedlab_gateway.server import serve

    await serve(settings, service)


def main() -> None:
    if sys.argv[1:2] == ["migrate"]:
        run_service("gateway", MigrateSettings, _migrate, sys.argv[2:])
    if sys.argv[1:2] == ["copy-files"]:
        run_service("gateway", CopySettings, _copy_files, sys.argv[2:])
    run_service("gateway", GatewaySettings, _serve)


if __name__ == "__main__":
    main()
