"""Errors as gRPC statuses."""

from grpc import StatusCode

from schedlab_common.blobs import MissingBlob
from schedlab_common.bus import BUS_ERRORS
from schedlab_common.store.database import DatabaseUnavailable
from schedlab_common.store.queries import UnknownRun
from schedlab_common.store.runs import BacklogFull, InputsLost, NotUploaded, RequestReused
from schedlab_core.errors import InputError, SchedlabError

_DETAIL_BYTES = 2000
"""A status travels as percent-encoded metadata, of which clients take 8 KiB."""


class Refusal(SchedlabError):
    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


_CODES = {
    UnknownRun: StatusCode.NOT_FOUND,
    BacklogFull: StatusCode.RESOURCE_EXHAUSTED,
    NotUploaded: StatusCode.FAILED_PRECONDITION,
    InputsLost: StatusCode.FAILED_PRECONDITION,
    RequestReused: StatusCode.ALREADY_EXISTS,
    MissingBlob: StatusCode.DATA_LOSS,
    InputError: StatusCode.INVALID_ARGUMENT,
}
_OUT_OF_SPACE = 10077, 10023, 10047, 10002
"""JetStream's codes for a store that failed, or has reached its own or its account's limit."""


def status_of(error: Exception) -> tuple[StatusCode, str]:
    message = str(error).encode(errors="replace")[:_DETAIL_BYTES].decode(errors="ignore")
    if isinstance(error, Refusal):
        return error.code, message
    for kind, code in _CODES.items():
        if isinstance(error, kind):
            return code, message
    if isinstance(error, DatabaseUnavailable):
        return StatusCode.UNAVAILABLE, "the gateway cannot reach its database; try again"
    if getattr(error, "err_code", None) in _OUT_OF_SPACE:
        if "no such file" in str(error):
            return StatusCode.DATA_LOSS, "NATS's store was removed under it; restart nats-server"
        return StatusCode.RESOURCE_EXHAUSTED, "NATS has no room for more; delete some runs"
    if isinstance(error, BUS_ERRORS):
        return StatusCode.UNAVAILABLE, "the gateway cannot reach NATS; try again"
    return StatusCode.INTERNAL, "the gateway failed; its log has the cause"
