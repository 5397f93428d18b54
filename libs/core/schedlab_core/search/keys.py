"""The keys that a search varies, and the values that each may take."""

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from types import UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel

from schedlab_core.analysis.swept import as_number, is_time
from schedlab_core.errors import InputError
from schedlab_core.experiment.document import KeyPath
from schedlab_core.experiment.draft import Draft
from schedlab_core.experiment.experiment import Experiment, Variations
from schedlab_core.experiment.overrides import Override, apply_override
from schedlab_core.experiment.plan import Plan
from schedlab_core.units import MIB_PER, SECONDS_PER, parse_quantity

MAX_SETTINGS = 250_000
_MAX_KEYS = 8
_STEPS_ALONE, _STEPS_AMONG_OTHERS = 100, 20
_ROUND_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200)
_EXAMPLE = "cluster.pools.a100.count=8..32"

Vary = Mapping[str, Sequence[float | str] | range | str] | Sequence[str] | str


class Range(NamedTuple):
    """A key to vary and its range, as the user gave them."""

    key: str
    parts: Sequence[object]
    """The least, the most, and perhaps the step."""
    place: str


class Key(NamedTuple):
    name: str
    path: KeyPath
    values: list[float]
    step: float
    place: str


def parse_ranges(vary: Vary) -> list[Range]:
    if isinstance(vary, Mapping):
        ranges = [_range(str(key), given, f"vary[{key!r}]") for key, given in vary.items()]
    else:
        texts = [vary] if isinstance(vary, str) else map(str, vary)
        ranges = [_range(*text.partition("=")[::2], f"--vary {text}") for text in texts]
    if not ranges:
        raise InputError(f"no key is varied; give one, as in --vary {_EXAMPLE}")
    if len(ranges) > _MAX_KEYS:
        raise InputError(f"--vary: a search varies at most {_MAX_KEYS} keys; set some with --set")
    return ranges


def _range(key: str, given: object, place: str) -> Range:
    if not key.strip() or given == "":
        raise InputError(f"{place}: expected KEY=LEAST..MOST, as in {_EXAMPLE}")
    parts: Sequence[object] = ()
    if isinstance(given, str):
        least, dots, rest = given.partition("..")
        parts = [least, *rest.split(":")] if dots and not rest.startswith(".") else ()
    elif isinstance(given, range):
        parts = [given.start, given.stop - 1, given.step]
    elif isinstance(given, Sequence):
        parts = given
    return Range(key.strip(), parts, place)


def resolve_keys(ranges: Sequence[Range], draft: Draft) -> list[Key]:
    """`draft` is a valid experiment, whose fields tell which keys are whole numbers."""
    steps = _STEPS_ALONE if len(ranges) == 1 else _STEPS_AMONG_OTHERS
    keys = [_resolve(each, draft, steps) for each in ranges]
    for number, key in enumerate(keys):
        if any(key.path == other.path for other in keys[:number]):
            raise InputError(f"{key.place}: {key.name} is varied twice; keep one range")
    if (count := math.prod(len(key.values) for key in keys)) > MAX_SETTINGS:
        raise _too_many("--vary", count)
    return keys


def _resolve(given: Range, draft: Draft, steps: int) -> Key:
    key, parts, place = given
    path, is_whole = _look_up(given, draft)
    if len(parts) not in (2, 3) or "" in parts:
        raise InputError(f"{place}: expected a range, LEAST..MOST or LEAST..MOST:STEP, as in 8..32")
    least, most, *rest = numbers = [_number(key, part, place) for part in parts]
    if least > most:
        raise InputError(
            f"{place}: the range is empty, since {parts[0]} is above {parts[1]}; "
            "write the least first"
        )
    if rest and rest[0] <= 0:
        raise InputError(f"{place}: the step must be above 0")
    are_whole = all(number.is_integer() for number in numbers)
    if is_whole and not are_whole:
        raise InputError(f"{place}: {key} is a whole number, so its range must be of whole numbers")
    # Cores and GPUs may be fractions, but few who write 1..64 want those.
    is_whole |= are_whole and path[-1] in ("cpu", "gpus")
    step = rest[0] if rest else 1 if is_whole else _round_step(key, (most - least) / steps)
    if (count := (most - least) / step) > MAX_SETTINGS:
        raise _too_many(place, count)
    # In decimals, so that 0.1 + 0.2 is 0.3. A step of our own choosing lands on round values.
    start, size = Decimal(repr(least)), Decimal(repr(step))
    start = start if rest else start // size * size
    between = (float(start + size * number) for number in range(int(count) + 2))
    values = sorted({least, most, *(value for value in between if least < value < most)})
    return Key(key, path, list(map(_plain, values)), _plain(step), place)


def _look_up(given: Range, draft: Draft) -> tuple[KeyPath, bool]:
    """Its path, and whether it is a whole number. Raises InputError if it is no number at all."""
    key, parts, place = given
    if key.partition(".")[0] in (*Variations.model_fields, "seeds"):
        raise InputError(f"{place}: {key} is not a number that one trial has; vary another key")
    _, path = apply_override(draft.data, Override(key, 1, place))
    experiment = Plan(draft).experiment
    if path[:2] == ("cluster", "hourly_cost"):
        raise InputError(f"{place}: settings are ordered by these costs; vary a pool's instead")
    if path[:2] == ("cluster", "pools") and not experiment.cluster.pools:
        raise InputError(f"{place}: the cluster has no pools; add one under cluster.pools")
    if _at(experiment, path) is None and not _declared(experiment, path):
        # It is unknown, or in a section that the file leaves out.
        most = _plain(_number(key, parts[1], place)) if len(parts) > 1 else 1
        experiment = Plan(draft.with_override(Override(key, most, place))).experiment
    kinds, now = _declared(experiment, path), _at(experiment, path)
    if kinds & {int, float}:
        return path, float not in kinds
    # No field says what a parameter or a what-if is, and a distribution may be one number.
    is_quantity = isinstance(now, str) and not kinds and now[:1].isdigit()
    if is_quantity or any(as_number(each) is not None for each in (now, _at(draft.data, path))):
        is_count = not is_time(key) and not isinstance(now, float)
        return path, is_count and all(str(part).strip().isdecimal() for part in parts)
    raise InputError(
        f"{place}: {key} is not a number, so it has no range; compare its values with a sweep"
    )


def _declared(experiment: Experiment, path: KeyPath) -> set[object]:
    """The types that the key's field allows. Empty if the key is no field."""
    holder = _at(experiment, path[:-1])
    field = type(holder).model_fields.get(str(path[-1])) if isinstance(holder, BaseModel) else None
    return _alternatives(field.annotation) if field else set()


def _alternatives(annotation: Any) -> set[object]:
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return set().union(*map(_alternatives, get_args(annotation)))
    return {get_origin(annotation) or annotation}


def _at(holder: Any, path: KeyPath) -> Any:
    for part in path:
        if isinstance(holder, list | tuple):
            holder = holder[part] if isinstance(part, int) and part < len(holder) else None
        elif isinstance(holder, dict):
            holder = holder.get(part)
        else:
            holder = getattr(holder, "__dict__", {}).get(part)
    return holder


def _number(key: str, given: object, place: str) -> float:
    units: Mapping[str, float] = {}
    example = "16"
    if is_time(key) or "duration_s." in key:
        units, example = SECONDS_PER, "90m"
    elif key.endswith("_mib"):
        units, example = MIB_PER, "512Gi"
    elif key.endswith(".cpu"):
        units, example = {"m": 1e-3}, "500m"
    try:
        number = parse_quantity(str(given), units, example)
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None
    if not isinstance(number, float) or not math.isfinite(number):
        raise InputError(f"{place}: a range must be finite")
    return number


def _round_step(key: str, least: float) -> float:
    """The first round one that is no less."""
    if not least:
        return 1
    if key.endswith("_mib"):
        return float(2 ** max(0, math.ceil(math.log2(least))))
    if is_time(key) and 1 <= least <= _ROUND_SECONDS[-1]:
        return next(step for step in _ROUND_SECONDS if step >= least)
    power = math.floor(math.log10(least))
    steps = (float(f"{digit}e{power}") for digit in (1, 2, 5, 10))
    return next(step for step in steps if step >= least * (1 - 1e-9))


def _plain(number: float) -> float:
    return int(number) if float(number).is_integer() and abs(number) < 2**53 else number


def _too_many(place: str, count: float) -> InputError:
    return InputError(
        f"{place}: makes {count:,.0f} settings, and a search takes at most {MAX_SETTINGS:,}; "
        "give a larger step, as in 0..1000000:100"
    )
