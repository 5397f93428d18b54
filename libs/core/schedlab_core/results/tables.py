"""A trial's tasks, placements, nodes and faults, as the tables that users read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.engine import state
from schedlab_core.protocol.reasons import REASONS
from schedlab_core.records import NONE, UNLIMITED, Ints
from schedlab_core.results import schema
from schedlab_core.results.ledger import Ledger
from schedlab_core.settings.faults import xid_of
from schedlab_core.units import MICROS, MILLI

STATES = {
    state.FUTURE: "pending",
    state.WAITING: "pending",
    state.RUNNING: "running",
    state.RETURNING: "pending",
    state.COMPLETED: "completed",
    state.REJECTED: "rejected",
    state.FAILED: "failed",
}
OUTCOMES = {
    state.STILL_RUNNING: "running",
    state.FINISHED: "completed",
    state.PREEMPTED: "preempted",
    state.INTERRUPTED: "interrupted",
    state.SUSPENDED: "suspended",
    state.MOVED: "moved",
    state.RESIZED: "resized",
}


def task_table(ledger: Ledger, trial: int) -> pa.Table:
    tasks, asked, source = ledger.tasks, ledger.asked, ledger.table
    unplaced, reasonless = tasks["attempts"] == 0, tasks["reason"] == 0
    last_node = np.append(ledger.placements["node"], 0)[tasks["placement"]]
    return _table(
        schema.TASKS,
        trial=np.full(len(source), trial),
        task=source["task"],
        queue=_names(ledger.opening.queue_names, asked["queue"]),
        user=source["user"],
        state=_coded(STATES, tasks["state"]),
        reason=_coded(REASONS, tasks["reason"], reasonless),
        reason_code=pa.array(tasks["reason"], mask=reasonless),
        submit_s=tasks["submit"] / MICROS,
        start_s=pa.array(tasks["first_start"] / MICROS, mask=unplaced),
        last_start_s=pa.array(tasks["last_start"] / MICROS, mask=unplaced),
        finish_s=pa.array(tasks["finish"] / MICROS, mask=tasks["state"] != state.COMPLETED),
        node=_names(ledger.opening.node_names, last_node, unplaced),
        duration_s=ledger.duration_s,
        cpu=ledger.asked_cores,
        memory_mib=asked["memory"],
        disk_mib=asked["disk"],
        gpus=ledger.asked_gpus,
        gpu_models=source["gpu_models"],
        workers=asked["workers"],
        priority=asked["priority"],
        attempts=tasks["attempts"],
        slowed=tasks["slowed"] != 0,
        measured=ledger.measured,
        recorded_wait_s=pa.array(source["recorded_wait_us"].to_numpy() / MICROS, from_pandas=True),
        wait_s=pa.array(ledger.waits / MICROS, mask=ledger.waits == NONE),
        kind=source["kind"],
        work=_work(ledger),
        suspended_s=ledger.suspended / MICROS,
        suspensions=ledger.stops_by_task(state.SUSPENDED),
        moves=ledger.stops_by_task(state.MOVED),
        resizes=ledger.stops_by_task(state.RESIZED),
        finish_time_fairness=pa.array(ledger.fairness, from_pandas=True),
    )


def _work(ledger: Ledger) -> pa.ChunkedArray:
    """As stated, or else what a task with a kind does in its duration."""
    stated, speeds = ledger.table["work"], ledger.inputs.speeds
    if speeds is None or not stated.null_count:
        return stated
    rates = speeds.reference_rates(ledger.table)
    derived = np.where(rates > 0, rates, np.nan) * ledger.duration_s
    return pc.coalesce(stated, pa.array(derived, from_pandas=True))


def placement_table(ledger: Ledger, trial: int) -> pa.Table:
    rows = ledger.placements
    kinds = [record.fault.kind for record in ledger.outcome.faults]
    return _table(
        schema.PLACEMENTS,
        trial=np.full(len(rows["task"]), trial),
        task=ledger.table["task"].take(rows["task"]),
        task_row=rows["task"],
        attempt=rows["attempt"],
        worker=rows["worker"],
        node=_names(ledger.opening.node_names, rows["node"]),
        node_row=rows["node"],
        gpu_indexes=_set_bits(rows["devices"]),
        gpu_share=ledger.gpu_share / MILLI * (rows["devices"] != 0),
        cpu=rows["cpu"] / MILLI,
        memory_mib=rows["memory"],
        start_s=rows["start"] / MICROS,
        end_s=rows["end"] / MICROS,
        startup_s=(rows["work_start"] - rows["start"]) / MICROS,
        outcome=_coded(OUTCOMES, rows["outcome"]),
        cause=_names(kinds, rows["fault"], rows["fault"] == NONE),
        segment=rows["segment"],
        ineligible_s=rows["ineligible"] / MICROS,
        worker_count=rows["count"],
    )


def node_table(ledger: Ledger, trial: int) -> pa.Table:
    source, nodes = ledger.inputs.nodes, ledger.opening.nodes
    own = ("node", "memory_mib", "gpus", "gpu_model", "disk_mib", "bandwidth_mbps", "zone")
    return _table(
        schema.NODES,
        trial=np.full(len(source), trial),
        cpu=nodes["cpu"] / MILLI,
        reserved_cpu=nodes["reserved_cpu"] / MILLI,
        reserved_memory_mib=nodes["reserved_memory"] * (nodes["memory"] < UNLIMITED),
        hourly_cost=source["hourly_cost"].fill_null(0),
        **{name: source[name] for name in (*own, "labels", "price")},
    )


def fault_table(ledger: Ledger, trial: int) -> pa.Table:
    names = ledger.table["task"]
    rows = [
        {
            "trial": trial,
            "time_s": fault.time / MICROS,
            "kind": fault.kind,
            "xid": xid_of(fault.kind),
            "node": ledger.opening.node_names[fault.node],
            "node_row": fault.node,
            "gpu": None if fault.gpu == NONE else fault.gpu,
            "repaired_s": repaired / MICROS,
            "tasks_hit": [names[task].as_py() for task in victims],
        }
        for fault, repaired, victims in ledger.outcome.faults
    ]
    return pa.Table.from_pylist(rows, schema.FAULTS)


def _table(layout: pa.Schema, **columns: Any) -> pa.Table:
    return pa.Table.from_arrays([columns[name] for name in layout.names], schema=layout)


def _names(names: Sequence[str], places: Ints, missing: Any = None) -> pa.Array:
    return pa.array(names, pa.string()).take(pa.array(places, mask=missing))


def _coded(meanings: dict[int, str], codes: Ints, missing: Any = None) -> pa.Array:
    return _names([meanings.get(code, "") for code in range(max(meanings) + 1)], codes, missing)


def _set_bits(masks: Ints) -> pa.Array:
    width = int(masks.max(initial=0)).bit_length()
    octets = masks.view(np.uint8).reshape(-1, 8)[:, : -(-width // 8)]
    bits = np.unpackbits(octets.ravel(), bitorder="little")
    indexes = np.flatnonzero(bits) % max(8 * octets.shape[1], 1)
    offsets = np.append(0, np.bitwise_count(masks).cumsum(dtype=np.int64)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, pa.array(indexes.astype(np.int8)))
