"""Private temporary folders of a long-lived process, which the next one clears if it is killed."""

import os
import shutil
import socket
import tempfile
from pathlib import Path

_PREFIX = f"schedlab-inputs-{socket.gethostname()}-"


def new_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix=f"{_PREFIX}{os.getpid()}-")


def remove_stale_folders() -> None:
    """Clears what killed processes left on this machine. The caller must have no folder yet."""
    if os.name != "posix":
        return
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        pid = folder.name.removeprefix(_PREFIX).partition("-")[0]
        # A restarted container gives its process the same number again.
        if pid.isdigit() and (int(pid) == os.getpid() or not _is_alive(int(pid))):
            shutil.rmtree(folder, ignore_errors=True)


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True
