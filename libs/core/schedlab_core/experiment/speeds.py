"""`workload.speeds` as a table, and whether it suits the mix and the cluster."""

import hashlib
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError
from schedlab_core.experiment.cluster import Cluster
from schedlab_core.experiment.edge import ACCELERATORS
from schedlab_core.experiment.mix import Shape
from schedlab_core.experiment.problems import KeyProblem
from schedlab_core.experiment.speed_rows import SpeedRow
from schedlab_core.gpu_layouts import model_counts
from schedlab_core.speed_table import ANY_NODES, SPEED_SCHEMA, SpeedTable
from schedlab_core.table_memo import once_per_table
from schedlab_core.tables import canonical_gpu_model
from schedlab_core.traces.formats.speeds import first_clash, model_named
from schedlab_core.traces.work import unknown_kind, uses_speeds
from schedlab_core.units import MILLI

KEY = "workload.speeds"


def listed_rows(listed: list[SpeedRow]) -> pa.Table:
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
    return rows


def table_of(rows: pa.Table, file: str | None) -> SpeedTable:
    try:
        return SpeedTable(rows)
    except InputError as error:
        raise KeyProblem(KEY, f"{file}: {error}" if file else str(error)) from None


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
    """Those that a speed table applies to."""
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


def models_without_rates(
    speeds: SpeedTable, kinds: Iterable[str], models: Iterable[str]
) -> list[str]:
    """Those that have a row for none of the kinds. Refuses a name that may mean several."""
    named = speeds.rows.group_by("kind", use_threads=False).aggregate([("gpu_model", "distinct")])
    by_kind = dict(
        zip(*named.select(["kind", "gpu_model_distinct"]).to_pydict().values(), strict=True)
    )
    # Most kinds have rows for the same models, and one of them tells for all.
    samples = {frozenset(by_kind[kind]): kind for kind in kinds}.values()
    try:
        grids = {model: [speeds.grid(kind, model) for kind in samples] for model in models}
    except InputError as error:
        raise KeyProblem(KEY, str(error).removeprefix(f"{KEY}: ")) from None
    return [model for model, each in grids.items() if not any(each)]
