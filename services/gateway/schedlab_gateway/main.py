"""schedlab-gateway, and schedlab-gateway migrate."""

import logging
import os
import sys

from schedlab_common.service import Service, run_service
from schedlab_common.settings import StoreSettings
from schedlab_gateway.settings import GatewaySettings

log = logging.getLogger("schedlab_gateway")


class MigrateSettings(StoreSettings):
    """Waits for the database, brings its schema up to date, and exits."""


async def _migrate(settings: MigrateSettings, service: Service) -> None:
    from schedlab_common.store.migrate import open_database

    (await open_database(settings, service)).close()
    log.info("the database is up to date")


async def _serve(settings: GatewaySettings, service: Service) -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # gRPC's own lines are not JSON.
    from schedlab_gateway.server import serve

    await serve(settings, service)


def main() -> None:
    if sys.argv[1:2] == ["migrate"]:
        run_service("gateway", MigrateSettings, _migrate, sys.argv[2:])
    run_service("gateway", GatewaySettings, _serve)


if __name__ == "__main__":
    main()
