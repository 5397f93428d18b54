"""One scheduling pass: order, queue limits, backfill and preemption."""

from contextlib import contextmanager
from fractions import Fraction

from .cluster import RESOURCES, Host, accepts_model, copy_without, devices_asked, fits
from .exchangeable import Controls
from .policies import Question, choose
from .quotas import Quotas, usage
from .reclaim import Reclaim
from .records import Segment
from .timing import pull_time, slowdown_factor, stretch


class Scheduler:
    def __init__(self, simulation):
        self.sim = simulation
        self.case = simulation.case
        self.quotas = Quotas(simulation)
        self.reclaim = Reclaim(simulation, self.quotas)
        self.first = None  # whom EASY's reservation is for

    def make_pass(self):
        if self.sim.decide:
            self.sim.decide(Controls(self.sim))
        else:
            while self.start_one():
                pass
        if self.case.when_full == "reject":
            for progress in [p for p in self.sim.waiting if not p.attempt]:  # not the suspended
                progress.state = "rejected"
                self.sim.waiting.remove(progress)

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
                    how = "evicted" if progress.segments[-1].evicted_others else "fitted"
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
                first, self.first = task, progress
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
        """The segment that the policy would begin now, or None."""
        now, least_end = self.sim.env.now, 0
        while True:
            with self.closing(hosts, progress, now, least_end, as_they_are=True):
                workers = self.place(progress, progress.task.workers, hosts)
            segment = workers and self.segment_on(progress, workers)
            if not segment or not any(
                self.is_down(row, now, segment.estimated_end) for row, _ in workers
            ):
                return segment
            self.sim.seen.add("a slow worker would keep another into a downtime")
            least_end = segment.estimated_end

    def is_down(self, row, start, end):
        return any(d.row == row and d.start < end and start < d.end for d in self.case.downtime)

    @contextmanager
    def closing(self, hosts, progress, time, least_end=0, as_they_are=False):
        """Close the hosts on which the task, started then, would meet a downtime."""
        task, now = progress.task, self.sim.env.now
        for row in {each.row for each in self.case.downtime}:
            host = hosts[row]
            free = (host if as_they_are else Host(host.node, self.case)).devices_with_room(task)
            held = devices_asked(task)[0]
            if self.case.gpu_shortfall != "forbid":
                held = min(held, len(free)) * accepts_model(task, host.node)
            end = self.segment_on(progress, [(row, range(held))] * task.workers).estimated_end
            end += time - now + pull_time(task, host, time) - pull_time(task, host, now)
            host.closed = self.is_down(row, time, max(end, least_end))
            if host.closed and not self.is_down(row, time, time + 1):
                self.sim.seen.add("drained")
        yield
        for host in hosts:
            host.closed = False

    def question(self, progress, size, hosts):
        estimate = progress.estimate(self.case.checkpoints)
        return Question(progress.at_size(size), estimate, hosts, self.sim.env.now, self.case)

    def place(self, progress, size, hosts):
        """Where the policy would put so many workers, or None. The hosts are left as they were."""
        question, workers = self.question(progress, size, hosts), []
        while len(workers) < size and (choice := choose(question)):
            hosts[choice[0]].take(question.task, choice[1])
            workers.append(choice)
        for row, devices in workers:
            hosts[row].release(question.task, devices)
        return workers if len(workers) == size else None

    def segment_on(self, progress, workers):
        task, now, case, hosts = progress.task, self.sim.env.now, self.case, self.sim.hosts
        question = self.question(progress, len(workers), hosts)
        if progress.attempt:
            last = progress.attempt[-1]
            unpaid = min(last.unpaid, max(last.start + last.setup - last.end, 0))
        else:
            restarts = progress.attempts and case.checkpoints
            unpaid = task.transmit + (case.checkpoints.restart if restarts else 0)
        setup = case.decision_delay + case.resume + unpaid
        setup += max(question.fetch_time(hosts[row]) for row, _ in workers)
        factor = slowdown = max(slowdown_factor(task, devices, case) for _, devices in workers)
        if len(workers) != task.workers or progress.attempt:
            factor = Fraction(slowdown) * task.workers / len(workers)
        end = now + setup + stretch(question.estimate, factor)
        guaranteed = self.quotas.within_min(task)
        return Segment(progress, workers, now, setup, unpaid, slowdown, factor, end, guaranteed)

    def start_or_preempt(self, progress):
        task, hosts = progress.task, self.sim.hosts
        segment = self.plan(progress, hosts) if self.quotas.within_max(task) else None
        if segment is None and (victims := self.victims(progress)):
            segment = self.plan(progress, copy_without(hosts, victims))
            if segment:
                self.note_eviction(task, victims)
                segment.evicted_others = True
                for victim in victims:
                    self.sim.evict(victim)
        if segment:
            self.sim.start(segment)
        return segment is not None

    def fits_without(self, task, leaving):
        return fits(task, copy_without(self.sim.hosts, leaving))

    def could_start_without(self, task, leaving):
        return self.quotas.within_max(task, leaving=leaving) and self.fits_without(task, leaving)

    def victims(self, progress):
        if self.case.preemption == "reclaim" and not self.reclaim.has_claim(progress.task):
            return []
        with self.closing(self.sim.hosts, progress, self.sim.env.now):
            return self.victims_on_open_hosts(progress.task)

    def victims_on_open_hosts(self, task):
        if self.case.preemption == "none" or self.could_start_without(task, []):
            return []
        running = sorted(
            self.sim.running, key=lambda s: (s.task.priority, -s.start, -s.progress.number)
        )
        if self.case.preemption == "reclaim":
            taken = self.reclaim.borrowers(task, running)
            taken = self.spare(taken, lambda rest: self.reclaim.room(task, rest) >= task.workers)
        else:
            taken = self.lower_priorities(task, running)
        return self.spare(taken, lambda rest: self.could_start_without(task, rest))

    def spare(self, taken, suffice):
        for segment in taken[::-1]:
            if suffice(rest := [other for other in taken if other is not segment]):
                self.sim.seen.add("victim spared")
                taken = rest
        return taken

    def lower_priorities(self, task, running):
        taken = []
        for segment in running:
            if segment.task.priority < task.priority:
                taken.append(segment)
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
                quotas.queue(s.task).min and not quotas.named(s.task) for s in victims
            )
        self.sim.seen.update(rule for rule, applies in rules.items() if applies)

    def backfill(self, progress, first):
        """EASY: start a later task if that cannot delay the first."""
        segment = self.plan(progress, self.sim.hosts)
        if segment is None:
            return False
        if first.queue == segment.task.queue and not self.quotas.within_max(first, segment.task):
            self.sim.seen.add("backfill refused for quota")
            return False
        reserved_at = self.reservation(first)
        if reserved_at is None:
            self.sim.seen.add("no reservation")
        elif segment.estimated_end <= reserved_at:
            self.sim.seen.add("backfill that ends in time")
        else:
            then = copy_without(self.sim.hosts, self.ended_by(reserved_at))
            for row, devices in segment.workers:
                then[row].take(segment.task, devices)
            with self.closing(then, self.first, reserved_at):
                harmless = fits(first, then)
            if not harmless:
                self.sim.seen.add("backfill refused")
                return False
            self.sim.seen.add("backfill beside the first")
        self.sim.start(segment)
        return True

    def reservation(self, first):
        now = self.sim.env.now
        reopenings = {each.end for each in self.case.downtime if each.end > now}
        ends = {now, *(max(now, s.estimated_end) for s in self.sim.running)}
        for time in sorted(ends | reopenings):
            with self.closing(self.sim.hosts, self.first, min(time, 2**61)):
                if self.fits_without(first, self.ended_by(time)):
                    if time not in ends:
                        self.sim.seen.add("reserved for the end of a downtime")
                    return time
        return None

    def ended_by(self, time):
        return [segment for segment in self.sim.running if segment.estimated_end <= time]
