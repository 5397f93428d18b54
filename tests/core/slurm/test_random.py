"""Random sites and jobs. The engine checks every decision on the way."""

import random
from collections import Counter

import pytest

from tests.support.scenario import node
from tests.support.slurm import SlurmScenario, job

QOS = ("normal", "high", "low")


def random_case(seed):
    rng = random.Random(seed)

    def maybe(chance, **values):
        return values if rng.random() < chance else {}

    count = rng.choice([3, 8, 70])
    cluster = [
        node(
            f"n{i}",
            rng.choice([8, 8, 16]),
            gpus=rng.choice([0, 4, 4]),
            weight=rng.choice([1, 1, 2]),
        )
        for i in range(count)
    ]
    jobs, at = [], 0
    while len(jobs) < 120:
        at += rng.choice([0, 1, rng.randrange(12000 // count)])
        runs = rng.randrange(30, 4000)
        own = (
            maybe(0.1, exclusive=True)
            | maybe(0.2, partition="debug,batch")
            | maybe(0.05, recorded=False)
        )
        own |= maybe(
            0.1 * bool(jobs), dependency=f"{rng.choice(['', 's'])}{rng.randrange(len(jobs) or 1)}"
        )
        own |= (
            maybe(0.05, reservation="r")
            | maybe(0.1, spread=False)
            | maybe(0.05, begin=(at + 900) * 10**6)
        )
        own |= maybe(0.04, array=len(jobs), throttle=rng.choice([0, 3]))
        own |= {"nodes": rng.choice([1, 1, 2, count // 3]), "cpu": rng.choice([1, 4, 8])}
        own |= {"gpus": rng.choice([0, 0.5, 1, 4]), "memory_mib": rng.choice([0, 2000, 5000])}
        own |= {"user": rng.choice("uvw"), "account": rng.choice("ab"), "qos": rng.choice(QOS)}
        limit = 60 * (int(runs * rng.uniform(0.9, 3)) // 60 + 1)
        if "array" not in own and rng.random() < 0.1:
            for cpu in rng.sample([1, 4, 8], 2):
                part = own | {"nodes": 1, "cpu": cpu}
                jobs.append(job(f"j{len(jobs)}", at, runs, limit, **part))
                jobs[-1]["slurm_het_job"] = f"{at}-{runs}"
            continue
        totals = {}
        if own.get("spread", True) and own["gpus"] != 0.5 and rng.random() < 0.2:
            totals = {"slurm_total_cpu_milli": 1000 * own["nodes"] * own["cpu"]}
            totals |= maybe(0.5, slurm_total_gpus=own["nodes"] * own["gpus"])
            totals |= maybe(0.5, slurm_total_memory_mib=own["nodes"] * own["memory_mib"])
            own |= maybe(0.7, min_workers=1, max_workers=own["nodes"] * own["cpu"])
        for _ in range(8 if "array" in own else 1):
            jobs.append(job(f"j{len(jobs)}", at, runs, limit, **own) | totals)
    weights = {
        "weight_age": 500,
        "weight_fairshare": 900,
        "weight_job_size": 400,
        "max_age_s": 9000,
        "algorithm": rng.choice(["fair_tree", "classic", "depth_oblivious"]),
    }
    passes = (
        maybe(0.2, backfill=False) | maybe(0.2, bf_max_job_user=3) | maybe(0.2, bf_max_job_test=6)
    )
    passes |= (
        maybe(0.2, bf_window_s=3000) | maybe(0.2, default_queue_depth=3) | maybe(0.1, defer=True)
    )
    passes |= maybe(0.1, bf_min_age_reserve=600) | maybe(0.3, bf_max_job_array_resv=2)
    passes |= maybe(0.4, sched_interval=rng.choice([None, 2, 10]))
    passes |= {"backfill": True} if passes.get("sched_interval", 1) is None else {}
    faults = {"per_1000_node_days": 3000, "max_retries": 1}
    return (
        cluster,
        jobs,
        {
            "seed": seed,
            "partitions": {
                "batch": maybe(0.3, max_time_s=2400),
                "debug": {"nodes": [(0, 2)], "tier": 2, "max_time_s": 1800},
            },
            "qos": {
                "high": {"preempts": ["low"], "priority": 2},
                "low": maybe(0.5, max_jobs_per_user=2) | maybe(0.3, grace_s=100),
            },
            "accounts": {
                "a": {"grp_tres": {"cpu": 4 * count}},
                "b": {"grp_tres": {"node": count - 1}},
            },
            "priority": maybe(0.6, multifactor=True, **weights),
            "passes": passes,
            "preemption": maybe(
                0.5,
                by=rng.choice(["qos", "partition"]),
                mode=rng.choice(["requeue", "suspend", "cancel"]),
            ),
            **maybe(
                0.4, reservations=[{"name": "r", "nodes": [(0, 2)], "from_s": 5000, "to_s": 9000}]
            ),
            **maybe(0.3, downtime=[(2, 3000, 7000)]),
            **maybe(0.2, policy="best-fit"),
            **maybe(0.3, settings={"faults": faults, "model": {"resume_s": 5}}),
        },
    )


@pytest.mark.parametrize("seed", range(25))
def test_neither_windows_nor_skipped_work_change_the_result(seed):
    cluster, jobs, settings = random_case(seed)
    run = SlurmScenario(cluster, jobs, **settings)
    thorough = SlurmScenario(cluster, jobs, run=False, max_instants=1, **settings)
    thorough.scheduler.state.skips = 0
    assert thorough.finish().summary["digest"] == run.summary["digest"]
    # An exclusive job stays for good if the node that it would take is too large for its limit.
    left = [row for row in jobs if run.tasks[row["task"]]["state"] in ("pending", "running")]
    assert all(row.get("slurm_exclusive") or row.get("slurm_dependency") for row in left)
    held, rows = (
        Counter(),
        [row for row in run.placements if run.tasks[row["task"]]["queue"] == "a"],
    )
    for row in rows:
        held[row["start_s"]] += row["cpu"]
        held[row["end_s"]] -= row["cpu"]
    total = 0
    for time in sorted(held):
        total += held[time]
        assert total <= 4 * len(cluster)
