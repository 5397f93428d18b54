"""The width of figures, as users give it."""

import re

from schedlab_core.errors import InputError

PAGE_WIDTH = 7.0
_NAMED = {"column": 3.33, "page": PAGE_WIDTH}
_PER_INCH = {"in": 1, "mm": 25.4, "cm": 2.54, "pt": 72.27}  # TeX's points, as \columnwidth has
_LEAST, _MOST = 2.5, 14.0
_LENGTH = re.compile(rf"([0-9]+\.?[0-9]*|\.[0-9]+) *({'|'.join(_PER_INCH)})")


def inches_of(width: str) -> float:
    text = str(width).strip().lower()
    if text in _NAMED:
        return _NAMED[text]
    if not (match := _LENGTH.fullmatch(text)):
        raise InputError(
            f"--width: cannot read {width!r}; write column, page, or a length with its unit, "
            "such as 85mm, 8.5cm, 3.3in or 241pt"
        )
    inches = float(match[1]) / _PER_INCH[match[2]]
    if not _LEAST <= inches <= _MOST:
        least, most = (f"{each * _PER_INCH[match[2]]:.4g}{match[2]}" for each in (_LEAST, _MOST))
        raise InputError(f"--width {width}: figures can be laid out from {least} to {most}")
    return inches
