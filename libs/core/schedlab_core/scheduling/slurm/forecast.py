"""When the job in hand would fit, if running jobs ended at their time limits."""

from schedlab_core.compiled import inline_kernel, kernel, small_kernel
from schedlab_core.compiled.bits import bit_count
from schedlab_core.records import NONE, Record
from schedlab_core.scheduling.slurm.line import item_at
from schedlab_core.scheduling.slurm.node_sets import BITS
from schedlab_core.scheduling.slurm.offers import (
    add_offer,
    choose,
    gather,
    has_room,
    likely_nodes,
    may_suffice,
)
from schedlab_core.scheduling.slurm.preemption import is_only_suspended, is_prey
from schedlab_core.scheduling.slurm.rooms import take_off
from schedlab_core.scheduling.slurm.state import State, request_of, rows_of
from schedlab_core.units import MICROS, MILLI, NEVER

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
        row["word"], row["bit"] = row["node"] // BITS, 1 << row["node"] % BITS
        row["gpus"] = bit_count(room["devices"])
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


@small_kernel
def _rows_until(state: State, time: int) -> int:
    """Return how many rows there are up to that time."""
    forecast, low = state.forecast, 0
    while not forecast.count or forecast.rows[forecast.count - 1]["time"] <= time:
        if not _extend(state):
            return forecast.count
    high = forecast.count
    while low < high:
        middle = (low + high) >> 1
        is_due = forecast.rows[middle]["time"] <= time
        low, high = middle + 1 if is_due else low, high if is_due else middle
    return low


@inline_kernel
def _is_usable(state: State, row: Record) -> bool:
    return bool(state.usable[row["word"]] & row["bit"])


@small_kernel
def _next_usable(state: State, at: int, latest: int) -> int:
    """Return the time of the first row from there on whose node is usable, or NEVER."""
    while _time_of(state, at) <= latest:
        if _is_usable(state, state.forecast.rows[at]):
            return int(state.forecast.rows[at]["time"])
        at += 1
    return NEVER


@small_kernel
def _last_usable(state: State, first: int, stop: int) -> int:
    """Return the time of the last such row among these, or NONE."""
    for at in range(stop - 1, first - 1, -1):
        if _is_usable(state, state.forecast.rows[at]):
            return int(state.forecast.rows[at]["time"])
    return NONE


@small_kernel
def _fits_after(state: State, first: int, stop: int) -> bool:
    offers, cpu, gpus = (
        state.offers,
        state.offers.cpu,
        state.offers.gpus * state.offers.share // MILLI,
    )
    for at in range(first, stop):
        row = state.forecast.rows[at]
        # Most of a pass is spent here, so one branch that is seldom taken comes first.
        is_likely = (row["cpu"] >= cpu) & (row["gpus"] >= gpus) & _is_usable(state, row)
        if is_likely and has_room(offers, row["node"], row):
            add_offer(offers, row["node"], row, False)
    return may_suffice(offers) and choose(offers)


@kernel
def earliest_fit(state: State, latest: int) -> int:
    """Choose among the `usable` nodes, and return when they have room; NEVER if after `latest`.

    As in Slurm, the fit is tested after a job on those nodes ends only if the next job to end, on
    any node, is past a bound, which then doubles. Its prey goes before all that, so the result is
    now also if it has to preempt.
    """
    now = state.view.now
    gather(state.offers, state.usable, False, False)
    at = _rows_until(state, now) if state.forecast.hunter else 0
    if _fits_after(state, 0, at):
        return now
    first, length = _next_usable(state, at, latest), _FIRST_BATCH
    if first == NEVER:
        return NEVER
    first += -(first + state.plans.phase) % _FIRST_BATCH
    while _time_of(state, at) <= latest:
        while first + length < _time_of(state, at):
            length *= 2
        stop = _rows_until(state, min(first + length, latest))
        end = _last_usable(state, at, stop)
        is_last = end != NONE and end == state.forecast.rows[stop - 1]["time"]
        if not is_last or _time_of(state, stop) <= first + length:
            following = _next_usable(state, stop, latest)
            if following == NEVER:  # the last job of all on those nodes is tested in any case
                fits = end != NONE and _fits_after(state, at, stop)
                return end if fits and _next_usable(state, stop, NEVER - 1) == NEVER else NEVER
            end, stop = following, _rows_until(state, following)
        if _fits_after(state, at, stop):
            return end
        at = stop
    return NEVER


@kernel
def find_ready(state: State, time: int) -> None:
    """Add to `forecast.ready` at least all the nodes that could have room by then."""
    forecast, offers = state.forecast, state.offers
    if forecast.ready_at == NONE:
        forecast.ready_at = 0
        for word in range(len(forecast.ready)):
            forecast.ready[word] = likely_nodes(offers, word)
    stop, gpus = _rows_until(state, time), offers.gpus * offers.share // MILLI
    cpu, memory = offers.cpu, offers.memory + offers.node_memory
    for at in range(forecast.ready_at, stop):
        row = forecast.rows[at]
        if (row["cpu"] >= cpu) & (row["gpus"] >= gpus) & (row["memory"] >= memory):
            forecast.ready[row["word"]] |= row["bit"]
    forecast.ready_at = max(forecast.ready_at, stop)
