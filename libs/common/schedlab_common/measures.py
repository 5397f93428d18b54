"""A trial's measures: typed messages on the wire, plain rows everywhere else.

A measure with no field of its own goes in the message's `more`, so a new one changes no proto.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

from schedlab_common.wire.results_pb2 import QueueSummary, Summary
from schedlab_core.results.measures.registry import COLUMNS, QUEUES, SUMMARY

MessageT = TypeVar("MessageT", Summary, QueueSummary)


def message_of(kind: type[MessageT], row: Mapping[str, Any]) -> MessageT:
    fields = kind.DESCRIPTOR.fields_by_name
    more = {key: value for key, value in row.items() if key not in fields and value is not None}
    return kind(more=more, **{key: value for key, value in row.items() if key in fields})


def row_of(message: Summary | QueueSummary) -> dict[str, Any]:
    """Every column, with None for a measure that has no value. Those of a later release stay."""
    row = dict.fromkeys((SUMMARY if isinstance(message, Summary) else QUEUES).names)
    row |= {field.name: value for field, value in message.ListFields() if field.name != "more"}
    for key, value in message.more.items():
        row[key] = int(value) if key in COLUMNS and COLUMNS[key].kind == "count" else value
    return row
