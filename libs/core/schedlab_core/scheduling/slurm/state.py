"""All that the scheduler `slurm` keeps from one instant to the next."""

import numpy as np
from numpy.typing import NDArray

from schedlab_core.compiled import Struct, array, inline_kernel, integer, nested, real, small_kernel
from schedlab_core.inputs import random_stream
from schedlab_core.protocol.node_rows import members_of
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, Floats, Ints, Record, Records, record
from schedlab_core.scheduling.parts.tasks import WORKER
from schedlab_core.scheduling.parts.view import View
from schedlab_core.scheduling.slurm.closures import Closures
from schedlab_core.scheduling.slurm.fair_share import Shares
from schedlab_core.scheduling.slurm.jobs import Jobs
from schedlab_core.scheduling.slurm.limits import Limits
from schedlab_core.scheduling.slurm.line import Line
from schedlab_core.scheduling.slurm.node_sets import node_sets, word_count
from schedlab_core.scheduling.slurm.offers import Offers
from schedlab_core.scheduling.slurm.plans import Plans
from schedlab_core.scheduling.slurm.rooms import Rooms, Supposed
from schedlab_core.scheduling.slurm.rules import Rules, Weights
from schedlab_core.scheduling.slurm.terms import TERMS, refusal, tabulate, time_limit
from schedlab_core.scheduling.slurm.tres import Tally
from schedlab_core.settings.slurm import Site
from schedlab_core.units import MICROS, NEVER, to_micros

# Slurm's reasons, to which the trial's limits add theirs.
WORDS = ("PartitionNodeLimit", "BadConstraints", "QueueMaximum")
NODE_LIMIT, BAD_CONSTRAINTS, QUEUE_MAXIMUM = range(3)

PARTITION = record(
    "queued"
    " closed_in blocker"  # the main pass in which that job closed it
    " counted_in count"  # of its jobs that this pass tried or, in backfill, planned
)
RELEASE = record(
    "word bit"  # where its node is in a set
    " gpus cpu memory disk devices widest workers"  # the node's empty GPUs, and its ROOM
    " time node"
)


class Forecast(Struct):
    """The room that each running worker leaves at its time limit, in order, as far as needed."""

    supposed: Supposed = nested(Supposed)
    rows: Records = array(RELEASE)
    count: int = integer()
    jobs: int = integer()  # of the running ones, those that it has gone past
    made_at: int = integer()
    changes: int = integer()  # that the rooms had seen by then
    hunter: int = integer()  # the jobs that it may preempt count as gone at once

    ready: Ints = array()  # the nodes with room for the job in hand, by the row `ready_at`
    ready_at: int = integer()


class Timers(Struct):
    """When each kind of work is next due, or NEVER if it could change nothing."""

    main: int = integer()
    full: int = integer()
    backfill: int = integer()
    calc: int = integer()
    is_batch: int = integer()  # the main pass that is due is one that batch_sched_delay spaces
    last_batch: int = integer()
    last_full: int = integer()
    last_backfill: int = integer()
    last_calc: int = integer()

    def __init__(self, rules: Rules, weights: Weights, limits: Limits, phases: list[int]) -> None:
        calc, full, backfill = phases
        last_calc = -(calc % weights.calc_period)
        changes = weights.age or weights.fair_share or weights.job_size or limits.has_run_minutes
        super().__init__(
            **dict.fromkeys(("main", "full", "backfill"), NEVER),
            calc=last_calc + weights.calc_period if changes else NEVER,
            last_batch=-NEVER,
            last_full=-MICROS - full % rules.sched_interval,
            last_backfill=-MICROS - backfill % rules.bf_interval,
            last_calc=last_calc,
        )


class State(Struct):
    view: View = nested(View)
    workers: Records = array(WORKER)  # the view's
    rules: Rules = nested(Rules)
    weights: Weights = nested(Weights)
    timers: Timers = nested(Timers)
    jobs: Jobs = nested(Jobs)
    terms: Records = array(TERMS)
    refusals: Ints = array(ndim=2)  # [terms]: the reasons for any job, and for one that is too long
    preempts: NDArray[np.bool_] = array(np.bool_, 2)  # [hunter, caste]; hunter 0 preempts nobody
    hunters: Ints = array()  # by caste
    has_exemptions: int = integer()
    partitions: Records = array(PARTITION)
    partition_nodes: Ints = array(ndim=2)
    labelled_nodes: Ints = array(ndim=2)  # by a task's label set
    sole_model: Ints = array()  # by model set, or NONE

    limits: Limits = nested(Limits)
    tally: Tally = nested(Tally)
    shares: Shares = nested(Shares)
    accrued: Floats = array(np.float64)  # by association: by jobs that ended since the last calc
    is_ranked: int = integer()  # whether the fair-share factors are those of the last calc
    # For the classic algorithm alone.
    all_usage: float = real()
    fixed_at: Ints = array()  # by association: the calc after which its factor was last fixed
    present: Line = nested(Line)  # the jobs that have arrived and not ended

    closures: Closures = nested(Closures)
    rooms: Rooms = nested(Rooms)
    offers: Offers = nested(Offers)

    queue: Line = nested(Line)  # bids, best first
    running: Line = nested(Line)  # jobs, by their end
    alarms: Line = nested(Line)
    suspended: Line = nested(Line)
    seen: int = integer()  # the tasks before it have arrived, or never will
    settling: Ints = array()  # those that arrived or were interrupted at this instant

    passes: int = integer()
    last_main: int = integer()
    stuck: int = integer()  # bids that limits are known to hold back, in the round `stuck_in`
    stuck_in: int = integer()
    time_matters: int = integer()  # the pass under way could come out otherwise later on
    open_nodes: Ints = array()  # those of no closed partition
    with_fellows: Ints = array()  # closed to a component, since earlier ones have them
    usable: Ints = array()  # for the job in hand
    taken: Ints = array()  # those that it chose
    witness: Ints = array()  # on which a job further back could start now
    witness_end: int = integer()
    tested: Ints = array(ndim=2)  # [a place in TERMS]: a backfill pass, and its count
    skips: int = integer()  # whether to leave out work that can change nothing; off only in tests
    plans: Plans = nested(Plans)
    forecast: Forecast = nested(Forecast)
    without_victims: Supposed = nested(Supposed)
    victims: Ints = array()
    victim_keys: Floats = array(np.float64)
    spare: Ints = array()

    def __init__(self, opening: Opening, site: Site, view: View) -> None:
        tasks, nodes, self.words = opening.task_count, len(opening.nodes), list(WORDS)
        rules, closures, tally = Rules(opening, site), Closures(opening, site), Tally(opening, site)
        jobs, rooms = Jobs(opening, site, closures.reservations), Rooms(view.cluster)
        weights, limits = (
            Weights(opening, site, tally),
            Limits(opening, site, jobs.terms, self.words),
        )
        terms, preempts = tabulate(site, jobs.terms)
        terms["node_cap"] = np.minimum(terms["max_nodes"], limits.node_caps())
        preempts, hunters = np.unique([preempts[0] & False, *preempts], False, True, axis=0)
        refusals = [(refusal(site, each), time_limit(site, each)[1]) for each in jobs.terms]
        self.words += sorted({word for each in refusals for word in each} - {""})
        codes = [self.words.index(word) if word else NONE for each in refusals for word in each]
        *phases, clock = (
            random_stream(opening.seed, "scheduler").integers(0, 1 << 30, 4) * MICROS
        ).tolist()
        models: dict[tuple[str, ...], int] = {
            (name,): place for place, name in enumerate(opening.gpu_models)
        }
        sets = ("open_nodes", "with_fellows", "usable", "taken", "witness", "ready")
        empty = {name: np.zeros(word_count(nodes), np.int64) for name in sets}
        most_plans = min(
            rules.bf_max_job_test * int(jobs.rows["components"].max(initial=1)), len(jobs.bids)
        )
        resolution = max(to_micros(site.passes.bf_resolution), 1)
        super().__init__(
            view=view,
            workers=view.tasks.workers,
            rules=rules,
            weights=weights,
            timers=Timers(rules, weights, limits, phases),
            jobs=jobs,
            terms=terms,
            refusals=np.array(codes, np.int64).reshape(-1, 2),
            preempts=preempts,
            hunters=hunters.reshape(-1)[1:],
            has_exemptions=int(preempts.any() and terms["exempt"].any()),
            partitions=np.zeros(len(site.partitions), PARTITION),
            partition_nodes=node_sets((members_of(p.nodes, nodes) for p in site.partitions), nodes),
            labelled_nodes=node_sets(view.cluster.carries[:, opening.nodes["label_set"]], nodes),
            sole_model=np.array([models.get(each, NONE) for each in opening.model_sets]),
            limits=limits,
            tally=tally,
            shares=Shares(site),
            accrued=np.zeros(len(site.associations)),
            all_usage=sum(each.usage for each in site.associations),
            fixed_at=np.full(len(site.associations), -NEVER),
            closures=closures,
            rooms=rooms,
            offers=Offers(opening, rooms),
            queue=Line(len(jobs.bids)),
            **{name: Line(tasks) for name in ("running", "alarms", "suspended", "present")},
            victims=np.zeros(tasks, np.int64),
            settling=np.zeros(2 * tasks, np.int64),
            tested=np.zeros((4 * len(terms), 2), np.int64),
            skips=1,
            plans=Plans(most_plans, word_count(nodes), resolution, clock),
            forecast=Forecast(
                supposed=Supposed(rooms),
                rows=np.zeros(len(view.tasks.workers), RELEASE),
                made_at=NONE,
                ready=empty.pop("ready"),
            ),
            without_victims=Supposed(rooms),
            victim_keys=np.zeros(tasks),
            spare=np.zeros(len(jobs.bids), np.int64),
            **empty,
        )


@inline_kernel
def job_of(state: State, bid: int) -> Record:
    return state.jobs.rows[state.jobs.bids[bid]["task"]]


@inline_kernel
def terms_of(state: State, bid: int) -> Record:
    return state.terms[state.jobs.bids[bid]["terms"]]


@inline_kernel
def request_of(state: State, number: int) -> Record:
    return state.view.cluster.requests[state.view.tasks.rows[number]["request"]]


@inline_kernel
def rows_of(state: State, number: int) -> slice:
    """Where its workers are in `state.workers`."""
    task = state.view.tasks.rows[number]
    return slice(task["first_row"], task["end_row"])


@small_kernel
def note_change(state: State) -> None:
    """Make the periodic passes due, which are left out while nothing happens."""
    timers, rules, now = state.timers, state.rules, state.view.now
    if timers.full == NEVER and rules.sched_interval < NEVER:
        timers.full = now + (timers.last_full - now) % rules.sched_interval
        timers.full += rules.sched_interval * (timers.full == timers.last_full)
    if timers.backfill == NEVER and rules.backfill:
        timers.backfill = max(timers.last_backfill + rules.bf_interval, now)


@small_kernel
def call_main_pass(state: State, time: int) -> None:
    if state.rules.sched_interval < NEVER:
        state.timers.main = min(state.timers.main, max(time, state.view.now))
    note_change(state)
