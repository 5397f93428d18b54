import pytest

from schedlab_common.measures import message_of, row_of
from schedlab_common.wire.results_pb2 import QueueSummary, Summary
from schedlab_core.results.measures.registry import QUEUES, SUMMARY

SAMPLES = {"int64": 2**40, "double": 0.1, "string": "=1+1", "bool": False}


@pytest.mark.parametrize(("message", "schema"), [(Summary, SUMMARY), (QueueSummary, QUEUES)])
def test_every_column_crosses_the_wire_with_its_type_or_as_null(message, schema):
    row = {column.name: SAMPLES[str(column.type)] for column in schema}
    back = row_of(message.FromString(message_of(message, row).SerializeToString()))
    assert back == row
    assert {name: type(back[name]) for name in row} == {name: type(row[name]) for name in row}
    assert row_of(message_of(message, dict.fromkeys(row))) == dict.fromkeys(row)


@pytest.mark.parametrize("message", [Summary, QueueSummary])
def test_a_measure_of_a_later_release_passes_through(message):
    sent = message_of(message, {"tasks": 3, "later_s": 0.0, "blank_s": None})
    back = row_of(message.FromString(sent.SerializeToString()))
    assert (back["tasks"], back["later_s"], "blank_s" in back) == (3, 0.0, False)
