"""What the scheduler knows of each job before it arrives, from the opening's task columns."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from schedlab_core.compiled import Struct, array
from schedlab_core.errors import TrialError
from schedlab_core.protocol.node_rows import members_of
from schedlab_core.protocol.opening import Opening
from schedlab_core.protocol.slurm_jobs import JOB_COLUMNS
from schedlab_core.records import NONE, Ints, Records, record
from schedlab_core.scheduling.slurm.node_sets import node_sets
from schedlab_core.scheduling.slurm.terms import Directory, Terms
from schedlab_core.settings.slurm import Site
from schedlab_core.units import MICROS, NEVER

(
    UNSEEN,
    ARRIVED,  # at this instant
    DEPENDENT,
    HELD,  # until its alarm
    IN_ARRAY,  # eligible, behind enough tasks of its array
    QUEUED,
    FOLLOWING,  # a component of a heterogeneous job, for which the first one queues
    RUNNING,
    SUSPENDED,
    STOPPED,  # preempted or interrupted, and not back yet
    ENDED,
) = range(11)

NO_ALARM, BEGIN, OWN_LIMIT, LOWERED_LIMIT, GRACE_OVER = range(5)

ANY_NODES = 0
"""Of the sets of nodes. A job that was running is confined to its nodes only for that run."""

JOB = record(
    "entered eligible"  # since when it has waited, and since when that counts
    " begin age nice step_cpu alarm_time"
    " start work_start end"  # of its run; the end is by its time limit
    " asked_time"  # its own limit, of which its task's estimate is what is left
    " preempted_at"  # when it last preempted others
    " queued_in"  # the last pass before it joined the queue
    " state first_bid stop_bid bid nodes reservation condition array next_in_array"
    " components"  # 1; or in a heterogeneous job their number in the first, and 0 in the others
    " exclusive no_requeue limited recorded was_running has_started"
    " alarm"  # what its alarm is for
    " refusal",  # Slurm's reason, if it was rejected on arrival
    "rate",  # the usage that a second of its run adds
)
BID = record(
    "task terms is_open precedence"
    " first_turn may_share",  # of a heterogeneous job: who chooses first; whether nodes are too few
    "fixed_priority once_planned",  # what an exclusive job's whole nodes add to that
)
ARRAY = record(
    "throttle running queued first_waiting last_waiting"
    " opened"  # when its throttle last let a task through
    " closed_in plans"  # the pass that tries no more of its tasks; its plans in the pass under way
    " planned_in"
)
CONDITION = record("missing is_any time first_job stop_job")
EDGE = record("condition on_start delay")


class Jobs(Struct):
    rows: Records = array(JOB)
    bids: Records = array(BID)
    arrays: Records = array(ARRAY)
    node_sets: Ints = array(ndim=2)  # those that jobs are confined to
    conditions: Records = array(CONDITION)  # the distinct dependencies
    dependents: Ints = array()  # the jobs of each
    edges: Records = array(EDGE)  # the conditions that each job is part of
    first_edges: Ints = array()

    def __init__(self, opening: Opening, site: Site, reservations: list[str]) -> None:
        rows = np.zeros(opening.task_count, JOB)
        for name in ("begin", "age", "nice", "exclusive", "no_requeue", "limited", "recorded"):
            rows[name] = _column(opening, f"slurm_{name}")
        rows["was_running"] = _column(opening, "slurm_running")
        rows["step_cpu"] = _column(opening, "slurm_cpus_per_task").clip(1)
        rows["preempted_at"], rows["refusal"] = -NEVER, NONE
        rows["components"] = _components(opening)
        names, codes = _encoded(opening, "slurm_reservation")
        places = {name: place for place, name in enumerate(reservations)}
        rows["reservation"] = np.array([places.get(name, NONE) for name in names], int)[codes]
        confined, codes = _encoded(opening, "slurm_nodes")
        confined, rows["nodes"] = ["", *confined], codes + 1
        self.terms, bids = _bids(opening, site, rows)
        super().__init__(
            rows=rows,
            bids=bids,
            arrays=_arrays(opening, rows),
            node_sets=node_sets((_nodes(text, opening) for text in confined), len(opening.nodes)),
            **_dependencies(opening, rows),
        )


def _column(opening: Opening, name: str) -> Ints:
    values = opening.task_columns.get(name, JOB_COLUMNS[name])
    return np.broadcast_to(np.asarray(values).astype(np.int64), opening.task_count)


def _encoded(opening: Opening, name: str) -> tuple[list[str], Ints]:
    """A column's distinct texts, and each task's place among them."""
    if name not in opening.task_columns:
        return [str(JOB_COLUMNS[name])], np.zeros(opening.task_count, np.int64)
    encoded = pa.array(opening.task_columns[name], pa.string()).dictionary_encode()
    return encoded.dictionary.to_pylist(), np.asarray(encoded.indices).astype(np.int64)


def _components(opening: Opening) -> Ints:
    numbers = np.arange(opening.task_count)
    leaders = (
        np.where(opening.leaders < 0, numbers, opening.leaders) if len(opening.leaders) else numbers
    )
    return np.bincount(leaders, minlength=opening.task_count)


def _nodes(text: str, opening: Opening) -> NDArray[np.bool_]:
    count, found = len(opening.nodes), re.findall(r"(\d+)(?:-(\d+))?", text)
    runs = [(int(first), int(last or first) + 1) for first, last in found]
    return members_of(runs if text else [(0, count)], count)


def _bids(opening: Opening, site: Site, rows: Records) -> tuple[list[Terms], Records]:
    names = ("user", "slurm_account", "slurm_qos", "slurm_partition")
    columns = [_encoded(opening, name) for name in names]
    kinds = examples = np.zeros(len(rows), np.int64)
    for texts, codes in columns:
        _, examples, kinds = np.unique(kinds * len(texts) + codes, True, True)
    directory = Directory(site)
    numbers: dict[Terms, int] = {}
    listed = [
        [
            numbers.setdefault(terms, len(numbers))
            for terms in directory.terms(*(texts[codes[task]] for texts, codes in columns))
        ]
        for task in examples
    ]
    sizes = np.array([len(each) for each in listed], np.int64)
    rows["stop_bid"] = np.cumsum(sizes[kinds])
    rows["first_bid"] = rows["stop_bid"] - sizes[kinds]
    bids = np.zeros(sizes[kinds].sum(), BID)
    bids["task"] = tasks = np.repeat(np.arange(len(rows)), sizes[kinds])
    places = (
        (np.cumsum(sizes) - sizes)[kinds[tasks]] + np.arange(len(bids)) - rows["first_bid"][tasks]
    )
    bids["terms"] = np.array([terms for each in listed for terms in each], np.int64)[places]
    return list(numbers), bids


def _arrays(opening: Opening, rows: Records) -> Records:
    numbers = _column(opening, "slurm_array")
    members = np.flatnonzero(numbers != NONE)
    _, firsts, places = np.unique(numbers[members], True, True)
    rows["array"] = NONE
    rows["array"][members] = places
    arrays = np.zeros(len(firsts), ARRAY)
    arrays["throttle"] = _column(opening, "slurm_throttle")[members[firsts]]
    arrays["first_waiting"], arrays["opened"] = NONE, -NEVER
    return arrays


def _dependencies(opening: Opening, rows: Records) -> dict[str, Any]:
    texts, codes = _encoded(opening, "slurm_dependency")
    rows["condition"] = codes
    conditions, edges, parents = np.zeros(len(texts), CONDITION), [], []
    for number, text in enumerate(texts):
        found = re.findall(r"(s?)(\d{1,12})(?:\+(\d{1,9}))?", text)
        conditions[number] = min(len(found), 1) if "?" in text else len(found), "?" in text, 0, 0, 0
        parents += [int(parent) for _, parent, _ in found]
        edges += [(number, bool(start), int(delay or 0) * MICROS) for start, _, delay in found]
    if max(parents, default=NONE) >= len(rows):
        raise TrialError(f"a job depends on task number {max(parents)}, which the trial lacks")
    conditions["stop_job"] = np.cumsum(sizes := np.bincount(codes, minlength=len(texts)))
    conditions["first_job"] = conditions["stop_job"] - sizes
    order = np.argsort(parents, kind="stable")
    return {
        "conditions": conditions,
        "dependents": np.argsort(codes, kind="stable"),
        "edges": np.array(edges, EDGE)[order],
        "first_edges": np.searchsorted(np.sort(parents), np.arange(len(rows) + 1)),
    }
