"""Openings, windows and replies to and from their wire form.

Reading checks form alone. The engine and the scheduler check meaning, as they do in process.
"""

import json
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from schedlab_common.protocol.columns import Columns, PackedColumns
from schedlab_common.protocol.errors import MalformedMessage
from schedlab_common.protocol.task_columns import read_task_column, write_task_column
from schedlab_common.wire import scheduler_pb2 as wire
from schedlab_core.protocol.decisions import DECISION, Reply
from schedlab_core.protocol.events import EVENT
from schedlab_core.protocol.features import COUNTS
from schedlab_core.protocol.opening import (
    DOWNTIME,
    NODE_SPEC,
    PROFILE,
    QUEUE,
    RATE,
    REQUEST,
    ROUTE,
    SPEED,
    Opening,
)
from schedlab_core.records import NONE, UNLIMITED, Records
from schedlab_core.settings.slurm import Site
from schedlab_core.settings.trial import BASIC, GpuShortfall, Scheduling

_RESOURCES = ("cpu", "memory", "disk", "gpu")
_NO_LIMITS = {
    **{f"min_{resource}": NONE for resource in _RESOURCES},
    **{f"max_{resource}": UNLIMITED for resource in _RESOURCES},
}
_TABLES = {
    "nodes": Columns(
        NODE_SPEC,
        16,
        {"memory": UNLIMITED, "disk": UNLIMITED, "gpu_model": NONE, "gpu_layout": NONE},
    ),
    "requests": Columns(REQUEST, 15, {"workers": 1, "image": NONE, "data_zone": NONE}),
    "queues": Columns(QUEUE, 9, _NO_LIMITS | {"weight": 1}),
    "routes": Columns(ROUTE, 4),
    "profile": Columns(PROFILE, 6),
    "downtime": Columns(DOWNTIME, 0),
    "speeds": Columns(SPEED, 2),
    "rates": Columns(RATE, 5),
}
_EVENTS = PackedColumns(EVENT, 9)
_DECISIONS = PackedColumns(DECISION, 6)

_NAMES = ("node_names", "queue_names", "gpu_models", "zones", "images")
_NAME_SETS = ("model_sets", "node_label_sets", "task_label_sets", "gpu_layouts")
_SCALARS = (
    *("policy", "scheduler", "seed", "slowdown", "decision_delay", "resume_cost"),
    *("task_count", "worker_count", "row_count"),
)
_PARAMS = ("params", "scheduler_params", "order_params")
_SCHEDULING = ("when_full", "order", "backfill", "preemption")
_GPU_SHORTFALL: TypeAdapter[GpuShortfall] = TypeAdapter(GpuShortfall)
_MAX_SOURCE_CHARS = 300


def opening_request(opening: Opening) -> wire.TrialRequest:
    request = wire.TrialRequest()
    message = request.opening
    message.gpu_shortfall = opening.gpu_shortfall
    message.features.extend(sorted(opening.features))
    message.offered_features.append(COUNTS)
    for name in _PARAMS:
        setattr(message, f"{name}_json", json.dumps(getattr(opening, name)))
    for name in _SCHEDULING:
        setattr(message, name, getattr(opening.scheduling, name))
    for name in _SCALARS:
        setattr(message, name, getattr(opening, name))
    for name, columns in _TABLES.items():
        columns.write(getattr(opening, name), getattr(message, name))
    for name in _NAMES:
        getattr(message, name).extend(getattr(opening, name))
    for name in _NAME_SETS:
        getattr(message, name).extend(wire.NameSet(names=each) for each in getattr(opening, name))
    message.leaders.extend(opening.leaders.tolist())
    message.site_json = opening.site.model_dump_json(exclude_defaults=True) if opening.site else ""
    for name, values in opening.task_columns.items():
        write_task_column(values, message.task_columns.add(name=name))
    return request


def read_opening(message: wire.Opening) -> Opening:
    fields = {name: getattr(message, name) for name in _SCALARS}
    try:
        fields |= {name: _read_params(message, f"{name}_json") for name in _PARAMS}
        fields["gpu_shortfall"] = _GPU_SHORTFALL.validate_python(message.gpu_shortfall)
        fields["scheduling"] = Scheduling(**{key: getattr(message, key) for key in _SCHEDULING})
        fields["site"] = Site.model_validate_json(message.site_json) if message.site_json else None
    except ValueError as error:
        raise MalformedMessage(f"the opening's settings cannot be read: {error}") from None
    fields |= {name: columns.read(getattr(message, name)) for name, columns in _TABLES.items()}
    fields |= {name: list(getattr(message, name)) for name in _NAMES}
    fields |= {name: [tuple(each.names) for each in getattr(message, name)] for name in _NAME_SETS}
    fields["leaders"] = np.fromiter(message.leaders, np.int64)
    fields["scheduler"] = message.scheduler or BASIC
    by_task = {
        column.name: read_task_column(column, message.task_count) for column in message.task_columns
    }
    return Opening(features=frozenset(message.features), task_columns=by_task, **fields)


def _read_params(message: wire.Opening, field: str) -> dict[str, Any]:
    params = json.loads(getattr(message, field) or "{}")
    if not isinstance(params, dict):
        raise ValueError(f"{field} is not a JSON object")
    return params


def window_request(events: Records, *, sparse: bool = False) -> wire.TrialRequest:
    request = wire.TrialRequest()
    request.window.SetInParent()
    _EVENTS.write(events, request.window, sparse=sparse)
    return request


def read_window(message: wire.Window) -> Records:
    return _EVENTS.read(message)


def reply_response(reply: Reply, *, sparse: bool = False) -> wire.TrialResponse:
    response = wire.TrialResponse()
    message = response.reply
    message.consumed = reply.consumed
    message.elapsed_ns = reply.elapsed_ns
    if reply.timer_source:  # a path may hold anything, and a protobuf string only UTF-8
        message.timer_source = reply.timer_source.encode(errors="backslashreplace").decode()
    if len(reply.decisions):
        _DECISIONS.write(reply.decisions, message.decisions, sparse=sparse)
    return response


def read_reply(message: wire.Reply) -> Reply:
    if not 0 <= message.elapsed_ns <= 10**15:
        raise MalformedMessage(f"its elapsed_ns, {message.elapsed_ns}, cannot be a wall time")
    decisions, source = _DECISIONS.read(message.decisions), message.timer_source
    return Reply(message.consumed, decisions, message.elapsed_ns, source[:_MAX_SOURCE_CHARS])
