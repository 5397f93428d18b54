"""Whom a job that does not fit preempts."""

from schedlab_core.compiled import inline_kernel, kernel, small_kernel
from schedlab_core.records import NONE, Ints
from schedlab_core.scheduling.slurm.demands import CHOSEN, limit_reached
from schedlab_core.scheduling.slurm.holds import set_alarm
from schedlab_core.scheduling.slurm.jobs import GRACE_OVER, NO_ALARM
from schedlab_core.scheduling.slurm.line import item_at, sort
from schedlab_core.scheduling.slurm.node_sets import has
from schedlab_core.scheduling.slurm.offers import add_offer, choose, gather, has_room
from schedlab_core.scheduling.slurm.placing import mark_taken
from schedlab_core.scheduling.slurm.priority import put_ahead
from schedlab_core.scheduling.slurm.rooms import take_off
from schedlab_core.scheduling.slurm.runs import preempt_job
from schedlab_core.scheduling.slurm.state import State, job_of, request_of, rows_of, terms_of
from schedlab_core.scheduling.slurm.terms import OFF, SUSPEND_MODE

_MOST_WORKERS = float(1 << 24)


@inline_kernel
def hunter_of(state: State, bid: int) -> int:
    """Return its row of `preempts`, which is 0 if it may preempt nobody."""
    hunter: int = state.hunters[terms_of(state, bid)["caste"]]
    return hunter


@inline_kernel
def is_prey(state: State, hunter: int, number: int) -> bool:
    job = state.jobs.rows[number]
    terms = terms_of(state, job["bid"])
    return bool(
        state.preempts[hunter, terms["caste"]]
        and terms["preempt_mode"] != OFF
        and job["components"] == 1
        and job["start"] + terms["exempt"] <= state.view.now
    )


@inline_kernel
def is_only_suspended(state: State, number: int) -> bool:
    return bool(terms_of(state, state.jobs.rows[number]["bid"])["preempt_mode"] == SUSPEND_MODE)


@kernel
def make_room(state: State, bid: int, queued_bid: int) -> bool:
    """Preempt for the job in hand, among the `usable` nodes, and set `taken` to its choice.

    Return whether it fits at once, as it does if its victims were only suspended. Else it has to
    win their room in a later pass. `queued_bid` is the same, or that of its first component.
    """
    job, now, rules = job_of(state, bid), state.view.now, state.rules
    count = _list_prey(state, hunter_of(state, bid))
    removed = _remove_until_it_fits(state, count)
    for _ in range(rules.reorder_count + 1 if removed > 1 else 0):
        _reorder(state, count, removed)
        removed = _remove_until_it_fits(state, count)
    if not removed or limit_reached(state, bid, CHOSEN) != NONE:
        return False
    state.time_matters = 1
    if now < job["preempted_at"] + rules.preempt_pause:
        return False
    at_once = True
    for at in range(removed):
        number = state.victims[at]
        if _workers_on(state, number, state.taken):
            victim, suspends = state.jobs.rows[number], is_only_suspended(state, number)
            over = now + terms_of(state, victim["bid"])["grace"]
            at_once &= suspends
            if not suspends:
                put_ahead(state, queued_bid, terms_of(state, victim["bid"])["precedence"])
            if over == now or suspends:
                preempt_job(state, number)
            elif victim["alarm"] == NO_ALARM or over < victim["alarm_time"]:
                set_alarm(state, number, GRACE_OVER, over)
    job["preempted_at"] = job_of(state, queued_bid)["preempted_at"] = now
    return at_once and gather(state.offers, state.usable, False, False) and choose(state.offers)


@small_kernel
def _workers_on(state: State, number: int, nodes: Ints) -> int:
    workers, count = state.workers[rows_of(state, number)], 0
    for row in range(len(workers)):
        count += has(nodes, workers[row]["node"]) * workers[row]["count"]
    return count


@kernel
def _list_prey(state: State, hunter: int) -> int:
    """The lowest QOS priority or tier first, and then the smallest; or the youngest first."""
    count = 0
    for at in range(state.running.length):
        number = item_at(state.running, at)
        if is_prey(state, hunter, number) and _workers_on(state, number, state.usable):
            job = state.jobs.rows[number]
            order = terms_of(state, job["bid"])["victim_order"] * _MOST_WORKERS
            key = -order - state.view.tasks.rows[number]["workers"]
            state.victim_keys[number] = float(job["start"]) if state.rules.youngest_first else key
            state.victims[count] = number
            count += 1
    sort(state.victim_keys, state.victims, state.spare, 0, count)
    return count


@kernel
def _remove_until_it_fits(state: State, count: int) -> int:
    """Return how many of the victims that takes, or 0 if all would not do."""
    offers, supposed = state.offers, state.without_victims
    if not count:
        return 0
    gather(offers, state.usable, False, False)
    supposed.round += 1
    for at in range(count):
        number = state.victims[at]
        request, workers = request_of(state, number), state.workers[rows_of(state, number)]
        for row in range(len(workers)):
            node = workers[row]["node"]
            room = take_off(supposed, request, workers[row], is_only_suspended(state, number))
            if has(state.usable, node) and has_room(offers, node, room):
                add_offer(offers, node, room, False)
        if choose(offers):
            mark_taken(state)
            return at + 1
    return 0


@kernel
def _reorder(state: State, count: int, removed: int) -> None:
    """Put the last one removed first, and then those that hold most of the chosen nodes."""
    for at in range(count):
        number, score = state.victims[at], 0.0
        if at == removed - 1:
            score = _MOST_WORKERS
        elif at < removed and not state.rules.strict_order:
            score = float(_workers_on(state, number, state.taken))
        state.victim_keys[number] = score * count - at
    sort(state.victim_keys, state.victims, state.spare, 0, count)
