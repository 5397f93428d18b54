"""A swept key's values: how the report writes them, and how a user may name one."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

from schedlab_core.units import SECONDS_PER, parse_quantity

_TIME_UNITS = {"d": 86400, "h": 3600, "min": 60}


def is_time(key: str) -> bool:
    return key.endswith("_s") and not key.endswith("_per_s")


def as_number(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and not isinstance(value, bool) else None


def meaning_of(key: str, value: object) -> object:
    """A time in seconds. Among a scheduler's parameters it is still as written, such as `5m`."""
    if is_time(key) and isinstance(value, str):
        with suppress(ValueError):
            return parse_quantity(value, SECONDS_PER, "")
    return value


def spell_values(key: str, values: Sequence[object]) -> list[str]:
    """A different name for each value: 4800 seconds is `80 min`, and files lose what they share."""
    written, values = values, [meaning_of(key, value) for value in values]
    names = [_spell(key, value) for value in values]
    numbers = [number for value in values if (number := as_number(value))]
    if is_time(key) and numbers and max(numbers) < 1000 * _largest_unit(numbers)[1]:
        names = [_spell(key, value, numbers) for value in values]
    if key.endswith((".file", ".profile")):
        names = _without_common_ends(names)
    if len(names) > 1 and all(name.startswith(("[", "{")) for name in names):
        names = _differing_parts(names)
    return names if len(set(names)) == len(names) else [repr(value) for value in written]


def means_value(key: str, text: str, value: object) -> bool:
    """Whether `text`, from a command line, is this value as an experiment may write it."""
    if (number := as_number(value)) is None:
        return text == _spell(key, value)
    try:
        given = as_number(parse_quantity(text, SECONDS_PER if is_time(key) else {}, ""))
    except ValueError:
        return False
    return given is not None and math.isclose(given, number, rel_tol=1e-12)


def _largest_unit(seconds: Sequence[float]) -> tuple[str, int]:
    """That in which all are whole."""
    fits = (unit for unit in _TIME_UNITS.items() if all(each % unit[1] == 0 for each in seconds))
    return next(fits, ("s", 1)) if any(seconds) else ("s", 1)


def _spell(key: str, value: object, beside: Sequence[float] = ()) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if (number := as_number(value)) is None:
        return str(value)
    if not is_time(key):
        return repr(value).removesuffix(".0")
    symbol, size = _largest_unit(beside or [number])
    return f"{repr(number / size).removesuffix('.0')} {symbol}"


def _without_common_ends(paths: Sequence[str]) -> list[str]:
    """Cut at separators alone, so that `cpu100` and `cpu200` stay whole."""
    words = [re.split(r"(?<=[/\\_-])|(?=\.)", path) for path in paths]
    start, end = _shared(words), _shared([each[::-1] for each in words])
    short = ["".join(each[start : len(each) - end]) for each in words]
    return short if all(short) else list(paths)


def _differing_parts(sections: Sequence[str]) -> list[str]:
    """Of lists or sections, as JSON, that are alike in all but a few values."""
    parts = [[re.sub(r'[][{}"]', "", part) for part in text.split(", ")] for text in sections]
    if len(set(map(len, parts))) > 1:
        return list(sections)
    varied = [column for column in zip(*parts, strict=True) if len(set(column)) > 1]
    return [", ".join(row) for row in zip(*varied, strict=True)] or list(sections)


def _shared(lists: Sequence[Sequence[str]]) -> int:
    """How many first items all have in common."""
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*lists, strict=False))))
