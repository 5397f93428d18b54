"""Priorities and fair share. The trees are the worked examples of Slurm's manual."""

import numpy as np
import pytest

from schedlab_core.scheduling.slurm.fair_share import Shares, rank_shares
from schedlab_core.settings.slurm import Site
from tests.support.scenario import node
from tests.support.slurm import HOUR, SlurmScenario, job

FOUR = [node(f"n{index}", gpus=4) for index in range(4)]


def factors(tree, algorithm="fair_tree"):
    """Of the users. A row is a name, its parent, its shares and, for a user, its usage."""
    names = ["root", *(row[0] for row in tree)]
    listed = [{"account": "root"}] + [
        {"account": name, "parent": names.index(parent), "shares": shares}
        | ({"user": name, "usage": usage[0]} if usage else {})
        for name, parent, shares, *usage in tree
    ]
    shares = Shares(
        Site(partitions=[], qos=[], associations=listed, priority={"algorithm": algorithm})
    )
    rank_shares(shares)
    return {
        row[0]: each["factor"] for row, each in zip(tree, shares.rows[1:], strict=True) if row[3:]
    }


def test_fair_tree_ranks_every_user_of_the_better_account_first():
    tree = [("a", "root", 1), ("b", "root", 1), ("a1", "a", 1, 90), ("a2", "a", 1, 0)]
    tree += [("b1", "b", 1, 60), ("b2", "b", 3, 60)]
    assert factors(tree) == {"a2": 1, "a1": 0.75, "b2": 0.5, "b1": 0.25}


def test_fair_tree_pools_tied_accounts_and_gives_tied_users_one_rank():
    tree = [("a", "root", 1), ("b", "root", 1), ("a1", "a", 1, 9), ("a2", "a", 1, 1)]
    tree += [("b1", "b", 1, 5), ("b2", "b", 1, 5)]
    assert factors(tree) == {"a2": 1, "b1": 0.75, "b2": 0.75, "a1": 0.25}


def test_an_account_with_its_parents_shares_is_no_level():
    tree = [("a", "root", None), ("a1", "a", 1, 1), ("a2", "a", 1, 9), ("u", "root", 1, 5)]
    assert list(factors(tree).values()) == pytest.approx([1, 1 / 3, 2 / 3])


CLASSIC = [
    *[("A", "root", 40), ("D", "root", 60), ("B", "A", 30), ("C", "A", 10)],
    *[("E", "D", 25), ("F", "D", 35), ("1", "B", 1, 0.2), ("2", "C", 1, 0.25), ("3", "C", 1, 0)],
    *[("4", "E", 1, 0.25), ("5", "F", 1, 0), ("rest", "root", 0, 0.3)],
]


def test_the_classic_formula():
    expected = {"1": 0.408479, "2": 0.022097, "3": 0.125, "4": 0.5, "5": 0.749154, "rest": 0}
    assert factors(CLASSIC, "classic") == pytest.approx(expected, abs=1e-6)


def test_depth_oblivious_is_the_plain_ratio_unless_a_parent_leans_the_other_way():
    found = factors(CLASSIC, "depth_oblivious")
    assert found["2"] == pytest.approx(2 ** -(0.25 / 0.05))
    k = 1 / (1 + (5 * np.log(0.25 / 0.6)) ** 2)
    assert found["4"] == pytest.approx(2 ** -(0.25 / 0.6 * (0.6 / 0.25) ** k))


def test_the_parts_of_a_priority():
    weights = {
        "weight_age": 1000,
        "weight_job_size": 800,
        "weight_qos": 500,
        "weight_fairshare": 100,
    }
    weights |= {"weight_partition": 60, "weight_tres": {"gres/gpu": 160}, "max_age_s": 3000}
    jobs = [job("a", nodes=4), job("b", nodes=2, cpu=4, gpus=1, qos="half", nice=7, user="bob")]
    jobs += [job("c", 10, cpu=1, nice=9000)]
    qos = {"half": {"priority": 5}, "full": {"priority": 10}}
    run = SlurmScenario(
        FOUR,
        jobs[:1] + [row | {"submit_us": 10**6} for row in jobs[1:]],
        run=False,
        qos=qos,
        priority={"multifactor": True, **weights},
    )
    slurm = run.until(700)
    parts = {"Age": 599 / 3, "FairShare": 100, "JobSize": 300, "Partition": 60, "QOS": 250}
    parts |= {"TRES": 20, "Nice": -7, "Assoc": 0}
    assert slurm.standing(1) == (922, pytest.approx(parts), 1, 2)
    assert slurm.standing(2)[::2] == (1, 2)


@pytest.mark.parametrize(
    ("changes", "first"),
    [
        ({}, "bob"),
        ({"partitions": {"batch": {"billing_weights": {"cpu": 1, "gres/gpu": 10}}}}, "ann"),
        ({"users": {"bob": {"usage": 1e6}}}, "ann"),
        ({"users": {"bob": {"usage": 1e6}}, "half_life_s": 300}, "bob"),
        ({"users": {"ann": {"shares": 4}}}, "ann"),
    ],
)
def test_who_has_used_less_of_their_share_goes_first(changes, first):
    jobs = [job("cpus", cpu=6), job("gpus", cpu=2, gpus=4, user="bob")]
    jobs += [job(user, 10, user=user) for user in ("ann", "bob")]
    priority = {"multifactor": True, "weight_fairshare": 1000}
    priority["half_life_s"] = changes.pop("half_life_s", 0)
    assert SlurmScenario(FOUR[:1], jobs, priority=priority, **changes).starts[first] == HOUR
