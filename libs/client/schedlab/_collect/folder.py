"""Saving exports: for their owner's eyes alone, whole, and over nothing."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from schedlab._collect.commands import FILES
from schedlab_core.errors import InputError


def check_free(folder: Path) -> None:
    """Call before the exports are made too, which may take long."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder}: is not a folder; choose another --out")
    for name in FILES.values():
        if os.path.lexists(folder / name):
            raise InputError(f"{folder / name}: already exists; remove it, or choose another --out")
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest}: is no folder that you may write in; choose another --out")


def save(texts: Mapping[str, bytes], folder: Path) -> None:
    """`texts` are by kind. After a failure, none of them is left."""
    check_free(folder)
    with ExitStack() as undo:
        if not folder.exists():
            folder.mkdir(mode=0o700, parents=True)
            undo.callback(folder.rmdir)
        with TemporaryDirectory(prefix=".collecting-", dir=folder) as drafts:
            for kind, text in texts.items():
                Path(drafts, kind).touch(mode=0o600)
                Path(drafts, kind).write_bytes(text)
            for kind in texts:
                undo.callback(Path(drafts, kind).rename(folder / FILES[kind]).unlink)
        undo.pop_all()
