"""The clock: a SimPy process for each submission, segment, fault, timer and pass."""

import math
from dataclasses import replace
from fractions import Fraction

import simpy

from .case import SECOND
from .cluster import Host, fits, under_any_policy
from .quotas import within
from .records import Progress
from .scheduler import Scheduler
from .timing import pull_time, stretch, with_pauses, without_pauses, work_saved

# The order of one instant's events, as SimPy priorities.
FINISH, REPAIR, FAULT, SUBMISSION, TIMER, PASS = range(2, 8)

HOUR = 3600 * SECOND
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
    """`decide` is a scheduler in place of the built-in one. It is given `Controls`."""

    def __init__(self, case, decide=None):
        if not case.gpu_sharing:
            tasks = [replace(task, gpu=math.ceil(task.gpu / 1000) * 1000) for task in case.tasks]
            case = replace(case, tasks=tuple(tasks))
        self.case, self.decide = case, decide
        self.env = simpy.Environment()
        self.hosts = [Host(node, case) for node in case.nodes]
        self.idle_for_policy = [Host(node, case) for node in case.nodes]
        self.idle = under_any_policy(self.idle_for_policy)
        in_order = sorted(case.tasks, key=lambda task: task.submit)
        self.tasks = [Progress(task, number) for number, task in enumerate(in_order)]
        self.waiting, self.running, self.segments = [], [], []
        self.faults = []  # each with the names of the tasks that it stopped
        self.seen = set()  # the rules that came into play
        self.scheduler = Scheduler(self)
        self.submissions_due = 0
        self.pass_due = False
        self.timer = self.tick = None  # the process of each, while it is set
        self.period = math.inf
        self.end = 0

    def run(self, max_segments=math.inf):
        for progress in self.tasks:
            self.submit(progress, progress.task.submit)
        for fault in self.case.faults:
            self.env.process(self.befall(fault))
        for downtime in self.case.downtime:
            self.env.process(self.reopen(downtime))
        while (goes_on := self.goes_on()) or self.timer_could_help():
            now = self.env.peek()
            if now > self.case.max_time:
                self.end = self.case.max_time
                break
            if goes_on:
                self.end = now
            while self.env.peek() == now:
                self.env.step()
            assert len(self.segments) <= max_segments, "tasks start over and over"
            assert not self.decide or now - self.end < HOUR, "the scheduler wakes for ever"
        for segment in self.running:
            segment.end = self.end
        return self

    def goes_on(self):
        if self.submissions_due or any(s.task.duration < math.inf for s in self.running):
            return True
        return any(host.outages for host in self.hosts) and self.fits_once_repaired()

    def fits_once_repaired(self):
        repaired = under_any_policy(self.hosts)
        tasks = [progress.task for progress in self.waiting]
        if self.decide:
            tasks = [replace(task, workers=task.min_workers or task.workers) for task in tasks]
        quotas = self.scheduler.quotas
        return any(quotas.within_max(task) and fits(task, repaired) for task in tasks)

    def timer_could_help(self):
        """A task that can finish may yet displace those that never end."""
        reopens = self.waiting and any(each.end > self.env.now for each in self.case.downtime)
        if not (self.timer or self.tick):
            evicts = self.case.preemption != "none"
            if not (reopens and evicts):
                return bool(reopens) and self.fits_once_repaired()
        finite = any(progress.task.duration < math.inf for progress in self.waiting)
        finite = finite or (bool(self.waiting) and self.case.max_time < math.inf)
        self.seen.add("a timer kept it alive" if finite else "ended with a timer set")
        return finite or self.fits_once_repaired()

    def reopen(self, downtime):
        yield Phase(self.env, downtime.end, TIMER)
        if not self.scheduler.is_down(downtime.row, downtime.end, downtime.end + 1):
            self.ask_for_pass()

    def wake_in(self, delay):
        def timer():
            yield Phase(self.env, delay, TIMER)
            if self.timer is self.env.active_process:
                self.timer = None
                self.ask_for_pass()

        self.timer = self.env.process(timer()) if delay < math.inf else None

    def wake_every(self, period):
        def tick():
            yield Phase(self.env, period, TIMER)
            while self.tick is self.env.active_process:
                self.ask_for_pass()
                yield Phase(self.env, period, TIMER)

        if period != self.period:
            self.period, self.tick = period, self.env.process(tick()) if period < math.inf else None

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

    def start(self, segment):
        task, now = segment.task, self.env.now
        for row, devices in segment.workers:
            host = self.hosts[row]
            if any(host.gpu_free[gpu] < 1000 for gpu in devices):
                self.seen.add("shared a device")
            host.take(task, devices)
            if task.image:
                host.image_ready.setdefault(task.image, now + pull_time(task, host, now))
        progress = segment.progress
        if not progress.attempt:
            progress.attempts += 1
        elif (last := progress.attempt[-1]).end == now:
            last.outcome = "moved" if len(last.workers) == len(segment.workers) else "resized"
        segment.attempt, progress.state, self.end = progress.attempts - 1, "running", now
        progress.segments.append(segment)
        progress.attempt.append(segment)
        self.waiting.remove(progress)
        self.running.append(segment)
        self.segments.append(segment)
        if task.duration < math.inf:
            left = with_pauses(progress.work_left, self.case.checkpoints) - progress.done
            self.env.process(self.work(segment, left))

    def work(self, segment, left):
        yield Phase(self.env, segment.setup + max(stretch(left, segment.factor), 1), FINISH)
        if segment.outcome == "running":
            segment.progress.state, segment.done = "completed", left
            self.stop(segment, "completed")
            self.keep(segment.progress, segment.progress.work_left)
            self.ask_for_pass()

    def stop(self, segment, outcome):
        segment.outcome, segment.end, self.end = outcome, self.env.now, self.env.now
        self.running.remove(segment)
        for row, devices in segment.workers:
            self.hosts[row].release(segment.task, devices)
        if outcome != "completed":
            segment.done = max(segment.end - segment.start - segment.setup, 0) / Fraction(
                segment.factor
            )

    def keep(self, progress, work):
        """Share out among the attempt's segments the first so much of its work."""
        done = before = 0
        for segment in progress.attempt:
            done += segment.done
            after = min(without_pauses(done, self.case.checkpoints), work)
            segment.kept, before = float((after - before) * segment.factor), after

    def suspend(self, segment):
        self.stop(segment, "suspended")
        self.keep(segment.progress, math.inf)
        segment.progress.state = "pending"
        self.waiting.append(segment.progress)

    def cut_short(self, segment, outcome):
        self.stop(segment, outcome)
        progress = segment.progress
        saved = work_saved(progress.work_left, progress.done, self.case.checkpoints)
        self.keep(progress, saved)
        if any(s.kept < s.done * s.factor / 2 for s in progress.attempt[:-1]):
            self.seen.add("lost the work of an earlier segment")
        progress.saved += saved
        progress.attempt = []

    def evict(self, segment):
        self.cut_short(segment, "preempted")
        self.submit(segment.progress, delay=1)

    def interrupt(self, segment, cause):
        self.cut_short(segment, "interrupted")
        segment.cause = cause
        segment.progress.interruptions += 1
        if segment.progress.interruptions > self.case.max_retries:
            segment.progress.state = "failed"
        else:
            self.submit(segment.progress, delay=0)
        self.ask_for_pass()

    def befall(self, fault):
        yield Phase(self.env, fault.time, FAULT)
        row = [node.name for node in self.case.nodes].index(fault.node)
        hit, outage = self.effect(fault, row)
        self.faults.append((fault, [segment.task.name for segment in hit]))
        for segment in hit:
            self.interrupt(segment, fault.kind)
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
        """The segments that a fault stops, and what it takes out of service."""
        running = sorted(self.running, key=lambda segment: segment.progress.number)
        on_node = [s for s in running if any(r == row for r, _ in s.workers)]
        on_gpu = [s for s in on_node if any(r == row and fault.gpu in d for r, d in s.workers)]
        if fault.kind in STOPS_ONE_TASK:
            return on_gpu[:1], None
        if fault.kind in DISABLES_GPU:
            return on_gpu, fault.gpu
        if fault.kind in DISABLES_NODE:
            return on_node, "node"
        if fault.kind == "link_down":
            return [s for s in on_node if any(r != row for r, _ in s.workers)], "link"
        return [], None
