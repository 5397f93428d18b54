"""Calls to a gateway: credentials, retries, and gRPC statuses as messages for the user."""

import os
import re
import ssl
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

# gRPC's own log lines would bury the one message that the user needs.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

import grpc
from grpc import StatusCode

from schedlab_common.wire.gateway_pb2_grpc import GatewayStub
from schedlab_core.errors import InputError, SchedlabError

T = TypeVar("T")

_ADDRESS = re.compile(r"(?P<host>[\w.-]+|\[[0-9a-fA-F:.]+\])(:(?P<port>[0-9]{1,5}))?")
_LOOPBACK = re.compile(r"(localhost|127\.[0-9.]+|\[::1\]):[0-9]+")
_DEFAULT_PORT = 50051
_CALL_TIMEOUT_S = 60
_FIRST_CONTACT_S = 5
PATIENCE_S = 120
"""How long a gateway that has once answered may be away, as it is while it restarts."""
HASTE_S = 3
"""How long a user who is on the way out waits for a call."""
_CHANNEL_OPTIONS = [
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.min_reconnect_backoff_ms", _FIRST_CONTACT_S * 1000),  # in truth the time to connect
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
]
_PASSING = (StatusCode.UNAVAILABLE, StatusCode.DEADLINE_EXCEEDED, StatusCode.CANCELLED)


class NotReady(InputError):
    """An input is not uploaded, or a trial has no results."""


class NotFound(InputError):
    """There is no such run or input."""


class NotPermitted(InputError):
    """The run is another user's."""


class NotAuthenticated(InputError):
    """There is no token, or the gateway does not know it."""


class Unavailable(SchedlabError):
    """The gateway is away, or NATS or the database is."""


_USERS_FAULT = {
    StatusCode.INVALID_ARGUMENT: InputError,
    StatusCode.NOT_FOUND: NotFound,
    StatusCode.ALREADY_EXISTS: InputError,
    StatusCode.OUT_OF_RANGE: InputError,
    StatusCode.RESOURCE_EXHAUSTED: InputError,
    StatusCode.PERMISSION_DENIED: NotPermitted,
    StatusCode.FAILED_PRECONDITION: NotReady,
}


class Connection:
    def __init__(self, address: str, token: str | None, tls: bool, ca_file: Path | None) -> None:
        self.address = _check_address(address)
        self._tls = tls or ca_file is not None
        self._metadata = (("authorization", f"Bearer {_check_token(token)}"),) if token else ()
        self._answered = False
        self.patience_s: float = PATIENCE_S
        self.timeout_s: float = _CALL_TIMEOUT_S
        """Of one try of a call that has no time of its own."""
        # gRPC would otherwise send even a call to this machine through `http_proxy`.
        may_proxy = not _LOOPBACK.fullmatch(self.address)
        options = [*_CHANNEL_OPTIONS, ("grpc.enable_http_proxy", may_proxy)]
        if self._tls:
            credentials = grpc.ssl_channel_credentials(_read_authority(ca_file))
            self._channel = grpc.secure_channel(self.address, credentials, options)
        else:
            self._channel = grpc.insecure_channel(self.address, options)
        self.stub = GatewayStub(self._channel)

    def close(self) -> None:
        self._channel.close()

    def call(self, method: Callable[..., T], request: Any, timeout_s: float = 0) -> T:
        timeout_s = timeout_s or self.timeout_s
        return self.attempt(lambda: method(request, timeout=timeout_s, metadata=self._metadata))

    def call_or_undo(
        self, method: Any, request: Any, timeout_s: float, undo: Callable[[Any], None]
    ) -> Any:
        """The gateway may act on a call that is interrupted, so `undo` is then given the answer."""

        def action() -> Any:
            call = method.future(request, timeout=timeout_s, metadata=self._metadata)
            try:
                return call.result()
            except KeyboardInterrupt:
                with suppress(grpc.RpcError, grpc.FutureTimeoutError):
                    undo(call.result(HASTE_S))
                raise
            finally:
                call.cancel()

        return self.attempt(action)

    def upload(self, method: Callable[..., T], parts: Callable[[], Iterable[Any]]) -> T:
        return self.attempt(lambda: method(iter(parts()), metadata=self._metadata))

    def stream(self, method: Callable[..., Iterable[T]], request: Any) -> Iterator[T]:
        """One try, for use inside `attempt`."""
        call: Any = method(request, metadata=self._metadata)
        try:
            yield from call
        finally:
            call.cancel()

    def follow(self, method: Callable[..., Iterable[T]], request: Any) -> Iterator[T]:
        """A stream that starts with the present state, and so can be opened again at any time."""
        away_since = None
        while True:
            # The deadline is what notices a frozen gateway or a cut cable.
            call: Any = method(request, timeout=_CALL_TIMEOUT_S, metadata=self._metadata)
            try:
                for response in call:
                    self._answered, away_since = True, None
                    yield response
                return
            except grpc.RpcError as error:
                away_since = away_since or time.monotonic()
                self._bear(error, away_since)
            finally:
                call.cancel()

    def attempt(self, action: Callable[[], T]) -> T:
        """Repeats `action` while the gateway is away. Every call of its API is safe to repeat."""
        away_since = None
        while True:
            try:
                result = action()
            except grpc.RpcError as error:
                away_since = away_since or time.monotonic()
                self._bear(error, away_since)
            else:
                self._answered = True
                return result

    def _bear(self, error: grpc.RpcError, away_since: float) -> None:
        """Pauses if the call is worth repeating, and else raises."""
        code, details = error.code(), error.details() or ""
        # gRPC words its own failures so; any other status came from the gateway.
        unreached = code != StatusCode.UNAVAILABLE or re.search("connect|resol|DNS", details)
        self._answered |= code not in _PASSING or not unreached
        if code in _PASSING and self._answered and time.monotonic() - away_since < self.patience_s:
            time.sleep(0.2)
            return
        raise self._explain(code, details) from None

    def _explain(self, code: StatusCode, details: str) -> SchedlabError:
        if code in _USERS_FAULT:
            return _USERS_FAULT[code](details)
        gateway = f"the gateway at {self.address}"
        if code == StatusCode.UNAUTHENTICATED:
            what = "does not know this token" if self._metadata else "needs a token"
            return NotAuthenticated(f"{gateway} {what}; set SCHEDLAB_TOKEN, or use --token-file")
        if code == StatusCode.UNIMPLEMENTED:
            return SchedlabError(f"{self.address} is no schedlab gateway, or an older one")
        if code not in _PASSING:
            return SchedlabError(f"{gateway} failed: {details or code.name}")
        if self._answered:
            return Unavailable(
                f"{gateway} stayed unavailable ({details[:200]}); "
                "accepted runs go on once it is back"
            )
        return Unavailable(f"cannot reach {gateway}: {self._diagnose(details.lower())}")

    def _diagnose(self, details: str) -> str:
        if "refused" in details:
            return "nothing listens there; check the address, or start one with `schedlab up`"
        if "resol" in details or "dns" in details:
            return "its host name is unknown; check the address"
        if re.search("timed out|timeout|deadline|unreachable|no route", details):
            return "it does not answer; check the address and the network"
        if not self._tls:
            return "it closed the connection; if it uses TLS, add --tls or --ca-file"
        if re.search("verif|peer name", details):
            return "its certificate is not trusted for this host; check --ca-file and the address"
        return "the TLS handshake failed; if it does not use TLS, leave out --tls and --ca-file"


def _check_address(address: str) -> str:
    match = _ADDRESS.fullmatch(address.strip())
    if not match or not 0 < int(match["port"] or _DEFAULT_PORT) < 65536:
        raise InputError("cannot read the gateway's address; write HOST:PORT, as 127.0.0.1:50051")
    return f"{match['host']}:{match['port'] or _DEFAULT_PORT}"


def _check_token(token: str) -> str:
    # gRPC's own complaint would quote the token.
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise NotAuthenticated("a token is one word of printable ASCII; give it without its name")
    return token.strip()


def _read_authority(path: Path | None) -> bytes | None:
    if path is None:
        return None
    try:
        ssl.create_default_context(cafile=path)
        return path.read_bytes()
    except ssl.SSLError:
        raise InputError(f"--ca-file: {path} holds no PEM certificate") from None
    except OSError as error:
        raise InputError(f"--ca-file: cannot read {path}: {error.strerror}") from None
