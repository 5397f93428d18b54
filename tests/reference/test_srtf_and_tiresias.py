"""The compiled schedulers against plain statements of their rules."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import count
from math import ceil, inf

import pytest

import schedlab
from schedlab_core.plugins.plugin import SCHEDULERS
from schedlab_core.trial import run_trial
from tests.reference.generate import for_generated_cases
from tests.reference.simpy_model.case import SECOND
from tests.reference.test_odd_jobs import ENDING, check, with_odd_jobs
from tests.support.scenario import Scenario, node, task

GPUS = 8


@dataclass(eq=False)
class Job:
    submit: int
    left: int
    gpus: int
    level: int = 0
    ran: int = 0
    waited: int = 0


def second_by_second(jobs, name, by, round_s, thresholds=(), promote_after=None, **more):
    """Counts GPUs, and decides in every second or round. Gives the seconds in which each ran."""
    line, running, seconds = [], [], defaultdict(list)

    def weight(job):
        return job.gpus if by == "gpu_time" else 1

    for now in count():
        line = [job for job in line if job.left] + [job for job in jobs if job.submit == now]
        if now % (round_s or 1) == 0:
            for job in (job for job in jobs if job in line):
                if promote_after and job.level and job.waited >= promote_after * job.ran:
                    job.ran = job.waited = 0
                if job.level != (level := sum(job.ran * weight(job) >= t for t in thresholds)):
                    job.level = level
                    line.append(line.pop(line.index(job)))
            line.sort(key=lambda job: job.left * weight(job) if name == "srtf" else job.level)
            running = []
            for job in line:
                running += [job] * (sum(each.gpus for each in [*running, job]) <= GPUS)
            if name == "tiresias" and more.get("running_first", not round_s):
                line.sort(key=lambda job: (job.level, job not in running))
        for job in line:
            if job in running:
                job.left, job.ran = job.left - 1, job.ran + 1
                seconds[job].append(now)
            job.waited += job not in running and job.level > 0
        if not any(job.left for job in jobs):
            return [seconds[job] for job in jobs]


@pytest.mark.parametrize("round_s", [None, 5])
@pytest.mark.parametrize("by", ["time", "gpu_time"])
@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("srtf", {}),
        ("tiresias", {"thresholds": [8, 16]}),
        ("tiresias", {"thresholds": [8, 24], "promote_after": 1}),
        ("tiresias", {"thresholds": [8], "promote_after": 3, "running_first": True}),
        ("tiresias", {"thresholds": [16], "promote_after": 2, "running_first": False}),
    ],
)
def test_each_task_runs_in_the_seconds_that_the_rule_gives(name, more, by, round_s):
    params, suspensions = {"by": by, "round_s": round_s, **more}, 0
    for draw in map(random.Random, range(12)):
        submits = sorted(draw.choices(range(0, 120, 2), k=30))
        jobs = [Job(at, draw.randint(1, 30), draw.choice([1, 1, 2, 4, 8])) for at in submits]
        tasks = [task(f"{n}", j.submit, j.left, 0, 1, workers=j.gpus) for n, j in enumerate(jobs)]
        nodes = [node(name, gpus=GPUS // 2) for name in "ab"]
        run = Scenario(nodes, tasks, "best-fit", scheduler={"name": name, "params": params})
        spans = [sorted({*run.attempts(each, "start_s", "end_s")}) for each in run.tasks]
        ours = [[at + n for at, end in each for n in range(ceil(end - at))] for each in spans]
        assert ours == second_by_second(jobs, name, **params)
        suspensions += run.summary["suspensions"]
    assert suspensions > 20


class Plain:
    """Either scheduler as a user would write it: `tiresias` by time, if there is a threshold."""

    def __init__(self, threshold=0):
        self.threshold, self.line, self.demoted = threshold, [], set()

    def decide(self, cluster):
        tasks = cluster.tasks
        rows = {number: row for row, number in enumerate(tasks.number)}
        line = [rows[n] for n in dict.fromkeys([*self.line, *rows]) if n in rows]
        if self.threshold:
            left = self.threshold - tasks.attained_s
            due = [rows[n] for n in rows if left[rows[n]] <= 0 and n not in self.demoted]
            self.demoted.update(tasks.number[due])
            line = [row for row in line if row not in due] + due
        line.sort(key=(left <= 0 if self.threshold else tasks.remaining_s).__getitem__)
        cluster.run_in_order(line)
        if self.threshold:
            line.sort(key=lambda row: (left[row] <= 0, not tasks.running[row]))
            cluster.wake_in(left[tasks.running & (left > 0)].min(initial=inf))
        self.line = tasks.number[line].tolist()


@pytest.mark.parametrize(
    ("ours", "threshold"),
    [({"name": "srtf"}, 0), ({"name": "tiresias", "params": {"by": "time", "thresholds": 2}}, 2)],
)
def test_on_any_cluster_they_do_what_a_scheduler_in_python_does(ours, threshold):
    def compare(case):
        found = run_trial(with_odd_jobs(case, **ours)).summary
        plain = run_trial(with_odd_jobs(case, name="plain", params={"threshold": threshold}))
        assert found["digest"] == plain.summary["digest"]
        return Counter({name: found[name] for name in ("suspensions", "moves", "interruptions")})

    schedlab.scheduler(name="plain")(Plain)
    try:
        options = {"always": ["downtime", "gangs"], "resume": [0, SECOND // 4]}
        seen = sum(for_generated_cases(compare, hypothesis=0, plain=40, **options), Counter())
    finally:
        del SCHEDULERS["plain"]
    assert len(seen) == 3


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("srtf", {"by": "gpu_time", "round_s": 0.7}),
        ("tiresias", {"thresholds": [1, 3], "promote_after": 0.5}),
        ("tiresias", {"thresholds": [1], "promote_after": 2, "round_s": 0.7}),
    ],
)
def test_all_tasks_end_clear_of_downtime_whatever_the_window(name, params):
    options = ENDING | {"plain": 15, "resume": [0, SECOND]}
    found = for_generated_cases(lambda case: check(case, name=name, params=params), **options)
    assert sum(found, Counter())["stopped"]
