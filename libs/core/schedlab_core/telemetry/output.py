"""Where an export goes: whole or not at all, and never over what schedlab did not write."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from schedlab_core.errors import InputError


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
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=".schedlab-export-", dir=target.parent))
    except OSError as error:
        raise InputError(
            f"{out}: cannot write there: {error.strerror}; choose another --out"
        ) from None
    try:
        yield staging / "new"
        check()
        if target.is_dir():
            target.rename(staging / "old")
        (staging / "new").replace(target)
    finally:
        shutil.rmtree(staging)


def first_line(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.readline(1000)
