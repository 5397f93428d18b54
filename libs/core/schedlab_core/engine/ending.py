"""When a trial is over, although timers or faults could go on for ever."""

import numpy as np

from schedlab_core.engine.outages import Outages
from schedlab_core.engine.segments import has_advanced
from schedlab_core.engine.state import RUNNING, WAITING, EngineState
from schedlab_core.errors import StalledError
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.fit import FITS
from schedlab_core.model.uneven import are_uneven
from schedlab_core.model.verdicts import reasons_against
from schedlab_core.protocol.decisions import MAX_IDLE_WAKES
from schedlab_core.protocol.opening import Opening
from schedlab_core.protocol.reasons import NO_RATE
from schedlab_core.records import NONE, Ints
from schedlab_core.units import MICROS, NEVER

MAX_IDLE_CHANGES = 10_000
"""A gang that needs more nodes than are ever up at once would wait for repairs for ever."""


class Ending:
    """Judges between windows, from the state alone, so the size of windows has no say."""

    def __init__(
        self, state: EngineState, opening: Opening, outages: Outages | None, who: str
    ) -> None:
        self._state, self._opening, self._outages, self._who = state, opening, outages, who
        self.timer_source = ""  # where the user's code last set a timer
        self._idle_changes = 0
        self._last_outage = 0  # the last that the trial would have met with no timer set
        self._last_fault = NONE  # or repair, with or without a timer
        self._needs_timer = False
        self._timer_helps = (NONE, NONE), False  # when it was last worked out, and the answer
        self._excused = NONE, 0  # in the stall after which advance, and until when
        self._counted_from = 0

    @property
    def time(self) -> int:
        """The last real event. A wake-up that changed no task is none."""
        return max(self._state.last_change, self._state.last_submit, self._last_outage)

    def note_task_events(self) -> None:
        self._idle_changes = 0

    def note_outage(self, now: int) -> None:
        self._last_fault = now
        if not self._needs_timer:
            self._last_outage = now

    def is_over(self) -> bool:
        """Say whether the trial ends here, once no instant is left before `state.stop`."""
        state, self._needs_timer = self._state, False
        if state.next_time < NEVER or state.last_submit >= state.stop:
            return False
        self._idle_changes += 1
        self._needs_timer = not self._repairs_could_help()
        if not self.timer_could_help():
            return self._needs_timer or self._idle_changes > MAX_IDLE_CHANGES
        if self._outages and self._fit(repaired=False).any():
            self._idle_changes = 0
        return self._idle_changes > MAX_IDLE_CHANGES

    def timer_could_help(self) -> bool:
        """Say whether a timer could start a waiting task, when nothing is due to finish or arrive.

        Swapping tasks that never end for others that never end is no help, unless time is limited.
        """
        state, agenda = self._state, self._state.agenda
        if not state.waiting or min(agenda.timer, agenda.tick) >= NEVER:
            return False
        # Every task that waits fits the idle cluster.
        if not agenda.count or (
            state.may_preempt and (state.waiting_finite or state.has_time_limit)
        ):
            return True
        asked = state.last_change, len(self._outages.records) if self._outages else 0
        if asked != self._timer_helps[0]:
            self._timer_helps = asked, bool(self._fit(repaired=True).any())
        return self._timer_helps[1]

    def is_given_up(self) -> bool:
        """Judge a full count of idle wake-ups: start it again, end the trial, or fail it."""
        state = self._state
        tasks = state.tasks
        counts = (tasks["finish"] < NEVER) | bool(state.has_time_limit)
        working = tasks[(tasks["state"] == RUNNING) & counts]
        undisturbed = len(working) and not state.cut_short
        if undisturbed or any(has_advanced(state, task) for task in working):
            state.last_advance = state.now
        elif not self._awaits_repair():
            if self._has_settled() and FITS not in reasons_against(state.cluster, self._waiting()):
                return True  # tasks that never end hold the room, and the scheduler leaves them
            raise StalledError(self._stall_message())
        state.idle_wakes = state.cut_short = 0
        self._counted_from = state.now
        return False

    def _has_settled(self) -> bool:
        """Say whether the later half of this count was calm, but for faults of endless tasks."""
        state, tasks = self._state, self._state.tasks
        halfway = (max(self._counted_from, state.last_advance, state.last_submit) + state.now) / 2
        if not state.cut_short or state.last_change < halfway:
            return True
        finite = tasks[(tasks["duration"] < NEVER) & (tasks["attempts"] > 0)]
        has_run = (finite["state"] == RUNNING) | (
            state.placements["end"][finite["placement"]] > halfway
        )
        return self._last_fault >= halfway and not has_run.any()

    def _stall_message(self) -> str:
        mend = "start or reject the tasks that wait, or set no timer"
        if self._state.cut_short:
            mend = "let a task run for longer than its start-up, which includes model.resume_s"
        return (
            f"{self._who} woke {MAX_IDLE_WAKES:,} times in a row, up to "
            f"{self._state.now / MICROS} s, with no work done and nothing else to come; "
            f"it must {mend}" + (f" ({self.timer_source})" if self.timer_source else "")
        )

    def _awaits_repair(self) -> bool:
        """Say whether a waiting task lacked a part under repair during this count of wake-ups.

        While another task fits, only the repairs known at a stall's first count are an excuse:
        there may always be later ones.
        """
        if self._outages and self._outages.under_repair:
            now, later = self._fit(repaired=False), self._fit(repaired=True)
            first_count = self._excused[0] != self._state.last_advance
            stuck = not now.any() and not self._state.cut_short
            if (later & ~now).any() and (first_count or stuck):
                self._excused = self._state.last_advance, self._outages.last_repair
        return self._counted_from < self._excused[1]

    def _repairs_could_help(self) -> bool:
        return bool(self._outages and self._outages.under_repair and self._fit(repaired=True).any())

    def _waiting(self) -> Ints:
        tasks = self._state.tasks
        requests: Ints = tasks["request"][tasks["state"] == WAITING]
        return requests

    def _fit(self, *, repaired: bool) -> np.ndarray:
        """Say of each waiting task whether it fits beside those that run, or would if smaller."""
        actual, cluster = self._state.cluster, Cluster(self._opening)
        cluster.nodes[:] = actual.nodes
        cluster.shares[:] = actual.shares
        cluster.usage[:] = actual.usage
        if repaired and self._outages:
            self._outages.repair_all(cluster)
        waiting = self._waiting()
        fit: np.ndarray = reasons_against(cluster, waiting) == FITS
        if self._state.may_resize:
            cluster.requests = requests = cluster.requests.copy()
            asked, least = requests["workers"].copy(), requests["min_workers"]
            sizes = np.where((least > 0) & ~are_uneven(requests), least, asked)
            rows = np.flatnonzero(~fit)
            # Under a speed table, that is the least size which has a rate.
            while len(rows := rows[(sizes < asked)[waiting[rows]]]):
                requests["workers"] = sizes
                reasons = reasons_against(cluster, waiting[rows])
                fit[rows], rows, sizes = reasons == FITS, rows[reasons == NO_RATE], sizes + 1
        return fit
