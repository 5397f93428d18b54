"""Lines of YAML. They are written as text, since the comments are half of what is wanted."""

import json
import os
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path

from schedlab_core.plurals import counted
from schedlab_core.traces.trace import Trace

_WIDTH = 100


def scalar(text: str) -> str:
    """In quotes unless it can only be read as text."""
    is_plain = re.fullmatch(r"(?!(?:true|false|null|inf|nan)$)[a-z][\w./=-]*", text, re.I | re.A)
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())


def flow_list(items: Iterable[str]) -> str:
    return f"[{', '.join(map(scalar, items))}]"


def path_from(folder: Path, name: str) -> str:
    """A file's name, for an experiment that is saved in `folder`."""
    path = Path(name)
    if path.exists() and not path.is_absolute():  # else it is a fetched file's name, or stays put
        path = relative_to(folder, path)
    return scalar(path.as_posix())


def relative_to(folder: Path, path: Path) -> Path:
    """The path as seen from `folder`. A file that is a link keeps its own name."""
    return Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve()))


def comment(text: str, indent: str = "") -> list[str]:
    """Any text, users' too: none of it can leave the comment."""
    plain = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    mark = f"{indent}# "
    return textwrap.wrap(
        plain,
        _WIDTH,
        initial_indent=mark,
        subsequent_indent=mark,
        break_long_words=False,
        break_on_hyphens=False,
    )


def file_line(trace: Trace, folder: Path) -> str:
    count = counted(trace.table.num_rows, trace.kind.removesuffix("s"))
    return f"  file: {path_from(folder, trace.name)}  # {count}, format {trace.format}"
