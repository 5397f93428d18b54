"""One trial's scheduler, spoken to in wire messages."""

import logging

from schedlab_common.logs import describe_error
from schedlab_common.protocol import convert
from schedlab_common.protocol.errors import MalformedMessage
from schedlab_common.wire import scheduler_pb2 as wire
from schedlab_core.errors import SchedlabError
from schedlab_core.protocol.features import COUNTS
from schedlab_core.scheduling.registry import make_scheduler
from schedlab_core.scheduling.scheduler import Scheduler

log = logging.getLogger(__name__)


class Decider:
    def __init__(self) -> None:
        self._scheduler: Scheduler | None = None
        self._may_count = False

    @property
    def steps(self) -> int:
        """Safe to read from another thread."""
        return self._scheduler.steps if self._scheduler else 0

    def answer(self, request: wire.TrialRequest) -> wire.TrialResponse:
        """Answers an opening or a window. Whatever goes wrong fails this trial alone."""
        try:
            if request.HasField("opening"):
                self._scheduler = None  # free the last trial's arrays first
                self._scheduler = make_scheduler(convert.read_opening(request.opening))
                self._may_count = COUNTS in request.opening.offered_features
                return wire.TrialResponse(acknowledged=True)
            if self._scheduler is None:
                raise MalformedMessage("a window came before the opening")
            reply = self._scheduler.decide(convert.read_window(request.window))
            if self._may_count:  # such a simulator also takes an absent column for zeros
                return convert.reply_response(reply, sparse=True)
            return convert.reply_response(reply.without_counts())
        except Exception as error:
            return failure(error)


def failure(error: Exception) -> wire.TrialResponse:
    if isinstance(error, MalformedMessage):
        text = f"the scheduler was sent a malformed request: {error}"
    elif isinstance(error, SchedlabError):
        text = str(error)
    else:
        log.error("a trial failed unexpectedly", exc_info=error)
        text = f"the scheduler failed: {type(error).__name__}: {describe_error(error)}"
    # A plugin's exception may hold anything, and a protobuf string only UTF-8.
    return wire.TrialResponse(failure=text.encode(errors="backslashreplace").decode())
