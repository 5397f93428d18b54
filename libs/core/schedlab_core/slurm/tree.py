"""The tree of accounts and users, from sacctmgr, from sshare and from the jobs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from schedlab_core.errors import InputError, suggest
from schedlab_core.settings.slurm import ROOT
from schedlab_core.slurm.entries import Entry, Export
from schedlab_core.slurm.sacctmgr import DEPTH

_INHERITED = ("MaxTRES", "MaxTRESPerNode", "MaxWall", "MaxJobs", "Priority", "DefaultQOS", "QOS")


class Who(NamedTuple):
    account: str
    user: str = ""
    partition: str = ""

    def __str__(self) -> str:
        return f"user {self.user} of {self.account}" if self.user else f"account {self.account}"


def who_is(entry: Entry) -> Who:
    user = entry.get("User", "")
    return Who(entry.get("Account"), user, entry.get("Partition", "") if user else "")


def of_cluster(export: Export | None, cluster: str | None, *, chosen: bool) -> list[Entry]:
    """One cluster's rows. `chosen` is whether the experiment names it, rather than the config."""
    entries = export.entries if export else []
    listed = sorted({entry.get("Cluster", "").lower() for entry in entries} - {""})
    if not export or not listed or (len(listed) == 1 and not chosen):
        return entries
    if not cluster:
        raise InputError(
            f"{export.name}: lists the clusters {', '.join(listed)}; choose one with slurm.cluster"
        )
    if cluster.lower() not in listed:
        raise InputError(
            f"{export.name}: has no cluster {cluster!r}, for slurm.cluster; "
            f"{suggest(cluster.lower(), listed)}"
        )
    return [entry for entry in entries if entry.get("Cluster", "").lower() == cluster.lower()]


def _parents_by_indent(entries: list[Entry]) -> dict[str, str]:
    """Empty unless the root comes first and all else is indented, as in sshare."""
    accounts = [entry for entry in entries if not entry.get("User")]
    if not accounts or who_is(accounts[0]) != Who(ROOT):
        return {}
    if any(entry.get(DEPTH) <= accounts[0].get(DEPTH) for entry in accounts[1:]):
        return {}
    parents, above = {}, accounts[:1]
    for entry in accounts[1:]:
        while above[-1].get(DEPTH) >= entry.get(DEPTH):
            above.pop()
        parents[entry.get("Account")] = above[-1].get("Account")
        above.append(entry)
    return parents


class Tree:
    """An account's `Parent` is always there, but for the root's."""

    def __init__(self, associations: list[Entry], shares: list[Entry]) -> None:
        self.entries = {Who(ROOT): Entry()}
        listed: set[Who] = set()
        for entry in associations:
            if (who := who_is(entry)) in listed:
                raise InputError(
                    f"{entry.place}: the {who} is listed twice; "
                    "export the columns Cluster, User and Partition too"
                )
            listed.add(who)
            self.entries[who] = entry.copy()
        by_partition = {who[:2] for who in listed if who.partition}
        for entry in shares:
            # Without --partition, sshare does not say which of a user's associations a row is.
            if (who := who_is(entry)).partition or who[:2] not in by_partition:
                own = self.entries.setdefault(who, Entry(entry.place))
                own.put("Fairshare", own.get("Fairshare", entry.get("RawShares")))
        parents = _parents_by_indent(shares) | _parents_by_indent(associations)
        self.flat: list[str] = []
        """The accounts whose parent no export gives."""
        for who, entry in list(self.entries.items()):
            if who.user:
                self.add(Who(who.account))
            elif who.account != ROOT:
                if not (parent := entry.get("Parent") or parents.get(who.account)):
                    self.flat.append(who.account)
                entry.put("Parent", parent or ROOT)
                self.add(Who(parent or ROOT))
        if (lost := self.in_circle()) is not None:
            raise InputError(f"{self.entries[lost].place}: the {lost} is among its own parents")
        self._keep_own_values()

    def add(self, who: Who) -> bool:
        """Add an association with Slurm's defaults. Return False if it was there."""
        if who in self.entries:
            return False
        self.entries[who] = Entry(values={} if who.user else {"Parent": ROOT})
        return True

    def find(self, account: str, user: str, partition: str) -> Who | None:
        """The association of a job with this account, user and partition."""
        choices = Who(account, user, partition if user else ""), Who(account, user)
        return next((who for who in choices if who in self.entries), None)

    def parent(self, who: Who) -> Who | None:
        if who.user:
            return Who(who.account)
        return None if who.account == ROOT else Who(self.entries[who].get("Parent"))

    def upward(self, who: Who | None) -> Iterator[Who]:
        while who is not None:
            yield who
            who = self.parent(who)

    def in_order(self) -> list[Who]:
        """Depth first. Those in a circle of parents are missing."""
        children = defaultdict(list)
        for who in self.entries:
            children[self.parent(who)].append(who)
        ordered, stack = [], [Who(ROOT)]
        while stack:
            ordered.append(who := stack.pop())
            stack += reversed(children[who])
        return ordered

    def in_circle(self) -> Who | None:
        reached = set(self.in_order())
        who = next((who for who in self.entries if who not in reached), None)
        seen = set()
        while who is not None and who not in seen:
            seen.add(who)
            who = self.parent(who)
        return who

    def inherited(self) -> dict[Who, Entry]:
        """In order, each with what it takes from its parents."""
        whole: dict[Who, Entry] = {}
        for who in self.in_order():
            parent, entry = self.parent(who), self.entries[who].copy()
            if parent is not None:
                entry.values = _heritable(whole[parent]) | entry.values
            whole[who] = entry
        return whole

    def accounts_under(self, names: Iterable[str]) -> set[str]:
        """Those accounts, in any letter case, and all below them."""
        wanted, found = set(map(str.lower, names)), set()
        for who in self.in_order():
            parent = self.parent(who)
            if who.account.lower() in wanted or (parent and parent.account in found):
                found.add(who.account)
        return found

    def _keep_own_values(self) -> None:
        """sacctmgr repeats what is inherited, which would hide a what-if on the parent."""
        whole = self.inherited()
        for who, entry in self.entries.items():
            if (parent := self.parent(who)) is not None:
                for name, value in _heritable(whole[parent]).items():
                    if entry.get(name) == value:
                        entry.put(name, None)


def _heritable(entry: Entry) -> dict[str, object]:
    return {key: value for key, value in entry.values.items() if key.split()[0] in _INHERITED}
