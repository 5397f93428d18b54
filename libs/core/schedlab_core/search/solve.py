"""From a question to its answer: the search, those under each model, and what they found."""

import math
from dataclasses import replace

import numpy as np

from schedlab_core.analysis.statistics import Estimate
from schedlab_core.search.answer import Answer, Tried, Values, Varied
from schedlab_core.search.evidence import FEWEST_FOR_INTERVAL, Standing
from schedlab_core.search.names import label_of
from schedlab_core.search.question import Question
from schedlab_core.search.readings import Readings, Setting
from schedlab_core.search.survey import Problem, Survey
from schedlab_core.search.walk import find

_MISSING = (Standing.MISSES, Standing.LIKELY_MISSES)


def solve(question: Question, readings: Readings) -> Answer:
    """Search for the answer. The caller fills in its counts of trials, and its notes."""
    models = range(len(question.models))
    whole = question.problem(models)
    each_model = [question.problem([model]) for model in models] if len(models) > 1 else []
    problems = [whole, *each_model]
    # Each search may turn up something that bears on the others, so go on until none does.
    rows, is_finished, most = -1, True, None
    while is_finished and rows < (rows := sum(map(len, readings.values()))):
        is_finished = all(find(problem, readings) for problem in problems)
    if is_finished and _is_met_from_below(question, Survey(whole, readings)):
        mirrored = readings.mirrored(whole.costs.shape)
        from_above = replace(whole, allowed=np.flip(whole.allowed))
        is_finished = find(from_above, mirrored)
        if found := Survey(from_above, mirrored).best:
            most = question.values((whole.costs.size - 1 - found[0],))

    def best_of(problem: Problem) -> Values | None:
        best = Survey(problem, readings).best
        return None if best is None else question.values(best)

    survey = Survey(whole, readings)
    order = sorted(readings, key=survey.rank)
    tried = {each: _tried(question, readings, survey, each) for each in order}
    best = survey.best
    better = [each for each in order if not best or survey.rank(each)[:2] <= survey.rank(best)[:2]]
    misses = [each for each in better if tried[each].standing in _MISSING]
    undecided = [
        each
        for each in better
        if tried[each].standing in (Standing.UNDECIDED, Standing.LIKELY_MEETS)
        and not (best and survey.rank(each)[:2] == survey.rank(best)[:2])
    ]
    nearest = min(misses, key=lambda each: _distance(survey, tried[each], each), default=None)
    pair = next(iter([*survey.reversals, *survey.contradictions]), None)
    return Answer(
        best=best_of(whole),
        undecided=[tried[each].setting for each in undecided],
        nearest_miss=None if nearest is None else tried[nearest].setting,
        by_model=dict(zip(question.models, map(best_of, each_model), strict=False)),
        most=most,
        trials=0,
        reruns=0,
        settings=whole.costs.size,
        untried=int((survey.untried & survey.cheaper).sum()),
        is_finished=is_finished,
        contradiction=pair and (question.values(pair[0]), question.values(pair[1])),
        seeds_matter=question.looks.most > 1,
        most_seeds=question.looks.most,
        vary=[
            Varied(key=key.name, least=min(key.values), most=max(key.values), step=key.step)
            for key in question.keys
        ],
        targets=[target.text for target in question.targets],
        goal=question.goal.name,
        goal_is_most=question.goal.is_most,
        tried=list(tried.values()),
        notes=[],
    )


def _is_met_from_below(question: Question, survey: Survey) -> bool:
    """Whether the only key's least value meets and its most misses, as a load's may."""
    keys, goal = question.keys, question.goal
    if len(keys) > 1 or goal.name != keys[0].name or goal.is_most or survey.best != (0,):
        return False
    return survey.first_ratios.get((len(keys[0].values) - 1,), 0) > 1


def _distance(survey: Survey, tried: Tried, setting: Setting) -> tuple[float, float, int]:
    return survey.evidence.ratio(setting), tried.undone, -sum(setting)


def _tried(question: Question, readings: Readings, survey: Survey, setting: Setting) -> Tried:
    rows, looks, models = readings[setting], question.looks, range(len(question.models))

    def estimate(gauge: int, model: int) -> Estimate | None:
        found = looks.estimate(rows[:, question.column(gauge, model)])
        is_rough = found and found.seeds < FEWEST_FOR_INTERVAL
        return replace(found, half_width=None) if found and is_rough else found

    def worst(gauge: int, is_upper: bool) -> Estimate | None:
        return max(
            (estimate(gauge, model) for model in models),
            key=lambda each: math.inf if each is None else each.high if is_upper else -each.low,
        )

    guards = question.bounds(models, guards_alone=True)
    goal: float | None = float(question.costs[setting])
    if question.goal.gauge:
        measured = estimate(len(question.gauges) - 1, 0)
        goal = measured.mean if measured else None
    values = question.values(setting)
    return Tried(
        setting=values,
        scenario=label_of(values),
        seeds=len(rows),
        standing=survey.evidence.standings[setting],
        sheds_work=survey.evidence.standing(setting, guards) in _MISSING,
        undone=float(np.max([rows[:, bound.column].mean() for bound in guards], initial=0)),
        goal=goal,
        sizes={name: float(sizes[setting]) for name, sizes in question.sizes.items()},
        measures=[worst(n, target.is_upper) for n, target in enumerate(question.targets)],
    )
