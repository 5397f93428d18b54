"""EASY backfilling as a plain compiled loop that only counts cores: a floor for schedlab's time."""

import numpy as np
from numba import njit

from schedlab_core.records import Ints
from schedlab_core.units import NEVER


@njit  # type: ignore[untyped-decorator]
def start_times(submit: Ints, duration: Ints, estimate: Ints, cores: Ints, capacity: int) -> Ints:
    """Jobs come in order of submission, and each fits the idle machine."""
    jobs = len(submit)
    start = np.zeros(jobs, np.int64)
    queue = np.empty(jobs, np.int64)
    running = np.empty(capacity, np.int64)  # in order of estimated end
    submitted = queued = busy = 0
    free = capacity
    while submitted < jobs or busy:
        now = submit[submitted] if submitted < jobs else NEVER
        for job in running[:busy]:
            now = min(now, start[job] + duration[job])
        ran, busy = busy, 0
        for job in running[:ran]:
            if start[job] + duration[job] == now:
                free += cores[job]
            else:
                running[busy] = job
                busy += 1
        while submitted < jobs and submit[submitted] == now:
            queue[queued] = submitted
            queued, submitted = queued + 1, submitted + 1

        waited, queued = queued, 0
        reserved, spare = NEVER, 0  # when the first that waits will fit, and what it leaves then
        for job in queue[:waited]:
            end = now + estimate[job]
            if cores[job] <= free and (end <= reserved or cores[job] <= spare):
                start[job], free = now, free - cores[job]
                spare -= cores[job] * (end > reserved)
                at, busy = busy, busy + 1
                while at and start[running[at - 1]] + estimate[running[at - 1]] > end:
                    running[at] = running[at - 1]
                    at -= 1
                running[at] = job
                continue
            if not queued:
                reserved, spare = now, free - cores[job]
                for other in running[:busy]:
                    if spare >= 0 and start[other] + estimate[other] > reserved:
                        break
                    reserved = max(reserved, start[other] + estimate[other])
                    spare += cores[other]
            queue[queued] = job
            queued += 1
    return start
