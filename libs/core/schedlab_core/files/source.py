"""A file's content as UTF-8 with plain line ends, however it was compressed and encoded."""

import codecs
import io
import unicodedata
from functools import partial
from pathlib import Path
from typing import BinaryIO

from schedlab_core.errors import InputError
from schedlab_core.files import limits

_ENCODINGS = (
    "utf-8",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "latin-1",
)
_PIECE_CHARACTERS = 4096
_CHUNK_BYTES = 16 << 20


def load(path: Path, name: str) -> bytes:
    from xopen import xopen

    try:
        limits.check_size(name, path.stat().st_size)
        with path.open("rb") as file:
            data = file.read() if path.is_file() else _drain(file, name, limits.MAX_BYTES)
    except FileNotFoundError:
        raise InputError(f"{name}: no such file; check the path") from None
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}") from None
    packed = io.BytesIO(data)
    try:
        with xopen(packed, "rb", threads=0) as stream:
            return data if stream is packed else _drain(stream, name, len(data))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each codec has an error class of its own
        raise InputError(f"{name}: damaged compressed data ({error}); copy it again") from None


def _drain(stream: BinaryIO, name: str, packed_size: int) -> bytes:
    """Reads a stream of unknown length, and stops as soon as it passes a limit."""
    content = io.BytesIO()
    while chunk := stream.read(_CHUNK_BYTES):
        content.write(chunk)
        limits.check_unpacked(name, content.tell(), packed_size)
    return content.getvalue()


def decode_text(data: bytes, name: str) -> str:
    from chardet import detect

    data = data.removeprefix(codecs.BOM_UTF8)
    found = detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    text = data.decode(found["encoding"] or "utf-8", errors="replace")
    if "\0" in text:
        raise InputError(
            f"{name}: is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8. "
            "If it is an archive, unpack it; if an Excel workbook of the .xls kind, save it as xlsx"
        )
    return text


def to_utf8(data: bytes, name: str) -> bytes:
    # Arrow reads ASCII as it is, and a round trip would add half to a large trace's loading time.
    if not data.isascii() or b"\0" in data:
        limits.expect(name, 2 * len(data), "decoding")
        data = _composed(decode_text(data, name)).encode()
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _composed(text: str) -> str:
    """macOS may store é as two characters, which would make two queues of one."""
    if unicodedata.is_normalized("NFC", text):
        return text
    # In pieces, since the cost of normalising grows with the square of a run of accents.
    pieces = iter(partial(io.StringIO(text, newline="").readline, _PIECE_CHARACTERS), "")
    return "".join(unicodedata.normalize("NFC", piece) for piece in pieces)
