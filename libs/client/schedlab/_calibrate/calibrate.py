"""A calibration from start to end: fit to the earlier half, then score on the later."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from schedlab._calibrate.subject import Subject
from schedlab._run.runner import Runner
from schedlab._run.source import Source
from schedlab._run.terminal import Steps
from schedlab_core.analysis.verdict import floor_for
from schedlab_core.calibration.causes import likely_cause
from schedlab_core.calibration.fit import Fit, Fitter, Probe
from schedlab_core.calibration.score import Score, score
from schedlab_core.calibration.waits import COLUMNS, Waits, log_ratios
from schedlab_core.errors import InputError
from schedlab_core.records import Floats

_MOST_SEEDS = 5
_MOST_TASKS_A_STEP = 4_000_000
"""A step holds all of its trials' tables at once."""


@dataclass(frozen=True)
class Outcome:
    subject: Subject
    fit: Fit
    fitted: Score
    held_out: Score
    as_written: Score
    """On the held-out half too."""
    cause: str | None
    """Why the check on the held-out half failed, if it did."""
    trials: int


def run_calibration(source: Source, runner: Runner, steps: Steps) -> Outcome:
    try:
        return _calibrate(Subject(source, runner), runner, steps)
    finally:
        runner.end_steps()


def _calibrate(subject: Subject, runner: Runner, steps: Steps) -> Outcome:
    trials, earlier, split_s = _Trials(subject, runner, steps), subject.earlier, subject.split_s
    seeds = subject.seeds[:_MOST_SEEDS]
    fitter = Fitter(
        trials.probe, seeds * subject.has_chance, earlier.units, earlier.ceiling(split_s)
    )
    fit = fitter.fit(subject.choices)

    seeds = seeds if subject.has_chance else seeds[:1]
    best, floor_s = fit.models[0], floor_for(float(subject.history.run.mean()))
    ours, theirs = (
        trials.run([values | {"seeds": [seed]} for seed in seeds], doing)
        for values, doing in (
            (subject.values(best, whole=True), "checking the fit on the later half"),
            ({}, "running the experiment as it is written"),
        )
    )
    fitted = score(ours, 0, split_s, floor_s)
    end_s = subject.experiment.model.max_time_s or np.inf
    held_out, as_written = (score(each, split_s, end_s, floor_s) for each in (ours, theirs))
    cause = None
    if held_out.is_off:
        cause = likely_cause(earlier, subject.later, best.share, fitted, held_out)
    return Outcome(subject, fit, fitted, held_out, as_written, cause, trials.count)


class _Trials:
    def __init__(self, subject: Subject, runner: Runner, steps: Steps) -> None:
        self._subject, self._runner, self._steps = subject, runner, steps
        submit = subject.measured.between(0, subject.split_s).submit
        self._quarters = np.quantile(submit, [0.25, 0.5, 0.75])
        self.count = 0

    def probe(self, probes: Sequence[Probe]) -> list[Floats]:
        """Each trial ends where the held-out half starts, and none of that half's tasks counts."""
        subject = self._subject
        scenarios = [
            subject.values(model, whole=False)
            | {"model.max_time_s": subject.split_s}
            | ({"workload.jitter_s": 0} if seed is None else {})
            | {"seeds": [subject.seeds[0] if seed is None else seed]}
            for model, seed in probes
        ]
        least, most = (f"{pick(probe.model.share for probe in probes):.1%}" for pick in (min, max))
        doing = f"fitting, with {least}{f' to {most}' * (most != least)} usable"
        before_s = subject.split_s - subject.experiment.workload.jitter_s
        started = [
            waits.where(waits.submit < before_s).started()
            for waits in self.run(scenarios, doing, subject.split_s)
        ]
        if not any(len(waits.submit) for waits in started):
            raise InputError(
                f"{subject.experiment.workload.file}: none of its earlier tasks starts on this "
                "cluster, so there is nothing to fit; `schedlab run` says why they do not"
            )
        return [log_ratios(waits, self._quarters) for waits in started]

    def run(
        self, scenarios: Sequence[dict[str, Any]], doing: str, end_s: float = np.inf
    ) -> list[Waits]:
        """A trial for each scenario."""
        subject, waits = self._subject, list[Waits]()
        most = max(_MOST_TASKS_A_STEP // len(subject.history), 2)
        for first in range(0, len(scenarios), most):
            named = {f"trial-{n}": each for n, each in enumerate(scenarios[first : first + most])}
            source = subject.source.varied({"scenarios": named}, "calibrate")
            self._steps.start(doing, len(named))
            results = self._runner.step(source, {"tasks": COLUMNS}, self._steps.advance)
            waits += (Waits.of(each.tables["tasks"], subject.is_whole, end_s) for each in results)
        self.count += len(waits)
        return waits
