"""The nats-server of a local platform."""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from schedlab_core.errors import SchedlabError

READY_MARK = "Server is ready"
_DEBIAN_FOLDER = "/usr/sbin"  # not on an ordinary user's PATH


def find_nats_server() -> str:
    if found := shutil.which("nats-server") or shutil.which("nats-server", path=_DEBIAN_FOLDER):
        return found
    raise SchedlabError(
        "the platform needs nats-server 2.9 or newer, which is not on PATH; install it with "
        "`apt install nats-server` or `brew install nats-server`. `schedlab run` works without it."
    )


def write_config(data: Path, port: int, environment: Mapping[str, str]) -> Path:
    """The server asks for the credentials that the services are given, if any.

    They go in a file that only this user can read: a flag would show in the process list.
    """
    config: dict[str, object] = {
        "listen": f"127.0.0.1:{port}",
        "jetstream": {"store_dir": str(data)},
    }
    credentials = {
        key: value
        for key in ("token", "user", "password")
        if (value := environment.get(f"SCHEDLAB_NATS_{key.upper()}"))
    }
    if credentials:
        config["authorization"] = credentials
    path = data / "nats.conf"
    path.unlink(missing_ok=True)
    with open(path, "x", encoding="utf-8", opener=lambda p, f: os.open(p, f, 0o600)) as file:
        json.dump(config, file, indent=2, ensure_ascii=False)
    return path
