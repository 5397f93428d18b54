"""Child processes that start in milliseconds. A service has threads, so it must not fork itself."""

import atexit
import multiprocessing
import multiprocessing.util
import os
import shutil
import signal
import threading
from contextlib import suppress
from multiprocessing import forkserver
from typing import Any

_SOCKET_FOLDER = "_SCHEDLAB_SOCKET_FOLDER"


def start_fork_server(preload: str) -> Any:
    """A multiprocessing context whose processes have imported that module already."""
    os.environ["PYTHONSAFEPATH"] = "1"  # or the server would import from the current folder
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # a fork copies no thread
    if "forkserver" in multiprocessing.get_all_start_methods():
        os.environ[_SOCKET_FOLDER] = multiprocessing.util.get_temp_dir()
        forkserver.set_forkserver_preload([__name__, preload])
        with suppress(OSError):  # TMPDIR may be too long for a socket's address
            forkserver.ensure_running()
            return multiprocessing.get_context("forkserver")
    return multiprocessing.get_context("spawn")


def end_with_the_parent() -> None:
    """Make this child leave Ctrl-C to its parent, and end when the parent does."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


# Only the server has this variable at import. It ends with its service, however that ends.
if _SOCKET_FOLDER in os.environ:
    atexit.register(shutil.rmtree, os.environ[_SOCKET_FOLDER], ignore_errors=True)
