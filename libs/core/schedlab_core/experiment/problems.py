"""Pydantic's errors as one sentence for the user: the key, the cause and the mend."""

import re
import typing
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from schedlab_core.errors import suggest
from schedlab_core.experiment.document import KeyPath

_EXPECTED = {
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "finite_number": "a finite number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "string_type": "text",
    "list_type": "a list, as in [a, b]",
    "tuple_type": "a list, as in [a, b]",
    "dict_type": "keys and values, as in {key: value}",
    "model_type": "keys and values, as in {key: value}",
}
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


class Problem(NamedTuple):
    path: KeyPath
    text: str


class KeyProblem(ValueError):
    """Lays the blame on a key: of the section being validated, or else of the experiment."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key

    @property
    def path(self) -> KeyPath:
        return tuple(int(part) if part.isdecimal() else part for part in self.key.split("."))


def first_problem(error: ValidationError, model: type[BaseModel], data: Any) -> Problem:
    found = [(_path_in(data, details), details) for details in error.errors()]
    # A misspelt key also leaves one missing, so it comes first. Each member of a union reports
    # its own failure; the one that got furthest is the one that the user meant.
    unknown = [pair for pair in found if pair[1]["type"] == "extra_forbidden"]
    top = (unknown or found)[0][0]
    rivals = unknown[:1] or [pair for pair in found if pair[0][: len(top)] == top]
    path, details = max(rivals, key=lambda pair: (len(pair[0]), pair[1]["type"] not in _EXPECTED))
    cause = details.get("ctx", {}).get("error")
    if isinstance(cause, KeyProblem):
        path = (*path, *cause.path)
    return Problem(path, _describe(details, path, model))


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))


def _path_in(data: Any, details: ErrorDetails) -> KeyPath:
    """The error's location without the names of union members that pydantic puts in it."""
    path: list[str | int] = []
    for part in details["loc"]:
        in_list = isinstance(data, list) and isinstance(part, int) and part < len(data)
        if in_list or (isinstance(data, dict) and part in data):
            path.append(part)
            data = data[part]
    if details["type"] == "missing":
        path.append(details["loc"][-1])
    return tuple(path)


def _describe(details: ErrorDetails, path: KeyPath, model: type[BaseModel]) -> str:
    kind, given, context = details["type"], details["input"], details.get("ctx", {})
    shown = repr(given) if len(repr(given)) <= 60 else f"{repr(given)[:60]}…"
    if kind == "extra_forbidden":
        return f"unknown key; {_mend_key(path, model)}"
    if kind == "missing":
        return "missing; add it"
    if given is None:
        return "has no value; give it one, or remove the key"
    if kind == "value_error":
        return str(context["error"])
    if kind == "literal_error":
        choices = re.findall(r"'([^']*)'", context["expected"])
        return f"unknown value {shown}; {suggest(str(given).lower(), choices)}"
    if kind == "too_short":
        return f"needs at least {context['min_length']}, and has {context['actual_length']}"
    if kind in _EXPECTED:
        return f"expected {_EXPECTED[kind]}, not {shown}"
    for bound, words in _BOUNDS.items():
        if bound in context:
            return f"must be {words} {context[bound]:,.12g}, not {shown}"
    return f"{details['msg'][0].lower()}{details['msg'][1:]}"


def _mend_key(path: KeyPath, model: type[BaseModel]) -> str:
    key, section = str(path[-1]), model
    if key.isdecimal():
        return "if this is part of a number, write a decimal point and no thousands separator"
    for part in path[:-1]:
        if part in section.model_fields:
            section = next(_sections(section.model_fields[str(part)].annotation), section)
    for name, field in model.model_fields.items():
        owner = next(_sections(field.annotation), None)
        if owner and key in owner.model_fields and not get_close_matches(key, section.model_fields):
            return f"it belongs under {name}"
    if section is not model and key in model.model_fields:
        return "it belongs at the top level, so check its indentation"
    return suggest(key.lower(), section.model_fields)


def _sections(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _sections(argument)
