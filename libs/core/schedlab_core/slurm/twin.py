"""A site's settings, resolved as far as they are the same for every seed."""

import copy
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from schedlab_core.plurals import counted
from schedlab_core.settings.slurm import OverTimeLimit, Reservation, Site
from schedlab_core.slurm import config, notes, parts, usage
from schedlab_core.slurm.admit import ADMITTED_ACCOUNTS, ADMITTED_QOS, admit_recorded
from schedlab_core.slurm.billing import numbers
from schedlab_core.slurm.entries import Exports
from schedlab_core.slurm.idle import remark_on
from schedlab_core.slurm.jobs import Jobs
from schedlab_core.slurm.node_sets import Known, NodeSets, as_runs
from schedlab_core.slurm.notes import some
from schedlab_core.slurm.reservations import Calendar
from schedlab_core.slurm.scontrol import NODE_SETS
from schedlab_core.slurm.setup import Setup, is_every_node
from schedlab_core.slurm.tree import of_cluster
from schedlab_core.slurm.what_ifs import Change
from schedlab_core.traces.matching import distinct_items


class Hardware(NamedTuple):
    nodes: pa.Table
    """All that the experiment states, before a seed picks from them."""
    listed: pa.Table | None
    """Those of the cluster's file."""
    models: list[str]
    renames: dict[str, str]


class Twin:
    """Raises WhatIfProblem for a what-if that names what is not there."""

    def __init__(
        self,
        exports: Exports,
        jobs: Jobs,
        hardware: Hardware,
        changes: list[Change],
        cluster: str | None = None,
        over_time_limit: OverTimeLimit = "chain",
    ) -> None:
        self._exports, self._jobs, self._hardware, self._changes = exports, jobs, hardware, changes
        self._notes: list[str] = []
        shares = usage.nearest_snapshot(exports.shares, jobs)
        name = cluster or (exports.config.entries[0].get("ClusterName") if exports.config else None)
        rows = of_cluster(shares, name, chosen=bool(cluster))
        self._setup = setup = Setup(exports, rows, cluster, hardware.models, hardware.renames)
        self._known = _known_nodes(setup, hardware)
        listed = usage.listed_usage(setup.tree, rows)
        setup.add_names(jobs.names)
        recorded = usage.rates_under(setup, jobs, trust_record=not exports.partitions)
        self.exclusive_partitions = {
            each.name for each in parts.partitions(setup) if each.exclusive
        }
        """As exported: their jobs look exclusive in the record, whatever they asked for."""
        self._apply(changes)
        changed = usage.rates_under(setup, jobs)
        used, note = usage.starting_usage(setup.tree, jobs, shares, recorded, changed, listed)
        if note and changed.priority.multifactor and changed.priority.weight_fairshare:
            self._notes.append(note)
        self.schedules_memory = config.schedules_memory(setup.config)
        self._calendar = self._calendar_of_exports()
        self._site = Site(
            partitions=parts.partitions(setup),
            associations=parts.associations(setup, used),
            qos=parts.qos(setup),
            priority=changed.priority,
            passes=config.passes(setup.config, setup.parameters),
            preemption=config.preemption(setup.config, setup.parameters),
            over_time_limit=over_time_limit,
        )

    def on(self, hardware: Hardware) -> "Twin | None":
        """The same site with more or fewer nodes. None if these would resolve it differently."""
        own = self._hardware
        if (
            hardware.listed is not own.listed
            or (hardware.models, hardware.renames) != (own.models, own.renames)
            or distinct_items(hardware.nodes["labels"]) != distinct_items(own.nodes["labels"])
            or _names_nodes(self._changes)
        ):
            return None
        other = copy.copy(self)
        other._hardware = hardware
        return other

    def site(self, nodes: pa.Table, until_s: float) -> Site:
        """On a trial's nodes. Reservations repeat up to `until_s`."""
        sets = NodeSets(nodes, self._known)
        partitions = [
            each.model_copy(update={"nodes": as_runs(sets.of_partition[each.name])})
            for each in self._site.partitions
        ]
        reservations = list(self._reservations(sets, until_s))
        return self._site.model_copy(
            update={"partitions": partitions, "reservations": reservations}
        )

    @property
    def not_modelled(self) -> list[str]:
        export = self._exports.reservations
        return notes.not_modelled(self._setup, export.entries if export else [])

    def notes(self) -> Iterator[str]:
        yield from notes.on_exports(self._exports, self._setup, self._jobs.names)
        yield from self._notes
        yield from self._on_nodes()
        yield from self._on_reservations()

    def remarks(self) -> Iterator[tuple[Change, str | None]]:
        """Each what-if, and what is amiss with it, if anything."""
        return ((each, remark_on(each, self._site, self._jobs.names)) for each in self._changes)

    def _apply(self, changes: list[Change]) -> None:
        """Limits that what-ifs give come last, so that they are neither dropped nor raised."""
        setup = self._setup
        setup.change_config(changes)
        is_told = self._exports.config or "AccountingStorageEnforce" in setup.config.values
        if is_told and not config.enforces_limits(setup.config) and (idle := setup.drop_limits()):
            self._notes.append(
                f"AccountingStorageEnforce lacks `limits`, so the exports' {', '.join(idle)} "
                "are not enforced, as in Slurm."
            )
        if raised := admit_recorded(setup, self._jobs.replayed):
            self._notes.append(
                "Some jobs ran that the exported limits would never let start, so these are "
                f"widened: {some(raised, 8)}. To hold one as exported, give it under slurm.set."
            )
        for change in changes:
            if change.kind == "partition" and change.key.name.startswith(("Allow", "Deny")):
                admitted = ADMITTED_QOS if change.key.name.endswith("Qos") else ADMITTED_ACCOUNTS
                for name, entry in setup.partitions.items():
                    if name.lower() == change.name.lower():
                        entry.put(admitted, None)
        names = self._hardware.nodes["node"]
        setup.change_things(changes, names.to_pylist() if _names_nodes(changes) else [])

    def _calendar_of_exports(self) -> Calendar | None:
        export, clock = self._exports.reservations, self._jobs.clock
        if not export or not clock:
            return None
        config_taken = self._exports.config and self._exports.config.taken
        if taken := export.taken or config_taken:
            return Calendar(export.entries, clock, clock.seconds(taken))
        last = float(numbers(self._jobs.runs, "end_s").max(initial=0))
        return Calendar(export.entries, clock, last)

    def _reservations(self, sets: NodeSets, until_s: float) -> Iterator[Reservation]:
        if not (calendar := self._calendar):
            return
        namesakes = self._namesakes()
        for entry in calendar.entries:
            flags, hosts = entry.words("Flags"), entry.get("Nodes")
            held = sets.named(hosts)
            if "part_nodes" in flags:
                held = held | sets.of_partition.get(entry.get("PartitionName"), False)
            elif "all_nodes" in flags or is_every_node(hosts):
                held = sets.every
            if held.any():
                name, nodes = entry.get("ReservationName"), as_runs(held)
                name += " (later)" * (name in namesakes)
                for start, end in calendar.occurrences(entry, until_s):
                    yield Reservation(
                        name=name, nodes=nodes, from_s=start, to_s=end, flex="flex" in flags
                    )

    def _namesakes(self) -> set[str]:
        """Reservations that jobs name, but that begin after the record: the name was used again."""
        ends = numbers(self._jobs.runs, "end_s")
        if not self._calendar or not len(ends):
            return set()
        named = {job.reservation for job in self._jobs.names}
        return named & self._calendar.beginning_after(float(ends.max()))

    def _on_nodes(self) -> Iterator[str]:
        nodes = self._hardware.nodes
        members = NodeSets(nodes, self._known).of_partition
        idle = ~np.any(list(members.values()), axis=0)
        if self._exports.partitions and idle.any():
            names = nodes["node"].filter(idle)[:1000].to_pylist()
            yield (
                f"No partition has {some(names, 2)} ({counted(idle.sum(), 'node')}), so no job "
                f"runs there. A pool's labels name its partitions: {some(members, 8)}."
            )
        used = {name for job in self._jobs.names for name in job.partitions}
        lost = [name for name in self._setup.added["partition"] if name not in self._known.labels]
        if lost and self._known.labels:
            yield f"No node is listed in the partition {some(lost)}, so its jobs may use any."
        if empty := [name for name, held in members.items() if name in used and not held.any()]:
            yield f"No node of the cluster is in the partition {some(empty)}, which jobs name."

    def _on_reservations(self) -> Iterator[str]:
        export, calendar = self._exports.reservations, self._calendar
        if export and export.entries and not calendar:
            yield f"{export.name} is not used: reservations need the replay of a trace with dates."
            return
        entries = calendar.entries if calendar else []
        if calendar and (back := [each for each in entries if calendar.is_taken_back(each)]):
            yield (
                f"The repeating reservation {some(each.get('ReservationName') for each in back)} "
                "is taken to have held from time 0; scontrol shows only its next occurrence."
            )
        sets = NodeSets(self._hardware.nodes, self._known)
        hosts = {each.get("ReservationName"): each.get("Nodes") for each in entries}
        named = {name: them for name, them in hosts.items() if them and not is_every_node(them)}
        if absent := [name for name, them in named.items() if not sets.named(them).any()]:
            yield f"The cluster has none of the nodes of the reservation {some(absent)}."
        known = {"", *(entry.get("ReservationName") for entry in entries)}
        if unknown := sorted({job.reservation for job in self._jobs.names} - known):
            yield (
                f"Jobs that name the reservation {some(unknown)} run like any other: it is not "
                "in the exports, or is not one of whole nodes."
            )
        if namesakes := sorted(self._namesakes()):
            yield (
                f"Jobs that name the reservation {some(namesakes)} run like any other: the "
                "exported one of that name begins after the last job ended."
            )


def _names_nodes(changes: list[Change]) -> bool:
    return any(change.key.name == "Nodes" for change in changes)


def _known_nodes(setup: Setup, hardware: Hardware) -> Known:
    """Call it before any what-if, which it will see in `partitions` alone."""
    entries = setup.partitions.values()
    return Known(
        partitions=setup.partitions,
        exported={host for entry in entries for host in entry.get("Nodes", ())},
        listed=() if hardware.listed is None else hardware.listed["node"],
        labels=distinct_items(hardware.nodes["labels"]),
        covers_listed=any(
            it.get(NODE_SETS) or is_every_node(it.get("Nodes", ())) for it in entries
        ),
    )
