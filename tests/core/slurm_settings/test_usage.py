import math

import pytest

from tests.support.slurm_exports import dump, job

HOUR = 3600
CONFIG = "PriorityWeightFairshare=1000\nPriorityDecayHalfLife=%s\n"
JOBS = dump([job(at=hour * HOUR, seconds=HOUR) for hour in range(10)])
SHARES = "Account|User|RawUsage\nroot||{0}\n vision||{0}\n  vision|ana|{1}\n  vision|ben|{2}\n"


def shares(ana, ben, at=None, gone=0):
    stamp = f"# 2025-03-{at}\n" if at else ""
    return stamp + SHARES.format(round(ana + ben + gone), round(ana), round(ben))


def decayed(rate, hours, half_life):
    """Of a run that has just ended."""
    return rate * half_life * HOUR / math.log(2) * (1 - 2 ** (-hours / half_life))


def test_the_jobs_before_the_window_are_billed_and_decayed(exported):
    lab = exported(
        "workload.window.from_s=2.5h",
        jobs=JOBS,
        config=CONFIG % "5:00:00" + "PartitionName=batch Nodes=ALL TRESBillingWeights=CPU=3",
        qos="Name|UsageFactor\nnormal|0.5",
    )
    assert lab.association("vision", "ana").usage == pytest.approx(decayed(6, 2.5, 5))
    assert "usage of the 3 jobs" in lab.notes


def test_sshare_with_no_time_is_time_0(exported):
    lab = exported(jobs=JOBS, config=CONFIG % "7-0", shares=shares(100, 200, gone=50))
    assert [each.usage for each in lab.site.associations] == [0, 50, 100, 200]
    assert "they count twice" in lab.notes


def test_sshare_with_no_time_that_shows_these_very_jobs(exported):
    cpus = {"ana": 1, "ben": 2, "cho": 3, "dev": 5}
    jobs = dump([job(seconds=HOUR, user=user, cpu=count) for user, count in cpus.items()])
    rows = "".join(f"vision|{user}|{count * 3000}\n" for user, count in cpus.items())
    lab = exported(jobs=jobs, config=CONFIG % "7-0", shares=f"Account|User|RawUsage\n{rows}")
    assert not any(each.usage for each in lab.site.associations)
    assert "was taken after them" in lab.notes


def test_a_later_sshare_is_worked_back(exported):
    later = shares(1e6 / 2 + decayed(4, 10, 10), 4e6 / 2, at="03T10:00:00")
    lab = exported(jobs=JOBS, config=CONFIG % "10:00:00", shares=later)
    usage = [lab.association("vision", user).usage for user in ("ana", "ben")]
    assert usage == pytest.approx([1e6, 4e6], abs=2)
    assert "Fair share" not in lab.notes


def test_an_earlier_sshare_is_brought_forward(exported):
    both = shares(0, 8000, at="03T00:00:00") + shares(1, 1, at="09T00:00:00")
    lab = exported("workload.window.from_s=2h", jobs=JOBS, config=CONFIG % "120", shares=both)
    usage = [lab.association("vision", user).usage for user in ("ana", "ben")]
    assert usage == pytest.approx([decayed(4, 2, 2), 4000])


@pytest.mark.parametrize(
    ("half_life", "later", "why"),
    [
        (
            "1:00:00",
            shares(decayed(4, 10, 1), 10, at="03T10:00:00"),
            "can be the usage of the jobs since",
        ),
        ("1:00:00", shares(decayed(4, 10, 1), 30_000, at="03T10:00:00"), "too late to work back"),
        ("7-0", shares(1e5, 1e5, at="05T00:00:00"), "after the last job came"),
        ("7-0", shares(0, 1e6 / 5, at="03T09:00:00"), "as after a reset"),
    ],
)
def test_an_sshare_that_cannot_be_worked_back_is_not_used(exported, half_life, later, why):
    lab = exported(jobs=JOBS, config=CONFIG % half_life, shares=later)
    assert not any(each.usage for each in lab.site.associations)
    assert why in lab.notes


def test_a_what_if_on_billing_rescales_old_usage(exported):
    weights = "slurm.set.partition.batch.TRESBillingWeights=CPU=10"
    lab = exported(weights, jobs=JOBS, config=CONFIG % "7-0", shares=shares(100, 200))
    assert lab.association("vision", "ben").usage == pytest.approx(2000)
