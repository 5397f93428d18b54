"""Exports with other names, and with only what scheduling needs.

Each file is written anew from the fields that schedlab reads, so a field that nobody thought of is
left out. Nothing that is replaced can change a simulation.
"""

from collections.abc import Mapping

from schedlab._collect.anonymize import jobs, scontrol, tables
from schedlab._collect.anonymize.aliases import Aliases
from schedlab_core.files.source import to_utf8
from schedlab_core.slurm.text import cleaned

_TABLES = ("qos", "associations", "shares")


def anonymized(exports: Mapping[str, bytes], names: Mapping[str, str]) -> dict[str, bytes]:
    """Both are by kind of export. `names` are what messages call them."""
    columns = jobs.read_columns(to_utf8(exports["jobs"], names["jobs"]), names["jobs"])
    texts = {
        kind: cleaned(to_utf8(text, names[kind]).decode())
        for kind, text in exports.items()
        if kind != "jobs"
    }
    owners = jobs.owners(columns)
    for kind, text in texts.items():
        owners |= tables.owners(text) if kind in _TABLES else scontrol.owners(text)
    aliases = Aliases(owners)
    # Jobs come last, since the nodes tell which of their words mean something.
    made = {
        kind: (tables if kind in _TABLES else scontrol).rewritten(kind, text, names[kind], aliases)
        for kind, text in texts.items()
    }
    return {kind: text.encode() for kind, text in made.items()} | {
        "jobs": jobs.rewritten(columns, aliases)
    }
