"""From the files of the section `slurm` to their entries."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from schedlab_core.errors import InputError
from schedlab_core.slurm import sacctmgr, scontrol
from schedlab_core.slurm.detect import joined_kinds, kind_of
from schedlab_core.slurm.entries import COMMANDS, Export, Exports, Kind
from schedlab_core.slurm.text import load_text

_READERS: dict[Kind, Callable[[str, str], Export]] = {
    "partitions": scontrol.read_partitions,
    "reservations": scontrol.read_reservations,
    "qos": sacctmgr.read_qos,
    "associations": sacctmgr.read_associations,
}


def read_export(path: Path, name: str, kind: Kind) -> Exports:
    """A slurm.conf gives its partitions too."""
    text = load_text(path, name)
    if joined := joined_kinds(text):
        commands = " and ".join(f"`{COMMANDS[each]}`" for each in joined)
        raise InputError(f"{name}: holds the output of {commands}; save each in a file of its own")
    found = kind_of(text)
    if found != kind and {found, kind} != {"config", "partitions"}:
        raise _wrong_kind(text, name, kind, found)
    if kind == "shares":
        return Exports(shares=sacctmgr.read_shares(text, name))
    if kind != "config":
        export = _READERS[kind](text, name)
        if found == "config" and not export.entries:
            raise _wrong_kind(text, name, kind, found)
        return replace(Exports(), **{kind: export})  # type: ignore[arg-type]
    partitions = scontrol.read_partitions(text, name)
    if found == "partitions" and "totalnodes=" in text.lower():
        raise _wrong_kind(text, name, kind, found)
    return Exports(
        config=scontrol.read_config(text, name),
        partitions=partitions if partitions.entries else None,
    )


def _wrong_kind(text: str, name: str, kind: Kind, found: Kind | None) -> InputError:
    command = f"`{COMMANDS[kind]}`"
    if found:
        return InputError(f"{name}: is not the output of {command}; it belongs under slurm.{found}")
    if not text.strip():
        return InputError(f"{name}: is empty; write it with {command}, or remove slurm.{kind}")
    header = ", with its header" * (kind in ("qos", "associations", "shares"))
    start = text.strip().partition("\n")[0][:80]
    return InputError(f"{name}: is not the output of {command}{header}; it starts {start!r}")
