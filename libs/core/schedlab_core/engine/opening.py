"""Describing a trial to its scheduler: names become indexes, and equal requests become one."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from schedlab_core.engine.node_specs import describe_nodes
from schedlab_core.engine.routes import find_routes
from schedlab_core.engine.slurm_jobs import carried_in, job_columns, leaders, totals
from schedlab_core.engine.speeds import describe_speeds
from schedlab_core.errors import InputError, suggest
from schedlab_core.inputs import TrialInputs
from schedlab_core.protocol.opening import PROFILE, QUEUE, REQUEST, Opening
from schedlab_core.records import NONE, UNLIMITED, Ints, Records
from schedlab_core.settings.slurm import SLURM
from schedlab_core.settings.trial import Queue, Settings
from schedlab_core.table_memo import once_per_table
from schedlab_core.tables import DEFAULT_QUEUE, split_list
from schedlab_core.units import MILLI, to_micros

Key = TypeVar("Key", bound=Hashable)


def numbers(column: pa.ChunkedArray, missing: int = 0) -> Any:
    return (column.fill_null(missing) if column.null_count else column).to_numpy()


def describe_trial(inputs: TrialInputs, tasks: pa.Table) -> tuple[Opening, Ints]:
    """The opening, less its counts of workers and rows, and the index of each task's request."""
    settings, nodes = inputs.settings, inputs.nodes
    if not len(nodes):
        raise InputError("the cluster has no nodes; give it a file, or a pool with a count above 0")
    profile = tasks if inputs.profile is None else inputs.profile
    sharing, is_slurm = settings.model.gpu_sharing, inputs.scheduler.name == SLURM
    model_sets = sorted({(), *_model_sets_in(tasks), *_model_sets_in(profile)})
    label_sets = sorted(_values(tasks["labels"], split_list))
    wanted = {label for labels in label_sets for label in labels}

    def wanted_labels(text: str) -> tuple[str, ...]:
        return tuple(label for label in split_list(text) if label in wanted)

    node_label_sets = sorted(_values(nodes["labels"], wanted_labels))
    images = sorted(_values(tasks["image"], str) - {""})
    node_zones = _values(nodes["zone"], str)
    data_zones = _values(tasks["data_zone"], str) - {""}
    zones = sorted(node_zones | data_zones | {zone for link in inputs.links for zone in link.zones})
    queue_names = _queue_names(tasks, settings)

    specs, gpu_models, gpu_layouts = describe_nodes(inputs)
    specs["label_set"] = _indexes(nodes["labels"], node_label_sets, wanted_labels)
    specs["zone"] = _indexes(nodes["zone"], zones, str)

    job_leaders = leaders(tasks)
    speeds = describe_speeds(inputs.speeds, tasks, job_leaders, gpu_models)
    requests, request_of_task = _distinct(
        REQUEST,
        **_shapes(tasks, model_sets, sharing),
        disk=numbers(tasks["disk_mib"]),
        label_set=_indexes(tasks["labels"], label_sets, split_list),
        workers=numbers(tasks["workers"]),
        spread=numbers(tasks["spread"]).astype(np.int64),
        queue=_indexes(tasks["queue"], queue_names, _queue_name),
        priority=numbers(tasks["priority"]),
        image=_indexes(tasks["image"], images, str),
        image_mib=numbers(tasks["image_mib"]),
        data_zone=_indexes(tasks["data_zone"], zones, lambda zone: zone or None),
        data_mib=numbers(tasks["data_mib"]),
        min_workers=numbers(tasks["min_workers"]),
        max_workers=numbers(tasks["max_workers"]),
        **totals(tasks, is_slurm),
        speed=speeds.of_tasks,
    )
    opening = Opening(
        policy=inputs.policy.name,
        params=inputs.policy.params,
        seed=inputs.seed,
        scheduling=settings.scheduling.model_copy(update={"order": settings.scheduling.order_name}),
        order_params=settings.scheduling.order_params,
        gpu_shortfall=settings.model.gpu_shortfall,
        slowdown=settings.model.slowdown,
        decision_delay=to_micros(settings.model.decision_delay_s),
        nodes=specs,
        requests=requests,
        queues=np.array([_limits(settings.limits_of(name)) for name in queue_names], QUEUE),
        routes=find_routes(inputs.links, zones, data_zones, node_zones),
        profile=_classes_in(profile, model_sets, sharing).copy(),
        node_names=nodes["node"].to_pylist(),
        queue_names=queue_names,
        gpu_models=gpu_models,
        gpu_layouts=gpu_layouts,
        zones=zones,
        images=images,
        model_sets=model_sets,
        node_label_sets=node_label_sets,
        task_label_sets=label_sets,
        task_count=len(tasks),
        worker_count=0,
        scheduler=inputs.scheduler.name,
        scheduler_params=inputs.scheduler.params,
        resume_cost=to_micros(settings.model.resume_s),
        downtime=inputs.downtime,
        site=inputs.site,
        leaders=job_leaders,
        speeds=speeds.speeds,
        rates=speeds.rates,
        task_columns=job_columns(tasks) if is_slurm else carried_in(tasks, inputs.downtime),
    )
    return opening, request_of_task


@once_per_table
def _model_sets_in(tasks: pa.Table) -> set[tuple[str, ...]]:
    return _values(tasks["gpu_models"], split_list)


@once_per_table
def _classes_in(profile: pa.Table, model_sets: list[tuple[str, ...]], sharing: bool) -> Records:
    classes, class_of_row = _distinct(PROFILE, **_shapes(profile, model_sets, sharing))
    classes["count"] = np.bincount(class_of_row, minlength=len(classes))
    return classes


def _values(column: pa.ChunkedArray, read: Callable[[str], Key]) -> set[Key]:
    return {read(text) for text in ([""] if _is_blank(column) else column.unique().to_pylist())}


def _is_blank(column: pa.ChunkedArray) -> bool:
    """Say whether every text is empty, as is usual. Hashing them would dominate a set-up."""
    return len(column) > 0 and not any(
        (text := chunk.buffers()[2]) is not None and text.size for chunk in column.chunks
    )


def _indexes(
    column: pa.ChunkedArray, keys: Iterable[Hashable], read: Callable[[str], Hashable]
) -> Ints:
    """Each row's place among the keys, or NONE."""
    places = {key: place for place, key in enumerate(keys)}
    if _is_blank(column):
        return np.full(len(column), places.get(read(""), NONE))
    encoded = column.combine_chunks().dictionary_encode()
    known = [places.get(read(text), NONE) for text in encoded.dictionary.to_pylist()]
    indexes: Ints = np.array(known, np.int64)[encoded.indices.to_numpy()]
    return indexes


def _distinct(dtype: np.dtype[np.void], **columns: Ints) -> tuple[Records, Ints]:
    """The distinct rows, sorted by value, and each row's place among them."""
    rows = len(columns["cpu"])
    key, size = np.zeros(rows, np.int64), 1
    for column in columns.values():
        if rows and (span := int(column.max()) - int(column.min()) + 1) > 1:
            if size * span >= UNLIMITED:  # the key would overflow, so use ranks
                key = np.unique(key, return_inverse=True)[1]
                column = np.unique(column, return_inverse=True)[1]
                size = span = rows
            key, size = key * span + (column - column.min()), size * span
    encoded = pa.array(key).dictionary_encode()  # quicker than sorting every row
    keys = encoded.dictionary.to_numpy()
    places = keys.argsort().argsort()[encoded.indices.to_numpy()]
    examples = np.empty(len(keys), np.int64)
    examples[places] = np.arange(rows)
    distinct = np.zeros(len(keys), dtype)
    for name, column in columns.items():
        distinct[name] = column[examples]
    return distinct, places


def _shapes(tasks: pa.Table, model_sets: list[tuple[str, ...]], sharing: bool) -> dict[str, Ints]:
    demand = numbers(tasks["gpu_milli"])
    gpus = -(-demand // MILLI)
    return {
        "cpu": numbers(tasks["cpu_milli"]),
        "memory": numbers(tasks["memory_mib"]),
        "gpus": gpus,
        "gpu_share": np.minimum(demand if sharing else gpus * MILLI, MILLI),
        # The first set is the empty one: models mean nothing to a task that asks for no GPU.
        "model_set": _indexes(tasks["gpu_models"], model_sets, split_list) * (gpus > 0),
    }


def _queue_name(text: str) -> str:
    return text or DEFAULT_QUEUE


def _queue_names(tasks: pa.Table, settings: Settings) -> list[str]:
    used, listed = _values(tasks["queue"], _queue_name), settings.listed_queues
    if not settings.allows_unlisted_queues and (unknown := sorted(used.difference(listed))):
        row = int(_indexes(tasks["queue"], unknown[:1], _queue_name).argmax())
        raise InputError(
            f"queues: task {tasks['task'][row].as_py()!r} is in the queue {unknown[0]!r}, which "
            f'is not listed; add `{unknown[0]}: {{}}` or `"*": {{}}` to `queues`, or else '
            + suggest(unknown[0], listed)
        )
    return sorted(used.union(listed))


def _limits(queue: Queue) -> tuple[float, ...]:
    scales = {"cpu": MILLI, "memory_mib": 1, "disk_mib": 1, "gpus": MILLI}
    limits = [
        missing if (amount := getattr(bound, name)) is None else round(amount * scale)
        for bound, missing in ((queue.min, NONE), (queue.max, UNLIMITED))
        for name, scale in scales.items()
    ]
    return (*limits, queue.weight)
