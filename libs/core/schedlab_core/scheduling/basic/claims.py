"""Which waiting tasks have a claim on their queue's minimum, under `preemption: reclaim`.

A task has one if it stays within the minimum of some resource that it asks for, and what it would
borrow beyond the minimum is free. It may then evict, and pass tasks that hold others back.
For a task with rates, all of that must be free on one GPU model that can run it.

A claim is *whole* if it borrows nothing. It passes a blocked task unless it would only borrow what
that task lacks, and passes one of its own queue only while another queue borrows.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, integer, kernel, nested
from schedlab_core.model.cluster import SLOW, Cluster
from schedlab_core.model.fit import within_max
from schedlab_core.model.gpu_models import model_columns
from schedlab_core.model.speed import can_run, has_rates
from schedlab_core.records import NONE, UNLIMITED, Ints, Record, Records, record
from schedlab_core.scheduling.parts.quotas import (
    RESOURCE_NAMES,
    RESOURCES,
    asked,
    below_min,
    borrowed,
    named,
    named_by,
)
from schedlab_core.scheduling.parts.shortage import enough_free
from schedlab_core.units import MILLI

QUEUE_CLAIMS = record(
    "borrowers"  # its running tasks that did not start within its minimum
    " over_max"  # the resources in which the task that holds it back is over its maximum
    " closed"  # a claim of its own failed, and under `backfill: none` the rest wait for that one
)


class Claims(Struct):
    """Invariant: all but `borrowers` and `unnamed` describes one walk, which any start ends."""

    cluster: Cluster = nested(Cluster)
    queues: Records = array(QUEUE_CLAIMS)
    borrowers: int = integer()  # of all queues
    blocked: int = integer()  # the queue of the first task that could not start, or NONE
    short: int = integer()  # what is short for that task, of what a claim could borrow
    unnamed: int = integer()  # the resources that some queue's minimum leaves out
    most_free: Ints = array()  # by resource, on any one node; NONE until it is needed
    single_sets: int = integer()  # this plus a GPU model is the set of that model alone

    def __init__(self, cluster: Cluster) -> None:
        """Adds to the cluster's sets of models."""
        least = np.stack([cluster.queues[f"min_{name}"] for name in RESOURCE_NAMES]) != NONE
        left_out = (~least & least.any(axis=0)).any(axis=1)
        super().__init__(
            cluster=cluster,
            unnamed=int(left_out @ (1 << np.arange(RESOURCES))),
            queues=np.zeros(len(cluster.queues), QUEUE_CLAIMS),
            most_free=np.empty(RESOURCES, np.int64),
            single_sets=len(cluster.accepts),
        )
        if cluster.requests["speed"].any():
            alone = model_columns(cluster)[:, None] == np.arange(cluster.first_layout + 1)
            cluster.accepts = np.block([[cluster.accepts], [alone, cluster.model_devices != 0]])
            cluster.accepted = np.concatenate([cluster.accepted, cluster.model_devices])


@kernel
def count_borrower(claims: Claims, queue: int, sign: int) -> None:
    claims.queues[queue]["borrowers"] += sign
    claims.borrowers += sign


@kernel
def others_borrow(claims: Claims, queue: int) -> bool:
    some: bool = claims.borrowers > claims.queues[queue]["borrowers"]
    return some


@kernel
def begin_walk(claims: Claims) -> None:
    claims.blocked, claims.short, claims.most_free[0] = NONE, 0, NONE
    for queue in range(len(claims.queues)):
        claims.queues[queue]["over_max"] = claims.queues[queue]["closed"] = 0


@kernel
def note_blocked(claims: Claims, request: Record) -> None:
    """Record the walk's first task that cannot start."""
    cluster, borrowable = claims.cluster, 0
    for queue in range(len(cluster.queues)):
        names = named_by(cluster.queues[queue])
        if names & (names - 1):  # a claim on a minimum of one resource borrows nothing
            borrowable |= names
    claims.blocked, claims.short = request["queue"], 0
    for place in range(RESOURCES):
        if borrowable >> place & 1 and not _is_free(claims, request, 1 << place):
            claims.short |= 1 << place


@kernel
def _is_free(claims: Claims, request: Record, resources: int) -> bool:
    if not has_rates(request):
        return enough_free(claims.cluster, request, resources)
    for model in range(claims.cluster.models):
        if is_free_on(claims, request, resources, model):
            return True
    return False


@kernel
def is_free_on(claims: Claims, request: Record, resources: int, model: int) -> bool:
    """Whether a task with rates could run on that model if only these resources counted."""
    if not can_run(claims.cluster, request, request["workers"], model):
        return False
    own, request["model_set"] = request["model_set"], claims.single_sets + model
    is_free = enough_free(claims.cluster, request, resources)
    request["model_set"] = own
    return is_free


@kernel
def is_open(claims: Claims, queue: int) -> bool:
    """Whether the queue may claim. While no other borrows, it keeps its own order."""
    if claims.queues[queue]["closed"]:
        return False
    return queue != claims.blocked or others_borrow(claims, queue)


@kernel
def has_claim(claims: Claims, number: int) -> bool:
    """Whether the request has a claim, at the point that the walk has reached."""
    if not may_have_claim(claims, number, number):
        return False
    request = claims.cluster.requests[number]
    beyond = borrowed(claims.cluster, request, True) if has_rates(request) else 0
    return beyond == 0 or _is_free(claims, request, beyond)


@kernel
def may_have_claim(claims: Claims, least: int, most: int) -> bool:
    """False if no request between these two, of one queue, has a claim."""
    cluster = claims.cluster
    request = cluster.requests[least]
    beyond, queue = borrowed(cluster, request, True), request["queue"]
    guaranteed = named(cluster, cluster.requests[most]) & ~beyond & below_min(cluster, queue)
    if not guaranteed or beyond & claims.queues[queue]["over_max"]:
        return False
    if beyond & claims.short and not guaranteed & claims.short:
        return False  # all that it would take from the blocked task is borrowed
    if not is_open(claims, queue) or not within_max(cluster, request):
        return False
    return beyond == 0 or (
        _could_be_free(claims, request, beyond) and enough_free(cluster, request, beyond)
    )


@kernel
def _could_be_free(claims: Claims, request: Record, resources: int) -> bool:
    """False if no node has enough of one of these resources, which is quick to tell."""
    most = claims.most_free
    if most[0] == NONE:
        most[0] = most[1] = most[2] = 0
        most[3] = UNLIMITED if claims.cluster.shortfall == SLOW else 0
        for index in range(len(claims.cluster.nodes)):
            node = claims.cluster.nodes[index]
            most[0] = max(most[0], node["free_cpu"])
            most[1] = max(most[1], node["free_memory"])
            most[2] = max(most[2], node["free_disk"])
            most[3] = max(most[3], node["empty_gpus"] * MILLI, node["widest_share"])
    for place in range(RESOURCES):
        if resources >> place & 1 and asked(request, 1 << place) > most[place]:
            return False
    return True
