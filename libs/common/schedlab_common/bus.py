"""The connection to NATS: with credentials and TLS, and tried for ever."""

import logging
import random
import ssl
from collections.abc import Awaitable, Callable

import nats.errors
from nats.aio.client import Client

from schedlab_common.logs import describe_error
from schedlab_common.settings import ServiceSettings
from schedlab_core.errors import InputError

log = logging.getLogger(__name__)

BUS_ERRORS = (nats.errors.Error, TimeoutError, ConnectionError)
"""What a call raises while NATS is away or slow."""


class _Client(Client):
    async def _attempt_reconnect(self) -> None:
        # nats-py first waits until the old server has taken what is still unsent, which one that is
        # frozen or unplugged never does.
        if writer := getattr(self._transport, "_io_writer", None):
            writer.transport.abort()
        # And the server that failed is tried last.
        self._server_pool.sort(key=lambda server: server is self._current_server)
        await super()._attempt_reconnect()


async def connect(
    settings: ServiceSettings, name: str, on_close: Callable[[], Awaitable[None]] | None = None
) -> Client:
    """Waits until NATS accepts us. The connection then mends itself, however long that takes.

    It leaves a server that is silent for about 4 s, which is well within a lease.
    It closes only when the server throws us out, say because our password was withdrawn.
    """
    connection = _Client()
    servers = [url.strip() for url in settings.nats_url.split(",")]
    tls = _tls_context(settings, any(url.startswith("tls://") for url in servers))
    last_error = ""

    async def on_error(error: Exception) -> None:
        nonlocal last_error
        if (cause := describe_error(error)) != last_error:
            log.warning("NATS: %s", cause)
        last_error = cause

    async def on_reconnect() -> None:
        nonlocal last_error
        last_error = ""
        log.info("NATS is back")

    password, token = settings.nats_password, settings.nats_token
    try:
        await connection.connect(
            random.sample(servers, len(servers)),
            dont_randomize=True,
            name=name,
            user=settings.nats_user,
            password=password.get_secret_value() if password else None,
            token=token.get_secret_value() if token else None,
            tls=tls,
            max_reconnect_attempts=-1,
            reconnect_time_wait=0.2,  # type: ignore[arg-type]
            ping_interval=1,
            max_outstanding_pings=3,
            error_cb=on_error,
            reconnected_cb=on_reconnect,
            closed_cb=on_close,
        )
    except (nats.errors.Error, ValueError):
        raise InputError("--nats-url: cannot read it; write nats://HOST:PORT") from None
    return connection


def _tls_context(settings: ServiceSettings, asked: bool) -> ssl.SSLContext | None:
    if not (asked or settings.nats_ca or settings.nats_cert):
        return None
    try:
        context = ssl.create_default_context(cafile=settings.nats_ca)
        if settings.nats_cert:
            context.load_cert_chain(settings.nats_cert, settings.nats_key)
    except OSError as error:
        raise InputError(
            f"--nats-ca, --nats-cert or --nats-key is no PEM file of its kind: {error}"
        ) from None
    return context
