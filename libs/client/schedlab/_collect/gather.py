"""Running Slurm's commands. No shell comes between, and what they print stays in memory."""

import os
import pwd
import re
import subprocess
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from schedlab._collect import commands
from schedlab._collect.commands import Period
from schedlab_core.errors import SchedlabError
from schedlab_core.traces.formats.sacct import FIELDS

_PATIENCE_S = 300
"""For any command but sacct, which may need hours for a year."""


class Gathered(NamedTuple):
    texts: dict[str, bytes]
    """By kind of export."""
    warnings: list[str]


class _Failed(SchedlabError):
    pass


def gather(period: Period) -> Gathered:
    warnings: list[str] = []
    texts = {"jobs": _jobs(period, warnings)}
    for export in commands.OPTIONAL:
        try:
            texts[export.kind] = _run(export.command, export.mark)
        except _Failed as error:
            warnings.append(f"{error}. {commands.missing_file(export)}")
    stamp = f"# {datetime.now().astimezone():%Y-%m-%dT%H:%M:%S%z}\n".encode()
    try:
        if past := "".join(_past_reservations(period)):
            current = texts.get("reservations", b"")
            texts["reservations"] = past.encode() + current * (b"ReservationName=" in current)
    except _Failed as error:
        warnings.append(f"{error}, so {commands.PAST_RESERVATIONS_COST}.")
    texts |= {kind: stamp + texts[kind] for kind in commands.DATED if kind in texts}
    hidden = _hidden(texts.get("config", b""))
    if not texts["jobs"].partition(b"\n")[2].strip():
        cause = "PrivateData hides other users' jobs from you" if "jobs" in hidden else ""
        raise SchedlabError(
            f"sacct lists no job from {period.start} to {period.end}; "
            + (f"{cause}. {commands.PRIVATE_DATA_MEND}" if cause else "choose another period")
        )
    warnings += map(commands.hidden_data, hidden)
    return Gathered(texts, warnings)


def _run(command: Sequence[str], mark: str = "", patience_s: float | None = _PATIENCE_S) -> bytes:
    environment = {key: value for key, value in os.environ.items() if key not in commands.UNSET}
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment | commands.ENVIRONMENT,
            timeout=patience_s,
        )
    except FileNotFoundError:
        raise _Failed(f"{command[0]} is not on PATH") from None
    except OSError as error:
        raise _Failed(f"{command[0]} cannot be run ({error.strerror})") from None
    except subprocess.TimeoutExpired:
        raise _Failed(f"{command[0]} gave no answer in {patience_s} s") from None
    if done.returncode or mark.encode() not in done.stdout:
        said = done.stderr.decode(errors="replace").strip().splitlines() or ["it listed nothing"]
        raise _Failed(f"{command[0]} failed ({said[-1].strip()[:200]})")
    return done.stdout


def _jobs(period: Period, warnings: list[str]) -> bytes:
    try:
        fields = commands.known_fields(FIELDS, _run(commands.FIELD_LIST, "JobID").decode())
        command = (*commands.jobs_command(period), f"--format={','.join(fields)}")
        text = _run(command, "JobID|", patience_s=None)
    except _Failed as error:
        raise SchedlabError(
            f"{error}, and nothing can be simulated without the jobs. Run this where sacct works, "
            "or take there the script that --script prints"
        ) from None
    lacking = (commands.field_name(field) for field in FIELDS if field not in fields)
    warnings += map(commands.missing_field, lacking)
    return text


def _past_reservations(period: Period) -> Iterator[str]:
    """Each on a line, as scontrol would show it."""
    now = f"{datetime.now():%Y-%m-%dT%H:%M:%S}"
    text = _run(commands.past_reservations_command(period)).decode(errors="replace")
    for line in text.splitlines():
        cells = line.split("|")
        if len(cells) == len(commands.PAST_RESERVATION_KEYS):
            name, start, end, nodes, flags, tres = cells
            if nodes and start < end and end[: len(now)] <= now:
                flags = re.sub(f"({commands.REPEATS}),?", "", flags).rstrip(",")
                values = (name, start, end, nodes, flags, tres)
                pairs = zip(commands.PAST_RESERVATION_KEYS, values, strict=True)
                yield " ".join(f"{key}={value}" for key, value in pairs) + "\n"


def _hidden(config: bytes) -> list[str]:
    """What PrivateData keeps from this user. slurmctld and slurmdbd each have their own."""
    both = (config + _answer(commands.DATABASE_CONFIG)).decode(errors="replace")
    private = ",".join(re.findall(r"(?m)^PrivateData *= *(\S+)", both)).lower().split(",")
    hidden = [what for what in commands.PRIVATE_DATA_COSTS if what in private]
    if not hidden or os.getuid() == 0 or re.search(rf"(?m)^SlurmUser .*\({os.getuid()}\)", both):
        return []
    level = _answer((*commands.ADMIN_LEVEL, f"name={_login()}"))
    return [] if re.search(b"Operator|Administrator", level) else hidden


def _login() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())


def _answer(command: Sequence[str]) -> bytes:
    try:
        return _run(command)
    except _Failed:
        return b""
