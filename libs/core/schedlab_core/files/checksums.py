"""Telling a file by its content, and whether it has changed since."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from schedlab_core.errors import InputError
from schedlab_core.files.limits import MAX_BYTES


class Checksum(NamedTuple):
    sha256: str
    stamp: object
    """The file's, from before it was read."""

    def holds_for(self, path: Path) -> bool:
        return self.stamp == stamp_of(path)


def checksum_of(path: Path) -> Checksum | None:
    """None for a file that is a stream, too large or unreadable: its reader says which."""
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            return None
        stamp = stamp_of(path)
        return Checksum(sha256_of(path), stamp)
    except (OSError, InputError):
        return None


def stamp_of(path: Path) -> object:
    """What changes when the file is written to or replaced."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def sha256_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
