"""Where the calibrated experiment goes."""

import os
from datetime import datetime
from pathlib import Path

from schedlab._run.source import Source
from schedlab._run.terminal import say
from schedlab_core.errors import InputError


def check_out(out: Path, experiment: object, source: Source) -> None:
    """Refuse an unusable `out` now, and not after the trials, which take a while."""
    if out.is_dir():
        raise InputError(f"{out}: is a folder; name the file to write")
    inputs = [source.origin.path_of(name) for name in source.files]
    inputs += [Path(experiment)] if isinstance(experiment, str | os.PathLike) else []
    if out.exists() and any(path.exists() and path.samefile(out) for path in inputs):
        raise InputError(f"{out}: is an input of this calibration; name another file to write")
    out.parent.mkdir(parents=True, exist_ok=True)


def save(text: str, out: Path) -> None:
    """A different file that is there may have been edited, so it is kept."""
    content = text.encode()
    if out.is_file() and out.read_bytes() != content:
        written = datetime.fromtimestamp(out.stat().st_mtime)
        aside = out.with_stem(f"{out.stem}@{written:%Y%m%d-%H%M%S}")
        while aside.exists():
            aside = aside.with_stem(f"{aside.stem}+")
        out.rename(aside)
        say(f"The earlier {out} is now {aside}.")
    out.write_bytes(content)
