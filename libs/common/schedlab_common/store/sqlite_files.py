"""The files of a SQLite database: private from the start, and one file at rest."""

import random
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

_FOLD_TRIES = 5


def create_private(path: Path) -> None:
    """Makes an empty database if there is none. SQLite gives its -wal and -shm the same mode."""
    # An existing file is not opened: closing it would drop this process's locks on it.
    with suppress(FileExistsError):
        path.resolve().touch(0o600, exist_ok=False)


def fold_log(path: Path) -> None:
    """Moves the write-ahead log into the database and removes it, unless the database is in use.

    SQLite does so as its last connection closes, but two that close at once each leave it to the
    other, and a killed process closes nothing.
    """
    log = Path(f"{path.resolve()}-wal")
    for _ in range(_FOLD_TRIES):
        if not (log.exists() and path.exists()):
            return
        time.sleep(random.uniform(0, 0.03))
        with suppress(sqlite3.Error), closing(sqlite3.connect(path, timeout=0.2)) as connection:
            connection.execute("PRAGMA wal_checkpoint")
