"""A made-up month of a large Slurm site, written as Slurm's exports."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

MONTH_S, LOAD = 30 * 86400, 0.9
CORES, MEMORY_MIB = 64, 512_000
ACCOUNTS, USERS = 40, 400
_LIMITS_MIN = np.array([30, 60, 120, 240, 480, 720, 1440, 2880, 4320])


@dataclass(frozen=True)
class Site:
    sizes: dict[int, float]
    """How common each size of job is, in eighths of a node."""
    gpus: int = 8
    has_waves: bool = False
    """Whether submissions rise and fall with the day and the week, and ask for round amounts."""
    has_limits: bool = False
    """Whether users have a limit on their GPUs, and a fifth of the jobs may be preempted."""


_GPU_SIZES = {1: 45, 2: 17, 4: 15, 8: 14, 16: 5, 32: 2.5, 64: 1, 128: 0.4, 512: 0.1}
SITES = {
    "GPU jobs": Site(_GPU_SIZES),
    "in waves": Site(_GPU_SIZES, has_waves=True),
    "with limits and preemption": Site(_GPU_SIZES, has_limits=True),
    "wide CPU jobs": Site({1: 20, 8: 35, 16: 15, 32: 12, 64: 9, 128: 5, 256: 3, 1024: 1}, gpus=0),
    "whole nodes": Site({8: 50, 16: 20, 32: 15, 64: 10, 128: 4, 512: 1}, gpus=0, has_waves=True),
    "single nodes": Site({1: 45, 2: 20, 4: 20, 8: 15}, has_waves=True),
}


def write_exports(site: Site, folder: Path, nodes: int, jobs: int) -> None:
    folder.mkdir(parents=True)
    gres = f" Gres=gpu:a100:{site.gpus}" * bool(site.gpus)
    preemption = "PreemptType=preempt/qos\nPreemptMode=REQUEUE\n" * site.has_limits
    (folder / "slurm.conf").write_text(
        "SelectType=select/cons_tres\nSelectTypeParameters=CR_Core_Memory\n"
        "AccountingStorageEnforce=limits,qos\nPriorityType=priority/multifactor\n"
        "PriorityWeightAge=4000\nPriorityWeightFairshare=10000\nPriorityWeightJobSize=2000\n"
        f"{preemption}NodeName=n[1-{nodes}] CPUs={CORES} RealMemory={MEMORY_MIB}{gres}\n"
        "PartitionName=batch Nodes=ALL Default=YES\n"
    )
    limit = f"gres/gpu={nodes}" * site.has_limits
    (folder / "qos.txt").write_text(
        f"Name|Priority|Preempt|MaxTRESPU\nnormal|1|low|{limit}\nlow|0||\n"
    )
    header = "JobID|User|Account|Partition|QOS|State|Submit|Start|ElapsedRaw|TimelimitRaw|AllocTRES"
    (folder / "jobs.txt").write_text("\n".join([header, *_jobs(site, nodes, jobs), ""]))


def _jobs(site: Site, nodes: int, count: int) -> list[str]:
    rng, odds = np.random.default_rng(1), np.array(list(site.sizes.values()))
    eighths = rng.choice(list(site.sizes), count, p=odds / odds.sum()).clip(max=8 * (nodes // 2))
    runs = rng.lognormal(0, 1.2, count).clip(max=20)
    runs = np.ceil(runs * LOAD * MONTH_S * nodes * 8 / (runs * eighths).sum()).astype(int)
    wanted = runs * rng.uniform(1.1, 4, count) / 60
    limits = _LIMITS_MIN[np.searchsorted(_LIMITS_MIN, wanted).clip(max=len(_LIMITS_MIN) - 1)]
    limits = np.maximum(limits, runs // 60 + 1)
    hours = np.arange(MONTH_S // 3600)
    pace = 1 + site.has_waves * (
        0.5 * np.sin(hours * np.pi / 12) + 0.25 * np.sin(hours * np.pi / 84)
    )
    seconds = 3600 * rng.choice(hours, count, p=pace / pace.sum()) + rng.integers(0, 3600, count)
    submits = np.datetime64("2026-01-01T00:00:00") + np.sort(seconds)
    users = (USERS * rng.random(count) ** 3).astype(int)  # a few submit most
    memory = eighths * (60_000 if site.has_waves else rng.integers(8_000, MEMORY_MIB // 8, count))
    is_low = rng.random(count) < 0.2 * site.has_limits
    return [
        f"{at + 1}|u{users[at]}|a{users[at] % ACCOUNTS}|batch|{'low' if is_low[at] else 'normal'}|"
        f"COMPLETED|{submits[at]}|{submits[at]}|{runs[at]}|{limits[at]}|cpu={size * CORES // 8},"
        + f"gres/gpu={size}," * bool(site.gpus)
        + f"mem={memory[at]}M,node={-(-size // 8)}"
        for at, size in enumerate(eighths)
    ]
