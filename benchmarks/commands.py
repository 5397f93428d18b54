"""schedlab and its peers as processes."""

import csv
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.harness import Options, Skipped
from tests.support.programs import search_path
from tests.support.servers import free_port

SCHEDLAB = (sys.executable, "-m", "schedlab")


def call(*command: object, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    return subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        check=True,
        capture_output=True,
        text=True,
    ).stdout


def call_peer(python: Path, driver: str, options: Options, *arguments: object) -> Any:
    """Run one of `peers/` in the peer's own Python. Its last line of output is JSON."""
    script = Path(__file__).parent / "peers" / f"{driver}.py"
    return json.loads(call(python, script, *arguments, cwd=options.scratch).splitlines()[-1])


def write_experiment(experiment: Mapping[str, Any], options: Options) -> Path:
    """In the scratch folder, beside links to the data."""
    for folder in options.data.glob("*/"):
        with suppress(FileExistsError):
            (options.scratch / folder.name).symlink_to(folder)
    path = options.scratch / "experiment.json"
    path.write_text(json.dumps(experiment))
    return path


def run_command(experiment: Path, *flags: object) -> list[dict[str, str]]:
    """`schedlab run` with no report, and the rows of the summary that it wrote."""
    out = experiment.parent / "results"
    call(*SCHEDLAB, "run", experiment, "--out", out, "--no-report", *flags)
    with (out / "summary.csv").open(newline="") as summary:
        return list(csv.DictReader(summary))


def digests(rows: list[dict[str, Any]]) -> list[str]:
    return [row["digest"] for row in rows]


def run_on_platform(gateway: str, experiment: Path) -> list[dict[str, Any]]:
    """Connect, upload, submit, wait, and read the summary. Every table is stored by then."""
    from schedlab import Client

    with Client(gateway) as client:
        run_id = client.submit(experiment)
        client.wait(run_id)
        return list(client.summary(run_id).to_pylist())


@contextmanager
def platform(options: Options, *flags: object) -> Iterator[str]:
    """`schedlab up` on free ports. Gives the gateway's address."""
    port = free_port()
    ports: tuple[object, ...] = (
        "--port",
        port,
        "--metrics-port",
        free_port(),
        "--nats-port",
        free_port(),
    )
    ports += ("--web-port", free_port())
    command = (*SCHEDLAB, "up", *ports, "--data", options.scratch / f"platform-{port}", *flags)
    with subprocess.Popen(
        [str(part) for part in command],
        env={**os.environ, "PATH": search_path()},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert process.stdout
            if not any("is ready" in line for line in process.stdout):
                raise Skipped("`schedlab up` did not start")
            yield f"127.0.0.1:{port}"
        finally:
            process.terminate()
            process.communicate()


@contextmanager
def peak_memory() -> Iterator[dict[int, float]]:
    """The peak resident MB of each process below this one. It polls, so time nothing meanwhile."""
    peaks: dict[int, float] = {}
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error, OSError):
                    peaks[child.pid] = _peak_bytes(child, peaks.get(child.pid, 0) * 1e6) / 1e6

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()


def _peak_bytes(process: psutil.Process, so_far: float) -> float:
    if not psutil.LINUX:
        return float(max(so_far, process.memory_info().rss))
    status = Path(f"/proc/{process.pid}/status").read_text()
    _, found, rest = status.partition("VmHWM:")
    return int(rest.split()[0]) * 1024 if found else so_far
