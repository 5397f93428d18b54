"""Quantities as people write them (`512Gi`, `90m`), and the integers that we simulate with."""

import math
import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import BeforeValidator, Field

MICROS = 1_000_000
"""Microseconds a second."""
MILLI = 1000
"""Millicores a core, and shares a GPU."""
NEVER = 1 << 61
"""A time or duration with no end, in microseconds. Three of them still add up in an int64."""
MAX_SECONDS = 1e10
"""The longest finite time, about 300 years."""

SECONDS_PER = {"us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
MIB_PER = {
    spelling: size / 2**20
    for power, prefix in enumerate("kmgtp", start=1)
    for spelling, size in (
        (f"{prefix}i", 1024**power),
        (f"{prefix}ib", 1024**power),
        (prefix, 1000**power),
        (f"{prefix}b", 1000**power),
    )
}

_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf)\s*([a-z]*)\s*")


def parse_quantity(value: object, units: Mapping[str, float], example: str) -> object:
    """Text with a unit as a number. Anything else is left for the field's own check."""
    if isinstance(value, bool):
        raise ValueError(f"expected a number or a value such as {example}")
    if not isinstance(value, str):
        return value
    match = _QUANTITY.fullmatch(value.lower())
    if not match or (match[2] and match[2] not in units):
        raise ValueError(f"cannot read {value!r}; write a number or a value such as {example}")
    return float(match[1]) * units.get(match[2], 1)


def to_micros(seconds: float) -> int:
    return NEVER if math.isinf(seconds) else round(seconds * MICROS)


read_seconds = BeforeValidator(
    lambda value: parse_quantity(value, SECONDS_PER, "90m"), json_schema_input_type=float | str
)
read_mib = BeforeValidator(
    lambda value: parse_quantity(value, MIB_PER, "512Gi"), json_schema_input_type=float | str
)
read_cores = BeforeValidator(
    lambda value: parse_quantity(value, {"m": 1e-3}, "500m"), json_schema_input_type=float | str
)

Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS), read_seconds]
PositiveSeconds = Annotated[float, Field(ge=1e-6, le=MAX_SECONDS), read_seconds]
Mib = Annotated[float, Field(ge=0, le=1e12), read_mib]
Cores = Annotated[float, Field(ge=0, le=1e9), read_cores]
