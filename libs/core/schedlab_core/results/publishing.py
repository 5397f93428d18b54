"""Giving a finished results folder its name, without losing the results that are there."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import NamedTuple

from schedlab_core.errors import InputError, SchedlabError
from schedlab_core.results.destination import Destination
from schedlab_core.results.folder import MANIFEST, TRIAL_TABLES, ResultsFolder
from schedlab_core.results.reproduction import has_results, reproduces

TRIAL_FILE = re.compile(rf"({'|'.join(TRIAL_TABLES)})/\d{{6}}\.parquet")
_LITTER = (".DS_Store", "Thumbs.db")  # what a file manager leaves by looking
_LOCK_WAIT_S = 60


class Published(NamedTuple):
    path: Path
    notice: str = ""
    """What the user must be told, if any results are not where they would look."""


class Publisher:
    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._out = destination.path
        self._target = self._out.resolve()
        self._check_replaceable()

    def hidden_path(self, suffix: str) -> Path:
        """A new name beside the destination."""
        return self._target.with_name(f".{self._target.name[:100]}-{secrets.token_hex(4)}.{suffix}")

    def _check_replaceable(self) -> None:
        target, out = self._target, self._out
        if not target.exists():
            return
        if not target.is_dir():
            raise InputError(f"{out}: is a file; choose another --out")
        if os.path.ismount(target) or Path.cwd().is_relative_to(target):
            raise InputError(
                f"{out}: results replace their folder as a whole, and this one is in use; "
                f"name a folder inside it, as in --out {out / 'results'}"
            )
        if name := _foreign_file(target):
            raise InputError(
                f"{out}: holds {name}, which is no part of a run's results; "
                "move it, or choose another --out"
            )

    def publish(self, staged: Path) -> Published:
        """Whatever goes wrong, the error says where the staged results are kept."""
        # This kind of lock works on network disks too, and leaves no file behind.
        from filelock import SoftFileLock

        lock = self._target.with_name(f".{self._target.name[:100]}.lock")
        try:
            with ExitStack() as afterwards, SoftFileLock(lock, timeout=_LOCK_WAIT_S):
                return self._place(staged, afterwards)
        except (SchedlabError, OSError) as error:
            if not staged.exists():
                raise
            kept = self._move_aside(staged)
            kind = InputError if isinstance(error, InputError) else SchedlabError
            raise kind(f"{str(error).rstrip('.')}. This run's results are in {kept}") from None

    def _place(self, staged: Path, afterwards: ExitStack) -> Published:
        self._check_replaceable()
        out, target = self._out, self._target
        if has_results(target):
            if not has_results(staged):
                kept = self._keep_beside(staged, "failed", afterwards)
                return Published(kept, f"No trial succeeded, so {out} is as it was.")
            if _would_lose(staged, target):
                kept = self._keep_beside(staged, "partial", afterwards)
                return Published(kept, f"This export is partial, so {out} is as it was.")
            if self._destination.was_written_meanwhile():
                # The other run has said that its results are there, and may be reading them.
                problem = f"{out}: another run wrote its results there during this one"
                if not self._destination.is_default:
                    raise SchedlabError(problem)
                kept = self._move_aside(staged)
                return Published(kept, f"{problem}. This run's results are in {kept}")
            if self._destination.is_default and not reproduces(staged, target):
                earlier = self._dated_name(target)
                _swap(staged, target, earlier)
                notice = f"The earlier results in {out} differ, and are now in"
                return Published(out, f"{notice} {self._shown(earlier)}")
        self._replace(staged, target, afterwards)
        return Published(out)

    def _keep_beside(self, staged: Path, suffix: str, afterwards: ExitStack) -> Path:
        """Under one name, so that trying again and again leaves one folder."""
        place = self._target.with_name(f"{self._target.name[:100]}@{suffix}")
        is_ours = place.is_dir() and not place.is_symlink() and not _foreign_file(place)
        if os.path.lexists(place) and (
            not is_ours or (has_results(place) and not _has_all_of(staged, place))
        ):
            return self._move_aside(staged)
        self._replace(staged, place, afterwards)
        return self._shown(place)

    def _replace(self, staged: Path, place: Path, afterwards: ExitStack) -> None:
        replaced = self.hidden_path("replaced")
        _swap(staged, place, replaced)
        afterwards.callback(shutil.rmtree, replaced, ignore_errors=True)  # slow, so not locked

    def _move_aside(self, folder: Path) -> Path:
        return self._shown(folder.rename(self._dated_name(folder)))

    def _dated_name(self, folder: Path) -> Path:
        """No default folder has an @ in its name, so no run will take this one for its own."""
        written = datetime.fromtimestamp((folder / MANIFEST).stat().st_mtime)
        name = f"{self._target.name[:100]}@{written:%Y%m%d-%H%M%S}"
        places = (self._target.with_name(name + f"-{n}" * (n > 1)) for n in count(1))
        return next(place for place in places if not os.path.lexists(place))

    def _shown(self, beside: Path) -> Path:
        """By way of the path that the user gave, unless that is a link."""
        near = self._out.parent / beside.name
        return near if near.resolve() == beside else beside


def _would_lose(staged: Path, earlier: Path) -> bool:
    """Whether a partial export lacks something that the earlier folder has."""
    return bool(ResultsFolder(staged).missing) and not _has_all_of(staged, earlier)


def _has_all_of(staged: Path, earlier: Path) -> bool:
    """Whether it has the earlier folder's results, and lacks no file that is there."""
    lacking = ResultsFolder(staged).missing
    return reproduces(staged, earlier) and lacking.isdisjoint(files_in(earlier))


def _swap(staged: Path, place: Path, earlier: Path) -> None:
    """Rename `staged` to `place`, and what is there to `earlier`; or else do neither."""
    try:
        if place.exists():
            place.rename(earlier)
        staged.rename(place)
    finally:
        if earlier.exists() and not place.exists():
            earlier.rename(place)


def _foreign_file(folder: Path) -> str | None:
    """The first file that no run wrote."""
    try:
        ours = {MANIFEST, *ResultsFolder(folder).manifest["files"]}
    except InputError:
        ours = set()
    for name in files_in(folder):
        is_table = ours and TRIAL_FILE.fullmatch(name)
        if not (name in ours or is_table or name.endswith(_LITTER)):
            return name
    return None


def files_in(folder: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders.sort()
        links = [name for name in folders if Path(parent, name).is_symlink()]
        for name in sorted(files + links):
            yield Path(parent, name).relative_to(folder).as_posix()
