"""A step of a search or a calibration: a few trials, whose results are read and then let go."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from schedlab_core.experiment.plan import TrialSpec

Columns: TypeAlias = Mapping[str, Sequence[str] | None]
"""The tables that are wanted of each trial, with their columns, or None for all."""


class Measured(NamedTuple):
    spec: TrialSpec
    summary: dict[str, Any]
    """Its measures, as `summary.csv` names them."""
    queues: list[dict[str, Any]]
    tables: dict[str, pa.Table]
