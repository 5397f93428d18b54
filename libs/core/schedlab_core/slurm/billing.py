"""What a recorded run counts for, against shares and limits."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.records import Floats, Ints
from schedlab_core.settings.slurm import DEFAULT_QOS
from schedlab_core.slurm.entries import Entry
from schedlab_core.slurm.setup import Setup

_COLUMNS = {"cpu": "cpu", "mem": "mem", "node": "node", "gres/gpu": "gpus"}


def numbers(runs: pa.Table, column: str) -> Floats:
    return np.asarray(runs[column].to_numpy(), float)


def grouped(runs: pa.Table, *columns: str) -> tuple[list[tuple[str, ...]], Ints]:
    """The distinct values of those columns, and which of them each run has."""
    if not runs.num_rows:
        return [], np.zeros(0, np.int64)
    joined = pc.binary_join_element_wise(*(runs[column] for column in columns), "\0")
    encoded = pc.dictionary_encode(joined).combine_chunks()
    distinct = [
        tuple(text.split("\0", len(columns) - 1)) for text in encoded.dictionary.to_pylist()
    ]
    return distinct, np.asarray(encoded.indices, np.int64)


def amounts(runs: pa.Table, setup: Setup) -> Iterator[tuple[str, Floats]]:
    """Of each TRES but billing, with GPU models as the cluster spells them."""
    for of, column in _COLUMNS.items():
        yield of, np.nan_to_num(numbers(runs, column))
    types, codes = grouped(runs, "gpu_model")
    models = [setup.models_of(name)[:1] if name else [] for (name,) in types]
    for model in sorted({model for each in models for model in each}):
        has_it = np.array([each == [model] for each in models])[codes]
        yield f"gres/gpu:{model}", np.nan_to_num(numbers(runs, "gpus")) * has_it


def billing(runs: pa.Table, setup: Setup) -> Floats:
    """By the weights of each run's partition, or its CPUs where that has none."""
    names, codes = grouped(runs, "partition")
    default = setup.default_partition
    entries = [setup.partitions.get(name or default, Entry()) for (name,) in names]
    weights = [
        setup.respell(entry.get("TRESBillingWeights", {})) or {"cpu": 1} for entry in entries
    ]
    combine = np.maximum if "max_tres" in setup.config.words("PriorityFlags") else np.add
    billed = np.zeros(runs.num_rows)
    for of, amount in amounts(runs, setup):
        billed = combine(billed, amount * np.array([each.get(of, 0) for each in weights])[codes])
    return np.maximum(billed, 0)


def usage_factors(runs: pa.Table, setup: Setup) -> Floats:
    names, codes = grouped(runs, "qos")
    entries = [setup.qos.get(name or DEFAULT_QOS, Entry()) for (name,) in names]
    return np.array([entry.get("UsageFactor", 1) for entry in entries], float)[codes]
