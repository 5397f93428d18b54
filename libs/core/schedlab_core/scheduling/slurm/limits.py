"""The limits of QOS and associations, as checks against counters of what running jobs hold."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from schedlab_core.compiled import Struct, array, integer, small_kernel
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, UNLIMITED, Floats, Ints, Records, record
from schedlab_core.scheduling.slurm.terms import Terms, qos_in_force
from schedlab_core.scheduling.slurm.tres import GPUS, JOBS, NODES, scales, tres_names
from schedlab_core.settings.slurm import Limits as Listed
from schedlab_core.settings.slurm import Site, Tres
from schedlab_core.units import MICROS

IN_ALL, RUN_MINUTES, PER_JOB, PER_NODE = range(4)

CHECK = record("kind counter tres most reason")
_SPAN = record("first_check stop_check first_counter stop_counter")

# Slurm's reasons, for jobs, CPUs, memory, nodes, billing and GPUs in turn.
_REASONS = {
    "QOSGrp": "JobsLimit CpuLimit MemLimit NodeLimit Billing GRES",
    "AssocGrp": "JobsLimit CpuLimit MemLimit NodeLimit Billing GRES",
    "QOSGrp{}RunMinutes": "- CPU Memory Node Billing GRES",
    "AssocGrp{}RunMinutes": "- CPU Mem Node Billing GRES",
    "QOSMax": "JobsPerUserLimit CpuPerUserLimit MemoryPerUser NodePerUserLimit BillingPerUser "
    "GRESPerUser",
    "Max{}PerAccount": "Jobs Cpu Memory Node Billing GRES",
    "AssocMax": "JobsLimit CpuPerJobLimit MemPerJob NodePerJobLimit BillingPerJob GRESPerJob",
    "QOSMax{}": "- CpuPerJobLimit MemoryPerJob NodePerJobLimit BillingPerJob GRESPerJob",
    "QOSMax{}PerNode": "- Cpu Memory Node Billing GRES",
    "AssocMax{}PerNode": "- Cpu Mem Node Billing GRES",
}


class _Limit(NamedTuple):
    rival: str
    """Of limits with the same rival and TRES, that of the first QOS alone is in force."""
    kind: int
    values: Tres
    reasons: str
    counter: object = None


class Limits(Struct):
    spans: Records = array(_SPAN)  # by terms
    checks: Records = array(CHECK)
    counters: Ints = array()  # those that the jobs of each terms count toward
    held: Ints = array(ndim=2)  # [counter, TRES]
    held_until: Floats = array(np.float64, 2)  # the same, each times its job's end in minutes
    node_rows: Ints = array()  # by counter: its row of `on_node`, or NONE
    on_node: NDArray[np.int32] = array(np.int32, 2)  # rows; jobs that share a node count it once
    has_run_minutes: int = integer()
    least: Ints = array(ndim=2)  # [terms, TRES]: no bid in the queue asks for less
    together: Ints = array(ndim=2)  # as `held`, for the components of the job in hand

    def __init__(self, opening: Opening, site: Site, listed: list[Terms], words: list[str]) -> None:
        """Adds each check's reason to `words`."""
        places = {name: place for place, name in enumerate(tres_names(opening))}
        scale, spans = scales(opening).tolist(), []
        numbers: dict[object, int] = {}
        counters: list[int] = []
        checks: list[tuple[int, ...]] = []
        for terms in listed:
            first_check, first_counter, settled = len(checks), len(counters), set()
            for limit in _limits(site, terms):
                counter = NONE
                if limit.values and limit.counter is not None:
                    counter = numbers.setdefault(limit.counter, len(numbers))
                    counters += [] if counter in counters[first_counter:] else [counter]
                for name, value in limit.values.items():
                    if name in places and (limit.rival, name) not in settled:
                        tres, reason = places[name], _reason(limit.reasons, places[name])
                        words += [] if reason in words else [reason]
                        most = min(round(value * scale[tres]), UNLIMITED)
                        checks.append((limit.kind, counter, tres, most, words.index(reason)))
                    if not limit.reasons.startswith("Assoc"):
                        settled.add((limit.rival, name))
            spans.append((first_check, len(checks), first_counter, len(counters)))
        rows = np.array(checks, CHECK)
        by_node = np.unique(rows["counter"][(rows["tres"] == NODES) & (rows["kind"] == IN_ALL)])
        node_rows = np.full(len(numbers), NONE)
        node_rows[by_node] = np.arange(len(by_node))
        super().__init__(
            spans=np.array(spans, _SPAN),
            checks=rows,
            counters=np.array(counters, np.int64),
            held=np.zeros((len(numbers), len(places)), np.int64),
            least=np.zeros((len(listed), len(places)), np.int64),
            together=np.zeros((len(numbers), len(places)), np.int64),
            held_until=np.zeros((len(numbers), len(places))),
            node_rows=node_rows,
            on_node=np.zeros((len(by_node), len(opening.nodes)), np.int32),
            has_run_minutes=int((rows["kind"] == RUN_MINUTES).any()),
        )

    def node_caps(self) -> Ints:
        """By terms, the most nodes that a job may hold."""
        checks = self.checks
        binds = (checks["tres"] == NODES) & np.isin(checks["kind"], (IN_ALL, PER_JOB))
        owners = np.searchsorted(self.spans["stop_check"], np.flatnonzero(binds), "right")
        caps = np.full(len(self.spans), UNLIMITED)
        np.minimum.at(caps, owners, checks["most"][binds])
        return caps


def _limits(site: Site, terms: Terms) -> Iterator[_Limit]:
    own = site.associations[terms.association]
    for qos in qos_in_force(site, terms):
        yield from _group_limits(qos, "QOS", qos.name)
        by_user = _with_jobs(qos.max_tres_per_user, qos.max_jobs_per_user)
        yield _Limit("user", IN_ALL, by_user, "QOSMax", (qos.name, "user", own.user))
        by_account = _with_jobs(qos.max_tres_per_account, qos.max_jobs_per_account)
        counter = qos.name, "account", own.account
        yield _Limit("account", IN_ALL, by_account, "Max{}PerAccount", counter)
        yield _Limit("job", PER_JOB, qos.max_tres, "QOSMax{}")
        yield _Limit("node", PER_NODE, qos.max_tres_per_node, "QOSMax{}PerNode")
    yield _Limit("user", IN_ALL, _with_jobs({}, own.max_jobs), "AssocMax", terms.association)
    yield _Limit("job", PER_JOB, own.max_tres, "AssocMax")
    yield _Limit("node", PER_NODE, own.max_tres_per_node, "AssocMax{}PerNode")
    index: int | None = terms.association
    while index is not None:
        yield from _group_limits(site.associations[index], "Assoc", index)
        index = site.associations[index].parent


def _group_limits(holder: Listed, prefix: str, counter: object) -> Iterator[_Limit]:
    in_all = _with_jobs(holder.grp_tres, holder.grp_jobs)
    yield _Limit("group", IN_ALL, in_all, f"{prefix}Grp", counter)
    reasons = prefix + "Grp{}RunMinutes"
    yield _Limit("run", RUN_MINUTES, holder.grp_tres_run_mins, reasons, counter)


def _with_jobs(tres: Tres, jobs: int | None) -> Tres:
    return tres if jobs is None else {"jobs": jobs, **tres}


def _reason(pattern: str, tres: int) -> str:
    word = _REASONS[pattern].split()[min(tres, GPUS)]
    reason = pattern.format(word) if "{}" in pattern else pattern + word
    return reason + "Limit" if reason.endswith("CPURunMinutes") else reason


@small_kernel
def over_job_count(limits: Limits, terms: int) -> int:
    """Return the reason if no further job may run on these terms, or else NONE."""
    span = limits.spans[terms]
    for at in range(span["first_check"], span["stop_check"]):
        check = limits.checks[at]
        if check["tres"] == JOBS and limits.held[check["counter"], JOBS] >= check["most"]:
            return int(check["reason"])
    return NONE


@small_kernel
def is_used_up(limits: Limits, terms: int) -> bool:
    """Whether a limit leaves too little for any bid that is queued on these terms."""
    span = limits.spans[terms]
    for at in range(span["first_check"], span["stop_check"]):
        check = limits.checks[at]
        least = limits.least[terms, check["tres"]]
        counts = check["kind"] == IN_ALL and check["tres"] != NODES and least > 0
        if counts and limits.held[check["counter"], check["tres"]] + least > check["most"]:
            return True
    return False


@small_kernel
def over_limit(
    limits: Limits,
    terms: int,
    amounts: Ints,
    now: int,
    end: int,
    workers: Records,
    alone: bool,
    nodes_too: bool,
) -> int:
    """Return the reason if a job with these TRES would pass a limit, or else NONE.

    With its `workers`, nodes that are counted already are free. `alone`: as if nothing else ran.
    """
    span = limits.spans[terms]
    for at in range(span["first_check"], span["stop_check"]):
        check = limits.checks[at]
        counter, tres, kind = check["counter"], check["tres"], check["kind"]
        total = float(amounts[tres])
        if total == 0 or (tres == NODES and not nodes_too):
            continue
        if kind == PER_NODE:
            if not alone and not len(workers):  # how many nodes it takes is not known yet
                continue
            total /= max(amounts[NODES], 1)
        elif kind == RUN_MINUTES:
            total *= _minutes(end - now)
            if not alone and limits.held[counter, tres]:
                passed = limits.held[counter, tres] * _minutes(now)
                total += max(limits.held_until[counter, tres] - passed, 0.0)
        elif kind == IN_ALL and not alone:
            total += limits.held[counter, tres]
            if tres == NODES:
                for row in range(len(workers)):
                    node = workers[row]["node"]
                    if row == 0 or node != workers[row - 1]["node"]:
                        total -= limits.on_node[limits.node_rows[counter], node] > 0
        if total > check["most"]:
            return int(check["reason"])
    return NONE


@small_kernel
def add_component(limits: Limits, terms: int, amounts: Ints, alone: bool) -> int:
    """Count it in `together`. Return the reason if that is now over a limit, or else NONE."""
    span = limits.spans[terms]
    for at in range(span["first_counter"], span["stop_counter"]):
        for tres in range(len(amounts)):
            limits.together[limits.counters[at], tres] += amounts[tres]
    for at in range(span["first_check"], span["stop_check"]):
        check = limits.checks[at]
        if check["kind"] == IN_ALL:
            held = 0 if alone else limits.held[check["counter"], check["tres"]]
            if held + limits.together[check["counter"], check["tres"]] > check["most"]:
                return int(check["reason"])
    return NONE


@small_kernel
def forget_components(limits: Limits, terms: int) -> None:
    span = limits.spans[terms]
    for at in range(span["first_counter"], span["stop_counter"]):
        for tres in range(limits.together.shape[1]):
            limits.together[limits.counters[at], tres] = 0


@small_kernel
def charge(
    limits: Limits, terms: int, amounts: Ints, end: int, workers: Records, sign: int
) -> None:
    """Count a job toward its limits (sign 1), or no longer (sign -1)."""
    span = limits.spans[terms]
    for at in range(span["first_counter"], span["stop_counter"]):
        counter = limits.counters[at]
        by_node = limits.node_rows[counter]
        for tres in range(len(amounts)):
            limits.held_until[counter, tres] += sign * amounts[tres] * _minutes(end)
            if tres != NODES or by_node == NONE:
                limits.held[counter, tres] += sign * amounts[tres]
        for row in range(len(workers) if by_node != NONE else 0):
            before = limits.on_node[by_node, workers[row]["node"]]
            limits.on_node[by_node, workers[row]["node"]] = before + sign
            limits.held[counter, NODES] += sign * (before == 0 or before + sign == 0)


@small_kernel
def _minutes(time: int) -> float:
    return time / (60 * MICROS)
