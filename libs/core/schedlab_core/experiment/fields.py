"""Kinds of value that several sections take."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

MAX_NODES = 2_000_000
MAX_TASKS = 20_000_000


def _refuse_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


def _as_list(value: object) -> object:
    return value.split("|") if isinstance(value, str) else value


def _refuse_blank(value: str) -> str:
    if not value.strip() or "\0" in value:
        raise ValueError("is blank or not a name; write one")
    return value


def empty_if_null(value: object) -> object:
    return {} if value is None else value


not_bool = BeforeValidator(_refuse_bool)
NodeCount = Annotated[int, Field(ge=1, le=MAX_NODES), not_bool]
Name = Annotated[str, Field(max_length=1000), AfterValidator(_refuse_blank)]
Names = Annotated[list[str], BeforeValidator(_as_list, json_schema_input_type=list[str] | str)]
"""A list, or one text with `|` between its items."""
Overrides = Annotated[dict[str, Any], BeforeValidator(empty_if_null)]
"""Values by dotted key."""
