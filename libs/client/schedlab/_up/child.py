"""One process of a local platform, with its log in a file."""

import ctypes
import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from schedlab._up.data_folder import private

_PR_SET_PDEATHSIG = 1
_LOG_LIMIT_BYTES = 10_000_000


class Child:
    def __init__(
        self,
        name: str,
        command: Sequence[str],
        environment: Mapping[str, str],
        logs: Path,
        ready_mark: str = '"message": "ready"',
        pass_fds: Sequence[int] = (),
    ) -> None:
        self.name = name
        self.log = logs / f"{name}.log"
        self.ready = False
        self.last_line = ""
        self.failed_starts = 0
        """Times in a row that it has ended before it was ready."""
        self._command = command
        self._environment = environment
        self._ready_mark = ready_mark
        self._pass_fds = pass_fds
        self._read_to = 0
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        if self.log.exists() and self.log.stat().st_size > _LOG_LIMIT_BYTES:
            self.log.replace(self.log.with_suffix(".log.old"))
        self.ready, self.last_line = False, ""
        with open(self.log, "ab", opener=private) as log:
            self._read_to = log.tell()
            self._process = subprocess.Popen(
                self._command,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=self._pass_fds,
                start_new_session=True,  # Ctrl-C reaches us alone, and we stop them in order
                preexec_fn=_stop_with_parent if sys.platform == "linux" else None,
            )

    @property
    def status(self) -> int | None:
        """None while it runs."""
        return self._process.poll() if self._process else 0

    def read_log(self) -> list[str]:
        """Notes whether it is ready, and returns the errors that it has logged since last time."""
        try:
            with self.log.open("rb") as log:
                log.seek(self._read_to)
                text = log.read()
        except FileNotFoundError:
            return []
        text = text[: text.rfind(b"\n") + 1]
        self._read_to += len(text)
        errors = []
        for line in filter(str.strip, text.decode(errors="replace").splitlines()):
            if self._ready_mark in line:
                self.ready, self.failed_starts = True, 0
            self.last_line = _message(line)
            if '"level": "error"' in line:
                errors.append(self.last_line)
        return errors

    def terminate(self) -> None:
        if self._process:
            self._process.terminate()

    def kill_with_its_children(self) -> None:
        if self._process and self.status is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        self.kill()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()


def _message(line: str) -> str:
    try:
        entry = json.loads(line)
        return ": ".join([entry["message"], *entry.get("traceback", "").splitlines()[-1:]])
    except (ValueError, KeyError, TypeError):
        return line.strip()


def _stop_with_parent() -> None:
    """Ask Linux to end this process with its parent, so that a killed `up` leaves nothing."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
