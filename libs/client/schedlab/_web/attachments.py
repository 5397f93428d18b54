"""Which file each name in an experiment means. A name is never opened as a path here."""

import re
import shutil
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from starlette.datastructures import UploadFile

from schedlab_core.errors import InputError
from schedlab_core.experiment.document import KeyPath
from schedlab_core.experiment.draft import Draft
from schedlab_core.experiment.experiment import KEYS_OF_FILES
from schedlab_core.files.checksums import sha256_of
from schedlab_core.files.slurm_conf import with_includes
from schedlab_core.traces import datasets

_KEYS = {key for _, key in KEYS_OF_FILES}
_LACKED = re.compile("the (?:experiment names the |input )?file (.*)", re.S)


class Inputs:
    """An attached file goes first, then the earlier run's, and then a public trace."""

    def __init__(
        self, draft: Draft, uploads: Sequence[UploadFile], earlier: Mapping[str, str], folder: Path
    ) -> None:
        self.files: dict[str, Path] = {}
        self.sha256s: dict[str, str] = {}
        self._draft = draft
        self._attached = _saved(uploads, folder)
        self._unused = set(self._attached)
        self._named: dict[str, KeyPath] = {}
        for name, path in _names(draft.data, (), ""):
            self._named.setdefault(name, path)
        taken: dict[Path, str] = {}
        for name, path in self._named.items():
            if file := self._find(name):
                self._check_alone(name, taken.setdefault(file, name))
                self.files[name] = self._with_includes(file, path)
                self.sha256s[name] = sha256_of(self.files[name])
            elif name in earlier:
                self.sha256s[name] = earlier[name]
            else:
                self._add_public(name)
        if name := min(self._unused, default=""):
            mend = f"name it, as in `workload: {{file: {name}}}`"
            if name.endswith(".conf"):
                mend = "attach the slurm.conf that includes it, with all its other files"
            problem = f"{name!r} is attached, but the experiment names no such file"
            raise InputError(f"{problem}; remove it, or {mend}")

    def as_missing(self, refusal: InputError) -> InputError | None:
        """The gateway's word that it lacks a file, at that file's line, and with our own mend."""
        lacked = _LACKED.match(str(refusal))
        for name, path in self._named.items():
            if lacked and lacked[1].startswith(repr(name)):
                problem = f"the platform has no {name!r}; attach {_last_part(name)}"
                if (dataset := name.partition("/")[0]) in datasets.DATASETS:
                    problem += f", or run `schedlab fetch {dataset}` where `schedlab web` runs"
                return self._draft.error(path, problem)
        return None

    def _find(self, name: str) -> Path | None:
        self._unused.discard(_last_part(name))
        return self._attached.get(_last_part(name))

    def _check_alone(self, name: str, first: str) -> None:
        """Refuse two paths with one file name, since a browser sends no folder."""
        if first.removeprefix("./") != name.removeprefix("./"):
            raise self._draft.error(
                self._named[name],
                f"{first!r} and {name!r} would both be the attached {_last_part(name)}; "
                "give the files different names",
            )

    def _with_includes(self, file: Path, path: KeyPath) -> Path:
        if any(str(part).partition(".")[0] == "workload" for part in path):
            return file
        try:
            return with_includes(file, self._find)
        except InputError as error:
            raise InputError(
                re.sub(rf"{re.escape(str(file.parents[1]))}.\d+.", "", str(error))
            ) from None

    def _add_public(self, name: str) -> None:
        """Add a public trace by its known hash, so that the gateway's copy is enough."""
        dataset, _, file = name.partition("/")
        if dataset in datasets.DATASETS and file in datasets.DATASETS[dataset].sha256:
            self.sha256s[name] = datasets.DATASETS[dataset].sha256[file]
            with suppress(InputError):
                if fetched := datasets.locate(name):
                    self.files[name] = fetched


def _names(data: Any, path: KeyPath, key: str) -> Iterator[tuple[str, KeyPath]]:
    """The text under every key that can name a file, in scenarios and sweeps too.

    The plan would say exactly, but to expand one is for the gateway, which bounds the cost.
    """
    if isinstance(data, dict):
        for inner, value in data.items():
            yield from _names(value, (*path, inner), inner.rpartition(".")[2])
    elif isinstance(data, list):
        for index, value in enumerate(data):
            yield from _names(value, (*path, index), key)
    elif isinstance(data, str) and key in _KEYS and data.isprintable():
        yield data, path


def _last_part(name: str) -> str:
    """Composed, since macOS may send é as two characters."""
    return unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1][:512])


def _saved(uploads: Sequence[UploadFile], folder: Path) -> dict[str, Path]:
    saved: dict[str, Path] = {}
    for number, upload in enumerate(uploads):
        name = _last_part((upload.filename or "").replace("%22", '"'))  # as browsers write it
        if name in saved:
            raise InputError(f"two attached files are called {name!r}; give them different names")
        harmless = re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII)[-100:].strip(".") or "file"
        saved[name] = folder / str(number) / harmless
        saved[name].parent.mkdir()
        with saved[name].open("wb") as file:
            shutil.copyfileobj(upload.file, file)
    return saved
