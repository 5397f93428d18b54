"""Working in a locale, or on a terminal, that lacks some characters."""

import codecs
import os
import sys
from io import TextIOWrapper

_PLAIN = {"\xa0": " ", "±": "+-", "×": "x", "−": "-", "–": "-", "…": "...", "µ": "u", "·": "."}
_PLAIN |= zip("▁▂▃▄▅▆▇█", "_.:-=+*#", strict=True)


def read_names_as_utf8() -> None:
    """In an ASCII locale, Python can neither open nor store a name such as `café.csv`.

    Its UTF-8 mode can, but is chosen as it starts. The streams stay ASCII.
    """
    if sys.getfilesystemencoding() == "ascii":
        environment = {"PYTHONIOENCODING": "ascii", **os.environ, "PYTHONUTF8": "1"}
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], environment)


def respell_missing_characters() -> None:
    """Our own signs get their ASCII spellings, and other characters an escape."""
    codecs.register_error("schedlab", _respell)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="schedlab")


def _respell(error: UnicodeError) -> tuple[str | bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    character, end = error.object[error.start], error.start + 1
    if "\udc80" <= character <= "\udcff":  # a byte of a path, which goes back as it came
        return character.encode(errors="surrogateescape"), end
    return _PLAIN.get(character) or ascii(character)[1:-1], end
