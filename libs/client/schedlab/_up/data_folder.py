"""The folder in which a local platform keeps its runs: private to its owner, and used by one."""

import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from schedlab_common.store.sqlite_files import fold_log
from schedlab_core.errors import InputError, SchedlabError

_OUR_ENTRIES = re.compile(
    r"schedlab\.db(-wal|-shm|-journal)?|jetstream|nats\.(conf|token)|up\.lock"
)
_OUR_LOGS = re.compile(r"(nats|gateway|web|metrics|compile|(simulator|scheduler)-\d+)\.log(\.old)?")


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.logs = self.path / "logs"
        self.database = self.path / "schedlab.db"
        self.nats_store = self.path / "jetstream"
        self.nats_config = self.path / "nats.conf"
        self.nats_token = self.path / "nats.token"

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Holds the folder's lock, since two servers on one JetStream store would ruin it."""
        if sys.platform == "win32":
            raise SchedlabError("`schedlab up` needs Linux or macOS; use WSL or Docker Compose")
        import fcntl

        try:
            for folder in (self.path, self.logs, self.nats_store):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = open(self.path / "up.lock", "w", opener=private)  # noqa: SIM115
        except OSError as error:
            raise InputError(f"--data: cannot write in {self.path}: {error.strerror}") from None
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"another `schedlab up` is using {self.path}; stop it, or give --data DIR"
                ) from None
            self._make_private()
            try:
                yield
            finally:
                fold_log(self.database)

    def _make_private(self) -> None:
        """Closes what is ours to other users. A folder that holds anything else keeps its mode."""
        try:
            entries, logs = set(self.path.iterdir()), set(self.logs.iterdir())
            ours = {entry for entry in entries if _OUR_ENTRIES.fullmatch(entry.name)}
            ours |= {log for log in logs if _OUR_LOGS.fullmatch(log.name)}
            if logs <= ours:
                ours.add(self.logs)
            if entries <= ours and _is_ours_to_close(self.path):
                ours.add(self.path)
            for path in ours:
                path.chmod(0o700 if path.is_dir() else 0o600)
        except OSError as error:
            raise InputError(
                f"--data: cannot make {error.filename} private: {error.strerror}"
            ) from None


def private(path: str, flags: int) -> int:
    """An `opener` for `open`, whose new files only their owner can read."""
    return os.open(path, flags, 0o600)


def write_private(path: Path, text: str) -> None:
    path.unlink(missing_ok=True)
    with open(path, "x", encoding="utf-8", opener=private) as file:
        file.write(text)


def _is_ours_to_close(folder: Path) -> bool:
    """Even when empty, a home, a folder like /tmp and another user's have other uses."""
    status = folder.stat()
    is_home = folder == Path(os.path.expanduser("~")).resolve()
    return status.st_uid == os.geteuid() and not (status.st_mode & stat.S_ISVTX or is_home)
