"""The clock: a SimPy process for each submission, attempt, fault and pass."""

import math
from dataclasses import replace

import simpy

from .cluster import Host, fits, under_any_policy
from .quotas import within
from .records import Progress
from .scheduler import Scheduler
from .timing import pull_time, stretch, with_pauses, work_saved

# The order of one instant's events, as SimPy priorities.
FINISH, REPAIR, FAULT, SUBMISSION, PASS = range(2, 7)

STOPS_ONE_TASK = {"xid_13", "xid_31", "xid_43", "xid_94"}
DISABLES_GPU = {"xid_48", "xid_64", "xid_74", "xid_95", "xid_119"}
DISABLES_NODE = {"xid_79", "node_crash"}


class Phase(simpy.Event):
    """A time-out that takes its turn among the events of its instant."""

    def __init__(self, env, delay, priority):
        super().__init__(env)
        self._ok, self._value = True, None
        env.schedule(self, priority, delay)


class Simulation:
    def __init__(self, case):
        if not case.gpu_sharing:
            tasks = [replace(task, gpu=math.ceil(task.gpu / 1000) * 1000) for task in case.tasks]
            case = replace(case, tasks=tuple(tasks))
        self.case = case
        self.env = simpy.Environment()
        self.hosts = [Host(node, case) for node in case.nodes]
        self.idle_for_policy = [Host(node, case) for node in case.nodes]
        self.idle = under_any_policy(self.idle_for_policy)
        in_order = sorted(case.tasks, key=lambda task: task.submit)
        self.tasks = [Progress(task, number) for number, task in enumerate(in_order)]
        self.waiting, self.running, self.attempts = [], [], []
        self.faults = []  # each with the names of the tasks that it stopped
        self.seen = set()  # the rules that came into play
        self.scheduler = Scheduler(self)
        self.submissions_due = 0
        self.pass_due = False
        self.end = 0

    def run(self, max_attempts=math.inf):
        for progress in self.tasks:
            self.submit(progress, progress.task.submit)
        for fault in self.case.faults:
            self.env.process(self.strike(fault))
        while self.goes_on():
            if self.env.peek() > self.case.max_time:
                self.end = self.case.max_time
                break
            self.end = self.env.peek()
            while self.env.peek() == self.end:
                self.env.step()
            assert len(self.attempts) <= max_attempts, "tasks start over and over"
        for attempt in self.running:
            attempt.end = self.end
        return self

    def goes_on(self):
        if self.submissions_due or any(a.task.duration < math.inf for a in self.running):
            return True
        if not any(host.outages for host in self.hosts):
            return False
        repaired = under_any_policy(self.hosts)
        tasks = [progress.task for progress in self.waiting]
        quotas = self.scheduler.quotas
        return any(quotas.within_max(task) and fits(task, repaired) for task in tasks)

    def ask_for_pass(self):
        def scheduling_pass():
            yield Phase(self.env, 0, PASS)
            self.pass_due = False
            self.scheduler.make_pass()

        if not self.pass_due:
            self.pass_due = True
            self.env.process(scheduling_pass())

    def submit(self, progress, delay):
        def submission():
            yield Phase(self.env, delay, SUBMISSION)
            self.submissions_due -= 1
            task = progress.task
            if not (
                within([task], self.scheduler.quotas.queue(task).max) and fits(task, self.idle)
            ):
                progress.state = "rejected"
                self.seen.add("could never fit")
                return
            self.ask_for_pass()
            if fits(task, self.idle_for_policy):
                self.waiting.append(progress)
            else:
                progress.state = "rejected"

        progress.state = "pending"
        self.submissions_due += 1
        self.env.process(submission())

    def start(self, attempt):
        task, now = attempt.task, self.env.now
        for row, devices in attempt.workers:
            host = self.hosts[row]
            if any(host.gpu_free[gpu] < 1000 for gpu in devices):
                self.seen.add("shared a device")
            host.take(task, devices)
            if task.image:
                host.image_ready.setdefault(task.image, now + pull_time(task, host, now))
        attempt.progress.state = "running"
        attempt.progress.attempts.append(attempt)
        self.waiting.remove(attempt.progress)
        self.running.append(attempt)
        self.attempts.append(attempt)
        if task.duration < math.inf:
            self.env.process(self.work(attempt))

    def work(self, attempt):
        left = attempt.progress.work_left
        working = stretch(with_pauses(left, self.case.checkpoints), attempt.factor)
        yield Phase(self.env, attempt.setup + working, FINISH)
        if attempt.outcome == "running":
            attempt.progress.state = "completed"
            attempt.kept = left * attempt.factor
            self.stop(attempt, "completed")
            self.ask_for_pass()

    def stop(self, attempt, outcome):
        attempt.outcome, attempt.end = outcome, self.env.now
        self.running.remove(attempt)
        for row, devices in attempt.workers:
            self.hosts[row].release(attempt.task, devices)

    def cut_short(self, attempt, outcome):
        self.stop(attempt, outcome)
        left = attempt.progress.work_left
        elapsed = attempt.end - attempt.start - attempt.setup
        saved = work_saved(left, elapsed, attempt.factor, self.case.checkpoints)
        attempt.progress.saved += saved
        attempt.kept = saved * attempt.factor

    def evict(self, attempt):
        self.cut_short(attempt, "preempted")
        self.submit(attempt.progress, delay=1)

    def interrupt(self, attempt, cause):
        self.cut_short(attempt, "interrupted")
        attempt.cause = cause
        attempt.progress.interruptions += 1
        if attempt.progress.interruptions > self.case.max_retries:
            attempt.progress.state = "failed"
        else:
            self.submit(attempt.progress, delay=0)
        self.ask_for_pass()

    def strike(self, fault):
        yield Phase(self.env, fault.time, FAULT)
        row = [node.name for node in self.case.nodes].index(fault.node)
        hit, outage = self.effect(fault, row)
        self.faults.append((fault, [attempt.task.name for attempt in hit]))
        for attempt in hit:
            self.interrupt(attempt, fault.kind)
        if outage is None or fault.repair == 0:
            return
        outages = self.hosts[row].outages
        if outage not in outages:
            self.ask_for_pass()
        outages.append(outage)
        yield Phase(self.env, fault.repair, REPAIR)
        outages.remove(outage)
        if outage not in outages:
            self.ask_for_pass()

    def effect(self, fault, row):
        """The attempts that a fault stops, and what it takes out of service."""
        running = sorted(self.running, key=lambda attempt: attempt.progress.number)
        on_node = [a for a in running if any(r == row for r, _ in a.workers)]
        on_gpu = [a for a in on_node if any(r == row and fault.gpu in d for r, d in a.workers)]
        if fault.kind in STOPS_ONE_TASK:
            return on_gpu[:1], None
        if fault.kind in DISABLES_GPU:
            return on_gpu, fault.gpu
        if fault.kind in DISABLES_NODE:
            return on_node, "node"
        if fault.kind == "link_down":
            return [a for a in on_node if any(r != row for r, _ in a.workers)], "link"
        return [], None
