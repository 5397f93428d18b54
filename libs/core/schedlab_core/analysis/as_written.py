"""Which trials stand for the cluster that a trace was recorded on, and which are what-ifs."""

from typing import Any

from schedlab_core.analysis.cells import Cell, Cells
from schedlab_core.errors import InputError
from schedlab_core.experiment.experiment import Experiment
from schedlab_core.experiment.plan import read_plan

_NOT_SET_UP = {"schedulers", "policies", "seeds", "calibration"}


def as_written(study: Cells) -> list[Cell]:
    """The cells in which neither a scenario nor the sweep changes the experiment.

    Of a calibration's models, the first stands for the record.
    """
    plan = study.folder.plan
    cells = [cell for cell in study.cells if study.spec(cell).point.model == plan.points[0].model]
    if not (plan.experiment.scenarios or plan.experiment.sweep):
        return cells
    plain = {k: v for k, v in plan.document.items() if k not in ("scenarios", "sweep")}
    try:
        written = _set_up(read_plan(plain).experiment)
    except InputError:  # each variation gives a key that the file leaves out
        return []
    points = {id(point) for point in plan.points if _set_up(point.experiment) == written}
    return [cell for cell in cells if id(study.spec(cell).point) in points]


def what_ifs(experiment: Experiment) -> list[str]:
    """Its keys that make the cluster or the work other than their files say."""
    cluster, slurm = experiment.cluster, experiment.slurm
    used = {
        "cluster.pools": cluster.file and any(pool.count for pool in cluster.pools),
        "workload.load": experiment.workload.load != 1,
        "slurm.set": slurm and slurm.set,
    }
    return [key for key, is_used in used.items() if is_used]


def _set_up(experiment: Experiment) -> dict[str, Any]:
    return experiment.model_dump(exclude=_NOT_SET_UP)
