"""Where an export goes: whole or not at all, and never over what schedlab did not write."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from schedlab_core.errors import InputError

_STAGING = ".schedlab-export-"


@contextmanager
def staged(out: Path, is_earlier_export: Callable[[Path], bool]) -> Iterator[Path]:
    """A path to make a file or a folder at, which becomes `out` if all goes well."""
    target = out.resolve()

    def check() -> None:
        if target.exists() and not is_earlier_export(target):
            raise InputError(
                f"{out}: is there already, and is not an earlier export in this format; "
                "choose another --out, or remove it"
            )

    check()
    # A folder that is there stays: it may be a mount point, or a shell's working directory.
    beside = target if target.is_dir() else target.parent
    try:
        beside.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=_STAGING, dir=beside))
    except OSError as error:
        raise InputError(
            f"{out}: cannot write there: {error.strerror}; choose another --out"
        ) from None
    new = staging / "new"
    try:
        yield new
        check()
        if target.is_dir():
            for name in entries(target) - entries(new):
                (target / name).unlink()
            for name in entries(new):
                (new / name).replace(target / name)
        else:
            new.replace(target)
    finally:
        shutil.rmtree(staging)


def entries(folder: Path) -> set[str]:
    """What a folder holds, apart from exports that are under way or were killed."""
    return {entry.name for entry in folder.iterdir() if not entry.name.startswith(_STAGING)}


def first_line(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.readline(1000)
