"""A file's content as UTF-8 with plain line ends, however it was compressed and encoded."""

import codecs
import gzip
import io
import re
import stat
import unicodedata
import zlib
from pathlib import Path

from schedlab_core.errors import InputError
from schedlab_core.traces import limits

PARQUET_MARK = b"PAR1"
_GZIP_MARK = b"\x1f\x8b"
_OTHER_MARKS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook; unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save the sheet as CSV",
    b"\xfd7zXZ": "compressed with xz; unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it, or use gzip",
    b"BZh91AY": "compressed with bzip2; unpack it, or use gzip",
    b"version https://git-lfs": "a Git LFS pointer; run `git lfs pull` to get the data",
}
_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
_ACCENTED = re.compile(r".[\u0300-\u036f\u1160-\u11ff\u3099\u309a]{1,8}")
_CHUNK_BYTES = 16 << 20


def load(path: Path, name: str) -> bytes:
    try:
        with path.open("rb") as file:
            status = path.stat()
            limits.check_size(name, status.st_size)
            data = file.read() if stat.S_ISREG(status.st_mode) else _drain(file, name)
    except FileNotFoundError:
        raise InputError(f"{name}: no such file; check the path") from None
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}") from None
    if data.startswith(_GZIP_MARK):
        try:
            data = _drain(gzip.GzipFile(fileobj=io.BytesIO(data)), name, packed_bytes=len(data))
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{name}: damaged gzip data ({error}); copy it again") from None
    for mark, what in _OTHER_MARKS.items():
        if data.startswith(mark):
            raise InputError(f"{name}: is {what}")
    return data


def decode_text(data: bytes, name: str) -> str:
    return to_utf8(data, name).decode()


def to_utf8(data: bytes, name: str) -> bytes:
    data = data.removeprefix(codecs.BOM_UTF8)
    if not _is_utf8(data):
        from charset_normalizer import from_bytes

        match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1).best()
        if match is None or "\0" in str(match):
            raise InputError(
                f"{name}: is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8"
            )
        data = str(match).removeprefix("\ufeff").encode()
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data


def with_accents_joined(text: bytes) -> bytes:
    """macOS may store é as two characters, which would make two queues of one."""
    if text.isascii():
        return text
    # A letter at a time: the cost of normalising grows with the square of a run of marks.
    return _ACCENTED.sub(lambda it: unicodedata.normalize("NFC", it[0]), text.decode()).encode()


def _is_utf8(data: bytes) -> bool:
    try:
        return b"\0" not in data and (data.isascii() or bool(data.decode()))
    except UnicodeDecodeError:
        return False


def _drain(stream: io.BufferedIOBase, name: str, packed_bytes: int = limits.MAX_BYTES) -> bytes:
    """Reads a stream of unknown length, and stops as soon as it passes a limit."""
    allowed = max(limits.FREE_EXPANSION_BYTES, packed_bytes * limits.MAX_EXPANSION)
    content = io.BytesIO()
    while chunk := stream.read(_CHUNK_BYTES):
        content.write(chunk)
        limits.check_size(name, content.tell())
        if content.tell() > allowed:
            raise InputError(
                f"{name}: expands to more than the limit of {limits.MAX_EXPANSION} times its "
                "size; if it is a real trace, unpack it first"
            )
    return content.getvalue()
