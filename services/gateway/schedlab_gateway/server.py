"""The gateway's parts, put together behind a gRPC port."""

import asyncio
import logging

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from schedlab_common.clock import micros
from schedlab_common.listening import check_certificate, host_and_port
from schedlab_common.scratch import remove_stale_folders
from schedlab_common.service import Service
from schedlab_common.store.attempts import Rules
from schedlab_common.store.pairing import open_stores
from schedlab_common.streams import RUN_CHANGED
from schedlab_common.wire.gateway_pb2_grpc import add_GatewayServicer_to_server
from schedlab_core.errors import SchedlabError
from schedlab_gateway.access import Tokens
from schedlab_gateway.api import Gateway
from schedlab_gateway.auditor import Auditor
from schedlab_gateway.dispatcher import Dispatcher
from schedlab_gateway.interceptor import Interceptor
from schedlab_gateway.reconciler import Reconciler
from schedlab_gateway.settings import GatewaySettings
from schedlab_gateway.sweeper import Sweeper
from schedlab_gateway.watchers import Watchers

log = logging.getLogger(__name__)

_NAME = "schedlab.v1.Gateway"
_STOP_GRACE_S = 3
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second gateway would share the port in silence
    # A client that vanishes in the middle of a watch or an upload is noticed, and may ping us.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.min_ping_interval_without_data_ms", 1_000),
    ("grpc.http2.max_ping_strikes", 0),
]


async def serve(settings: GatewaySettings, service: Service) -> None:
    tokens, credentials = Tokens(settings.tokens_file), _tls_credentials(settings)
    if settings.tokens_file and not (credentials or settings.on_loopback):
        log.warning("tokens will cross the network in the clear; give --tls-cert and --tls-key")
    remove_stale_folders()
    database, nc = await open_stores(settings, service)

    rules = Rules(micros(settings.lease_s), settings.max_attempts)
    dispatcher = Dispatcher(nc, database, rules)
    watchers = Watchers(database, service.stopping)
    reconciler = Reconciler(settings, nc, database, rules)
    sweeper = Sweeper(database, nc, reconciler.reports, settings.abandoned_s)
    auditor = Auditor(database, nc)

    server = grpc.aio.server(interceptors=[Interceptor(tokens, nc)], options=_OPTIONS)
    api = Gateway(settings, nc, database, dispatcher, watchers, auditor)
    add_GatewayServicer_to_server(api, server)
    status = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    names = (_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME)
    reflection.enable_server_reflection(names, server)
    _listen(server, host_and_port(settings.host, settings.port), credentials, "--port")
    if settings.local_port:
        _listen(server, f"127.0.0.1:{settings.local_port}", None, "--local-port")

    async def report_health(problems: list[str]) -> None:
        states = health_pb2.HealthCheckResponse
        for name in ("", _NAME):
            await status.set(name, states.NOT_SERVING if problems else states.SERVING)

    async def follow_health() -> None:
        while True:
            await report_health(await service.problems())
            await asyncio.sleep(1)

    await nc.subscribe(RUN_CHANGED, cb=watchers.on_change)
    await dispatcher.listen()
    await report_health([])
    await server.start()
    try:
        await service.run_until_stopped(
            reconciler.run(),
            sweeper.run(),
            auditor.audit_forever(),
            auditor.scrub_forever(),
            follow_health(),
            tokens.announce(nc),
        )
    finally:
        await server.stop(_STOP_GRACE_S)


def _listen(
    server: grpc.aio.Server, address: str, credentials: grpc.ServerCredentials | None, flag: str
) -> None:
    try:
        if credentials:
            server.add_secure_port(address, credentials)
        else:
            server.add_insecure_port(address)
    except RuntimeError:
        raise SchedlabError(
            f"cannot listen on {address}: in use, or not this machine's; choose another {flag}"
        ) from None


def _tls_credentials(settings: GatewaySettings) -> grpc.ServerCredentials | None:
    if not (settings.tls_cert and settings.tls_key):
        return None
    # gRPC itself would only say that it cannot bind the port.
    check_certificate(settings.tls_cert, settings.tls_key)
    pair = (settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())
    return grpc.ssl_server_credentials([pair])
