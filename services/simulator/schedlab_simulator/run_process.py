"""A simulator's end of a process that runs trials of one run.

Only a process can be stopped in the middle of anything, and can crash or run out of memory alone.
"""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from schedlab_common import scratch
from schedlab_common.wire import platform_pb2 as wire
from schedlab_core.exit_status import how_it_ended
from schedlab_simulator.settings import SimulatorSettings
from schedlab_simulator.stopping import STOP, STOP_S


def _serve(*arguments: Any) -> None:
    from schedlab_simulator.child import serve  # here, to keep the engine out of the parent

    serve(*arguments)


class RunProcess:
    def __init__(self, context: Any, settings: SimulatorSettings, replica: str) -> None:
        self.idle_since = time.monotonic()
        self._replica, self._loop = replica, asyncio.get_running_loop()
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, settings, replica))
        self._reports: dict[bytes, asyncio.Queue[wire.TrialReport]] = {}
        """Of the trials under way, by attempt."""
        self._timeout_s = settings.trial_timeout_s
        self._stopping = False
        self._sender = ThreadPoolExecutor(1, "send")
        self.started = self._loop.run_in_executor(self._sender, self._start, far_end)
        """Gives what kept it from starting, if anything did."""
        self.ended: asyncio.Future[None] = self._loop.create_future()

    @property
    def is_idle(self) -> bool:
        return not self._reports

    @property
    def takes_trials(self) -> bool:
        return not (self._stopping or self.ended.done())

    async def run(self, order: wire.TrialOrder) -> wire.TrialReport:
        """Cancelling it stops the process, which hands back its other trials."""
        reports = self._reports[order.attempt.SerializeToString()] = asyncio.Queue()
        self._sender.submit(self._send, order.SerializeToString())
        try:
            return await self._outcome(reports)
        except TimeoutError:
            self.stop()
            error = f"it ran for {self._timeout_s:g} s, the simulator's limit (--trial-timeout-s)"
            return wire.TrialReport(outcome=wire.ATTEMPT_OUTCOME_FAILED, error=error)
        except asyncio.CancelledError:
            self.stop()
            raise

    async def _outcome(self, reports: asyncio.Queue[wire.TrialReport]) -> wire.TrialReport:
        """The wait for a busy scheduler does not count, since other runs cause it."""
        async with asyncio.timeout(self._timeout_s) as deadline:
            due = deadline.when()
            while not (report := await reports.get()).outcome:
                times = report.times
                waited_s = (times.accepted_us - times.asked_us) / 1e6
                deadline.reschedule(due + waited_s if due and times.accepted_us else None)
        return report

    def stop(self) -> None:
        if self.takes_trials:
            self._stopping = True
            self._sender.submit(self._send, STOP)
            self.started.add_done_callback(lambda _: self._loop.call_later(2 * STOP_S, self._kill))

    def _kill(self) -> None:
        if not self.ended.done() and not self.started.result():
            self._process.kill()

    def _start(self, far_end: Any) -> Exception | None:
        try:
            with far_end:
                self._process.start()
        except (OSError, EOFError) as error:
            self._stopping = True  # no trial is to blame
            self._loop.call_soon_threadsafe(self._on_end, "")
            return error
        threading.Thread(target=self._receive, daemon=True).start()
        return None

    def _send(self, data: bytes) -> None:
        with suppress(OSError):  # `_receive` learns of its end
            self._pipe.send_bytes(data)

    def _receive(self) -> None:
        with suppress(OSError, EOFError):
            while True:
                report = wire.TrialReport.FromString(self._pipe.recv_bytes())
                self._loop.call_soon_threadsafe(self._on_report, report)
        self._process.join()
        scratch.remove_stale_folders()
        self._loop.call_soon_threadsafe(self._on_end, how_it_ended(self._process.exitcode))

    def _on_report(self, report: wire.TrialReport) -> None:
        attempt = report.attempt.SerializeToString()
        self._reports[attempt].put_nowait(report)
        if report.outcome:
            del self._reports[attempt]
            self.idle_since = time.monotonic()

    def _on_end(self, how: str) -> None:
        report = wire.TrialReport(outcome=wire.ATTEMPT_OUTCOME_HANDED_BACK)
        if not self._stopping:
            report.outcome = wire.ATTEMPT_OUTCOME_PROCESS_DIED
            report.error = f"its process on the simulator {self._replica} {how}"
        for reports in self._reports.values():
            reports.put_nowait(report)
        self._sender.submit(self._pipe.close)
        self._sender.shutdown(wait=False)
        self.ended.set_result(None)
