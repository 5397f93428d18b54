import dataclasses

import numpy as np
import pytest

from schedlab_common.protocol import convert, subjects
from schedlab_common.protocol.columns import Columns
from schedlab_common.protocol.errors import MalformedMessage
from schedlab_common.protocol.parts import PART_BYTES, Assembly, split
from schedlab_common.wire import scheduler_pb2 as wire
from schedlab_core.inputs import TrialInputs
from schedlab_core.protocol import decisions, events
from schedlab_core.protocol.decisions import DECISION, Reply
from schedlab_core.protocol.events import EVENT
from schedlab_core.protocol.features import FEATURES
from schedlab_core.protocol.opening import NODE_SPEC, PROFILE, QUEUE, REQUEST, ROUTE
from schedlab_core.settings.trial import Policy
from schedlab_core.tables import node_table, task_table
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


def assert_same_opening(read, sent):
    for field in dataclasses.fields(sent):
        before, after = getattr(sent, field.name), getattr(read, field.name)
        if field.name == "task_columns":
            assert list(after) == list(before)
            for name in before:
                np.testing.assert_array_equal(after[name], before[name], strict=True)
        elif isinstance(before, np.ndarray):
            assert (after.dtype, after.tolist()) == (before.dtype, before.tolist())
        else:
            assert after == before, field.name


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
    module = events if "EVENT" in prefix else decisions
    constants = {name: value for name, value in vars(module).items() if isinstance(value, int)}
    constants.pop("MAX_IDLE_WAKES", None)
    assert {name.removeprefix(prefix): number for name, number in enum.items()[1:]} == constants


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
        bytes([field << 3 | 1]) + (10 * field).to_bytes(8, "little") for field in range(1, 14)
    ]
    decisions = wire.DecisionColumns.FromString(b"".join(reversed(unpacked)))
    read = convert.read_reply(wire.Reply(consumed=1, decisions=decisions))
    assert read.decisions.tolist() == [tuple(range(10, 121, 10))]


def test_uneven_columns_are_refused_even_when_their_bytes_add_up():
    columns = dict.fromkeys(DECISION.names, (1, 1)) | {"task": [1], "node": [1, 1, 1]}
    with pytest.raises(MalformedMessage, match="task has 1 values but time has 2"):
        convert.read_reply(wire.Reply(consumed=1, decisions=columns))


@pytest.mark.parametrize("rows", [1, 16, 2048])
@pytest.mark.parametrize("used", [(), ("workers",), ("delay", "finish")])
@pytest.mark.parametrize(("sparse", "always"), [(False, DECISION.names[:6]), (True, ("task",))])
def test_only_a_first_reader_is_sent_columns_of_zeros(rows, used, sparse, always, monkeypatch):
    made = np.zeros(rows, DECISION)
    made["task"] = 1 + np.arange(rows)
    for name in used:
        made[name][-1] = 5
    reply = over_the_wire(convert.reply_response(Reply(1, made, 0), sparse=sparse)).reply
    assert [field.name for field, _ in reply.decisions.ListFields()] == [*always, *used]
    monkeypatch.delattr(Columns, "read")  # none of these takes the slow way
    assert convert.read_reply(reply).decisions.tolist() == made.tolist()


def test_absent_decision_columns_are_0_even_the_first():
    reply = wire.Reply(consumed=1, decisions={"kind": [decisions.WAKE] * 2, "delay": [7, 0]})
    assert convert.read_reply(reply).decisions.tolist() == [
        (0, decisions.WAKE, 0, 0, 0, 0, 0, delay, 0, 0, 0, 0) for delay in (7, 0)
    ]


def test_absent_columns_of_an_opening_take_the_defaults_of_a_trial_that_sets_nothing():
    nodes = node_table(node=["a", "b"], cpu_milli=[1000, 2000])
    tasks = task_table(task=["t"], submit_us=[0], duration_us=[1], cpu_milli=[0], gpu_milli=[0])
    sent = Trial(TrialInputs(nodes, tasks, Policy(name="lrp"))).opening
    message = convert.opening_request(sent).opening
    message.ClearField("scheduler")
    for name in ("memory", "disk", "gpus", "gpu_model"):
        message.nodes.ClearField(name)
    for table, kept in ((message.requests, "priority"), (message.queues, "max_gpu")):
        for name in {field.name for field in table.DESCRIPTOR.fields} - {kept}:
            table.ClearField(name)
    assert_same_opening(convert.read_opening(message), sent)


def test_an_opening_has_every_column_of_the_first_version_and_no_idle_later_one():
    requests = convert.opening_request(Trial(busy_cluster()).opening).opening.requests
    assert [field.name for field, _ in requests.ListFields()] == [*REQUEST.names[:15]]


def test_the_place_of_a_timer_is_valid_text_and_short():
    reply = Reply(1, np.zeros(0, DECISION), 0, "\udc80" + "x" * 400)
    read = convert.read_reply(over_the_wire(convert.reply_response(reply)).reply)
    assert read.timer_source == "\\udc80" + "x" * 294


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ({"type": "COLUMN_TYPE_FLOAT", "floats": [1]}, "has 1 values for 200 tasks"),
        ({"type": "COLUMN_TYPE_TEXT", "text_indexes": [1] * 200, "texts": ["a"]}, "has an index"),
        ({"integers": [1] * 200}, "has the unknown type 0"),
    ],
)
def test_a_malformed_task_column_is_named(column, cause):
    message = convert.opening_request(Trial(busy_cluster()).opening).opening
    message.task_columns.add(name="due", **column)
    with pytest.raises(MalformedMessage, match=f"the task column 'due' {cause}"):
        convert.read_opening(message)


def test_every_field_of_an_opening_comes_back():
    policy = Policy(name="rccs", params={"rank": False, "weights": [0.1, 0.2, 0.3, 0.4]})
    inputs = busy_cluster(policy, gangs=True, scheduling={"order": "sjf", "backfill": "easy"})
    sent = Trial(inputs).opening
    sent.requests["max_workers"][-1] = 9
    rows = 70_000
    sent = dataclasses.replace(
        sent,
        scheduler="mine",
        scheduler_params={"round_s": 0.1},
        order_params={"weights": [1, 2]},
        features=FEATURES,
        resume_cost=30,
        task_count=rows,
        task_columns={
            "user": np.resize(np.array(["é", "", "nul\0"], object), rows),
            "due": np.resize([np.nan, -np.inf, 0.1], rows),
            "count": np.resize([-(2**63), 2**63 - 1], rows),
            "spot": np.resize([True, False], rows),
        },
    )
    message = over_the_wire(convert.opening_request(sent)).opening
    assert message.task_columns[0].texts == ["é", "", "nul\0"]
    assert_same_opening(convert.read_opening(message), sent)


@pytest.mark.parametrize("size", [1, PART_BYTES, PART_BYTES + 1, 2 * PART_BYTES])
def test_parts_join_to_the_whole(size):
    data, assembly = np.random.default_rng(1).bytes(size), Assembly()
    *before, whole = [assembly.add(part) for part in split(data)]
    assert whole == data
    assert before == [None] * ((size - 1) // PART_BYTES)


def test_any_policy_name_is_one_token_of_a_subject():
    assert subjects.open_subject("best-fit") == "schedlab.scheduler.v1.open.best-fit"
    assert subjects.open_subject("lrp", "a.>") == "schedlab.scheduler.v1.open.lrp.a%2E%3E"
    assert subjects.queue_group("a.b *é%") == "a%2Eb%20%2A%C3%A9%25"


def test_a_mixed_nodes_devices_keep_their_order():
    nodes = node_table(node=["m", "n"], gpus=[3, 1], gpu_model=["T4:2|A100:1", "T4"])
    tasks = task_table(task=["t"], submit_us=[0], duration_us=[1])
    sent = Trial(TrialInputs(nodes, tasks, Policy(name="lrp"))).opening
    assert sent.gpu_layouts == [("T4", "T4", "A100")]
    message = over_the_wire(convert.opening_request(sent)).opening
    assert_same_opening(convert.read_opening(message), sent)
