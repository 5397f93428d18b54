"""Openings, windows and replies to and from their wire form.

Reading checks form alone. The engine and the scheduler check meaning, as they do in process.
"""

import json

from pydantic import TypeAdapter

from schedlab_common.protocol.columns import PackedColumns, read_columns, write_columns
from schedlab_common.protocol.errors import MalformedMessage
from schedlab_common.wire import scheduler_pb2 as wire
from schedlab_core.protocol.decisions import DECISION, Reply
from schedlab_core.protocol.events import EVENT
from schedlab_core.protocol.opening import NODE_SPEC, PROFILE, QUEUE, REQUEST, ROUTE, Opening
from schedlab_core.records import Records
from schedlab_core.settings.trial import GpuShortfall, Scheduling

_TABLES = {
    "nodes": NODE_SPEC,
    "requests": REQUEST,
    "queues": QUEUE,
    "routes": ROUTE,
    "profile": PROFILE,
}
_NAMES = ("node_names", "queue_names", "gpu_models", "zones", "images")
_NAME_SETS = ("model_sets", "node_label_sets", "task_label_sets")
_SCALARS = ("policy", "seed", "slowdown", "decision_delay", "task_count", "worker_count")

_EVENTS = PackedColumns(EVENT)
_DECISIONS = PackedColumns(DECISION)
_GPU_SHORTFALL: TypeAdapter[GpuShortfall] = TypeAdapter(GpuShortfall)


def opening_request(opening: Opening) -> wire.TrialRequest:
    request = wire.TrialRequest()
    message = request.opening
    message.params_json = json.dumps(opening.params)
    message.gpu_shortfall = opening.gpu_shortfall
    for name, value in opening.scheduling:
        setattr(message, name, value)
    for name in _SCALARS:
        setattr(message, name, getattr(opening, name))
    for name in _TABLES:
        write_columns(getattr(opening, name), getattr(message, name))
    for name in _NAMES:
        getattr(message, name).extend(getattr(opening, name))
    for name in _NAME_SETS:
        getattr(message, name).extend(wire.NameSet(names=each) for each in getattr(opening, name))
    return request


def read_opening(message: wire.Opening) -> Opening:
    try:
        params = json.loads(message.params_json or "{}")
        if not isinstance(params, dict):
            raise ValueError("params_json is not a JSON object")
        gpu_shortfall = _GPU_SHORTFALL.validate_python(message.gpu_shortfall)
        scheduling = Scheduling(**{key: getattr(message, key) for key in Scheduling.model_fields})
    except ValueError as error:
        raise MalformedMessage(f"the opening's settings cannot be read: {error}") from None
    fields = {name: getattr(message, name) for name in _SCALARS}
    fields |= {name: read_columns(getattr(message, name), kind) for name, kind in _TABLES.items()}
    fields |= {name: list(getattr(message, name)) for name in _NAMES}
    fields |= {name: [tuple(each.names) for each in getattr(message, name)] for name in _NAME_SETS}
    return Opening(params=params, scheduling=scheduling, gpu_shortfall=gpu_shortfall, **fields)


def window_request(events: Records) -> wire.TrialRequest:
    request = wire.TrialRequest()
    request.window.SetInParent()
    _EVENTS.write(events, request.window)
    return request


def read_window(message: wire.Window) -> Records:
    return _EVENTS.read(message)


def reply_response(reply: Reply) -> wire.TrialResponse:
    response = wire.TrialResponse()
    message = response.reply
    message.consumed = reply.consumed
    message.elapsed_ns = reply.elapsed_ns
    if len(reply.decisions):
        _DECISIONS.write(reply.decisions, message.decisions)
    return response


def read_reply(message: wire.Reply) -> Reply:
    if not 0 <= message.elapsed_ns <= 10**15:
        raise MalformedMessage(f"its elapsed_ns, {message.elapsed_ns}, cannot be a wall time")
    return Reply(message.consumed, _DECISIONS.read(message.decisions), message.elapsed_ns)
