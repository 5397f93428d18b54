"""One scheduling pass: order, queue limits, backfill and preemption."""

from .case import Queue
from .cluster import RESOURCES, copy_without, fits
from .policies import Question, choose
from .records import Attempt
from .timing import slowdown_factor, stretch


def usage(tasks, resource):
    return sum(getattr(task, resource) * task.workers for task in tasks)


def within(tasks, limits):
    return all(usage(tasks, resource) <= limit for resource, limit in limits.items())


class Scheduler:
    def __init__(self, simulation):
        self.sim = simulation
        self.case = simulation.case

    def make_pass(self):
        while self.start_one():
            pass
        if self.case.when_full == "reject":
            for progress in self.sim.waiting:
                progress.state = "rejected"
            self.sim.waiting.clear()

    def start_one(self):
        """Start the first waiting task that may start, if there is one."""
        blocking = self.case.backfill != "greedy"
        first, held_queues = None, set()
        for progress in sorted(self.sim.waiting, key=self.rank):
            task = progress.task
            if task.queue in held_queues:
                self.sim.seen.add("held back")
            elif not self.has_quota(task):
                self.sim.seen.add("over its maximum")
                if blocking:
                    held_queues.add(task.queue)
            elif first is not None:
                if self.backfill(progress, first):
                    return True
            elif self.start_or_preempt(progress):
                return True
            elif self.case.backfill == "none":
                return False
            elif blocking:
                first = progress.task
        return False

    def rank(self, progress):
        match self.case.order:
            case "fifo":
                key = 0
            case "sjf":
                key = progress.estimate(self.case.checkpoints)
            case "priority":
                key = -progress.task.priority
            case "fair":
                key = self.dominant_share(progress.task.queue) / self.queue(progress.task).weight
        return key, progress.number

    def dominant_share(self, queue):
        totals = {name: sum(host.capacity(name) for host in self.sim.hosts) for name in RESOURCES}
        totals["gpu"] = sum(1000 * node.gpus for node in self.case.nodes)
        tasks = self.running_in(queue)
        return max(usage(tasks, name) / total for name, total in totals.items() if total)

    def queue(self, task):
        return self.case.queues.get(task.queue, Queue())

    def running_in(self, queue, leaving=()):
        return [a.task for a in self.sim.running if a.task.queue == queue and a not in leaving]

    def has_quota(self, task, *others):
        limits = self.queue(task).max
        return not limits or within([*self.running_in(task.queue), task, *others], limits)

    def plan(self, progress, hosts):
        """The attempt that the policy would make now, or None. The hosts are left as they were."""
        task, now, case = progress.task, self.sim.env.now, self.case
        question = Question(task, progress.estimate(case.checkpoints), hosts, now, case)
        workers = []
        while len(workers) < task.workers and (choice := choose(question)):
            hosts[choice[0]].take(task, choice[1])
            workers.append(choice)
        for row, devices in workers:
            hosts[row].release(task, devices)
        if len(workers) < task.workers:
            return None
        setup = case.decision_delay + task.transmit
        setup += max(question.fetch_time(hosts[row]) for row, _ in workers)
        if progress.attempts and case.checkpoints:
            setup += case.checkpoints.restart
        factor = max(slowdown_factor(task, devices, case) for _, devices in workers)
        end = now + setup + stretch(question.estimate, factor)
        return Attempt(progress, workers, now, setup, factor, end, self.within_min(task))

    def start_or_preempt(self, progress):
        attempt = self.plan(progress, self.sim.hosts)
        if attempt is None and (victims := self.victims(progress.task)):
            attempt = self.plan(progress, copy_without(self.sim.hosts, victims))
            for victim in victims if attempt else ():
                self.sim.evict(victim)
        if attempt:
            self.sim.start(attempt)
        return attempt is not None

    def fits_without(self, task, leaving):
        return fits(task, copy_without(self.sim.hosts, leaving))

    def victims(self, task):
        if self.case.preemption == "none" or fits(task, self.sim.hosts):
            return []
        taken = []
        for attempt in sorted(
            self.sim.running, key=lambda a: (a.task.priority, -a.start, -a.progress.number)
        ):
            if self.may_evict(task, attempt, taken):
                taken.append(attempt)
                if self.fits_without(task, taken):
                    break
        else:
            return []
        for attempt in taken[::-1]:
            if self.fits_without(task, [other for other in taken if other is not attempt]):
                self.sim.seen.add("victim spared")
                taken.remove(attempt)
        return taken

    def may_evict(self, task, attempt, taken):
        victim = attempt.task
        if self.case.preemption == "priority":
            return victim.priority < task.priority
        if victim.queue == task.queue or not self.within_min(task):
            return False
        minimum = self.queue(victim).min
        if minimum and within(self.running_in(victim.queue, taken), minimum):
            return False
        if attempt.guaranteed:
            self.sim.seen.add("guaranteed")
        return not attempt.guaranteed

    def within_min(self, task):
        minimum = self.queue(task).min
        return bool(minimum) and within([*self.running_in(task.queue), task], minimum)

    def backfill(self, progress, first):
        """EASY: start a later task if that cannot delay the first."""
        attempt = self.plan(progress, self.sim.hosts)
        if attempt is None:
            return False
        if first.queue == attempt.task.queue and not self.has_quota(first, attempt.task):
            self.sim.seen.add("backfill refused for quota")
            return False
        reserved_at = self.reservation(first)
        if reserved_at is None:
            self.sim.seen.add("no reservation")
        elif attempt.estimated_end <= reserved_at:
            self.sim.seen.add("backfill that ends in time")
        else:
            then = copy_without(self.sim.hosts, self.ended_by(reserved_at))
            for row, devices in attempt.workers:
                then[row].take(attempt.task, devices)
            if not fits(first, then):
                self.sim.seen.add("backfill refused")
                return False
            self.sim.seen.add("backfill beside the first")
        self.sim.start(attempt)
        return True

    def reservation(self, first):
        now = self.sim.env.now
        for time in sorted({now, *(max(now, a.estimated_end) for a in self.sim.running)}):
            if self.fits_without(first, self.ended_by(time)):
                return time
        return None

    def ended_by(self, time):
        return [attempt for attempt in self.sim.running if attempt.estimated_end <= time]
