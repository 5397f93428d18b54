"""The list of runs, a run, and what can be done to it."""

import json
from typing import NamedTuple

from markupsafe import Markup
from starlette.responses import PlainTextResponse, RedirectResponse, Response

from schedlab._remote.run_status import Run, has_ended, trial_state
from schedlab._web.visit import Page, Visit
from schedlab_common.stages import stage_seconds
from schedlab_common.wire import gateway_pb2 as wire
from schedlab_core.errors import InputError

_ROWS = 50
_COMPARISON_WAIT_S = 4


class _Trial(NamedTuple):
    told: wire.Trial
    state: str
    point: str
    """Its scenario and its swept values."""
    seconds: list[float | None]


def list_runs(visit: Visit) -> Page:
    user, state, start = map(visit.query, ("user", "state", "start"))
    runs, following = visit.gateway.page_of_runs(user, state, _ROWS, start)
    values = {"runs": runs, "user": user, "state": state, "start": start, "following": following}
    return Page("runs", values, is_live=True)


def show_run(visit: Visit) -> Page:
    described = visit.gateway.describe(visit.run_id)
    run = Run._from_wire(described.run)
    state, start = visit.query("state"), visit.query("start")
    if start and not (start.isascii() and start.isdigit() and len(start) < 10):
        raise InputError("a trial's number is a whole number, from 0")
    trials, following = visit.gateway.page_of_trials(run.id, state, _ROWS, start)
    outcome = awaits = None
    if run.succeeded or run.lost:
        version = (run.succeeded, run.lost, run.lost_inputs, run.ended)
        job = visit.comparisons.ask(visit.access, run.id, version, hurry=has_ended(run))
        outcome = job.outcome or job.before
        if not job.outcome and (has_ended(run) or not outcome):
            awaits = job.done
    values = {
        "run": run,
        "described": described,
        "may_change": visit.may_change(run),
        "comparison": outcome and Markup(outcome.text),
        "comparison_error": outcome and outcome.error,
        "is_building": visit.results.is_at_work(run.id),
        "trials": list(map(_row, trials)),
        "state": state,
        "start": start,
        "following": following,
    }
    return Page("run", values, is_live=True, awaits=awaits, wait_s=_COMPARISON_WAIT_S)


def _row(trial: wire.Trial) -> _Trial:
    swept = (f"{key} = {_plain(value)}" for key, value in sorted(trial.sweep.items()))
    points = [getattr(trial.times, each.name) for each in trial.times.DESCRIPTOR.fields]
    point = ", ".join(filter(None, [trial.scenario, *swept]))
    return _Trial(trial, trial_state(trial), point, stage_seconds(points))


def _plain(swept: str) -> str:
    return value if isinstance(value := json.loads(swept), str) else swept


def experiment(visit: Visit) -> Response:
    return PlainTextResponse(visit.gateway.describe(visit.run_id).experiment_yaml)


def cancel(visit: Visit) -> Response:
    return to_run(visit.gateway.cancel(visit.run_id))


def retry(visit: Visit) -> Response:
    return to_run(visit.gateway.retry(visit.run_id)[0])


def confirm_delete(visit: Visit) -> Page:
    run = visit.gateway.get(visit.run_id)
    return Page("delete", {"run": run, "may_change": visit.may_change(run)})


def delete(visit: Visit) -> Response:
    visit.gateway.delete(visit.run_id)
    for jobs in (visit.comparisons, visit.results):
        jobs.drop(visit.run_id)
    return RedirectResponse("/", 303)


def to_run(run: Run) -> Response:
    return RedirectResponse(f"/runs/{run.id}", 303)
