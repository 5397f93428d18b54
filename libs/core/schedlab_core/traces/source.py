"""A file's content as UTF-8 with plain line ends, however it was compressed and encoded."""

import io
import unicodedata
from functools import partial
from pathlib import Path

from schedlab_core.errors import InputError
from schedlab_core.traces import limits

_ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "latin-1",
)
_PIECE_CHARACTERS = 4096


def load(path: Path, name: str) -> bytes:
    try:
        limits.check_size(name, path.stat().st_size)
        with path.open("rb") as file:
            # A pipe has no size to check beforehand.
            data = file.read(-1 if path.is_file() else limits.MAX_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f"{name}: no such file; check the path") from None
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}") from None
    return _unpacked(data, name)


def _unpacked(packed: bytes, name: str) -> bytes:
    from xopen import xopen

    try:
        with xopen(io.BytesIO(packed), "rb", threads=0) as stream:
            data = stream.read(limits.most_unpacked(len(packed)) + 1)
    except Exception as error:  # each codec has an error class of its own
        raise InputError(f"{name}: damaged compressed data ({error}); copy it again") from None
    limits.check_unpacked(name, len(data), len(packed))
    return data


def decode_text(data: bytes, name: str) -> str:
    from chardet import detect

    found = detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    text = data.decode(found["encoding"] or "utf-8", errors="replace")
    if "\0" in text:
        raise InputError(
            f"{name}: is not text in UTF-8, UTF-16 or Windows-1252; "
            "unpack it if it is an archive, or save it as UTF-8"
        )
    return text


def to_utf8(data: bytes, name: str) -> bytes:
    # Arrow reads ASCII as it is, and a round trip would add half to a large trace's loading time.
    if not data.isascii() or b"\0" in data:
        data = _composed(decode_text(data, name)).encode()
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _composed(text: str) -> str:
    """macOS may store é as two characters, which would make two queues of one."""
    if unicodedata.is_normalized("NFC", text):
        return text
    # In pieces, since the cost of normalising grows with the square of a run of accents.
    pieces = iter(partial(io.StringIO(text, newline="").readline, _PIECE_CHARACTERS), "")
    return "".join(unicodedata.normalize("NFC", piece) for piece in pieces)
