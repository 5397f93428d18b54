"""Each association's fair-share usage at time 0."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from schedlab_core.plurals import counted
from schedlab_core.records import Floats
from schedlab_core.settings.slurm import Priority
from schedlab_core.slurm import billing, config
from schedlab_core.slurm.billing import grouped, numbers
from schedlab_core.slurm.entries import Entry, Export
from schedlab_core.slurm.jobs import Jobs
from schedlab_core.slurm.setup import Setup
from schedlab_core.slurm.tree import Tree, Who, who_is
from schedlab_core.tables import DEFAULT_QUEUE

_MISBILLED = 0.002
"""The share of usage that the record may miss: its times are rounded, and decay is stepped."""
_TOLERATED = 0.1
"""The error that usage which is worked back may have, as a share of all usage."""
_MOST_HALF_LIVES = 20
_ALIKE, _FEWEST_USERS = 0.02, 4

Usage = dict[Who, float]


class Rates(NamedTuple):
    """How usage builds up under one set of settings."""

    billed: Floats
    """For each second of each run."""
    priority: Priority


def rates_under(setup: Setup, jobs: Jobs, *, trust_record: bool = False) -> Rates:
    """`trust_record` takes the billing in AllocTRES, for where the weights are not known."""
    billed = billing.billing(jobs.runs, setup)
    if trust_record:
        recorded = numbers(jobs.runs, "billing")
        billed = np.where(np.isnan(recorded), billed, recorded)
    factors = billing.usage_factors(jobs.runs, setup)
    return Rates(billed * factors, config.priority(setup.config, setup.respell))


def nearest_snapshot(snapshots: list[Export], jobs: Jobs) -> Export | None:
    return min(snapshots, key=lambda each: abs(_taken_s(each, jobs)), default=None)


def _taken_s(shares: Export, jobs: Jobs) -> float:
    return jobs.clock.seconds(shares.taken) if shares.taken and jobs.clock else 0


def starting_usage(
    tree: Tree, jobs: Jobs, shares: Export | None, recorded: Rates, changed: Rates, listed: Usage
) -> tuple[Usage, str]:
    """And a note on where it comes from. `listed` is the usage in `shares`.

    `recorded` are the rates of the exports, and `changed` those with the what-ifs.
    """
    ledger = _Ledger(tree, jobs)
    before = ledger.usage(changed, -math.inf, 0)
    if earlier := int(np.count_nonzero(ledger.start < 0)):
        fallback = (
            f"Fair share starts from the usage of the {counted(earlier, 'job')} in the "
            f"{_span(-ledger.start.min())} before time 0"
        )
    else:
        fallback = "Fair share starts with no usage"
    if not shares or not listed:
        return before, f"{fallback}; `sshare -a -P` as slurm.shares would give what Slurm had."
    taken_s = _taken_s(shares, jobs)
    usage = ledger.moved_to_start(listed, taken_s, recorded)
    if jobs.clock and not shares.taken and ledger.explains(listed, recorded):
        usage = "that has the usage of these very jobs, so was taken after them"
    if isinstance(usage, str):
        return before, f"{fallback}, and not from {shares.name}: {usage}."
    # A what-if on billing changes the unit, and old usage must keep its weight against new.
    old, new = (float(rates.billed @ (ledger.end - ledger.start)) for rates in (recorded, changed))
    usage = {who: amount * (new / old if old else 1) for who, amount in usage.items()}
    if not shares.taken or not jobs.clock:
        why = "no dated trace is replayed" if shares.taken else "it does not say when it was taken"
        return usage, (
            f"Fair share takes {shares.name} as the usage at time 0, since {why}. "
            "If it is from after these jobs ran, they count twice; give it a first line such as "
            "`# 2025-03-01T07:00:00+0100`."
        )
    return usage, ""


def listed_usage(tree: Tree, rows: list[Entry]) -> Usage:
    """An account keeps only what its children do not explain, such as a deleted user's usage."""
    by_user = defaultdict(list)
    for who in tree.entries:
        by_user[who[:2]].append(who)
    totals: Usage = {}
    for row in rows:
        if (amount := row.get("RawUsage")) is None:
            continue
        who = who_is(row)
        # sshare lists a user's associations in sacctmgr's order, and may not name the partitions.
        if who in totals or who not in tree.entries:
            who = next(
                (each for each in by_user[who[:2]] if each not in totals), by_user[who[:2]][0]
            )
        totals[who] = totals.get(who, 0) + amount
    own, below, count = {}, defaultdict[Who | None, float](float), defaultdict[Who | None, int](int)
    for who in reversed(tree.in_order()):
        rest = totals.get(who, 0) - below[who]
        if who in totals:
            own[who] = rest if rest > count[who] else 0  # each is rounded down to a whole number
        below[tree.parent(who)] += below[who] + own.get(who, 0)
        count[tree.parent(who)] += count[who] + 1
    return own


class _Ledger:
    """The recorded runs, each with its association."""

    def __init__(self, tree: Tree, jobs: Jobs) -> None:
        self.start, self.end = numbers(jobs.runs, "start_s"), numbers(jobs.runs, "end_s")
        self._tree, self._last_submit_s = tree, jobs.last_submit_s
        names, self._codes = grouped(jobs.runs, "account", "user", "partition")
        self._owners = [
            tree.find(account or DEFAULT_QUEUE, user, partition)
            for account, user, partition in names
        ]

    def usage(self, rates: Rates, from_s: float, to_s: float) -> Usage:
        """Of what ran between those times, as it stands at `to_s`."""
        start, end = np.clip(self.start, from_s, to_s), np.clip(self.end, from_s, to_s)
        seconds = end - start
        if half_life := rates.priority.half_life_s:
            mean_life = half_life / math.log(2)
            seconds = mean_life * np.exp((end - to_s) / mean_life) * -np.expm1(-seconds / mean_life)
        sums = np.bincount(self._codes, rates.billed * seconds, len(self._owners))
        usage: Usage = defaultdict(float)
        for who, amount in zip(self._owners, sums, strict=True):
            if who:
                usage[who] += float(amount)
        return usage

    def moved_to_start(self, listed: Usage, taken_s: float, rates: Rates) -> Usage | str:
        """From usage at `taken_s`; or why that cannot be done."""
        half_lives = taken_s / rates.priority.half_life_s if rates.priority.half_life_s else 0
        if taken_s <= 0:
            since = self.usage(rates, taken_s, 0)
            return {who: listed.get(who, 0) * 2**half_lives + since[who] for who in listed | since}
        too_late = f"that was taken {_span(taken_s)} after time 0, too late to work back from"
        if half_lives > _MOST_HALF_LIVES:
            return too_late
        during, before = self.usage(rates, 0, taken_s), self.usage(rates, -math.inf, 0)
        during, before = self._as_listed(during, listed), self._as_listed(before, listed)
        growth = 2**half_lives
        rest = {who: (listed[who] - during[who]) * growth for who in listed}
        total = max(sum(listed.values()), sum(rest.values()))
        # sshare lags by up to a period, and has the jobs that came after the record's last.
        lag_s = min(rates.priority.calc_period_s, taken_s)
        unseen_s = max(taken_s - self._last_submit_s, 0)
        seconds = np.maximum(np.minimum(self.end, taken_s) - np.maximum(self.start, 0), 0)
        mean_rate = float(rates.billed @ seconds) / taken_s
        error = (_MISBILLED * sum(listed.values()) + mean_rate * (lag_s + unseen_s)) * growth
        if error > _TOLERATED * total:
            if unseen_s > lag_s and growth < 1 / _TOLERATED:
                return f"that has the usage of the {_span(unseen_s)} after the last job came too"
            if sum(rest.values()) < error:
                return "all that it shows can be the usage of the jobs since time 0"
            return too_late
        if -sum(min(amount, 0) for amount in rest.values()) > _TOLERATED * total:
            return "that has less usage than the jobs since time 0 made, as after a reset"
        return {who: max(amount, before[who]) for who, amount in rest.items()}

    def explains(self, listed: Usage, rates: Rates) -> bool:
        """Whether usage is divided as it was when the record ended, too closely to be chance."""
        at_end = self.usage(rates, -math.inf, float(self.end.max(initial=0)))
        at_start = self.usage(rates, -math.inf, 0)

        def distance(usage: Usage) -> float:
            usage = self._as_listed(usage, listed)
            total, own = sum(usage.values()) or 1, sum(listed.values()) or 1
            return sum(abs(usage[who] / total - listed[who] / own) for who in listed)

        # Equal amounts, as people write by hand, would agree by design.
        is_varied = len(set(listed.values()) - {0}) >= _FEWEST_USERS
        return is_varied and distance(at_end) < min(_ALIKE, distance(at_start))

    def _as_listed(self, usage: Usage, listed: Usage) -> Usage:
        """Where sshare has no row for a user, the account's row has that usage."""
        moved: Usage = defaultdict(float)
        for who, amount in usage.items():
            moved[next((each for each in self._tree.upward(who) if each in listed), who)] += amount
        return moved


def _span(seconds: float) -> str:
    return (
        f"{seconds / 86400:,.1f} days" if seconds >= 2 * 86400 else f"{seconds / 3600:,.1f} hours"
    )
