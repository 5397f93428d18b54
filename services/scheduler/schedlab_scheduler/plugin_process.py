"""A child process that runs plugins: requests on stdin, responses on stdout."""

import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from schedlab_common.logs import configure_logs
from schedlab_common.wire import scheduler_pb2 as wire
from schedlab_scheduler.plugin_host import FRAME

_REPORT_EVERY_S = 0.1


class _Parent:
    """The pipes, moved out of the way of a plugin that prints or reads."""

    def __init__(self) -> None:
        self._pid = os.getppid()
        self._requests = os.fdopen(os.dup(0), "rb")
        self._responses = os.fdopen(os.dup(1), "wb")
        self._lock = threading.Lock()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self.progress: Callable[[], int] = time.monotonic_ns
        """Starting up counts as progress."""
        self._awaited = True

    def receive(self) -> wire.TrialRequest | None:
        self._awaited = False
        header = self._requests.read(FRAME.size)
        self._awaited = True
        if len(header) < FRAME.size:
            return None
        return wire.TrialRequest.FromString(self._requests.read(FRAME.unpack(header)[0]))

    def send(self, response: wire.TrialResponse) -> None:
        data = response.SerializeToString()
        try:
            with self._lock:
                self._responses.write(FRAME.pack(len(data)) + data)
                self._responses.flush()
        except BrokenPipeError:
            os._exit(0)

    def report_progress(self) -> None:
        """Also ends this process when the service dies while a plugin hangs."""
        reported = None
        while os.getppid() == self._pid:
            time.sleep(_REPORT_EVERY_S)
            if self._awaited and (now := self.progress()) != reported:
                reported = now
                self.send(wire.TrialResponse(working=wire.Working()))
        os._exit(0)


def main() -> None:
    parent = _Parent()
    threading.Thread(target=parent.report_progress, daemon=True).start()
    configure_logs("scheduler", "warning")

    from schedlab_core.errors import SchedlabError
    from schedlab_core.plugins.loading import load_plugins
    from schedlab_core.scheduling.registry import scheduler_names
    from schedlab_core.warm_up import compile_kernels
    from schedlab_scheduler.decider import Decider, failure

    parent.progress = lambda: 0  # a plugin may hang as it loads
    try:
        load_plugins([Path(path) for path in sys.argv[1:]])
    except SchedlabError as error:  # a file has changed since the service started
        parent.send(failure(error))
        return
    parent.progress = time.monotonic_ns
    compile_kernels(scheduler_names())
    decider = Decider()
    parent.progress = lambda: decider.steps
    while request := parent.receive():
        parent.send(decider.answer(request))


if __name__ == "__main__":
    main()
