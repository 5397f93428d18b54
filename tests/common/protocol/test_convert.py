import dataclasses

import numpy as np
import pytest

from schedlab_common.protocol import convert, subjects
from schedlab_common.protocol.errors import MalformedMessage
from schedlab_common.protocol.parts import PART_BYTES, Assembly, split
from schedlab_common.wire import scheduler_pb2 as wire
from schedlab_core.protocol import decisions, events
from schedlab_core.protocol.decisions import DECISION, Reply
from schedlab_core.protocol.events import EVENT
from schedlab_core.protocol.opening import NODE_SPEC, PROFILE, QUEUE, REQUEST, ROUTE
from schedlab_core.settings.trial import Policy
from schedlab_core.trial import Trial
from tests.support.trials import busy_cluster

TABLES = {
    wire.NodeColumns: NODE_SPEC,
    wire.RequestColumns: REQUEST,
    wire.QueueColumns: QUEUE,
    wire.RouteColumns: ROUTE,
    wire.ProfileColumns: PROFILE,
    wire.Window: EVENT,
    wire.DecisionColumns: DECISION,
}


def random_records(dtype, rows):
    values = np.random.default_rng(rows).integers(-(2**63), 2**63, rows * len(dtype.names))
    return values.view(dtype)


def over_the_wire(message):
    return type(message).FromString(message.SerializeToString())


@pytest.mark.parametrize("message", TABLES, ids=lambda message: message.__name__)
def test_columns_mirror_the_records(message):
    fields = message.DESCRIPTOR.fields
    kinds = ["f" if field.type == field.TYPE_DOUBLE else "i" for field in fields]
    dtype = TABLES[message]
    assert [field.name for field in fields] == list(dtype.names)
    assert kinds == [dtype[name].kind for name in dtype.names]


@pytest.mark.parametrize(
    ("enum", "prefix"), [(wire.EventKind, "EVENT_KIND_"), (wire.DecisionKind, "DECISION_KIND_")]
)
def test_kinds_mirror_the_constants(enum, prefix):
    for name, number in enum.items()[1:]:
        assert (
            getattr(events if "EVENT" in prefix else decisions, name.removeprefix(prefix)) == number
        )


# The length of a column takes a second byte at 16 rows, and a third at 2,048.
@pytest.mark.parametrize("rows", [0, 1, 15, 16, 2047, 2048])
def test_a_window_reads_the_same_by_plain_protobuf_and_by_us(rows):
    events = random_records(EVENT, rows)
    window = over_the_wire(convert.window_request(events)).window
    for name in EVENT.names:
        assert list(getattr(window, name)) == events[name].tolist()
    read = convert.read_window(window)
    assert read.dtype == EVENT
    assert read.flags.writeable
    assert read.tolist() == events.tolist()


@pytest.mark.parametrize("rows", [0, 1, 300])
def test_a_reply_comes_back_as_it_was(rows):
    reply = Reply(3, random_records(DECISION, rows), 1234)
    read = convert.read_reply(over_the_wire(convert.reply_response(reply)).reply)
    assert (read.consumed, read.elapsed_ns) == (3, 1234)
    assert read.decisions.tolist() == reply.decisions.tolist()


def test_columns_may_come_unpacked_in_any_order_and_beside_unknown_fields():
    unpacked = [
        bytes([field << 3 | 1]) + (10 * field).to_bytes(8, "little") for field in range(1, 10)
    ]
    decisions = wire.DecisionColumns.FromString(b"".join(reversed(unpacked)))
    read = convert.read_reply(wire.Reply(consumed=1, decisions=decisions))
    assert read.decisions.tolist() == [(10, 20, 30, 40, 50, 60, 70, 80)]


def test_uneven_columns_are_refused_even_when_their_bytes_add_up():
    columns = dict.fromkeys(DECISION.names, (1, 1)) | {"task": [1], "node": [1, 1, 1]}
    with pytest.raises(MalformedMessage, match="task has 1 values but time has 2"):
        convert.read_reply(wire.Reply(consumed=1, decisions=columns))


def test_every_field_of_an_opening_comes_back():
    policy = Policy(name="rccs", params={"rank": False, "weights": [0.1, 0.2, 0.3, 0.4]})
    inputs = busy_cluster(policy, gangs=True, scheduling={"order": "sjf", "backfill": "easy"})
    sent = Trial(inputs).opening
    read = convert.read_opening(over_the_wire(convert.opening_request(sent)).opening)
    for field in dataclasses.fields(sent):
        before, after = getattr(sent, field.name), getattr(read, field.name)
        if isinstance(before, np.ndarray):
            assert (after.dtype, after.tolist()) == (before.dtype, before.tolist())
        else:
            assert after == before, field.name


@pytest.mark.parametrize("size", [1, PART_BYTES, PART_BYTES + 1, 2 * PART_BYTES])
def test_parts_join_to_the_whole(size):
    data, assembly = np.random.default_rng(1).bytes(size), Assembly()
    *before, whole = [assembly.add(part) for part in split(data)]
    assert whole == data
    assert before == [None] * ((size - 1) // PART_BYTES)


def test_any_policy_name_is_one_token_of_a_subject():
    assert subjects.open_subject("best-fit") == "schedlab.scheduler.v1.open.best-fit"
    assert subjects.queue_group("a.b *é%") == "a%2Eb%20%2A%C3%A9%25"
