"""YAML or JSON as plain data, with the line of every key.

The data is built from the parser's events, so that limits apply before anything is expanded.
Scalars follow YAML 1.2: `no`, `1:30`, `010` and `2024-01-01` are text, and `1e3` is a number.
"""

import json
import math
import numbers
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import yaml

from schedlab_core.errors import InputError

MAX_CHARACTERS = 4 * 2**20
MAX_DEPTH = 32
MAX_VALUES = 500_000
"""Counted with every alias expanded."""

KeyPath: TypeAlias = tuple[str | int, ...]

_WHOLE = r"[-+]?(?:0|[1-9](?:_?[0-9]){0,40})"
_INTEGER = re.compile(rf"{_WHOLE}$")
_REAL = re.compile(rf"(?:{_WHOLE}(?:\.[0-9]*)?|[-+]?\.[0-9]+)(?:[eE][-+]?[0-9]+)?$")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False, ".inf": "inf"}
_ESCAPE = re.compile(r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class Document:
    origin: str
    """What messages call it."""
    data: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)

    def place(self, path: KeyPath) -> str:
        """The file, and the line of this key or else of the nearest one that encloses it."""
        for length in range(len(path), 0, -1):
            if path[:length] in self.lines:
                return f"{self.origin}, line {self.lines[path[:length]]}"
        return self.origin


def parse_document(text: str, origin: str) -> Document:
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"{origin}: larger than the {MAX_CHARACTERS >> 20} MiB that an experiment may be; "
            "keep nodes and tasks in files of their own"
        )
    if text.lstrip().startswith("{"):
        # JSON writes an emoji as a pair of escapes, the one thing in it that YAML cannot read.
        text = _ESCAPE.sub(_join_pair, text)
    try:
        return _Parser(text, origin).parse()
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_message(error, text, origin)) from None
    except (yaml.YAMLError, UnicodeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{origin}: not YAML or JSON text: {cause}") from None


def plain_data(value: object, origin: str, depth: int = 0) -> Any:
    """Python values as those that a file could hold."""
    if depth > MAX_DEPTH:
        raise InputError(f"{origin}: nested more than {MAX_DEPTH} deep")
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str | os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value) if math.isfinite(value) else str(float(value))
    if isinstance(value, Mapping):
        return {str(key): plain_data(item, origin, depth + 1) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        return [plain_data(item, origin, depth + 1) for item in value]
    if hasattr(value, "tolist"):
        return plain_data(value.tolist(), origin, depth + 1)
    raise InputError(
        f"{origin}: holds a {type(value).__name__}; use numbers, text, lists and dicts"
    )


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        is_plain = _plain_scalar(data) == data and data.isprintable() and data != "<<"
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if is_plain else '"')


_Dumper.add_representer(str, _Dumper.represent_str)


def dump_document(data: Any, in_blocks: bool = False) -> str:
    """YAML that `parse_document` reads back as the same data.

    A list or a mapping of plain values goes on one line, unless `in_blocks`.
    """
    flow = False if in_blocks else None
    return yaml.dump(
        data, Dumper=_Dumper, sort_keys=False, default_flow_style=flow, allow_unicode=True
    )


def _join_pair(escape: re.Match[str]) -> str:
    return escape[0] if len(escape[0]) == 2 else str(json.loads(f'"{escape[0]}"'))


def _plain_scalar(text: str) -> Any:
    text = text.strip("\N{NO-BREAK SPACE}")  # which comes with text copied from a page
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.match(text):
        return int(text)
    return float(text) if _REAL.match(text) and math.isfinite(float(text)) else text


def _syntax_message(error: yaml.MarkedYAMLError, text: str, origin: str) -> str:
    lines = text.splitlines() or [""]
    number = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    cause = error.problem
    if error.context and error.context_mark and error.context_mark.line != number:
        cause = f"{cause} {error.context} from line {error.context_mark.line + 1}"
    if "nesting depth" in str(cause):  # libyaml, which reads ahead, met its own limit first
        mend = f"nothing may be nested more than {MAX_DEPTH} deep"
    elif re.match(r" *\t", lines[number]):
        mend = "indent with spaces, not tabs"
    elif lines[number].startswith("```"):
        mend = "remove the lines of backticks"
    elif "\N{NO-BREAK SPACE}" in text:
        mend = "replace the file's no-break spaces with plain ones"
    else:
        mend = "check the indentation, brackets and quotes, and that a space follows each colon"
    return f"{origin}, line {number + 1}: not valid YAML: {cause}; {mend}"


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


class _Parser:
    def __init__(self, text: str, origin: str) -> None:
        self._events: Iterator[Any] = yaml.parse(text, Loader=_LOADER)
        self._document = Document(origin)
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # value, values in it, its height
        self._values = 0
        self._deepest = 0

    def parse(self) -> Document:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._value(next(self._events), ())
                if value is not None and self._document.data is not None:
                    raise self._error(event, "a second document starts here; keep one in a file")
                if value is not None:
                    self._document.data = value
        return self._document

    def _error(self, event: Any, message: str) -> InputError:
        return InputError(f"{self._document.origin}, line {_line(event)}: {message}")

    def _count(self, event: Any, values: int, depth: int) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._error(event, f"nested more than {MAX_DEPTH} deep; flatten it")
        if self._values > MAX_VALUES:
            raise self._error(
                event, f"more than {MAX_VALUES:,} values once aliases are expanded; use fewer"
            )

    def _value(self, event: Any, path: KeyPath) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"*{event.anchor} has no &{event.anchor} before it")
            value, size, height = self._anchors[event.anchor]
            self._count(event, size, len(path) + height)
            return value
        if event.tag is not None:
            raise self._error(event, f"YAML tags such as {event.tag} are not read; remove it")
        values_before, deepest_before = self._values, self._deepest
        self._deepest = 0
        if isinstance(event, yaml.ScalarEvent):
            # Long text counts for more, or aliases of it could fill the memory.
            self._count(event, 1 + len(event.value) // 64, len(path))
            value = event.value if event.style else _plain_scalar(event.value)
        else:
            self._count(event, 1, len(path))
            is_list = isinstance(event, yaml.SequenceStartEvent)
            value = self._list(path) if is_list else self._mapping(path)
        if event.anchor:
            size, height = self._values - values_before, self._deepest - len(path)
            self._anchors[event.anchor] = (value, size, height)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _list(self, path: KeyPath) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            self._document.lines[*path, len(items)] = _line(event)
            items.append(self._value(event, (*path, len(items))))
        return items

    def _mapping(self, path: KeyPath) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self._error(event, "a key must be plain text")
            key = event.value
            if key in own:
                first = self._document.lines[*path, key]
                raise self._error(event, f"{key!r} is given twice, first on line {first}; keep one")
            self._document.lines[*path, key] = _line(event)
            self._count(event, len(key) // 64, len(path))
            value = self._value(next(self._events), (*path, key))
            if key != "<<" or event.style:
                own[key] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise self._error(event, "<< merges mappings only")
                merged = source | merged
        return merged | own
