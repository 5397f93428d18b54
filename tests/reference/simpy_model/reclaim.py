"""`preemption: reclaim`: which tasks have a claim on their queue's minimum, and whom they evict."""

from .cluster import copy_without, enough_free


class Reclaim:
    def __init__(self, simulation, quotas):
        self.sim = simulation
        self.quotas = quotas

    def has_claim(self, task, first=None, holder=None):
        """`first` could not start, and `holder` is over this queue's maximum. Both are ahead."""
        quotas, hosts = self.quotas, self.sim.hosts
        if self.sim.case.preemption != "reclaim" or not quotas.within_max(task):
            return False
        borrowed = quotas.beyond_min(task, joining=True)
        if not quotas.named(task) - borrowed:
            return False
        if borrowed and not enough_free(task, hosts, borrowed):
            self.sim.seen.add("no claim: it borrows what is short")
            return False
        contested = {n for n in quotas.named(task) if first and not enough_free(first, hosts, [n])}
        if (holder and borrowed & quotas.over_max(holder)) or (contested and contested <= borrowed):
            self.sim.seen.add("no claim: it borrows what an earlier task waits for")
            return False
        others_borrow = any(
            s.task.queue != task.queue and not s.guaranteed for s in self.sim.running
        )
        if first and first.queue == task.queue and not others_borrow:
            self.sim.seen.add("no claim: the queue keeps its own order")
            return False
        return True

    def borrowers(self, task, running):
        """Enough of the running segments for the task to fit, or none."""
        candidates = [segment for segment in running if self.is_exposed(segment, task)]
        taken = []
        for _ in self.take(task, candidates, taken):
            if self.room(task, taken) >= task.workers:
                return taken
        taken = []
        for row in range(len(self.sim.hosts)):
            here = [s for s in candidates if any(r == row for r, _ in s.workers)]
            useful = list(taken)
            for _ in self.take(task, here, taken, row):
                if self.room(task, taken) >= task.workers:
                    self.sim.seen.add("victims found node by node")
                    return taken
                if self.room(task, taken) > self.room(task, useful):
                    useful = list(taken)
            taken = useful
        return self.with_holders_of_the_unnamed(task, running, candidates)

    def with_holders_of_the_unnamed(self, task, running, candidates):
        """Last come tasks whose minimum names nothing that is short, where the claim's does."""
        if not self.quotas.within_min(task):
            return []
        taken = []
        for _ in self.take(task, candidates, taken):
            pass
        for segment in running:
            if segment in taken or segment.task.queue == task.queue:
                continue
            if segment.guaranteed and segment.evicted_others:  # or reclaiming might never end
                continue
            hosts = copy_without(self.sim.hosts, taken)
            its = self.quotas.named(segment.task)
            ours = self.quotas.named(task) - set(self.quotas.queue(segment.task).min)
            shorts = [hosts[row].short_for(task) for row, _ in segment.workers]
            if any(short & ours and not short & its for short in shorts):
                taken.append(segment)
                if self.room(task, taken) >= task.workers:
                    self.sim.seen.add("a victim's minimum names nothing that is short")
                    return taken
        return []

    def is_exposed(self, segment, task):
        if segment.task.queue == task.queue:
            return False
        if segment.guaranteed:
            self.sim.seen.add("guaranteed")
            return False
        if segment.evicted_others and not self.quotas.within_min(task):
            self.sim.seen.add("safe from a claim that borrows")
            return False
        return True

    def take(self, task, candidates, taken, row=None):
        """Add victims to `taken`, yielding after each: first those that lose nothing guaranteed."""
        for last_resort in (False, True):
            for segment in (segment for segment in candidates if segment not in taken):
                borrowed = self.quotas.beyond_min(segment.task, leaving=taken)
                if bool(self.quotas.named(segment.task) - borrowed) != last_resort:
                    if borrowed and not last_resort:
                        self.sim.seen.add("put off: it holds something guaranteed")
                    continue
                if last_resort:
                    rows = [r for r, _ in segment.workers if row in (None, r)]
                    if not any(borrowed & self.contested(task, segment, r, taken) for r in rows):
                        self.sim.seen.add("kept: it borrows nothing contested")
                        continue
                    self.sim.seen.add("taken as a last resort")
                taken.append(segment)
                yield

    def contested(self, task, segment, row, taken):
        """What is short on the node; or what the claim is for, if the victim's queue names none."""
        short = copy_without(self.sim.hosts, taken)[row].short_for(task)
        if short and not short & self.quotas.named(segment.task):
            return self.quotas.named(task) - self.quotas.beyond_min(task, joining=True)
        return short

    def room(self, task, taken):
        """For workers, counting only as much of what the task borrows as is free already."""
        borrowed, hosts = self.quotas.beyond_min(task, joining=True), self.sim.hosts
        return sum(
            min(after.room(task), now.room(task, borrowed))
            for now, after in zip(hosts, copy_without(hosts, taken), strict=True)
        )
