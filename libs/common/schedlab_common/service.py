"""What every service's `main` does: settings, logs, signals, NATS, readiness and exit status."""

import asyncio
import logging
import os
import secrets
import signal
import socket
import sys
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any, NoReturn, TypeVar

from nats.aio.client import Client

from schedlab_common import bus
from schedlab_common.logs import configure_logs, describe_error, redact
from schedlab_common.settings import ServiceSettings, read_settings
from schedlab_core.errors import InputError, SchedlabError

log = logging.getLogger(__name__)

S = TypeVar("S", bound=ServiceSettings)
_CHECK_TIMEOUT_S = 2


class Service:
    """A running replica."""

    def __init__(self, name: str, settings: ServiceSettings) -> None:
        self.replica = f"{name}-{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        """Its name, which no other replica has or had."""
        self.stopping = asyncio.Event()
        """Set on SIGTERM or SIGINT."""
        self.checks: dict[str, Callable[[], Awaitable[object]]] = {}
        """Dependencies by name. It is ready while no check raises."""
        self.closers: list[Callable[[], None]] = []
        """Called in a thread as it ends, however it ends."""
        self.started = False
        self.awaited = ""
        """The dependency that start-up is waiting for."""
        self._settings = settings
        self._connection: Client | None = None
        self._thrown_out = asyncio.Event()

    async def connect(self) -> Client:
        """Waits for NATS, which readiness then depends on."""

        async def on_close() -> None:
            self._thrown_out.set()

        self.awaited = "NATS"
        self._connection = connection = await bus.connect(self._settings, self.replica, on_close)
        self._thrown_out.clear()  # Failed first tries count as closings too.

        async def check() -> None:
            if not connection.is_connected:
                raise ConnectionError("not connected")
            await connection.flush()

        self.checks["nats"] = check
        return connection

    async def run_until_stopped(self, *loops: Coroutine[Any, Any, None]) -> None:
        """Ends start-up, and runs endless coroutines until a signal comes or one of them raises."""
        self.started = True
        log.info("ready", extra={"replica": self.replica})
        tasks: list[asyncio.Task[Any]] = [asyncio.create_task(loop) for loop in loops]
        tasks += [asyncio.create_task(event.wait()) for event in (self.stopping, self._thrown_out)]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
            if self._connection and self._thrown_out.is_set():
                raise SchedlabError(f"NATS closed the connection: {self._connection.last_error}")
        finally:
            await cancel_all(tasks)

    async def problems(self) -> list[str]:
        """Why it is not ready."""
        if self.stopping.is_set():
            return ["stopping"]
        if not self.started:
            return [f"starting: waiting for {self.awaited}" if self.awaited else "starting"]
        found = await asyncio.gather(*(self._problem(name) for name in self.checks))
        return [problem for problem in found if problem]

    async def readiness(self) -> tuple[int, bytes]:
        problems = await self.problems()
        return (503, "\n".join([*problems, ""]).encode()) if problems else (200, b"ready\n")

    async def _problem(self, name: str) -> str | None:
        try:
            await asyncio.wait_for(self.checks[name](), _CHECK_TIMEOUT_S)
        except Exception as error:
            return f"{name}: {describe_error(error)}"
        return None

    async def close(self) -> None:
        if self._connection:
            with suppress(Exception):
                await asyncio.wait_for(self._connection.close(), _CHECK_TIMEOUT_S)
        for close in self.closers:
            with suppress(Exception):
                await asyncio.wait_for(asyncio.to_thread(close), _CHECK_TIMEOUT_S)


async def cancel_all(tasks: Sequence[asyncio.Task[Any]]) -> None:
    # Again and again, because nats-py and wait_for may swallow a cancellation.
    while unfinished := [task for task in tasks if not task.done()]:
        for task in unfinished:
            task.cancel()
        await asyncio.wait(unfinished, timeout=2)


def run_service(
    name: str,
    kind: type[S],
    serve: Callable[[S, Service], Coroutine[Any, Any, None]],
    arguments: Sequence[str] | None = None,
) -> NoReturn:
    """Runs `serve` and exits: 0 when it returns, 2 on bad settings, and 1 on any other error.

    A signal during start-up cancels `serve`. After that, `serve` winds up by itself.
    """
    # Arrow's own allocator keeps what it frees, and a service lives for long.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    status = 0
    try:
        settings = read_settings(kind, f"schedlab-{name}", arguments)
        configure_logs(name, settings.log_level)
        asyncio.Runner(loop_factory=new_loop).run(_supervise(name, settings, serve))
    except SchedlabError as error:
        print(f"schedlab-{name}: {redact(str(error))}", file=sys.stderr)
        status = 2 if isinstance(error, InputError) else 1
    except Exception:
        log.exception("stopped by an error")
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    # A thread that is stuck in a hung policy or a frozen database must not keep the process.
    os._exit(status)


async def _supervise(
    name: str, settings: S, serve: Callable[[S, Service], Coroutine[Any, Any, None]]
) -> None:
    service = Service(name, settings)
    async with AsyncExitStack() as stack:
        if settings.health_port:
            from schedlab_common.web import serve_http

            routes = {"/ready": service.readiness}
            await stack.enter_async_context(serve_http(settings.host, settings.health_port, routes))
        serving = asyncio.create_task(serve(settings, service))

        def stop() -> None:
            if not service.started:
                serving.cancel()
            service.stopping.set()

        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            if sys.platform == "win32":
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))
            else:
                loop.add_signal_handler(number, stop)
        try:
            with suppress(asyncio.CancelledError):
                await serving
            log.info("stopped")
        finally:
            await service.close()


def new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()
