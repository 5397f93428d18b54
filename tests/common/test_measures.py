import pytest

from schedlab_common.measures import row_of
from schedlab_common.wire.results_pb2 import QueueSummary, Summary
from schedlab_core.results.schema import QUEUES, SUMMARY

SAMPLES = {"int64": 2**40, "double": 0.1, "string": "=1+1", "bool": False}


@pytest.mark.parametrize(("message", "schema"), [(Summary, SUMMARY), (QueueSummary, QUEUES)])
def test_every_column_crosses_the_wire_with_its_type_or_as_null(message, schema):
    row = {column.name: SAMPLES[str(column.type)] for column in schema}
    back = row_of(message.FromString(message(**row).SerializeToString()))
    assert back == row
    assert {name: type(back[name]) for name in row} == {name: type(row[name]) for name in row}
    assert row_of(message(**dict.fromkeys(row))) == dict.fromkeys(row)
