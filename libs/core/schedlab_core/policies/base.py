"""What a policy is asked, and what it must provide."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from schedlab_core.compiled import Entry, Hook, Struct, array, inline_kernel, integer, nested
from schedlab_core.model.cluster import Cluster
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, Floats, Ints
from schedlab_core.settings.section import Section

REFUSAL = -np.inf
"""The score of a node that the policy will not take."""
AMOUNTS = ("cpu", "memory", "disk")
Weight = Annotated[float, Field(ge=-1e6, le=1e6)]


class Choice(Struct):
    """Where should one worker go? The policy fills `scores`, and the first of the highest wins."""

    cluster: Cluster = nested(Cluster)
    request: int = integer()
    task: int = integer()
    workers: int = integer()  # the size that it is planned at
    worker: int = integer()  # which of those, from 0
    submit: int = integer()
    estimate: int = integer()
    waited: int = integer()
    now: int = integer()
    placed: int = integer()  # workers so far in this trial
    count: int = integer()
    candidates: Ints = array()  # the first `count` are nodes that fit
    scores: Floats = array(np.float64)  # by candidate
    devices: Ints = array()  # by candidate, if the policy picks: the device for a share, or NONE

    def __init__(self, cluster: Cluster) -> None:
        nodes = len(cluster.nodes)
        super().__init__(
            cluster=cluster,
            candidates=np.zeros(nodes, np.int64),
            scores=np.zeros(nodes),
            devices=np.zeros(nodes, np.int64),
        )


@inline_kernel
def is_a_choice(devices: int, wish: int) -> bool:
    """Whether the wish is one of these devices, or NONE where there are none to choose from."""
    return devices == 0 if wish == NONE else devices >> wish & 1 != 0


class Scorer(NamedTuple):
    """A policy, made ready for one trial."""

    hook: Hook
    local: bool = False
    """A node's score depends on that node and the request alone, so it may be cached."""
    per_task: bool = False
    """Tasks with equal requests may be placed differently."""
    fills: bool = False
    """As in its `BuiltIn`, from which the scheduler sets it."""
    picks_device: bool = False
    may_decline: bool = False
    """It may refuse every node that fits."""
    reads_whole_request: bool = False
    """It may tell apart requests that differ only in priority or queue."""
    monotone_in: tuple[str, ...] = ()
    """Of AMOUNTS, for a local policy: as the request or the node's use of any of these grows, the
    score moves in one and the same direction or not at all, and the device picked stays the same.
    That holds also beyond what fits. EASY then judges many waiting tasks at once."""


class NoParams(Section):
    pass


@dataclass(frozen=True)
class BuiltIn:
    summary: str
    entry: Entry[Any]
    prepare: Callable[[Choice, Opening, Any], Scorer]
    params: type[Section] = NoParams
    helpers: tuple[Entry[Any], ...] = ()
    """Entries that `prepare` calls."""
    accepted_models_only: bool = False
    """It never takes another GPU model, whatever `gpu_shortfall` allows."""
    fills: bool = False
    """The node that wins a worker with no GPU wins the task's next ones too, until it is full.
    It is then asked once a node."""


def node_by_node(
    summary: str, entry: Entry[Choice], monotone_in: tuple[str, ...] = (), *, fills: bool = False
) -> BuiltIn:
    """A local policy that needs nothing but the choice."""

    def prepare(choice: Choice, opening: Opening, params: object) -> Scorer:
        return Scorer(entry.bind(choice), local=True, monotone_in=monotone_in)

    return BuiltIn(summary, entry, prepare, fills=fills)
