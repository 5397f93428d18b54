"""A tiny run beside each run that could hurt it, and how soon such a run stops."""

import json
import signal
import statistics
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import psutil

from benchmarks.commands import SCHEDLAB, platform
from benchmarks.harness import DifferentWork, Options, note, require_same
from schedlab import Client, InputError
from tests.support import neighbours
from tests.support.platform import local_digests, small_experiment

TINY = small_experiment(tasks=20)
_REPEATS = 21


def run(options: Options) -> None:
    long_pass, tasks = neighbours.one_long_pass()
    distinct, requests = neighbours.many_requests()
    heavy: dict[str, tuple[dict[str, Any], str | None]] = {
        "one long pass of kcss": (long_pass, tasks),
        "kcss on 60,000 nodes, with gangs of 400,000": (neighbours.huge_gangs(), None),
        "200,000 distinct requests, tried by the simulator": (distinct, requests),
        "a plugin that sleeps 50 ms a call": (small_experiment(["sleepy"], 5000, seeds=20), None),
    }
    with (
        platform(options, "--plugin", neighbours.SLEEPY_PLUGIN) as gateway,
        Client(gateway) as client,
    ):
        tiny = partial(_tiny_s, client, options.scaled(_REPEATS), local_digests(TINY))
        tiny()
        for name, (experiment, rows) in heavy.items():
            note(name)
            alone_s = tiny()
            if rows:
                (path := options.scratch / "tasks.csv").write_text(rows)
            run_id = client.submit(experiment, tasks=path if rows else None)
            while not client.get(run_id).running:
                time.sleep(0.05)
            time.sleep(2)
            _show(options, alone_s, tiny())
            if client.get(run_id).succeeded:
                raise DifferentWork("it ended before the tiny runs did")
            stopped_s = _time_to_rest(partial(client.delete, run_id))
            options.show("  from its deletion until the platform rests", stopped_s, "s", at_most=1)
        note("1,000 tasks of 500,000 workers, submitted again and again")
        alone_s = tiny()
        _show(options, alone_s, _beside_refusals(gateway, tiny))
    options.show("from Ctrl-C until kcss ends in process", _interrupt_s(options), "s", at_most=1)


def _show(options: Options, alone_s: float, beside_s: float) -> None:
    options.show("  the tiny run alone", alone_s, "s")
    options.show("  beside it ÷ alone", beside_s / alone_s, "×", at_most=3)


def _tiny_s(client: Client, repeats: int, digests: list[str]) -> float:
    """The median, from submission until the run has ended."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        run_id = client.wait(client.submit(TINY)).id
        seconds.append(time.perf_counter() - began)
        require_same("digests", client.summary(run_id)["digest"].to_pylist(), digests)
    return statistics.median(seconds)


def _beside_refusals(gateway: str, tiny: Callable[[], float]) -> float:
    done = threading.Event()
    accepted: list[str] = []

    def submit() -> None:
        with Client(gateway, user="another") as client:
            while not done.is_set() and not accepted:
                with suppress(InputError):
                    accepted.append(client.submit(neighbours.too_many_workers()))

    (thread := threading.Thread(target=submit)).start()
    try:
        return tiny()
    finally:
        done.set()
        thread.join()
        require_same("the runs accepted", accepted, [])


def _time_to_rest(stop: Callable[[], object]) -> float:
    """Until the first tenth of a second in which the services use under a third of a core."""
    (up,) = (each for each in psutil.Process().children() if "up" in each.cmdline())
    began = time.perf_counter()
    stop()
    while True:
        before, at = neighbours.cpu_seconds(up.pid), time.perf_counter()
        time.sleep(0.1)
        if neighbours.cpu_seconds(up.pid) - before < 0.033 or at > began + 60:
            return at - began


def _interrupt_s(options: Options) -> float:
    (options.scratch / "gangs.json").write_text(json.dumps(neighbours.huge_gangs(seeds=1)))
    command = (*SCHEDLAB, "run", "gangs.json")
    # A shell's background job ignores Ctrl-C, and so would the command.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, cwd=options.scratch, stderr=subprocess.DEVNULL) as process:
        neighbours.wait_until_computing(process.pid, cpu_s=4)
        began = time.perf_counter()
        process.send_signal(signal.SIGINT)
    return time.perf_counter() - began
