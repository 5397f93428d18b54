"""Local copies of a run's input files, for the readers in core."""

import os
import shutil
import socket
import tempfile
from collections.abc import Mapping
from pathlib import Path

from schedlab_common.blobs import Blobs
from schedlab_common.wire.platform_pb2 import Blob

_PREFIX = f"schedlab-inputs-{socket.gethostname()}-"


def new_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix=f"{_PREFIX}{os.getpid()}-")


async def download(blobs: Blobs, inputs: Mapping[str, Blob], folder: str) -> dict[str, Path]:
    """Paths by the experiment's names. A name is never used as a path."""
    paths = {}
    for number, (name, blob) in enumerate(inputs.items()):
        paths[name] = Path(folder, str(number))
        with paths[name].open("wb") as file:
            async for chunk in blobs.chunks(blob, f"the input file {name!r}"):
                file.write(chunk)
    return paths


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
