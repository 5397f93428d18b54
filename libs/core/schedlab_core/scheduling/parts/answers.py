"""The answers to the `planner`'s questions."""

import numpy as np

from schedlab_core.compiled import Hook, Struct, array, entry, kernel, nested
from schedlab_core.model.cluster import Cluster, charge
from schedlab_core.model.fit import FITS, within_max
from schedlab_core.model.gpu_models import model_columns
from schedlab_core.model.speed_queries import SpeedQueries
from schedlab_core.model.uneven import are_uneven
from schedlab_core.model.verdicts import why_not_any
from schedlab_core.protocol.opening import Opening
from schedlab_core.protocol.reasons import BLOCKED, TOO_FEW_NODES
from schedlab_core.records import NONE, Flags, Records
from schedlab_core.scheduling.parts import planner as asked
from schedlab_core.scheduling.parts.closing import Place, close, is_clear, reopen
from schedlab_core.scheduling.parts.downtime import Downtime, pass_time, wake_at_next_end
from schedlab_core.scheduling.parts.job_plans import JobPlans, plan_components, plan_one
from schedlab_core.scheduling.parts.packing import has_room_alone, pack, to_front
from schedlab_core.scheduling.parts.planner import Planner, job_end, leader_of
from schedlab_core.scheduling.parts.quotas import borrowed, named
from schedlab_core.scheduling.parts.tasks import WAITING
from schedlab_core.scheduling.parts.view import View, occupy_task, reject
from schedlab_core.units import NEVER


class Answers(Struct):
    planner: Planner = nested(Planner)  # a twin with no hook, which would be a cycle of references
    plans: JobPlans = nested(JobPlans)
    other: Place = nested(Place)
    idle: Place = nested(Place)
    question: Records = array(asked.QUESTION)


def make_planner(
    opening: Opening, view: View, other: Cluster, *, may_decline: bool, directs: bool = False
) -> Planner:
    """`other` is the scheduler's second cluster, if it has one.

    `directs`: whether the scheduler may say at which size, or on which GPU model, a task runs.
    """
    downtime, components = Downtime(opening, view), asked.list_components(opening.leaders)
    question, picks_model = np.zeros(1, asked.QUESTION), _picks_model(opening, view.cluster)
    enabled = len(opening.downtime) or len(components) or are_uneven(opening.requests).any()
    enabled = enabled or picks_model.any() or (directs and _has_a_choice(opening, view.cluster))
    shared = {"view": view, "components": components, "picks_model": picks_model}
    plans = dict(shared, may_decline=int(may_decline), is_open=np.zeros(view.cluster.models, int))
    shared |= {"downtime": downtime, "question": question}
    twin = Planner(**shared, hook=Hook.unused())
    if not enabled:
        return twin
    place = Place(view.cluster, downtime)
    place.uneven.barred = view.placer.taken
    idle = Cluster(opening, accepted_models_only=bool(view.cluster.needs_model))
    answers = Answers(
        planner=twin,
        plans=JobPlans(**plans, place=place),
        other=Place(other, downtime),
        idle=Place(idle, downtime),
        question=question,
    )
    return Planner(**shared, hook=answer.bind(answers), enabled=1)


def _picks_model(opening: Opening, cluster: Cluster) -> Flags:
    """By request: whether it has rates, and could be placed on GPUs that break their rules."""
    requests = opening.requests
    picks: Flags = (requests["speed"] != 0) & (cluster.models > 1)
    if picks.any():
        # One worker takes GPUs of one model, unless the node is mixed. Any may do for it.
        is_single = (requests["workers"] == 1) & ((requests["gpus"] == 1) | (not cluster.layouts))
        rows, models = np.flatnonzero(picks & is_single), np.arange(cluster.models)
        cannot_run = SpeedQueries(opening).speed(rows[:, None], NONE, models, NONE) == 0
        accepts = cluster.accepts[requests["model_set"][rows, None], model_columns(cluster)]
        picks[rows] = (cannot_run & accepts).any(axis=1)
    return picks


def _has_a_choice(opening: Opening, cluster: Cluster) -> bool:
    requests, has_gpus = opening.requests, opening.nodes["gpus"] > 0
    is_elastic = requests["min_workers"].any() or requests["max_workers"].any()
    return bool(is_elastic or cluster.models + (not has_gpus.all()) > 1)


@entry
def answer(answers: Answers) -> int:
    question, downtime = answers.question[0], answers.planner.downtime
    kind, number = question["kind"], question["task"]
    if kind == asked.PASS_TIME:
        pass_time(downtime)
    elif kind == asked.WAKE_UP:
        wake_at_next_end(downtime)
    elif kind == asked.ADMIT:
        question["answer"] = _admit(answers, number)
    elif kind == asked.REJECT_JOB:
        _reject(answers, number, NONE)
    elif kind <= asked.LEAVES_MAX:
        question["answer"] = _judge_quota(answers, kind, number, question["other"])
    elif kind == asked.PLAN:
        question["answer"] = _plan(answers, number)
    elif kind == asked.PLAN_ONE:
        question["answer"] = plan_one(answers.plans, number)
    elif kind == asked.PLAN_REST:
        question["answer"] = _plan_rest(answers, number)
    elif kind == asked.IS_CLEAR:
        question["answer"] = is_clear(downtime, number)
    else:
        place = answers.plans.place
        if question["place"] != asked.NOW:
            place = answers.other if question["place"] == asked.OTHER else answers.idle
        question["answer"] = _answer_on(answers, place, kind, number, question["time"])
    return 0


@kernel
def _answer_on(answers: Answers, place: Place, kind: int, number: int, time: int) -> int:
    if kind == asked.HAS_ROOM:
        return int(_has_room(answers, place, number, time))
    before = place.count
    if kind == asked.CLOSE:
        close(place, number, time)
    else:
        reopen(place)
    return before + place.count


@kernel
def _has_room(answers: Answers, place: Place, leader: int, time: int) -> bool:
    end = job_end(answers.planner, leader)
    if end == leader + 1:
        return has_room_alone(place, leader, time)
    _list_in_order(answers.planner, leader)
    return pack(place, answers.planner.components, leader, end, time)


@kernel
def _list_in_order(planner: Planner, leader: int) -> None:
    for number in range(leader, job_end(planner, leader)):
        planner.components[number]["turn"] = number


@kernel
def _plan(answers: Answers, leader: int) -> int:
    plans, end = answers.plans, job_end(answers.planner, leader)
    if end > leader + 1:
        _list_in_order(answers.planner, leader)
        return plan_components(plans, leader, end)
    if plan_one(plans, leader):
        return asked.PLANNED
    return asked.DECLINED if has_room_alone(plans.place, leader, plans.view.now) else asked.NO_ROOM


@kernel
def _plan_rest(answers: Answers, number: int) -> bool:
    planner = answers.planner
    leader = leader_of(planner, number)
    _list_in_order(planner, leader)
    to_front(planner.components, leader, number)
    occupy_task(planner.view, number, 1)
    outcome = plan_components(answers.plans, leader + 1, job_end(planner, leader))
    occupy_task(planner.view, number, -1)
    return outcome == asked.PLANNED


@kernel
def _admit(answers: Answers, number: int) -> bool:
    """A job waits once its last task is there. If it could never start, it is rejected."""
    planner = answers.planner
    leader = leader_of(planner, number)
    if number + 1 < job_end(planner, leader):
        return False
    waits = planner.view.tasks.rows[number]["state"] == WAITING
    if waits and _has_room(answers, answers.idle, leader, NEVER):
        return True
    _reject(answers, leader, TOO_FEW_NODES)
    return False


@kernel
def _reject(answers: Answers, leader: int, reason: int) -> None:
    """With the reason NONE, each task gets its own."""
    view = answers.planner.view
    for number in range(leader, job_end(answers.planner, leader)):
        task, own = view.tasks.rows[number], reason
        if task["state"] == WAITING:
            if reason == NONE:
                request = view.cluster.requests[task["request"]]
                own = why_not_any(answers.plans.place.uneven, request)
            reject(view, number, BLOCKED if own == FITS else own)


@kernel
def _judge_quota(answers: Answers, kind: int, leader: int, other: int) -> bool:
    planner = answers.planner
    within = _charge(planner, leader, 1)
    if kind == asked.LEAVES_MAX:
        within = _charge(planner, other, 1)
        _charge(planner, other, -1)
    elif kind == asked.WITHIN_MIN:
        cluster, guaranteed = planner.view.cluster, 0
        for number in range(leader, job_end(planner, leader)):
            request = cluster.requests[planner.view.tasks.rows[number]["request"]]
            guaranteed |= named(cluster, request)
            within &= borrowed(cluster, request, False) == 0
        within &= guaranteed != 0
    _charge(planner, leader, -1)
    return within


@kernel
def _charge(planner: Planner, leader: int, sign: int) -> bool:
    """With the sign 1, returns whether the job stays within the maximum."""
    cluster, within = planner.view.cluster, True
    for number in range(leader, job_end(planner, leader)):
        request = cluster.requests[planner.view.tasks.rows[number]["request"]]
        within &= within_max(cluster, request)
        charge(cluster, request, sign)
    return within


def obstacle_words(planner: Planner, number: int) -> str:
    """Why a task that fits by itself cannot start, if its job or a downtime is the cause."""
    if not planner.enabled:
        return ""
    leader = int(leader_of(planner, number))
    if not asked.ask_about(planner, asked.HAS_ROOM, leader, asked.NOW, NEVER):
        words = "it starts together with the rest of its job, and not all of that fits"
        return words if asked.is_joint(planner, number) else ""
    if not asked.ask(planner, asked.HAS_ROOM, leader):
        return "by its estimate it would run into a downtime on the nodes that have room"
    return ""
