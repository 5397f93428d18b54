"""A site's settings while they are put together: the exports, the jobs' names, the what-ifs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from schedlab_core.gpu_names import alike
from schedlab_core.settings.slurm import DEFAULT_QOS, ROOT, Tres
from schedlab_core.slurm import config, keys
from schedlab_core.slurm.entries import Entry, Exports, copies
from schedlab_core.slurm.jobs import Names
from schedlab_core.slurm.tree import Tree, Who, of_cluster
from schedlab_core.slurm.what_ifs import CLUSTER, PARAMETER, Change, WhatIfProblem, spelt
from schedlab_core.tables import DEFAULT_QUEUE, canonical_gpu_model

EVERY_NODE = "ALL"
OWN_NODES = "OwnNodes"
"""Marks a partition whose Nodes a what-if gives."""
_TYPED = "gres/gpu:"
_LIMITS = {key.name for key in (*keys.QOS_LIMITS, *keys.ASSOCIATION_LIMITS)}
_UNMODELLED_LIMIT = ("grp", "max", "mintres", "mincpus", "limitfactor")


class Setup:
    def __init__(
        self,
        exports: Exports,
        shares: list[Entry],
        cluster: str | None,
        models: list[str],
        renames: dict[str, str],
    ) -> None:
        """`shares` are one sshare's rows. `renames` are `cluster.gpu_model_names`."""
        self.config = (copies(exports.config) or [Entry()])[0]
        self.parameters = config.parameters_of(self.config)
        self.partitions = {each.get("PartitionName"): each for each in copies(exports.partitions)}
        self.qos = {each.get("Name"): each for each in copies(exports.qos)}
        name = cluster or self.config.get("ClusterName")
        self.tree = Tree(of_cluster(exports.associations, name, chosen=bool(cluster)), shares)
        self.added: dict[str, list[str]] = defaultdict(list)
        """What the jobs name and the exports lack, by kind."""
        self._models = models
        self._renames = {canonical_gpu_model(old): new for old, new in renames.items()}
        self.qos.setdefault(DEFAULT_QOS, Entry())
        for entry in self.partitions.values():
            if priority := entry.values.pop("Priority", None):
                entry.values = {
                    "PriorityTier": priority,
                    "PriorityJobFactor": priority,
                } | entry.values
            # scontrol shows the cluster's mode for a partition that has none.
            if config.preempt_mode(entry) == (config.preempt_mode(self.config) or "off"):
                entry.put("PreemptMode", None)
            if "GANG" in self.config.unmodelled.get("PreemptMode", "").upper():
                entry.unmodelled.pop("PreemptMode", None)
            self._name_qos(entry, "QOS")
        for entry in self.tree.entries.values():
            self._name_qos(entry, "DefaultQOS")
            if len(entry.get("QOS", ())) == 1:
                self.qos.setdefault(entry.get("QOS")[0], Entry())

    def _name_qos(self, entry: Entry, key: str) -> None:
        if (name := entry.get(key)) and name not in self.qos:
            entry.put(key, name := next((q for q in self.qos if q.lower() == name.lower()), name))
            self._add("QOS", self.qos, name)

    def _add(self, kind: str, entries: dict[str, Entry], name: str) -> None:
        if name and name not in entries:
            entries[name] = Entry()
            self.added[kind].append(name)

    @property
    def default_partition(self) -> str:
        """Of several, Slurm takes the last."""
        return next(
            (name for name, it in reversed(self.partitions.items()) if it.get("Default")), ""
        )

    def add_names(self, jobs: list[Names]) -> None:
        for name in sorted({name for job in jobs for name in job.partitions}):
            self._add("partition", self.partitions, name)
        if not self.default_partition and (not jobs or any(not job.partitions for job in jobs)):
            if len(self.partitions) != 1:
                self.partitions.setdefault("default", Entry(values={"Nodes": (EVERY_NODE,)}))
            self.partitions.get("default", next(iter(self.partitions.values()))).put(
                "Default", True
            )
        default = (self.default_partition,)
        for job in jobs:
            account = job.account or DEFAULT_QUEUE
            self._add("QOS", self.qos, job.qos)
            if self.tree.add(Who(account)):
                self.added["account"].append(account)
            if not all(
                self.tree.find(account, job.user, each) for each in job.partitions or default
            ):
                self.tree.add(Who(account, job.user))
                self.added["user"].append(f"{job.user} of {account}")

    def drop_limits(self) -> list[str]:
        """Remove the limits of QOS and associations, and return their names."""
        dropped = set()
        for entry in (*self.qos.values(), *self.tree.entries.values()):
            limits = [key for key in entry.values if key.split()[0] in _LIMITS]
            others = [key for key in entry.unmodelled if key.lower().startswith(_UNMODELLED_LIMIT)]
            dropped |= {key.split()[0] for key in (*limits, *others)}
            for key in limits:
                del entry.values[key]
            for key in others:
                del entry.unmodelled[key]
        return sorted(dropped)

    def models_of(self, gpu_type: str) -> list[str]:
        """The cluster's spellings of one of Slurm's types."""
        name = canonical_gpu_model(gpu_type)
        return alike(canonical_gpu_model(self._renames.get(name, name)), self._models)

    def respell(self, tres: Tres) -> Tres:
        """A type that the cluster lacks is left out, since no job can hold it."""
        spelt = {of: amount for of, amount in tres.items() if not of.startswith(_TYPED)}
        for of in sorted(tres.keys() - spelt.keys()):
            models = self.models_of(of.removeprefix(_TYPED))
            spelt |= {_TYPED + model: tres[of] for model in models}
        return spelt

    def change_config(self, changes: list[Change]) -> None:
        for change in changes:
            if change.kind == CLUSTER:
                self._check_models(change)
                change.apply(self.config)
        self.parameters = config.parameters_of(self.config)
        for change in changes:
            if change.kind == PARAMETER:
                change.apply(self.parameters)

    def change_things(self, changes: list[Change], node_names: Iterable[str]) -> None:
        for change in changes:
            if change.kind in (CLUSTER, PARAMETER):
                continue
            self._check_models(change)
            entries = self._entries_of(change)
            change = self._with_names_checked(change, node_names)
            if change.key.name == "Default" and change.value:
                for other in self.partitions.values():
                    other.put("Default", None)
            for entry in entries:
                _apply(change, entry)
            if change.key.name == "Default" and not self.default_partition:
                raise WhatIfProblem(change.path, "leaves no default; make another partition that")
            if change.key.name == "Parent" and self.tree.in_circle():
                raise WhatIfProblem(change.path, "would put the account below itself")

    def _entries_of(self, change: Change) -> list[Entry]:
        if change.kind in ("partition", "qos"):
            entries = self.qos if change.kind == "qos" else self.partitions
            noun = "QOS" if change.kind == "qos" else change.kind
            return [entries[spelt(change, noun, change.name, entries)]]
        everyone = self.tree.entries
        if change.kind == "account":
            return [everyone[Who(spelt(change, "account", change.name, self._accounts()))]]
        user = spelt(change, "user", change.name, filter(None, (who.user for who in everyone)))
        return [entry for who, entry in everyone.items() if who.user == user]

    def _accounts(self) -> list[str]:
        return [who.account for who in self.tree.entries if not who.user]

    def _with_names_checked(self, change: Change, node_names: Iterable[str]) -> Change:
        key, value = change.key.name, change.value
        names = [value] if isinstance(value, str) else value
        if key == "Parent" and change.name.lower() == ROOT:
            raise WhatIfProblem(change.path, "root has no parent; remove it")
        if key == "Parent" and not value:
            raise WhatIfProblem(change.path, "needs an account; write root for the top")
        if key == "Nodes" and not is_every_node(names):
            known = set(node_names)
            for name in names:
                if name not in known:
                    raise change.unknown("node", name, sorted(known)[:10_000])
        if key in ("QOS", "DefaultQOS", "Preempt", "AllowQos", "DenyQos"):
            noun, choices = "QOS", list(self.qos)
        elif key in ("Parent", "AllowAccounts", "DenyAccounts"):
            noun, choices = "account", self._accounts()
        else:
            return change
        choices += ["ALL"] * key.startswith("Allow")
        names = [spelt(change, noun, name, choices) for name in names or ()]
        return change._replace(text=",".join(names))

    def _check_models(self, change: Change) -> None:
        for of in change.value if isinstance(change.value, dict) else ():
            if of.startswith(_TYPED) and not self.models_of(name := of.removeprefix(_TYPED)):
                raise change.unknown("GPU model", name, map(str.lower, self._models))


def is_every_node(names: Sequence[str]) -> bool:
    return len(names) == 1 and names[0].upper() == EVERY_NODE


def _apply(change: Change, entry: Entry) -> None:
    change.apply(entry)
    if change.key.name == "Nodes":
        entry.put(OWN_NODES, True)
    elif (change.kind, change.key.name) == ("partition", "Priority"):
        entry.put("PriorityTier", change.value)
        entry.put("PriorityJobFactor", change.value)
