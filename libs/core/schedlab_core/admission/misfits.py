"""Workers that could never start, and so cost next to nothing."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from schedlab_core.engine.opening import describe_trial
from schedlab_core.engine.setup import as_scheduled
from schedlab_core.errors import InputError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import TrialSpec
from schedlab_core.experiment.shapes import integers
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.fit import FITS
from schedlab_core.model.rows import room_for
from schedlab_core.model.verdicts import reasons_against
from schedlab_core.records import Ints
from schedlab_core.settings.slurm import SLURM
from schedlab_core.traces.read import with_column
from schedlab_core.units import MILLI

_MOST_VISITS = 100_000_000
"""Of a request to a node: about a second. The smaller gangs that are left count as fitting."""


def never_fitting(spec: TrialSpec, builder: InputBuilder, kinds: pa.Table) -> Ints:
    """The rows of `kinds` that are gangs, and that no seed's idle cluster could hold."""
    rows = np.flatnonzero(integers(kinds, "workers") > 1)
    if not len(rows):
        return rows
    gangs = kinds.take(rows)
    for name in ("data_zone", "image"):  # they have no bearing on fit
        gangs = with_column(gangs, name, pa.repeat("", len(rows)))
    inputs = builder.at_best(spec, gangs)
    try:
        opening, requests = describe_trial(replace(inputs, links=()), inputs.tasks)
    except InputError:  # which the trial's own set-up reports
        return rows[:0]
    opening = as_scheduled(opening, keeps_uneven=spec.scheduler.name == SLURM)
    weights = np.bincount(requests) * opening.requests["workers"]
    judged = np.argsort(-weights)[: _MOST_VISITS // len(opening.nodes)]
    misfits = judged[reasons_against(Cluster(opening), judged) != FITS]
    return rows[np.isin(requests, misfits)]


def room_to_grow(spec: TrialSpec, builder: InputBuilder, kinds: pa.Table, nodes: int) -> Ints:
    """For each row, the most workers that so many of the cluster's largest nodes could hold."""
    largest = builder.at_best(spec, kinds.slice(0, 1)).nodes
    cpu, gpus = (nodes * int(integers(largest, name).max()) for name in ("cpu_milli", "gpus"))
    needs_gpus = spec.experiment.model.gpu_shortfall == "forbid"
    room: Ints = np.minimum(
        room_for(integers(kinds, "cpu_milli"), cpu),
        room_for(integers(kinds, "gpu_milli") * needs_gpus, gpus * MILLI),
    )
    return room
