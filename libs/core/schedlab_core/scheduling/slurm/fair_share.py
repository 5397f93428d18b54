"""Decayed usage by association, and the fair-share factor that follows from it.

The three algorithms are those of Slurm's manual: Fair Tree, classic and depth-oblivious.
"""

import math

import numpy as np

from schedlab_core.compiled import Struct, array, entry, integer, kernel, real, small_kernel
from schedlab_core.records import NONE, Floats, Ints, Records, record
from schedlab_core.scheduling.slurm.line import sort
from schedlab_core.settings.slurm import Site

FAIR_TREE, CLASSIC, DEPTH_OBLIVIOUS = range(3)
_ALGORITHMS = {"fair_tree": FAIR_TREE, "classic": CLASSIC, "depth_oblivious": DEPTH_OBLIVIOUS}

ASSOCIATION = record(
    "parent is_user first_child stop_child"
    " shares_as",  # the nearest of itself and its ancestors that has shares of its own
    "level_share share"  # among its siblings, and of the whole cluster
    " own total"  # usage in billed seconds: without its descendants, and with them
    " effective factor",
)
_LEVEL = record("at stop tied")


class Shares(Struct):
    rows: Records = array(ASSOCIATION)
    children: Ints = array()  # those of an account with Fairshare=parent count as its parent's
    users: int = integer()
    algorithm: int = integer()
    dampening: float = real()
    half_life: float = real()

    ratios: Floats = array(np.float64)  # Slurm's LevelFS
    walk: Ints = array()  # the siblings of each level that is being walked
    levels: Records = array(_LEVEL)
    spare: Ints = array()

    def __init__(self, site: Site) -> None:
        listed, count = site.associations, len(site.associations)
        rows = np.zeros(count, ASSOCIATION)
        rows["parent"] = [NONE if each.parent is None else each.parent for each in listed]
        rows["is_user"] = [bool(each.user) for each in listed]
        rows["own"] = [each.usage for each in listed]
        for index, each in enumerate(listed[1:], 1):
            has_shares = each.shares is not None
            rows["shares_as"][index] = index if has_shares else rows["shares_as"][each.parent]
        above = rows["shares_as"][rows["parent"].clip(0)]
        shares = np.array([0] + [each.shares or 0 for each in listed[1:]], float)
        rows["level_share"] = shares / np.maximum(np.bincount(above, shares, count)[above], 1)
        rows["share"][0] = rows["level_share"][0] = 1
        for index in range(1, count):
            part = rows["level_share"][index] if rows["shares_as"][index] == index else 1
            rows["share"][index] = rows["share"][above[index]] * part
        ranked = np.flatnonzero(rows["is_user"] | (rows["shares_as"] == np.arange(count)))[1:]
        children = ranked[np.argsort(above[ranked], kind="stable")]
        rows["first_child"] = np.searchsorted(above[children], np.arange(count))
        rows["stop_child"] = np.searchsorted(above[children], np.arange(count), "right")
        super().__init__(
            rows=rows,
            children=children,
            users=int(rows["is_user"].sum()),
            algorithm=_ALGORITHMS[site.priority.algorithm],
            dampening=site.priority.dampening,
            half_life=site.priority.half_life_s,
            ratios=np.zeros(count),
            walk=np.zeros(count, np.int64),
            levels=np.zeros(count + 1, _LEVEL),
            spare=np.zeros(count, np.int64),
        )


@small_kernel
def decay(shares: Shares, seconds: float) -> float:
    """The part of any usage that is left after this time."""
    return math.exp(-math.log(2.0) * seconds / shares.half_life) if shares.half_life else 1.0


@kernel
def rank(shares: Shares) -> None:
    """Work out every `total` and `factor` from `own`."""
    rows = shares.rows
    for index in range(len(rows)):
        rows[index]["total"] = rows[index]["own"]
    for index in range(len(rows) - 1, 0, -1):
        rows[rows[index]["parent"]]["total"] += rows[index]["total"]
    if shares.algorithm == FAIR_TREE:
        _walk_tree(shares)
    else:
        _apply_formula(shares)


@entry
def rank_shares(shares: Shares) -> int:
    rank(shares)
    return 0


@small_kernel
def _walk_tree(shares: Shares) -> None:
    """Depth first, best ratio first. Ties share a rank, and tied accounts pool their children."""
    rows, walk, ratios = shares.rows, shares.walk, shares.ratios
    left = place = shares.users
    level, depth = shares.levels[0], 1
    level["at"], level["stop"], level["tied"] = 0, _add_children(shares, 0, 0), 0
    sort(ratios, walk, shares.spare, 0, level["stop"])
    while depth:
        level = shares.levels[depth - 1]
        if level["at"] == level["stop"]:
            depth -= 1
            continue
        ratio, stop, tied = ratios[walk[level["at"]]], level["stop"], level["tied"]
        while level["at"] < level["stop"] and ratios[walk[level["at"]]] == ratio:
            index = walk[level["at"]]
            level["at"] += 1
            if rows[index]["is_user"]:
                place, tied, left = place if tied else left, 1, left - 1
                rows[index]["factor"] = place / shares.users
            else:
                stop = _add_children(shares, index, stop)
        level["tied"] = 0
        below = shares.levels[depth]
        below["at"], below["stop"], below["tied"] = level["stop"], stop, tied
        sort(ratios, walk, shares.spare, below["at"], stop)
        depth += 1


@small_kernel
def _add_children(shares: Shares, account: int, stop: int) -> int:
    rows = shares.rows
    for at in range(rows[account]["first_child"], rows[account]["stop_child"]):
        index = shares.walk[stop] = shares.children[at]
        child = rows[index]
        if child["shares_as"] == index and child["level_share"] == 0:
            shares.ratios[index] = 0.0
        elif child["shares_as"] == index and child["total"] > 0:
            shares.ratios[index] = child["level_share"] / (child["total"] / rows[account]["total"])
        else:
            shares.ratios[index] = math.inf
        stop += 1
    return stop


@small_kernel
def _apply_formula(shares: Shares) -> None:
    rows = shares.rows
    for index in range(1, len(rows)):
        row, above = rows[index], rows[rows[index]["parent"]]["shares_as"]
        parent = rows[above]
        used = row["total"] / rows[0]["total"] if rows[0]["total"] > 0 else 0.0
        if row["shares_as"] != index:
            row["effective"] = parent["effective"]
        elif above == 0:
            row["effective"] = used
        elif shares.algorithm == CLASSIC:
            row["effective"] = _effective(shares, index, used)
        elif used > 0 and row["share"] > 0 and parent["effective"] > 0:
            local = math.log(row["total"] / parent["total"] / row["level_share"])
            inherited = math.log(parent["effective"] / parent["share"])
            damped = 1 / (1 + 25 * inherited * inherited) if inherited * local < 0 else 1.0
            row["effective"] = row["share"] * math.exp(inherited + damped * local)
        else:
            row["effective"] = used
        _set_factor(shares, index)


@small_kernel
def _effective(shares: Shares, index: int, used: float) -> float:
    """Under the classic algorithm, a part of its account's usage counts against it."""
    row = shares.rows[index]
    above = shares.rows[row["parent"]]["shares_as"]
    effective: float = used + (shares.rows[above]["effective"] - used) * row["level_share"]
    return effective if above else used


@small_kernel
def _set_factor(shares: Shares, index: int) -> None:
    row = shares.rows[index]
    row["factor"] = 0.0
    if row["share"] > 0:
        halvings = row["effective"] / row["share"] / shares.dampening
        row["factor"] = math.exp(-math.log(2.0) * halvings)


@small_kernel
def rank_user(shares: Shares, index: int, usage: float, all_usage: float) -> None:
    """Bring one user's classic factor up to date, with its accounts as they were last ranked."""
    row = shares.rows[index]
    if row["is_user"] and row["shares_as"] == index:
        row["effective"] = _effective(shares, index, usage / all_usage if all_usage > 0 else 0.0)
        _set_factor(shares, index)
