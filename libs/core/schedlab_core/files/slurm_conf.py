"""The lines of a slurm.conf, and of the files that it includes.

A run's input is one file, which the platform is sent and the results keep. So the client writes
the included files into a copy, and no reader opens a path that a file names.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from schedlab_core.errors import InputError
from schedlab_core.files import source

Finder = Callable[[str], Path | None]
"""Takes the path after `Include`, and gives the file."""

MAX_BYTES = 16 << 20
"""Of a slurm.conf with all that it includes."""
MAX_INCLUDES = 1000
_MAX_DEPTH = 20
_INCLUDE = re.compile(r'[ \t]*include[ \t]+"?([^\s"#=]{1,4096})"?[ \t]*(?:#.*)?', re.I)
_MARK = "# schedlab: line "
_MARKED = re.compile(rf"{_MARK}([0-9]{{1,9}})( of .{{1,300}})?")


def logical_lines(text: str) -> Iterator[tuple[str, str]]:
    """Without comments, and with lines that end in a backslash joined to the next.

    Each comes after its number, such as `12`, or `3 of nodes.conf` if it was included.
    """
    parts: list[str] = []
    number, file = 0, ""
    for line in [*text.split("\n"), ""]:
        number += 1
        mark = _MARKED.fullmatch(line)
        line = re.sub(r"(?<!\\)#.*", "", line).rstrip()
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            # Slurm allows spaces around the sign, but `Nodes= Default=NO` has no nodes.
            joined = re.sub(r" ?=(?: (?!\w+ ?=))?", "=", " ".join("".join(parts).split()))
            yield f"{number - len(parts) + 1}{file}", joined
            parts = []
        if mark:
            number, file = int(mark[1]) - 1, mark[2] or ""


def with_includes(path: Path, find: Finder | None = None) -> Path:
    """For a slurm.conf that includes files, a copy with their lines. For any other file, itself.

    An `Include` whose file is not there stays, for the readers to report. A server gives `find`,
    so that a user's file can name none of the server's; the copy then goes beside `path`.
    """
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            return path
        if b"include" not in path.read_bytes().replace(b"\0", b"").lower():
            return path
        text = _text(path)
    except (OSError, InputError):  # its reader says what is wrong
        return path
    if not re.search(r"^[ \t]*\w+[ \t]*=|\A(\s|#.*)*+include[ \t]", text, re.I | re.M):
        return path
    inliner = _Inliner(path, find)
    inliner.add(text, (path.resolve(),))
    if not inliner.included:
        return path
    content = "\n".join(inliner.lines).encode()
    folder = path.parent if find else _scratch().name
    copy = Path(folder, hashlib.sha256(content).hexdigest(), path.name)
    if not copy.exists():
        copy.parent.mkdir(exist_ok=True)
        copy.write_bytes(content)
    return copy


@cache
def _scratch() -> TemporaryDirectory[str]:
    """A temporary folder that lasts as long as the process."""
    return TemporaryDirectory(prefix="schedlab-")


def _text(path: Path) -> str:
    return source.to_utf8(source.load(path, str(path)), str(path)).decode()


class _Inliner:
    def __init__(self, root: Path, find: Finder | None) -> None:
        self._root, self._cluster, self._size = root, "%c", 0
        self._find = find or self._on_disk
        self.lines: list[str] = []
        self.included = 0

    def add(self, text: str, within: tuple[Path, ...], file: str = "") -> None:
        """`within` are the files being read, from the root to this one."""
        for number, line in enumerate(text.split("\n"), start=1):
            if named := re.match(r'[ \t]*ClusterName[ \t]*=[ \t]*"?([^\s"#]+)', line, re.I):
                self._cluster = named[1].lower()
            include = _INCLUDE.fullmatch(line)
            if not include or not (found := self._find(include[1].replace("%c", self._cluster))):
                self.lines.append(line)
                continue
            inner = self._read(found, within, f"{self._root}, line {number}{file}")
            self.lines.append(f"{_MARK}1 of {found.name}")
            self.add(inner, (*within, found.resolve()), f" of {found.name}")
            self.lines.append(f"{_MARK}{number + 1}{file}")

    def _on_disk(self, written: str) -> Path | None:
        """Where Slurm looks, or else beside a slurm.conf that was copied to another machine."""
        path, folder = Path(written), self._root.parent
        tails = (Path(*path.parts[start:]) for start in range(len(path.parts)))
        return next((folder / tail for tail in tails if os.path.isfile(folder / tail)), None)

    def _read(self, found: Path, within: tuple[Path, ...], place: str) -> str:
        if found.resolve() in within:
            raise InputError(f"{place}: {found.name} includes itself; remove that line")
        self.included += 1
        # A file may be far larger unpacked than on disk.
        text = _text(found) if found.stat().st_size <= MAX_BYTES else None
        self._size += len(text or "")
        too_many = self.included > MAX_INCLUDES or len(within) > _MAX_DEPTH
        if text is None or too_many or self._size > MAX_BYTES:
            raise InputError(
                f"{place}: includes more than the limit of {MAX_INCLUDES:,} files, "
                f"{_MAX_DEPTH} levels or {MAX_BYTES >> 20} MiB; use scontrol's output instead"
            )
        return text
