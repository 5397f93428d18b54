"""When the job in hand would fit, if running jobs ended at their time limits."""

from schedlab_core.compiled import inline_kernel, kernel, small_kernel
from schedlab_core.records import NONE
from schedlab_core.scheduling.slurm.line import item_at
from schedlab_core.scheduling.slurm.node_sets import has, put
from schedlab_core.scheduling.slurm.offers import add_offer, choose, gather, has_room, may_suffice
from schedlab_core.scheduling.slurm.preemption import is_only_suspended, is_prey
from schedlab_core.scheduling.slurm.rooms import take_off
from schedlab_core.scheduling.slurm.state import State, request_of, rows_of
from schedlab_core.units import MICROS, NEVER

_FIRST_BATCH = 30 * MICROS


@kernel
def begin_forecast(state: State, hunter: int) -> None:
    """Keep the forecast from the last job, unless that had other prey or something has started."""
    forecast, now = state.forecast, state.view.now
    forecast.ready_at = NONE
    is_current = forecast.made_at == now and forecast.changes == state.rooms.changes
    if is_current and forecast.hunter == hunter:
        return
    forecast.made_at, forecast.changes, forecast.hunter = now, state.rooms.changes, hunter
    forecast.count = forecast.jobs = 0
    forecast.supposed.round += 1
    for at in range(state.running.length if hunter else 0):
        if is_prey(state, hunter, item_at(state.running, at)):
            _add_job(state, item_at(state.running, at), now)


@small_kernel
def _add_job(state: State, number: int, time: int) -> None:
    forecast, request, workers = (
        state.forecast,
        request_of(state, number),
        state.workers[rows_of(state, number)],
    )
    keeps = time == state.view.now and is_only_suspended(state, number)
    for at in range(len(workers)):
        room, row = (
            take_off(forecast.supposed, request, workers[at], keeps),
            forecast.rows[forecast.count],
        )
        row["time"], row["node"], row["workers"] = time, workers[at]["node"], room["workers"]
        row["cpu"], row["memory"], row["disk"] = room["cpu"], room["memory"], room["disk"]
        row["devices"], row["widest"] = room["devices"], room["widest"]
        forecast.count += 1


@small_kernel
def _extend(state: State) -> bool:
    """Add the next job to end, if there is one. One past its limit is about to."""
    forecast = state.forecast
    while forecast.jobs < state.running.length:
        number = item_at(state.running, forecast.jobs)
        forecast.jobs += 1
        if not (forecast.hunter and is_prey(state, forecast.hunter, number)):
            _add_job(state, number, max(state.jobs.rows[number]["end"], state.view.now + MICROS))
            return True
    return False


@inline_kernel
def _time_of(state: State, at: int) -> int:
    if at < state.forecast.count or _extend(state):
        return int(state.forecast.rows[at]["time"])
    return NEVER


@kernel
def earliest_fit(state: State, latest: int) -> int:
    """Choose among the `usable` nodes, and return when they have room; NEVER if after `latest`.

    As in Slurm, the fit is tested only when the next job to end, on any node, is past a bound,
    which then doubles. Its prey goes before all that, so the result is now also if it must preempt.
    """
    offers, rows, now = state.offers, state.forecast.rows, state.view.now
    gather(offers, state.usable, False, False)
    if choose(offers):
        return now
    at, first, length, untested = 0, NONE, _FIRST_BATCH, NONE
    time = _time_of(state, at)
    while time <= latest:
        end, is_released = time, False
        while time == end:
            node = rows[at]["node"]
            if has(state.usable, node):
                is_released = True
                if has_room(offers, node, rows[at]):
                    add_offer(offers, node, rows[at], False)
            at += 1
            time = _time_of(state, at)
        if not is_released:
            continue
        if end > now and first == NONE:
            first = end + -(end + state.plans.phase) % _FIRST_BATCH
        if end > now and time <= first + length:
            untested = end
        elif choose(offers):
            return end
        else:
            untested = NONE
            while end > now and first + length < time < NEVER:
                length *= 2
    if untested == NONE or not may_suffice(offers):
        return NEVER
    while time < NEVER and not has(state.usable, rows[at]["node"]):
        at += 1
        time = _time_of(state, at)
    return untested if time == NEVER and choose(offers) else NEVER


@kernel
def find_ready(state: State, time: int) -> None:
    """Add to `forecast.ready` all the nodes that could have room by then."""
    forecast, offers = state.forecast, state.offers
    if forecast.ready_at == NONE:
        forecast.ready_at = 0
        gather(offers, state.rooms.up, False, False)
        for word in range(len(forecast.ready)):
            forecast.ready[word] = offers.offering[word]
    at = forecast.ready_at
    while _time_of(state, at) <= time:
        if has_room(offers, forecast.rows[at]["node"], forecast.rows[at]):
            put(forecast.ready, forecast.rows[at]["node"], True)
        at += 1
    forecast.ready_at = at
