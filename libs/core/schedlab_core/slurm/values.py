"""The values of Slurm's settings. Each reader raises ValueError with what it expected."""

import math
import re
from contextlib import suppress
from datetime import datetime

from schedlab_core.traces.formats.slurm_values import MIB_PER, expand_hosts
from schedlab_core.units import MAX_SECONDS, SECONDS_PER

_NOTHING = ("", "(null)", "n/a", "none")
_NO_LIMIT = (*_NOTHING, "-1", "unlimited", "infinite")
_MOST = 2**32
_AMOUNT = re.compile(r"(-?(?:\d{1,18}\.?\d{0,18}|\.\d{1,18}))([kmgtp]?)")
_CLOCK = re.compile(r"(?:(\d{1,9})-)?(\d{1,12})(?::(\d{1,9}))?(?::(\d{1,9}))?")
PARENT = "parent"


def is_nothing(text: str) -> bool:
    return text.lower() in _NOTHING


def count(text: str) -> int | None:
    if text.lower() in _NO_LIMIT:
        return None
    if not (match := re.fullmatch(r"(\d{1,10})(?:\.0+)?(k?)", text.lower())):
        raise ValueError("is not a whole number")
    if (number := int(match[1]) * (1024 if match[2] else 1)) > _MOST:
        raise ValueError(f"is above Slurm's most, {_MOST:,}")
    return number


def positive(text: str) -> int | None:
    if (number := count(text)) == 0:
        raise ValueError("must be at least 1")
    return number


def interval(text: str) -> int | None:
    """Seconds, or -1 for never."""
    number = -1 if text == "-1" else count(text)
    return 1 if number == 0 else number


def shares(text: str) -> int | str | None:
    # sshare has printed the number that stands for `parent`.
    return PARENT if text.lower() in (PARENT, str(2**31 - 1)) else count(text)


def number(text: str) -> float | None:
    if text.lower() in _NO_LIMIT:
        return None
    with suppress(ValueError):
        if 0 <= float(text) < 1e30:
            return float(text)
    raise ValueError("is not a number of 0 or more, with a decimal point")


def usage(text: str) -> float | None:
    if re.fullmatch(r"\d{1,3}\.\d{3}", text):
        raise ValueError("is not a whole number; remove the thousands separator")
    return number(text)


def seconds(text: str, bare: int = 1) -> float | None:
    """Slurm's `[D-]HH:MM:SS`, `MM:SS` and `D-HH[:MM]`, and our `12h`. `bare` is a number's unit."""
    text = text.lower()
    if text in _NO_LIMIT:
        return None
    if clock := _CLOCK.fullmatch(text):
        days, *parts = clock.groups()
        given = [int(part) for part in parts if part]
        units = (3600, 60, 1) if days or len(given) == 3 else (60, 1) if parts[1] else (bare,)
        total: float = int(days or 0) * 86400 + sum(map(int.__mul__, given, units))
    elif (own := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([a-z]+)", text)) and own[2] in SECONDS_PER:
        total = float(own[1]) * SECONDS_PER[own[2]]
    else:
        raise ValueError("is not a time such as 12:00:00 or 2-00:00:00")
    if total > MAX_SECONDS:
        raise ValueError("is longer than 300 years")
    return total


def time(text: str) -> float | None:
    """In seconds. A bare number is minutes."""
    return seconds(text, bare=60)


def period(text: str) -> float | None:
    """A time that Slurm keeps in whole minutes, and that cannot be 0."""
    if (total := time(text)) == 0:
        raise ValueError("must be at least a minute")
    return total and math.ceil(total / 60) * 60


def time_limit(text: str) -> float | None:
    """Slurm keeps it in whole minutes."""
    total = time(text)
    return total and math.ceil(total / 60) * 60


def yes(text: str) -> bool:
    if text.lower() not in ("yes", "true", "1", "no", "false", "0"):
        raise ValueError("is neither YES nor NO")
    return text.lower() in ("yes", "true", "1")


def name(text: str) -> str | None:
    return None if is_nothing(text) or text == "-1" else text


def names(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(",")))) if name(text) else ()


def hosts(text: str) -> tuple[str, ...]:
    return () if is_nothing(text) else tuple(expand_hosts(text))


def date(text: str) -> datetime | None:
    if is_nothing(text) or text.lower() == "unknown":
        return None
    with suppress(ValueError):
        if 1970 <= (read := datetime.fromisoformat(text.upper())).year < 9000:
            return read
    raise ValueError("is not a date such as 2025-01-31T09:30:00; unset SLURM_TIME_FORMAT")


def _amounts(text: str, example: str) -> dict[str, tuple[float, str]]:
    found = {}
    for item in names(text.lower()):
        tres, _, amount = (part.strip() for part in item.partition("="))
        if not tres or not (match := _AMOUNT.fullmatch(amount)):
            raise ValueError(f"is not a list such as {example}")
        found[tres] = float(match[1]), match[2]
    return found


def _scale(tres: str, suffix: str) -> float:
    """Memory is counted in MiB, and all else in ones."""
    return MIB_PER[suffix] * (1 if tres == "mem" else 2**20) if suffix else 1


def tres(text: str) -> dict[str, float | None]:
    """Amounts by resource, from a list of TRES. None for one that `-1` clears."""
    found = _amounts(text, "cpu=64,mem=500G,gres/gpu=8")
    if any(amount < 0 and amount != -1 for amount, _ in found.values()):
        raise ValueError("has an amount below 0; only -1, which clears a limit, may be")
    return {
        key: None if amount < 0 else amount * _scale(key, suffix)
        for key, (amount, suffix) in found.items()
    }


def weights(text: str) -> dict[str, float]:
    """`Mem=0.25G` is 0.25 for each GiB."""
    found = _amounts(text, "CPU=1.0,Mem=0.25G,GRES/gpu=8")
    return {key: amount / _scale(key, suffix) for key, (amount, suffix) in found.items()}


def is_modelled_tres(key: str) -> bool:
    return bool(re.fullmatch(r"cpu|mem|node|billing|gres/gpu(:.+)?", key))
