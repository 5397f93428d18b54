"""Finds the outside programs and data that tests need."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from schedlab_common.replication import OLDEST_SERVER

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools"
UNPACKED = TOOLS / "debian"


def unavailable(message):
    """Skip the test; under CI fail it, so that a green run there means that everything ran."""
    if os.environ.get("CI"):
        pytest.fail(message, pytrace=False)
    pytest.skip(message)


def search_path():
    """PATH, then where Debian installs servers, then what `make test` and `.ci/run` fetched."""
    folders = [os.environ.get("PATH", os.defpath)]
    for root in Path("/"), UNPACKED:
        folders += [root / "usr/sbin", root / "usr/bin"]
        folders += sorted(root.glob("usr/lib/postgresql/*/bin"), reverse=True)
    folders.append(TOOLS / "conda/bin")
    return os.pathsep.join(dict.fromkeys(map(str, folders)))


def program(name):
    """Return the path of a program, without which the calling test cannot run."""
    found = shutil.which(name, path=search_path())
    if found is None:
        unavailable(f"{name} is not installed; docs/development.md says how to get it")
    return Path(found)


def make_certificate(folder):
    """Write cert.pem, which signs itself and names 127.0.0.1, and its key.pem."""
    command = "req -x509 -newkey rsa:2048 -nodes -days 1 -keyout key.pem -out cert.pem"
    command += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [program("openssl"), *command.split()], cwd=folder, check=True, capture_output=True
    )


def nats_version(executable):
    said = subprocess.run([executable, "--version"], capture_output=True, text=True, check=True)
    return tuple(map(int, re.findall(r"\d+", said.stdout)[:3]))


def nats_for_clusters():
    """Return the path of a nats-server that is new enough to keep several copies."""
    for executable in program("nats-server"), TOOLS / "trixie/usr/sbin/nats-server":
        if executable.exists() and nats_version(executable) >= OLDEST_SERVER:
            return executable
    return unavailable(
        "nats-server is too old for a cluster; docs/development.md says which is not"
    )
