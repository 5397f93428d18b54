"""`workload.speeds` as a table, and whether it suits the mix and the cluster."""

import hashlib
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError
from schedlab_core.experiment.cluster import Cluster
from schedlab_core.experiment.edge import ACCELERATORS
from schedlab_core.experiment.mix import Shape
from schedlab_core.experiment.problems import KeyProblem
from schedlab_core.experiment.speed_rows import SpeedRow
from schedlab_core.gpu_layouts import model_counts
from schedlab_core.gpu_names import alike
from schedlab_core.records import Flags
from schedlab_core.speed_table import ANY_NODES, SPEED_SCHEMA, SpeedTable
from schedlab_core.table_memo import once_per_table
from schedlab_core.tables import canonical_gpu_model, split_list
from schedlab_core.traces.formats.speeds import first_clash, model_named
from schedlab_core.traces.numbers import map_text
from schedlab_core.traces.raw_table import as_mask
from schedlab_core.traces.read import with_column
from schedlab_core.traces.work import unknown_kind, uses_speeds
from schedlab_core.units import MILLI

KEY = "workload.speeds"
_NO_MODEL = "?"
"""In a list of models, where a blank would mean any."""


class Coverage(NamedTuple):
    """What a speed table holds for a workload on a cluster."""

    kinds: tuple[str, ...]
    models: tuple[str, ...]
    without_rates: list[str]
    """The models that have a row for none of the kinds."""
    rates: int
    """How many a trial's scheduler is told."""


def listed_speeds(listed: list[SpeedRow]) -> SpeedTable:
    columns = [
        [row.kind.strip() for row in listed],
        [model_named(row.gpu_model or "") for row in listed],
        [round(row.gpus * MILLI) for row in listed],
        [row.nodes or ANY_NODES for row in listed],
        [abs(row.rate) for row in listed],
    ]
    rows = pa.table(columns, schema=SPEED_SCHEMA)
    if clash := first_clash(rows, lambda row: f"{KEY}.{row}"):
        raise KeyProblem(f"{KEY}.{clash[0]}", clash[1])
    try:
        return SpeedTable(rows)
    except InputError as error:
        raise KeyProblem(KEY, str(error)) from None


@once_per_table
def digest_of(rows: pa.Table) -> bytes:
    """Tasks that were read with a table of the same digest may be used again."""
    return hashlib.sha256(rows.combine_chunks().to_batches()[0].serialize()).digest()


def check_mix(mix: list[Shape], speeds: SpeedTable) -> None:
    known = set(speeds.kinds)
    for index, shape in enumerate(mix):
        if shape.gpus and shape.kind and shape.kind not in known:
            why = unknown_kind(shape.kind, speeds)
            raise KeyProblem(f"workload.mix.{index}.kind", f"{shape.kind!r} {why}")


@once_per_table
def kinds_in(tasks: pa.Table) -> tuple[str, ...]:
    """The kinds of the tasks that a speed table applies to."""
    return tuple(pc.unique(tasks["kind"].filter(uses_speeds(tasks))).to_pylist())


def gpu_models_of(cluster: Cluster, listed: pa.Table | None) -> tuple[str, ...]:
    """Those that any seed may draw. A GPU of no model has the name ""."""
    texts = {
        canonical_gpu_model(pool.gpu_model) for pool in cluster.pools if pool.gpus * pool.count
    }
    texts.update(ACCELERATORS if cluster.edge else ())
    texts.update(_listed_models(listed) if listed is not None else ())
    return tuple(sorted({model for text in texts for model in model_counts(text, 0)}))


@once_per_table
def _listed_models(nodes: pa.Table) -> list[str]:
    return list(pc.unique(nodes["gpu_model"].filter(pc.greater(nodes["gpus"], 0))).to_pylist())


def coverage_of(speeds: SpeedTable, kinds: tuple[str, ...], models: tuple[str, ...]) -> Coverage:
    """Refuses a model that may be several of the table's."""
    try:
        sizes = {
            model: sum(grid.rates.size for kind in kinds if (grid := speeds.grid(kind, model)))
            for model in ("", *models)
        }
    except InputError as error:
        raise KeyProblem(KEY, str(error).removeprefix(f"{KEY}: ")) from None
    without = [model for model in models if not sizes[model]]
    return Coverage(kinds, models, without, sum(sizes[model] for model in ("", *models)))


def without_a_rate(speeds: SpeedTable, tasks: pa.Table, models: tuple[str, ...]) -> Flags:
    """The tasks that accept some of these models, and that none of those can run."""

    def usable(accepted: str) -> str:
        named = [model for name in split_list(accepted) for model in alike(name, models)]
        return "|".join(model or _NO_MODEL for model in (named if accepted else models))

    offered = map_text(tasks["gpu_models"], usable)
    rates = speeds.reference_rates(with_column(tasks, "gpu_models", offered))
    return np.asarray((rates == 0) & as_mask(pc.not_equal(offered, "")))
