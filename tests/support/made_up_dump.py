"""Writes nodes.txt and jobs.txt for a made-up Slurm cluster, by a scheduler that is not ours.

The cluster starts jobs strictly in order of submission, each on the first nodes with room.
"""

import heapq
import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

NODES, GPUS_A_NODE, CORES_A_GPU, GIB_A_GPU = 16, 8, 12, 100
OPENED, DAYS, JOBS_A_DAY = datetime(2025, 3, 1), 28, 130
COLUMNS = (
    "JobID|User|Account|Partition|State|Submit|Eligible|Start|End|ElapsedRaw|TimelimitRaw|"
    "Priority|ReqTRES|AllocTRES"
)


class Team(NamedTuple):
    name: str
    share_of_jobs: float
    sizes: tuple[int, ...]
    median_hours: float


class Job(NamedTuple):
    team: str
    submit: int
    gpus: int
    seconds: int
    limit_minutes: int

    @property
    def nodes(self) -> int:
        return -(-self.gpus // GPUS_A_NODE)


TEAMS = (
    Team("language", 0.08, (8, 16, 32), 6),
    Team("vision", 0.32, (2, 4, 8), 2),
    Team("speech", 0.6, (1, 1, 2), 1),
)


def submissions(chance: random.Random) -> Iterator[Job]:
    now = 0.0
    while (now := now + chance.expovariate(JOBS_A_DAY / 86400)) < DAYS * 86400:
        (team,) = chance.choices(TEAMS, [team.share_of_jobs for team in TEAMS])
        hours = min(team.median_hours * chance.lognormvariate(0, 0.8), 24)
        limit_hours = int(hours * chance.uniform(1, 3)) + 1
        yield Job(
            team.name, int(now), chance.choice(team.sizes), int(hours * 3600), limit_hours * 60
        )


def with_starts(jobs: Iterator[Job]) -> Iterator[tuple[Job, int]]:
    free, now = [GPUS_A_NODE] * NODES, 0
    ends: list[tuple[int, int, int]] = []
    for job in jobs:
        now, each = max(now, job.submit), job.gpus // job.nodes
        while True:
            while ends and ends[0][0] <= now:
                _, node, gpus = heapq.heappop(ends)
                free[node] += gpus
            nodes = [node for node in range(NODES) if free[node] >= each][: job.nodes]
            if len(nodes) == job.nodes:
                break
            now = ends[0][0]
        for node in nodes:
            free[node] -= each
            heapq.heappush(ends, (now + job.seconds, node, each))
        yield job, now


def sacct_row(number: int, job: Job, start: int) -> str:
    def date(seconds: int) -> str:
        is_past = seconds <= DAYS * 86400
        return (OPENED + timedelta(seconds=seconds)).isoformat() if is_past else "Unknown"

    def tres(gpus: str) -> str:
        return f"cpu={job.gpus * CORES_A_GPU},{gpus},mem={job.gpus * GIB_A_GPU}G,node={job.nodes}"

    elapsed = max(0, min(job.seconds, DAYS * 86400 - start))
    state = "COMPLETED" if elapsed == job.seconds else "RUNNING" if elapsed else "PENDING"
    cells = (
        *(number, f"{job.team}{number % 4}", job.team, "gpu", state),
        *(date(job.submit), date(job.submit), date(start), date(start + job.seconds)),
        *(elapsed, job.limit_minutes, 1, tres(f"gres/gpu={job.gpus}")),
        tres(f"gres/gpu:a100={job.gpus},gres/gpu={job.gpus}") if elapsed else "",
    )
    return "|".join(map(str, cells))


def scontrol_block(number: int) -> str:
    return (
        f"NodeName=gpu{number:02} Arch=x86_64 CoresPerSocket=48\n"
        f"   CPUAlloc=0 CPUTot={GPUS_A_NODE * CORES_A_GPU} CPULoad=0.00\n"
        f"   Gres=gpu:a100:{GPUS_A_NODE}(S:0-1)\n"
        "   RealMemory=1024000 AllocMem=0 Sockets=2 Boards=1\n"
        "   State=IDLE ThreadsPerCore=1\n"
        "   Partitions=gpu\n\n"
    )


def main() -> None:
    jobs = enumerate(with_starts(submissions(random.Random(1))), start=1001)
    rows = [COLUMNS, *(sacct_row(number, job, start) for number, (job, start) in jobs)]
    Path("nodes.txt").write_text("".join(map(scontrol_block, range(1, NODES + 1))))
    Path("jobs.txt").write_text("\n".join(rows) + "\n")
