"""An opening may have come over a network, and compiled code checks no index."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from schedlab_core.errors import TrialError
from schedlab_core.model.uneven import TOTALS
from schedlab_core.protocol.opening import Opening
from schedlab_core.protocol.slurm_jobs import JOB_COLUMNS
from schedlab_core.records import NONE, UNLIMITED
from schedlab_core.tables import MAX_GPUS_PER_NODE
from schedlab_core.units import MILLI, NEVER

if TYPE_CHECKING:  # so that a change of settings recompiles no kernel
    from schedlab_core.settings.slurm import Partition, Reservation, Site

_MOST_TASKS = 1 << 31


def check_opening(opening: Opening) -> None:
    zones, model_sets = len(opening.zones), len(opening.model_sets)
    amount, time = (0, UNLIMITED + 1), (-NEVER, NEVER + 1)
    shape = {
        "cpu": amount,
        "gpus": amount,
        "gpu_share": (0, MILLI + 1),
        "model_set": (0, model_sets),
    }
    ranges: dict[str, Mapping[str, tuple[float, float]]] = {
        "nodes": {
            "cpu": amount,
            "gpus": (0, MAX_GPUS_PER_NODE + 1),
            "gpu_model": (NONE, len(opening.gpu_models)),
            "label_set": (0, len(opening.node_label_sets)),
            "zone": (0, zones),
            "gpu_layout": (NONE, len(opening.gpu_layouts)),
            "weight": (0, UNLIMITED),
        },
        "requests": shape
        | {
            "memory": amount,
            "disk": amount,
            "label_set": (0, len(opening.task_label_sets)),
            "workers": (1, UNLIMITED),
            "min_workers": amount,
            "max_workers": amount,
            **dict.fromkeys(TOTALS, amount),
            "spread": (0, 2),
            "queue": (0, len(opening.queues)),
            "image": (NONE, len(opening.images)),
            "data_zone": (NONE, zones),
            "speed": (0, len(opening.speeds) + 1),
        },
        "speeds": {"kind": (0, _MOST_TASKS), "reference": (0, np.inf)},
        "rates": {
            "kind": (0, _MOST_TASKS),
            "gpu_model": (NONE, len(opening.gpu_models)),
            "gpus": amount,
            "nodes": amount,
            "rate": (0, np.inf),
        },
        "routes": {"source": (0, zones), "target": (0, zones)},
        "profile": shape,
        "downtime": {"node": (0, len(opening.nodes)), "start": time, "end": time},
    }
    for table, fields in ranges.items():
        rows = getattr(opening, table)
        for field, (least, limit) in fields.items():
            if len(rows) and not least <= rows[field].min() <= rows[field].max() < limit:
                raise TrialError(f"the trial's opening has a {field} out of range in its {table}")
    gpus, shares = opening.requests["gpus"], opening.requests["gpu_share"]
    if (((gpus > 0) != (shares > 0)) | ((gpus > 1) & (shares < MILLI))).any():
        raise TrialError("the trial's opening asks for neither whole GPUs nor a share of one")
    if not 0 < len(opening.nodes) == len(opening.node_names):
        raise TrialError("the trial's opening has no nodes, or not a name for each")
    are_counted = 0 <= opening.row_count <= opening.worker_count < UNLIMITED
    if not (0 <= opening.task_count < _MOST_TASKS and are_counted):
        raise TrialError("the trial's opening has a count of tasks or workers out of range")
    if (opening.requests["total_gpus"][shares < MILLI] != 0).any():
        raise TrialError("the trial's opening has a total of GPUs that are not whole")
    if (opening.downtime["end"] < opening.downtime["start"]).any():
        raise TrialError("the trial's opening has a downtime that ends before it starts")
    if len(opening.speeds) and (opening.gpu_shortfall != "forbid" or opening.site):
        raise TrialError("the trial's opening has speeds, together with a Slurm or a GPU shortfall")
    _check_layouts(opening)
    _check_leaders(opening)
    if opening.site:
        _check_job_columns(opening)
        _check_site(opening.site, len(opening.nodes))


def _check_layouts(opening: Opening) -> None:
    mixed = opening.nodes[opening.nodes["gpu_layout"] != NONE]
    sizes = np.array([len(layout) for layout in opening.gpu_layouts], np.int64)
    most = opening.nodes["gpus"].max()
    if (sizes[mixed["gpu_layout"]] != mixed["gpus"]).any() or (sizes > most).any():
        raise TrialError("the trial's opening has a GPU layout without one model for each device")


def _check_leaders(opening: Opening) -> None:
    leaders = opening.leaders
    if len(leaders) not in (0, opening.task_count):
        raise TrialError("the trial's opening has leaders, but not one for each task")
    before = np.append(NONE, leaders[:-1])
    if ((leaders != NONE) & (leaders != np.arange(len(leaders))) & (leaders != before)).any():
        raise TrialError("the trial's opening has tasks that do not follow their leader")


def _check_job_columns(opening: Opening) -> None:
    for name, default in JOB_COLUMNS.items():
        kind = np.dtype(object if isinstance(default, str) else type(default))
        if name in opening.task_columns and opening.task_columns[name].dtype != kind:
            raise TrialError(f"the trial's opening has a task column {name} of the wrong type")


def _check_site(site: "Site", nodes: int) -> None:
    owners: list[Partition | Reservation] = [*site.partitions, *site.reservations]
    for owner in owners:
        if not all(0 <= first <= last <= nodes for first, last in owner.nodes):
            raise TrialError(f"the trial's opening gives {owner.name[:100]!r} nodes that it lacks")
    parents = [association.parent for association in site.associations]
    is_tree = all(each is not None and 0 <= each <= at for at, each in enumerate(parents[1:]))
    if parents[:1] != [None] or not is_tree:
        raise TrialError("the trial's opening has associations that are no tree, root first")
