"""The nats-server of a local platform."""

import os
import re
import secrets
import shutil
from collections.abc import Mapping

from schedlab._up.data_folder import DataFolder, write_private
from schedlab_core.errors import InputError, SchedlabError

READY_MARK = "Server is ready"
_DEBIAN_FOLDER = "/usr/sbin"  # not on an ordinary user's PATH
_BCRYPT_HASH = re.compile(r"\$2[abxy]\$\d\d\$")


def find_nats_server() -> str:
    if found := shutil.which("nats-server") or shutil.which("nats-server", path=_DEBIAN_FOLDER):
        return found
    raise SchedlabError(
        "the platform needs nats-server 2.9 or newer, which is not on PATH; install it with "
        "`apt install nats-server` or `brew install nats-server`. `schedlab run` works without it."
    )


def given_credentials(environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the user's own credentials for NATS, under the keys of its configuration."""
    given = {}
    for key in ("token", "user", "password"):
        variable = f"SCHEDLAB_NATS_{key.upper()}"
        if not (value := environment.get(variable)):
            continue
        if value != value.encode(errors="replace").decode():
            raise InputError(f"{variable} is not UTF-8 text, which is all that NATS can be sent")
        if key != "user" and _BCRYPT_HASH.match(value):
            raise InputError(f"{variable} is a bcrypt hash to NATS; give the secret itself")
        given[key] = value
    # Given a password alone, nats-server would admit everyone.
    if set(given) not in (set(), {"token"}, {"user", "password"}):
        raise InputError(
            "set SCHEDLAB_NATS_USER and SCHEDLAB_NATS_PASSWORD together, "
            "or SCHEDLAB_NATS_TOKEN alone"
        )
    return given


def kept_token(data: DataFolder) -> str:
    """Returns the same token at every start, so that a user's schedulers rejoin by themselves."""
    if data.nats_token.exists() and (token := data.nats_token.read_text(errors="replace").strip()):
        return token
    token = secrets.token_hex(24)
    write_private(data.nats_token, f"{token}\n")
    return token


def write_config(data: DataFolder, port: int, credentials: Mapping[str, str]) -> None:
    """The credentials go in a private file, since a flag would show in the process list."""
    lines = [f"listen: 127.0.0.1:{port}", f"jetstream {{ store_dir: {_quote(str(data.path))} }}"]
    if credentials:
        fields = ", ".join(f"{key}: {_quote(value)}" for key, value in credentials.items())
        # A service on a busy machine may need more than the usual 2 s to introduce itself.
        lines.append(f"authorization {{ {fields}, timeout: 30 }}")
    write_private(data.nats_config, "\n".join([*lines, ""]))


def _quote(text: str) -> str:
    """NATS's configuration lacks some of JSON's escapes, but takes any byte as \\xNN."""
    escaped = re.sub(rb"[^\w/.-]", lambda byte: rb"\x%02x" % ord(byte[0]), os.fsencode(text))
    return f'"{escaped.decode()}"'
