"""An opening may have come over a network, and compiled code checks no index."""

from schedlab_core.errors import TrialError
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, UNLIMITED
from schedlab_core.tables import MAX_GPUS_PER_NODE
from schedlab_core.units import MILLI

_MOST_TASKS = 1 << 31


def check_opening(opening: Opening) -> None:
    zones, model_sets = len(opening.zones), len(opening.model_sets)
    amount = (0, UNLIMITED + 1)
    shape = {
        "cpu": amount,
        "gpus": amount,
        "gpu_share": (0, MILLI + 1),
        "model_set": (0, model_sets),
    }
    ranges = {
        "nodes": {
            "cpu": amount,
            "gpus": (0, MAX_GPUS_PER_NODE + 1),
            "gpu_model": (NONE, len(opening.gpu_models)),
            "label_set": (0, len(opening.node_label_sets)),
            "zone": (0, zones),
        },
        "requests": shape
        | {
            "memory": amount,
            "disk": amount,
            "label_set": (0, len(opening.task_label_sets)),
            "workers": (1, UNLIMITED),
            "min_workers": amount,
            "max_workers": amount,
            "spread": (0, 2),
            "queue": (0, len(opening.queues)),
            "image": (NONE, len(opening.images)),
            "data_zone": (NONE, zones),
        },
        "routes": {"source": (0, zones), "target": (0, zones)},
        "profile": shape,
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
    if not (0 <= opening.task_count < _MOST_TASKS and 0 <= opening.worker_count < _MOST_TASKS):
        raise TrialError("the trial's opening has a count of tasks or workers out of range")
