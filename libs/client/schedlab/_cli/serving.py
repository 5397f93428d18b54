"""What the commands that serve HTTP share."""

import signal
import socket
import sys
from contextlib import suppress

import uvicorn

from schedlab._cli.signals import terminated_as_interrupted
from schedlab_common.listening import host_and_port
from schedlab_common.web import listen
from schedlab_core.errors import InputError, SchedlabError


def listen_as_asked(host: str, port: int) -> socket.socket:
    try:
        return listen(host, port)
    except SchedlabError as error:
        raise InputError(f"{error}; choose another --host or --port") from None


def address_of(host: str, listener: socket.socket) -> str:
    return host_and_port(host, listener.getsockname()[1])


def serve_until_interrupted(server: uvicorn.Server, listener: socket.socket, greeting: str) -> None:
    with listener, suppress(KeyboardInterrupt), terminated_as_interrupted():
        # Uvicorn winds up on SIGINT and SIGTERM alone.
        if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
        print(f"ready: {greeting}", flush=True)
        server.run([listener])
