"""Dotted keys, as `--set`, `sweep`, `scenarios` and a calibration's models write them."""

from typing import Any, NamedTuple

from schedlab_core.errors import InputError, suggest
from schedlab_core.experiment.document import KeyPath, parse_document
from schedlab_core.experiment.experiment import DEFAULT_NAMES, split_names


class Override(NamedTuple):
    key: str
    value: Any
    place: str
    """Where the user wrote it."""


def parse_override(text: str) -> Override:
    key, equals, value = text.partition("=")
    place = f"--set {text}"
    if not equals or not key.strip():
        raise InputError(f"{place}: expected KEY=VALUE, as in workload.tasks=5000")
    return Override(key.strip(), parse_document(value, place).data, place)


def apply_override(data: dict[str, Any], override: Override) -> tuple[dict[str, Any], KeyPath]:
    """A copy of `data` with the key's whole value replaced, and the path that the key named.

    A null removes the key. `data` is left as it is, and shares what did not change.
    """
    # The keys of a sweep, of a scenario and of a model are dotted themselves.
    splits = {"sweep": 1, "scenarios": 2, "calibration": 3}.get(override.key.partition(".")[0], -1)
    try:
        return _replace(data, override.key.split(".", splits), override.value, ())
    except LookupError as error:
        raise InputError(f"{override.place}: {override.key}: {error.args[0]}") from None


def _replace(holder: Any, parts: list[str], value: Any, path: KeyPath) -> tuple[Any, KeyPath]:
    if not parts:
        return value, path
    if len(path) > 16:
        raise LookupError("no key is nested so deep")
    if path and path[0] in DEFAULT_NAMES:  # a list of names, in one of its short forms
        if len(path) == 1 and isinstance(holder, str | None):
            holder = split_names(holder or DEFAULT_NAMES[str(path[0])])
        elif len(path) == 2 and isinstance(holder, str):
            holder = {"name": holder}
    if isinstance(holder, str) and _names_an_order(path):
        holder = {"name": holder}
    key: str | int
    copy: Any
    if isinstance(holder, list):
        key, copy = _index(holder, parts[0]), list(holder)
        inner = holder[key]
    else:
        key, copy = parts[0], dict(holder) if isinstance(holder, dict) else {}
        inner = copy.get(key)
    if value is None and inner is None:
        return holder, (*path, *parts)
    copy[key], path = _replace(inner, parts[1:], value, (*path, key))
    if copy[key] is None:
        del copy[key]
    return copy, path


def _names_an_order(path: KeyPath) -> bool:
    in_scheduler = path[:1] == ("schedulers",) and path[2:] == ("params", "order")
    return in_scheduler or path == ("scheduling", "order")


def _index(items: list[Any], part: str) -> int:
    """An item's place, from its label, its name or its number."""
    names = [_name_of(item) for item in items]
    if part in names:
        return names.index(part)
    if part.isdecimal() and len(part) < 9 and int(part) < len(items):
        return int(part)
    if part.isdecimal() or not any(names):
        raise LookupError(f"the list has {len(items)} items, numbered from 0, and none is {part!r}")
    raise LookupError(f"the list has no item {part!r}; {suggest(part, filter(None, names))}")


def _name_of(item: Any) -> str:
    if isinstance(item, dict):
        return str(item.get("label") or item.get("name") or "")
    return item if isinstance(item, str) else ""
