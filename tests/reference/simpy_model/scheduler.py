"""One scheduling pass: order, queue limits, backfill and preemption."""

from .cluster import RESOURCES, copy_without, fits
from .policies import Question, choose
from .quotas import Quotas, usage
from .reclaim import Reclaim
from .records import Attempt
from .timing import slowdown_factor, stretch


class Scheduler:
    def __init__(self, simulation):
        self.sim = simulation
        self.case = simulation.case
        self.quotas = Quotas(simulation)
        self.reclaim = Reclaim(simulation, self.quotas)

    def make_pass(self):
        while self.start_one():
            pass
        if self.case.when_full == "reject":
            for progress in self.sim.waiting:
                progress.state = "rejected"
            self.sim.waiting.clear()

    def start_one(self):
        """Start the first waiting task that may start, if there is one."""
        backfill = self.case.backfill
        first = None  # the first task that could not start
        held_by = {}  # for a queue, its first task that is over its maximum
        closed = set()  # queues with a claim that failed, under `backfill: none`
        for progress in sorted(self.sim.waiting, key=self.rank):
            task = progress.task
            holder = held_by.get(task.queue)
            claims = task.queue not in closed and self.reclaim.has_claim(task, first, holder)
            if not (first or holder):
                if self.start_or_preempt(progress):
                    return True
            elif claims:
                if self.start_or_preempt(progress):
                    how = "evicted" if progress.attempts[-1].evicted_others else "fitted"
                    self.sim.seen.add(f"claim {how} behind a {'maximum' if holder else 'head'}")
                    return True
            elif task.queue in closed:
                self.sim.seen.add("behind a failed claim")
            if claims and backfill == "none":
                closed.add(task.queue)

            if holder or (first and backfill == "none"):
                self.sim.seen.add("held back")
            elif not self.quotas.within_max(task):
                self.sim.seen.add("over its maximum")
                if backfill != "greedy":
                    held_by[task.queue] = task
            elif first:
                if self.backfill(progress, first):
                    return True
            elif backfill != "greedy":
                first = task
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
                weight = self.quotas.queue(progress.task).weight
                key = self.dominant_share(progress.task.queue) / weight
        return key, progress.number

    def dominant_share(self, queue):
        totals = {name: sum(host.capacity(name) for host in self.sim.hosts) for name in RESOURCES}
        totals["gpu"] = sum(1000 * node.gpus for node in self.case.nodes)
        tasks = self.quotas.running_in(queue)
        return max(usage(tasks, name) / total for name, total in totals.items() if total)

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
        return Attempt(progress, workers, now, setup, factor, end, self.quotas.within_min(task))

    def start_or_preempt(self, progress):
        task, hosts = progress.task, self.sim.hosts
        attempt = self.plan(progress, hosts) if self.quotas.within_max(task) else None
        if attempt is None and (victims := self.victims(task)):
            attempt = self.plan(progress, copy_without(hosts, victims))
            if attempt:
                self.note_eviction(task, victims)
                attempt.evicted_others = True
                for victim in victims:
                    self.sim.evict(victim)
        if attempt:
            self.sim.start(attempt)
        return attempt is not None

    def fits_without(self, task, leaving):
        return fits(task, copy_without(self.sim.hosts, leaving))

    def could_start_without(self, task, leaving):
        return self.quotas.within_max(task, leaving=leaving) and self.fits_without(task, leaving)

    def victims(self, task):
        if self.case.preemption == "none" or self.could_start_without(task, []):
            return []
        running = sorted(
            self.sim.running, key=lambda a: (a.task.priority, -a.start, -a.progress.number)
        )
        if self.case.preemption == "reclaim":
            taken = self.reclaim.borrowers(task, running)
            taken = self.spare(taken, lambda rest: self.reclaim.room(task, rest) >= task.workers)
        else:
            taken = self.lower_priorities(task, running)
        return self.spare(taken, lambda rest: self.could_start_without(task, rest))

    def spare(self, taken, suffice):
        for attempt in taken[::-1]:
            if suffice(rest := [other for other in taken if other is not attempt]):
                self.sim.seen.add("victim spared")
                taken = rest
        return taken

    def lower_priorities(self, task, running):
        taken = []
        for attempt in running:
            if attempt.task.priority < task.priority:
                taken.append(attempt)
                if self.could_start_without(task, taken):
                    return taken
        return []

    def note_eviction(self, task, victims):
        quotas, over_max = self.quotas, not self.quotas.within_max(task)
        rules = {"evicted for its maximum": over_max}
        rules["evicted for its maximum and room"] = over_max and not fits(task, self.sim.hosts)
        if self.case.preemption == "reclaim":
            rules["claim that also borrows"] = quotas.beyond_min(task, joining=True)
            rules["victim that holds nothing named"] = any(
                quotas.queue(a.task).min and not quotas.named(a.task) for a in victims
            )
        self.sim.seen.update(rule for rule, applies in rules.items() if applies)

    def backfill(self, progress, first):
        """EASY: start a later task if that cannot delay the first."""
        attempt = self.plan(progress, self.sim.hosts)
        if attempt is None:
            return False
        if first.queue == attempt.task.queue and not self.quotas.within_max(first, attempt.task):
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
