"""What a reader must know of how a site differs from its exports."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from schedlab_core.slurm.config import preempt_mode
from schedlab_core.slurm.entries import COMMANDS, Entry, Exports, Kind
from schedlab_core.slurm.jobs import Names
from schedlab_core.slurm.setup import Setup

_MOST_NAMED = 4
_LONGEST_VALUE = 60
_WITHOUT: dict[Kind, str] = {
    "config": "priorities, backfill and preemption",
    "partitions": "partitions' limits and tiers",
    "qos": "QOS limits and priorities",
    "associations": "accounts' shares and limits",
    "reservations": "reservations",
}


def some(names: Iterable[str], most: int = _MOST_NAMED) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:most]) + f" and {len(distinct) - most:,} more" * (
        len(distinct) > most
    )


def not_modelled(setup: Setup, reservations: list[Entry]) -> list[str]:
    """Each setting by its name, with its value and whose it is."""
    found = [_setting(name, value) for name, value in setup.config.unmodelled.items()]
    found += [_setting(name, value) for name, value in setup.parameters.unmodelled.items()]
    things = [
        *(("partition", name, entry) for name, entry in setup.partitions.items()),
        *(("QOS", name, entry) for name, entry in setup.qos.items()),
        *(
            ("user" if who.user else "account", who.user or who.account, entry)
            for who, entry in setup.tree.entries.items()
        ),
        *(("reservation", entry.get("ReservationName"), entry) for entry in reservations),
    ]
    owners: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for kind, owner, entry in things:
        for name, value in entry.unmodelled.items():
            owners[kind, name][owner] = value
    for (kind, name), values in owners.items():
        distinct = list(dict.fromkeys(values.values()))
        # Amounts differ from owner to owner. Flags and kinds of TRES are settings of their own.
        if len(distinct) > 1 and any(value[:1].isdecimal() or "=" in value for value in distinct):
            distinct = []
        parts = dict.fromkeys(part for value in distinct for part in value.split(","))
        found.append(f"{_setting(name, ','.join(parts))} ({kind} {some(values)})")
    return found


def _setting(name: str, value: str) -> str:
    is_flags = name.endswith(("Flags", "Parameters"))
    if len(value) > _LONGEST_VALUE and not is_flags:
        value = f"{value[:_LONGEST_VALUE]}…"
    return f"{name}={value}" if value else name


def on_exports(exports: Exports, setup: Setup, jobs: list[Names]) -> Iterator[str]:
    if missing := [kind for kind in _WITHOUT if not getattr(exports, kind)]:
        wanted = "; ".join(
            f"{_WITHOUT[kind]} (`{COMMANDS[kind]}` as slurm.{kind})" for kind in missing
        )
        yield f"Slurm's defaults stand in for what was not exported: {wanted}."
    given = {
        "partition": exports.partitions,
        "QOS": exports.qos,
        "account": exports.associations or exports.shares,
        "user": exports.associations or exports.shares,
    }
    added = [
        f"{kind} {some(names)}" for kind, names in setup.added.items() if names and given[kind]
    ]
    if added:
        yield f"The exports lack these, so they get Slurm's defaults: {'; '.join(added)}."
    if exports.qos and len(exports.qos.entries) > 1 and not any(job.qos for job in jobs):
        yield "No job names its QOS, so each has its default one; sacct's column QOS gives them."
    kinds = setup.config.words("PreemptType") - {"none"}
    entries = (setup.config, *setup.partitions.values(), *setup.qos.values())
    if kinds and all(preempt_mode(entry) in (None, "off") for entry in entries):
        yield "PreemptType is set, but PreemptMode is OFF, so no job is preempted."
    if exports.associations and len(setup.tree.flat) > 1:
        yield (
            f"{exports.associations.name} gives no parents, so {some(setup.tree.flat)} are taken "
            "to be directly under root. If they are nested, export ParentName too, or add sshare."
        )
