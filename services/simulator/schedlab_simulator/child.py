"""A simulator's child process: orders come down a pipe, and their reports go back."""

import asyncio
import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NoReturn

from schedlab_common import bus
from schedlab_common.logs import configure_logs, log_context
from schedlab_common.service import new_loop
from schedlab_common.wire.platform_pb2 import TrialOrder, TrialReport
from schedlab_simulator.attempt import Runner
from schedlab_simulator.settings import SimulatorSettings
from schedlab_simulator.stopping import STOP, STOP_S


def serve(pipe: Connection, settings: SimulatorSettings, replica: str) -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # the simulator gives its trials time to finish
    configure_logs("simulator", settings.log_level)
    try:
        asyncio.Runner(loop_factory=new_loop).run(_run_trials(pipe, settings, replica))
    except asyncio.CancelledError:
        pass
    except BaseException:
        logging.getLogger(__name__).exception("a process for trials was stopped by an error")
        os._exit(1)
    os._exit(0)  # without waiting for a thread that computes


async def _run_trials(pipe: Connection, settings: SimulatorSettings, replica: str) -> None:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task
    orders: asyncio.Queue[bytes] = asyncio.Queue()
    arguments = (
        pipe,
        lambda order: loop.call_soon_threadsafe(orders.put_nowait, order),
        lambda: loop.call_soon_threadsafe(task.cancel),
    )
    threading.Thread(target=_listen, args=arguments, daemon=True).start()
    nc = await bus.connect(settings, f"{replica}-{os.getpid()}")

    def send(report: TrialReport) -> None:
        with suppress(OSError):
            pipe.send_bytes(report.SerializeToString())

    runner = Runner(settings, nc, send if settings.trial_timeout_s else lambda report: None)

    async def run(order: TrialOrder) -> None:
        with log_context(run=order.attempt.run_id, trial=order.attempt.trial):
            report = await runner.run(order)
        if nc.is_closed:  # NATS threw it out, so it could run no further trial
            os._exit(1)
        send(report)

    try:
        async with asyncio.TaskGroup() as trials:
            while True:
                trials.create_task(run(TrialOrder.FromString(await orders.get())))
    except asyncio.CancelledError:
        with suppress(*bus.BUS_ERRORS):
            await nc.flush()  # each `close`, which stops a scheduler


def _listen(pipe: Connection, take: Callable[[bytes], object], stop: Callable[[], object]) -> None:
    """Ends the process when the simulator says so, or dies."""
    with suppress(OSError, EOFError):
        while (order := pipe.recv_bytes()) != STOP:
            take(order)
    stop()
    time.sleep(STOP_S)
    os._exit(0)
