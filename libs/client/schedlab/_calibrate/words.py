"""What is said of a calibration: in the terminal, in the file's comments and as JSON."""

from typing import Any

from schedlab._calibrate.calibrate import Outcome
from schedlab._calibrate.subject import DOWNTIME, OUTAGES, USABLE
from schedlab_core.analysis.measures import MEAN_WAIT, factor, percent
from schedlab_core.analysis.verdict import MAX_ERROR
from schedlab_core.analysis.wording import listing
from schedlab_core.calibration.fit import Model
from schedlab_core.calibration.history import LEAST_OUTAGE_S
from schedlab_core.calibration.score import Pair, Score
from schedlab_core.plurals import counted


def headline(outcome: Outcome) -> str:
    held = outcome.held_out
    if held.lacks_tasks:
        return (
            f"schedlab cannot calibrate this. The model never starts {held.unstarted:,} of the "
            f"{counted(held.tasks, 'task')} that ran in the later half of the trace."
        )
    mean, p95 = _against(held.mean), _against(held.p95)
    errors = "the later half of the trace, which it was not fitted to, the model's mean wait " + (
        f"and its 95th percentile are both {mean}"
        if mean == p95
        else f"is {mean} and its 95th percentile {p95}"
    )
    if outcome.cause is None:
        return f"Calibrated. On {errors}."
    return f"schedlab cannot calibrate this. On {errors}; the limit is {percent(MAX_ERROR)}."


def halves(outcome: Outcome) -> str:
    subject = outcome.subject
    earlier = subject.measured.between(0, subject.split_s)
    span = MEAN_WAIT.text(subject.split_s - float(earlier.submit[0]))
    which = " with a recorded wait" * subject.lacks_waits
    text = (
        f"Fitted to the first {counted(len(earlier), 'task')}{which} ({span}), and scored on the "
        f"{len(subject.measured) - len(earlier):,} after them"
    )
    text += f", under {subject.contender}." if subject.contender else "."
    if unstarted := outcome.held_out.unstarted:
        text += f" Both sides leave out {unstarted:,} of those that the simulation never starts."
    return text


def outages(outcome: Outcome) -> str:
    subject, best = outcome.subject, outcome.fit.models[0]
    if not subject.busy_under(best):
        return "no outages: the waits fit better without those that the record seems to show"
    if not (spans := subject.outages(best, whole=True)):
        beyond = ", beyond the experiment's own downtime"
        return "no outages in the record" + beyond * bool(subject.experiment.cluster.downtime)
    time = MEAN_WAIT.text(sum(each["to_s"] - each["from_s"] for each in spans))
    return (
        f"{counted(len(spans), 'outage')} in the record, {time} in all: "
        f"{LEAST_OUTAGE_S // 60} min or more with under {percent(subject.busy_under(best))} "
        "busy while tasks waited"
    )


def not_taken(outcome: Outcome) -> str:
    """A sentence on the rules that were tried and not kept. Blank if there are none."""
    taken = dict(outcome.fit.models[0].rules)
    left = [key.rpartition(".")[2] for key in outcome.subject.choices if key not in taken]
    left = [f"another {key}" if key != OUTAGES else "fewer outages" for key in left]
    if not left:
        return ""
    return f"Tried, and no clear help on time that they were not fitted to: {listing(left)}."


def parameters(model: Model) -> dict[str, Any]:
    """The model's fitted values, by experiment key."""
    return {USABLE: model.share, OUTAGES: "all"} | dict(model.rules)


def models(outcome: Outcome) -> dict[str, dict[str, Any]]:
    """By name, each as the values in which it differs from the best."""
    best, *others = outcome.fit.models
    theirs = outcome.subject.values(best, whole=True)
    named: dict[str, dict[str, Any]] = {"best": {}}
    for model in others:
        values = outcome.subject.values(model, whole=True)
        own = {key: value for key, value in values.items() if value != theirs[key]}
        words = [
            f"{key.rpartition('.')[2]}-{value if isinstance(value, str) else 'as-written'}"
            for key, value in own.items()
            if key not in (USABLE, DOWNTIME)
        ]
        words += [f"outages-{parameters(model)[OUTAGES]}"] * (DOWNTIME in own)
        name = "+".join(words) or f"{'less' if model.share < best.share else 'more'}-usable"
        if own and own not in named.values():
            named.setdefault(name, own)
    return named


def as_data(outcome: Outcome) -> dict[str, Any]:
    subject, best = outcome.subject, outcome.fit.models[0]
    return {
        "calibrated": outcome.cause is None,
        "headline": headline(outcome),
        "cause": outcome.cause,
        "parameters": parameters(best),
        "fitted": {"to_s": subject.split_s} | _figures(outcome.fitted),
        "held_out": {"from_s": subject.split_s} | _figures(outcome.held_out),
        "held_out_as_written": _figures(outcome.as_written),
        "outages": subject.outages(best, whole=True),
        "models": models(outcome),
        "tried": [
            {"parameters": parameters(each.model), "fold_error": round(each.error, 4)}
            for each in outcome.fit.tried
        ],
        "trials": outcome.trials,
    }


def _against(pair: Pair) -> str:
    if (error := pair.telling_error) is None:
        return f"{MEAN_WAIT.text(pair.simulated)} against {MEAN_WAIT.text(pair.recorded)} recorded"
    if abs(error) < 0.01:
        return "within 1% of the record"
    if times := factor(error):
        return f"{times} times the record"
    return f"{abs(error):.0%} too {'high' if error > 0 else 'low'}"


def _figures(score: Score) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for name, pair in (("mean", score.mean), ("p95", score.p95)):
        figures[f"{name}_wait_s"] = pair.simulated
        figures[f"recorded_{name}_wait_s"] = pair.recorded
        figures[f"{name}_wait_error"] = pair.error
    return figures | {"unstarted": score.unstarted}
