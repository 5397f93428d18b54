"""Fair share over the course of a finished trial, worked out from its placements."""

from typing import NamedTuple

import numpy as np

from schedlab_core.compiled import Struct, array, entry, kernel, nested
from schedlab_core.protocol.node_rows import members_of
from schedlab_core.protocol.opening import REQUEST, Opening
from schedlab_core.records import Floats, Ints, Records, record
from schedlab_core.scheduling.slurm.fair_share import Shares, rank_shares
from schedlab_core.scheduling.slurm.jobs import Jobs
from schedlab_core.scheduling.slurm.tres import Tally, begin_tally, bill, tally_workers
from schedlab_core.settings.slurm import Site
from schedlab_core.units import MICROS

_GIVEN = ("task", "request", "node", "devices", "cpu", "memory", "count", "start", "end")
_WORKER = record(" ".join(_GIVEN) + " partition", "billed")


class ShareHistory(NamedTuple):
    """Fair share over time, by association in the site's order."""

    usage: Floats
    """[time, association]: decayed billed seconds, with those of its descendants."""
    share: Floats
    """Its entitlement, as a part of the whole cluster."""
    factor: Floats
    """[time, association]. Fair Tree ranks only users, so an account's is then 0."""


class Billing(Struct):
    tally: Tally = nested(Tally)
    requests: Records = array(REQUEST)
    workers: Records = array(_WORKER)


@entry
def bill_segments(billing: Billing) -> int:
    """Enter what each segment is billed in the last of its rows."""
    at = 0
    while at < len(billing.workers):
        at = _bill_segment(billing, at)
    return 0


@kernel
def _bill_segment(billing: Billing, first: int) -> int:
    rows, at = billing.workers, first
    begin_tally(billing.tally)
    task, start = rows[first]["task"], rows[first]["start"]
    while at < len(rows) and rows[at]["task"] == task and rows[at]["start"] == start:
        is_new = at == first or rows[at]["node"] != rows[at - 1]["node"]
        tally_workers(billing.tally, billing.requests[rows[at]["request"]], rows[at], is_new)
        at += 1
    rows[at - 1]["billed"] = bill(billing.tally, rows[first]["partition"])
    return at


def share_history(opening: Opening, placements: Records, times: Ints) -> ShareHistory:
    """`placements` has the fields in _GIVEN, where cpu and memory are those of each worker.

    Usage decays smoothly here, where the scheduler brings it up to date once a PriorityCalcPeriod.
    """
    site = opening.site
    assert site is not None
    workers, associations, rates = _billed(opening, site, placements)
    shares, count, half_life = Shares(site), len(site.associations), site.priority.half_life_s
    pace = np.log(2) / half_life / MICROS if half_life else 0.0

    def worth(micros: Ints) -> Floats:
        """What is left of a rate of 1 over this much time."""
        return np.asarray(-np.expm1(-pace * micros) / pace if pace else micros) / MICROS

    # A start adds a rate from then on, and an end takes it off.
    edges, changes = np.append(workers["start"], workers["end"]), np.append(rates, -rates)
    order = np.argsort(edges, kind="stable")
    edges, changes, owners = edges[order], changes[order], np.tile(associations, 2)[order]
    own, rate, last, first = shares.rows["own"].copy(), np.zeros(count), 0, 0
    usage, factor = np.zeros((2, len(times), count))
    for at, (time, stop) in enumerate(zip(times, np.searchsorted(edges, times), strict=True)):
        new = slice(first, stop)
        own = own * np.exp(-pace * (time - last)) + rate * worth(time - last)
        own += np.bincount(owners[new], changes[new] * worth(time - edges[new]), count)
        rate += np.bincount(owners[new], changes[new], count)
        shares.rows["own"], last, first = own.clip(0), time, stop
        rank_shares(shares)
        usage[at], factor[at] = shares.rows["total"], shares.rows["factor"]
    return ShareHistory(usage, shares.rows["share"].copy(), factor)


def _billed(opening: Opening, site: Site, placements: Records) -> tuple[Records, Ints, Floats]:
    """The workers in order, and for each an association and the usage that it adds a second."""
    order = np.lexsort([placements[name] for name in ("node", "start", "task")])
    workers = np.zeros(len(placements), _WORKER)
    for name in _GIVEN:
        workers[name] = placements[name][order]
    jobs = Jobs(opening, site, [])
    terms = np.array(jobs.terms, np.int64).reshape(-1, 3)[jobs.bids["terms"]]
    members = np.array([members_of(each.nodes, len(opening.nodes)) for each in site.partitions])
    # Of a job's partitions, take the first that has its node.
    bids, last = jobs.rows["first_bid"][workers["task"]], jobs.rows["stop_bid"][workers["task"]] - 1
    while (onward := ~members[terms[bids, 2], workers["node"]] & (bids < last)).any():
        bids = bids + onward
    associations, qos, workers["partition"] = terms[bids].T
    requests = np.ascontiguousarray(opening.requests)
    bill_segments(Billing(tally=Tally(opening, site), requests=requests, workers=workers))
    factors = np.array([each.usage_factor for each in site.qos])
    return workers, associations, workers["billed"] * factors[qos]
