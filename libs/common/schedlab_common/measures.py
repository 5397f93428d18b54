"""A trial's measures: typed messages on the wire, plain rows everywhere else."""

from typing import Any

from schedlab_common.wire.results_pb2 import QueueSummary, Summary


def row_of(message: Summary | QueueSummary) -> dict[str, Any]:
    """Every column, with None for a measure that has no value. `Summary(**row)` goes back."""
    present = {field.name: value for field, value in message.ListFields()}
    return {field.name: present.get(field.name) for field in message.DESCRIPTOR.fields}
