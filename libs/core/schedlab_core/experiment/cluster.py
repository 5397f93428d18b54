"""The `cluster` section."""

import json
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from schedlab_core.experiment.fields import MAX_NODES, Name, Names, NodeCount, not_bool
from schedlab_core.experiment.problems import KeyProblem
from schedlab_core.gpu_layouts import read_layout
from schedlab_core.settings.section import Section
from schedlab_core.settings.trial import Link, Reserved
from schedlab_core.tables import MAX_GPUS_PER_NODE, MAX_WEIGHT
from schedlab_core.traces.options import ReadOptions
from schedlab_core.units import Cores, Mib, Seconds, to_micros

MAX_DOWNTIMES = 5000
"""The end of each may wake a scheduler in vain, which a trial bears only so often."""

Money = Annotated[float, Field(ge=0, le=1e12), not_bool]


class Pool(Section):
    """Identical nodes."""

    name: Name | None = None
    """Its nodes are NAME-0, NAME-1 and so on. By default the first pool is `pool0`."""
    count: Annotated[int, Field(ge=0, le=MAX_NODES), not_bool]
    cpu: Cores
    """Cores a node."""
    memory_mib: Mib | None = None
    """Unlimited if left out."""
    gpus: Annotated[int, Field(ge=0, le=MAX_GPUS_PER_NODE), not_bool] = 0
    gpu_model: str = ""
    """Or the count of each of several, as in `a100:2|1g.10gb:4`. `gpus` may then be left out."""
    disk_mib: Mib | None = None
    """Unlimited if left out."""
    bandwidth_mbps: Annotated[float, Field(ge=0.001, le=1e9)] = 1000
    zone: str = ""
    labels: Names = Field(default_factory=list)
    price: Annotated[float, Field(ge=0, le=1e12)] = 0
    """The price of an allocated core-hour."""
    hourly_cost: Money | None = None
    """What a node costs an hour, busy or not. By default, as `cluster.hourly_cost` says."""
    gres_shard: Annotated[int, Field(ge=0, le=1e9), not_bool] | None = None
    """The shards that Slurm makes of a node's GPUs, in all. By default, as on the other nodes."""
    gres_mps: Annotated[int, Field(ge=0, le=1e9), not_bool] | None = None
    """Likewise for MPS."""
    weight: Annotated[int, Field(ge=0, le=MAX_WEIGHT), not_bool] | None = None
    """Slurm's Weight: it takes the lowest first. By default, the commonest in `file`."""
    features: Names = Field(default_factory=list)
    """Slurm's Features, which a job's --constraint names."""

    @model_validator(mode="after")
    def _count_gpus(self) -> Self:
        given = self.gpus if "gpus" in self.model_fields_set else None
        try:
            model, gpus = read_layout(self.gpu_model, given)
        except ValueError as error:
            raise KeyProblem("gpu_model", str(error)) from None
        vars(self).update(gpu_model=model, gpus=gpus)  # it is frozen
        return self


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


class Downtime(Section):
    """A time that is known ahead, so that nothing starts which would run into it."""

    nodes: Annotated[
        list[Name],
        Field(min_length=1),
        BeforeValidator(_listed, json_schema_input_type=list[str] | str),
    ] = ["all"]  # noqa: RUF012
    """Nodes, host ranges such as `a100-[0-3]`, pools, or `all`."""
    from_s: Seconds
    to_s: Seconds
    recorded: bool = False
    """Its times are the trace's, so it moves with the tasks under `workload.window` and `load`."""

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if to_micros(self.to_s) <= to_micros(self.from_s):
            raise KeyProblem("to_s", "must be after from_s; it is the end, and not the length")
        return self


@lru_cache(maxsize=4)
def _read_downtime(text: str) -> list[Downtime]:
    return list(map(Downtime.model_validate, json.loads(text)))


def _checked_once(periods: Any, check: ValidatorFunctionWrapHandler) -> Any:
    """The points of a plan, and the plans of a search, mostly have the same long list."""
    if isinstance(periods, list) and len(periods) <= MAX_DOWNTIMES:
        with suppress(TypeError, ValueError):  # `check` says what is wrong, and where
            return list(_read_downtime(json.dumps(periods)))
    return check(periods)


class Cluster(ReadOptions):
    """The nodes: those of `file`, then `edge`, then `pools`."""

    file: Name | None = None
    """A node list, relative to the experiment file."""
    first: NodeCount | None = None
    """Take the file's first N nodes."""
    sample: NodeCount | None = None
    """Draw N of the file's nodes, anew for each seed. Past its size, nodes are repeated."""
    edge: NodeCount | None = None
    """Generate N small, medium and large edge nodes."""
    pools: list[Pool] = Field(default_factory=list)
    hourly_cost: Money | dict[str, Money] | None = None
    """What a node that states none costs an hour: one number, or one by GPU model and `default`."""
    shuffle: bool = False
    """Put the nodes in a random order for each seed. Their order settles ties."""
    reserved: Reserved = Reserved()
    usable: Annotated[float, Field(gt=0, le=1), not_bool] = 1
    """The share of capacity that tasks can get. The rest is idle, but still counts as capacity."""
    links: list[Link] = Field(default_factory=list)
    downtime: Annotated[list[Downtime], WrapValidator(_checked_once)] = Field(default_factory=list)
    """Planned maintenance. It drains nodes, and stops no task."""

    @property
    def pool_names(self) -> list[str]:
        return [pool.name or f"pool{index}" for index, pool in enumerate(self.pools)]

    @property
    def is_random(self) -> bool:
        """Whether the seed bears on its nodes, or on their order."""
        return bool(self.sample or self.edge or self.shuffle)

    @property
    def generated(self) -> int:
        return (self.edge or 0) + sum(pool.count for pool in self.pools)

    @model_validator(mode="after")
    def _has_nodes(self) -> Self:
        if not self.file and not self.generated:
            raise ValueError("has no nodes; give a file, edge, or pools with a count above 0")
        if self.generated > MAX_NODES:
            raise KeyProblem("pools", f"more than the {MAX_NODES:,} nodes that a cluster may have")
        for key in ("first", "sample"):
            if getattr(self, key) and not self.file:
                raise KeyProblem(key, "takes nodes from cluster.file; add that, or remove this")
        if len(set(self.pool_names)) < len(self.pools):
            raise KeyProblem("pools", "two pools have the same name; rename one")
        if len(self.downtime) > MAX_DOWNTIMES:
            raise KeyProblem("downtime", f"has more than {MAX_DOWNTIMES:,} entries; join some")
        return self
