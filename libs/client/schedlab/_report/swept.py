"""A swept key's values: how the report writes them, and how a user may name one."""

import math
import re
from collections.abc import Sequence
from itertools import takewhile

from schedlab_core.units import SECONDS_PER, parse_quantity

_TIME_UNITS = {"d": 86400, "h": 3600, "min": 60}


def is_time(key: str) -> bool:
    return key.endswith("_s") and not key.endswith("_per_s")


def as_number(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and not isinstance(value, bool) else None


def spell_values(key: str, values: Sequence[object]) -> list[str]:
    """A different name for each value: 4800 seconds is `80 min`, and files lose what they share."""
    names = [_spell(key, value) for value in values]
    if key.endswith((".file", ".profile")):
        names = _without_common_ends(names)
    return names if len(set(names)) == len(names) else [repr(value) for value in values]


def means_value(key: str, text: str, value: object) -> bool:
    """Whether `text`, from a command line, is this value as an experiment may write it."""
    if (number := as_number(value)) is None:
        return text == _spell(key, value)
    try:
        given = as_number(parse_quantity(text, SECONDS_PER if is_time(key) else {}, ""))
    except ValueError:
        return False
    return given is not None and math.isclose(given, number, rel_tol=1e-12)


def _spell(key: str, value: object) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if (number := as_number(value)) is None:
        return str(value)
    if not is_time(key):
        return repr(value).removesuffix(".0")
    for symbol, size in _TIME_UNITS.items():
        if number and number % size == 0:
            return f"{number / size:.0f} {symbol}"
    return f"{repr(value).removesuffix('.0')} s"


def _without_common_ends(paths: Sequence[str]) -> list[str]:
    """Cut at separators alone, so that `cpu100` and `cpu200` stay whole."""
    words = [re.split(r"(?<=[/\\_-])|(?=\.)", path) for path in paths]
    start, end = _shared(words), _shared([each[::-1] for each in words])
    short = ["".join(each[start : len(each) - end]) for each in words]
    return short if all(short) else list(paths)


def _shared(lists: Sequence[Sequence[str]]) -> int:
    """How many first items all have in common."""
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*lists, strict=False))))
