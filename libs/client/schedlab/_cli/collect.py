"""`schedlab collect`."""

import re
import shlex
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from schedlab._cli.signals import terminated_as_interrupted
from schedlab._cli.start_up import import_lightly
from schedlab._collect.commands import FILES, Period
from schedlab._collect.folder import check_free, save
from schedlab_core.errors import InputError

app = typer.Typer(no_args_is_help=True, help="Export a cluster's jobs and settings, for `init`.")

Out = Annotated[
    Path, typer.Option(metavar="DIR", help="The folder to write. No file in it is replaced.")
]


@app.command()
def slurm(
    start: Annotated[
        str,
        typer.Option(
            "--from",
            metavar="DATE",
            help="As in `2025-03-01`, `2025-03-01T08:00` or `now-30days`, in the cluster's time.",
        ),
    ],
    out: Out,
    end: Annotated[
        str, typer.Option("--to", metavar="DATE", help="A date alone means the start of that day.")
    ] = "now",
    anonymize: Annotated[
        bool,
        typer.Option("--anonymize", help="Replace names, and keep only what scheduling needs."),
    ] = False,
    script: Annotated[
        bool,
        typer.Option("--script", help="Print a shell script, for a machine with no schedlab."),
    ] = False,
) -> None:
    """Run sacct, scontrol, sacctmgr and sshare, and save what they print."""
    period = _period(start, end)
    if script and anonymize:
        raise InputError(
            "a script cannot anonymize; run it without --anonymize, and then "
            "`schedlab collect anonymize DIR --out NEW` on the folder that it writes"
        )
    import_lightly()
    if script:
        from schedlab._collect.script import script as script_text

        typer.echo(script_text(period, str(out)), nl=False)
        return
    from schedlab._collect.gather import gather
    from schedlab._run.terminal import say

    check_free(out)
    with terminated_as_interrupted():
        texts, warnings = gather(period)
        for warning in warnings:
            say(f"warning: {warning}")
        if anonymize:
            from schedlab._collect.anonymize import anonymized

            texts = anonymized(texts, {kind: f"the export of {kind}" for kind in texts})
        _save(texts, out)


@app.command()
def anonymize(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A folder of exports.", show_default=False)
    ],
    out: Out,
) -> None:
    """Copy a folder of Slurm's exports, with names replaced and only what scheduling needs."""
    import_lightly()
    from schedlab._collect.anonymize import anonymized
    from schedlab._run.terminal import say
    from schedlab._starter.exports import exports_in
    from schedlab_core.files import source

    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; check the path")
    if out.resolve() == folder.resolve():
        raise InputError(f"{out}: holds the names; choose another --out")
    check_free(out)
    exports = exports_in(folder, None, None)
    names = {kind: str(path) for kind, path in exports.settings.items()}
    for kind, trace, wanted in (
        ("jobs", exports.tasks, "sacct"),
        ("nodes", exports.nodes, "scontrol"),
    ):
        if trace and trace.format != wanted:
            raise InputError(
                f"{trace.name}: is in the {trace.format} format, and only {wanted}'s can be "
                "anonymized; `schedlab collect slurm` exports that"
            )
        if trace:
            names[kind] = trace.name
    texts = {kind: source.load(Path(name), name) for kind, name in names.items()}
    with terminated_as_interrupted():
        _save(anonymized(texts, names), out)
    if exports.passed_over:
        say(f"Not copied: {', '.join(path.name for path in exports.passed_over)}.")


def _period(start: str, end: str) -> Period:
    period = Period(_moment(start, "--from"), _moment(end, "--to"))
    if "now" not in period.start + period.end and period.end <= period.start:
        raise InputError(f"--to {end} is not after --from {start}; a date alone means its 00:00")
    return period


def _moment(text: str, flag: str) -> str:
    text = text.strip()
    if re.fullmatch("now(-[0-9]{1,9}(seconds|minutes|hours|days|weeks))?", text.lower()):
        return text.lower()
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{flag} {text!r}: is not a date such as 2025-03-01, 2025-03-01T08:00 or now-30days"
        ) from None
    if moment.tzinfo:
        raise InputError(f"{flag} {text}: Slurm takes the cluster's local time; drop the offset")
    return moment.isoformat(timespec="seconds")


def _save(texts: Mapping[str, bytes], out: Path) -> None:
    save(texts, out)
    names = ", ".join(FILES[kind] for kind in FILES if kind in texts)
    typer.echo(f"Wrote {names} in {out}. Go on with: schedlab init {shlex.quote(f'{out}/')}")
