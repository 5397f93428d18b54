"""Counts and lists of numbers, for messages and reports."""

import re
from collections.abc import Iterable

_MOST_RANGES = 8


def counted(count: object, noun: str) -> str:
    """Such as `1 node` or `2 policies`. `count` is an integer, Python's or NumPy's."""
    plural = noun[:-1] + "ies" if re.search("[^aeou]y$", noun) else noun + "s"
    return f"{count:,} {noun if count == 1 else plural}"


def ranges(numbers: Iterable[int]) -> str:
    """Such as `0-3, 7`, from numbers in order. A long list is cut short."""
    spans: list[list[int]] = []
    for number in numbers:
        if spans and spans[-1][1] == number - 1:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    shown = [f"{low}-{high}" if low < high else str(low) for low, high in spans[:_MOST_RANGES]]
    return ", ".join(shown) + " and more" * (len(spans) > _MOST_RANGES)
