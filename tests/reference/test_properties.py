"""What must hold in any trial, checked from the result tables alone, with no run of the model."""

from collections import Counter
from dataclasses import replace
from math import ceil

import pytest
from hypothesis import given

from tests.reference.engine import run_engine
from tests.reference.generate import cases, for_generated_cases, seeded
from tests.reference.simpy_model.case import SECOND, Case, Node, Queue, Task
from tests.reference.simpy_model.cluster import Host, fits
from tests.reference.simpy_model.policies import POLICIES
from tests.reference.tables import micros, starts_in_tables

# Those that the model lacks must keep the properties too.
EVERY_POLICY = [*POLICIES, "random", "least-waste", "slurm", "compact"]


def tasks_by_name(case):
    """With their requests as the cluster counts them."""
    return {
        task.name: task if case.gpu_sharing else replace(task, gpu=ceil(task.gpu / 1000) * 1000)
        for task in case.tasks
    }


def alive(start, time):
    """Whether it holds its resources once all of that instant's events and decisions are done."""
    return start.start <= time and (time < start.end or start.outcome == "running")


def moments(starts):
    """What runs after each instant at which something starts."""
    return [[s for s in starts if alive(s, time)] for time in {start.start for start in starts}]


def cluster_with(case, starts):
    tasks, hosts = tasks_by_name(case), [Host(node, case) for node in case.nodes]
    for start in starts:
        for row, devices in start.workers:
            hosts[row].take(tasks[start.task], devices)
    return hosts


def beyond(limits, task, others):
    """The resources of the task in which it and its queue's other tasks exceed the limits."""
    own = [task, *(other for other in others if other.queue == task.queue)]
    return {
        name
        for name, limit in limits.items()
        if getattr(task, name) and sum(getattr(each, name) * each.workers for each in own) > limit
    }


def named(case, task):
    return {name for name in case.queues[task.queue].min if getattr(task, name)}


def count_over(check, **options):
    """Run a check on generated cases, and add up how often it had something to check."""
    return sum(for_generated_cases(check, **({"policy": EVERY_POLICY} | options)))


def test_no_node_is_over_capacity_and_no_device_over_its_share():
    def check(case):
        full = 0
        for running in moments(starts_in_tables(run_engine(case))):
            for host in cluster_with(case, running):
                assert min(host.free("cpu"), host.free("memory"), host.free("disk")) >= 0
                assert all(free >= 0 for free in host.gpu_free)
                full += host.free("cpu") == 0 and 0 in host.gpu_free
        return full

    assert count_over(check, always=["gpus"]) > 10


def test_every_task_is_accounted_for():
    seen = set()

    def check(case):
        result = run_engine(case)
        rows = result.tables["tasks"].to_pylist()
        assert sorted(row["task"] for row in rows) == sorted(task.name for task in case.tasks)
        states = ("completed", "rejected", "failed", "running", "pending")
        counts = Counter({state: result.summary[state] for state in states})
        assert counts == Counter(row["state"] for row in rows)
        assert counts.total() == result.summary["tasks"] == len(case.tasks)
        last = {start.task: start.outcome for start in starts_in_tables(result)}
        for row in rows:
            if row["state"] in ("completed", "running"):
                assert (last[row["task"]], row["reason"] or None) == (row["state"], None)
            else:
                assert row["reason"]
                assert last.get(row["task"]) not in ("completed", "running")
            seen.add(row["state"])
        return len(rows)

    count_over(check, always=["faults"])
    assert len(seen) == 5


def test_a_gang_is_never_partly_running():
    def check(case):
        tasks, stopped_gangs, free_from = tasks_by_name(case), 0, {}
        for start in starts_in_tables(run_engine(case)):
            task = tasks[start.task]
            assert len(start.workers) == task.workers
            assert not task.spread or len({row for row, _ in start.workers}) == task.workers
            assert start.start >= free_from.get(task.name, task.submit)
            free_from[task.name] = start.end
            stopped_gangs += task.workers > 1 and start.outcome in ("preempted", "interrupted")
        return stopped_gangs

    assert count_over(check, always=["gangs", "faults"]) > 10


def test_no_queue_is_over_its_maximum():
    def check(case):
        tasks, at_limit = tasks_by_name(case), 0
        for running in moments(starts_in_tables(run_engine(case))):
            for name, queue in case.queues.items():
                own = [tasks[start.task] for start in running if tasks[start.task].queue == name]
                for resource, limit in queue.max.items():
                    used = sum(getattr(task, resource) * task.workers for task in own)
                    assert used <= limit
                    at_limit += used == limit
        return at_limit

    assert count_over(check, always=["maximums", "gpus"]) > 10


def test_nothing_runs_on_what_is_out_of_service():
    def check(case):
        result, outages = run_engine(case), 0
        for fault in result.tables["faults"].to_pylist():
            down, repaired = micros(fault["time_s"]), micros(fault["repaired_s"])
            outages += repaired > down
            for start in starts_in_tables(result):
                here = [devices for row, devices in start.workers if row == fault["node_row"]]
                if not here or max(start.start, down) >= min(start.end, repaired):
                    continue
                assert fault["kind"] not in ("node_crash", "xid_79")
                assert not any(fault["gpu"] in devices for devices in here)
                assert fault["kind"] != "link_down" or len(here) == len(start.workers)
        return outages

    assert count_over(check, always=["faults", "gpus"]) > 10


def test_easy_never_delays_the_first_waiting_task():
    """Each task starts as soon as it would if nothing had started since it came to the front."""

    def check(case):
        result = run_engine(case)
        starts, tasks = starts_in_tables(result), tasks_by_name(case)
        number = {name: n for n, name in enumerate(result.tables["tasks"]["task"].to_pylist())}
        front, passed = 0, 0
        for own in sorted(starts, key=lambda start: number[start.task]):
            task = tasks[own.task]
            front = max(front, task.submit)
            # A later task that started at `front` or after did so with this one first in line.
            ahead = [
                start
                for start in starts
                if number[start.task] < number[own.task] or (start.start < front and start != own)
            ]
            if own.start >= front:
                earliest = min(
                    time
                    for time in {front, *(start.end for start in ahead if start.end > front)}
                    if fits(task, cluster_with(case, [s for s in ahead if s.end > time]))
                )
                assert own.start <= earliest
            passed += own.start < front
            front = max(front, own.start)
        return passed

    passed = count_over(
        check,
        plain=250,
        never=["estimates", "faults", "maximums", "endless", "time limit"],
        policy=[name for name in EVERY_POLICY if name != "rccs"],  # it may refuse a node that fits
        when_full=["wait"],
        order=["fifo"],
        backfill=["easy"],
        preemption=["none"],
    )
    assert passed > 50


@pytest.mark.parametrize("limits", ["queues", "maximums"])
@pytest.mark.parametrize("preemption", ["priority", "reclaim"])
def test_no_victim_is_needless(preemption, limits):
    """The tables do not say who evicted whom, so this looks at instants with a single start."""

    def check(case):
        starts, tasks, checked = starts_in_tables(run_engine(case)), tasks_by_name(case), 0
        for victim in (start for start in starts if start.outcome == "preempted"):
            started = [start for start in starts if start.start == victim.end]
            assert started, "evicted for nobody"
            if len(started) == 1:
                winner, loser = tasks[started[0].task], tasks[victim.task]
                others = [s for s in starts if alive(s, victim.end) and s not in started]
                beside = [tasks[start.task] for start in others]
                queue = case.queues[winner.queue]
                if not beyond(queue.max, winner, [*beside, loser]):
                    assert not fits(winner, cluster_with(case, [*others, victim]))
                if preemption == "priority":
                    assert winner.priority > loser.priority
                else:
                    assert winner.queue != loser.queue
                    assert named(case, winner) - beyond(queue.min, winner, beside)
                    before = [*beside, *(tasks[s.task] for s in evicted_with(victim, starts))]
                    borrowed = beyond(case.queues[loser.queue].min, loser, before)
                    unnamed = named(case, winner) - named(case, loser)
                    assert borrowed or unnamed or not named(case, loser)
                checked += 1
        return checked

    def evicted_with(victim, starts):
        return [
            s for s in starts if (s.outcome, s.end) == ("preempted", victim.end) and s != victim
        ]

    options = {"always": [limits, "minimums"], "never": ["faults"], "preemption": [preemption]}
    assert count_over(check, **options) > 10


@pytest.mark.parametrize("backfill", ["greedy", "none", "easy"])
def test_no_task_within_its_minimum_waits_for_a_queue_that_has_none(backfill):
    """Under `none` this covers a queue's only waiting task, since the first claim goes first."""

    def check(case):
        case = replace(case, queues=case.queues | {"c": Queue()})
        result = run_engine(case)
        starts, tasks, checked = starts_in_tables(result), tasks_by_name(case), 0
        rows = result.tables["tasks"].to_pylist()
        finish = {start.task: start.end for start in starts}
        admitted = [tasks[row["task"]] for row in rows if row["state"] == "completed"]
        for time in {*finish.values(), *(task.submit for task in admitted)}:
            running = [start for start in starts if alive(start, time)]
            owners = [start for start in running if tasks[start.task].queue != "c"]
            if owners == running or any(s.outcome == "preempted" and s.end == time for s in starts):
                continue  # nobody borrows, or a victim is not back in line yet
            busy = [tasks[start.task] for start in running]
            waiting = [t for t in admitted if t.submit <= time < finish[t.name] and t not in busy]
            for task in waiting:
                queue = case.queues[task.queue]
                if backfill == "none" and sum(t.queue == task.queue for t in waiting) > 1:
                    continue
                if beyond(queue.min, task, busy) or beyond(queue.max, task, busy):
                    continue
                if named(case, task):
                    assert not fits(task, cluster_with(case, owners))
                    checked += 1
        return checked

    checked = count_over(
        check,
        plain=200,
        always=["queues", "minimums", "gpus"],
        never=["faults", "endless", "time limit"],
        policy=[name for name in EVERY_POLICY if name != "rccs"],
        when_full=["wait"],
        backfill=[backfill],
        preemption=["reclaim"],
    )
    assert checked > 10


def test_preemption_between_queues_ends():
    def check(case):
        # An endless exchange takes a microsecond a turn, so it could not reach a later finish.
        result = run_engine(case)
        assert result.summary["completed"] + result.summary["rejected"] == len(case.tasks)
        assert result.summary["preemptions"] <= len(case.tasks) ** 2
        return result.summary["preemptions"]

    preemptions = count_over(
        check,
        plain=300,
        always=["queues", "minimums", "gpus"],
        never=["faults", "endless", "time limit", "shortfall"],
        preemption=["reclaim"],
    )
    assert preemptions > 10


def test_two_queues_that_each_overshoot_their_minimum_do_not_evict_each_other_for_ever():
    """Either queue's first task is within its minimum, and needs both of the other's gone."""
    tasks = (
        Task("b1", 0, SECOND, 2000, 2048, gpu=1000, queue="b"),
        Task("b2", 0, SECOND, 2000, 2048, gpu=2000, queue="b", priority=1),
        Task("a1", 1, SECOND, 3000, 1024, gpu=1000, queue="a"),
        Task("a2", 1, SECOND, 1000, 3072, gpu=2000, queue="a", priority=1),
    )
    case = Case(
        (Node("n", 4000, 4096, gpus=4, gpu_model="A100"),),
        tasks,
        preemption="reclaim",
        queues={name: Queue(min={"gpu": 1000}) for name in "ab"},
        max_time=1000,
    )
    assert run_engine(case).summary["preemptions"] <= len(tasks)


@pytest.mark.parametrize("name_it", [True, False])
def test_three_queues_that_each_use_what_the_next_is_guaranteed_do_not_take_turns_for_ever(name_it):
    """Any two of the tasks clash in one resource, which only one of them is guaranteed."""
    tasks = (
        Task("a", 0, SECOND, 3000, 0, gpu=3000, queue="a"),
        Task("b", 0, SECOND, 3000, 3072, queue="b"),
        Task("c", 0, SECOND, 0, 3072, gpu=3000, queue="c"),
    )
    queues = {
        "a": Queue(min={"cpu": 4000} | ({"gpu": 0} if name_it else {})),
        "b": Queue(min={"memory": 4096} | ({"cpu": 0} if name_it else {})),
        "c": Queue(min={"gpu": 4000} | ({"memory": 0} if name_it else {})),
    }
    nodes = (Node("n", 4000, 4096, gpus=4, gpu_model="A100"),)
    case = Case(nodes, tasks, preemption="reclaim", queues=queues, max_time=1000)
    assert run_engine(case).summary["preemptions"] == 1


@pytest.mark.parametrize(
    "options",
    [{}, {"always": ["maximums", "minimums", "gpus"], "preemption": ["priority", "reclaim"]}],
    ids=["anything", "quotas"],
)
def test_windows_never_change_a_digest(options):
    def check(case):
        assert len({run_engine(case, limit).summary["digest"] for limit in (None, 1, 3)}) == 1

    for_generated_cases(check, plain=200, policy=EVERY_POLICY, **options)


@seeded(30)
@given(cases(never=["endless", "time limit"], preemption=["none"]))
def test_a_microsecond_more_changes_the_digest(case):
    later = replace(case, decision_delay=case.decision_delay + 1)
    summary = run_engine(case).summary
    assert not summary["completed"] or run_engine(later).summary["digest"] != summary["digest"]
