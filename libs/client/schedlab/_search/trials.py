"""Running a search's trials, and keeping what each measured."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from schedlab._run.runner import Runner
from schedlab._run.source import Source
from schedlab._run.step import Measured
from schedlab._run.terminal import Steps
from schedlab._search.subject import Subject
from schedlab_core.experiment.plan import TrialSpec
from schedlab_core.plurals import counted
from schedlab_core.records import Floats
from schedlab_core.results.schema import TABLES
from schedlab_core.search.names import label_of
from schedlab_core.search.question import Question
from schedlab_core.search.readings import Setting

Label: TypeAlias = tuple[str, str, int]
"""A trial's scenario, model and seed."""
_MOST_NAMED = 3


class Trials:
    def __init__(self, subject: Subject, runner: Runner, steps: Steps) -> None:
        self._subject, self._runner, self._steps = subject, runner, steps
        self.measured: dict[Label, Measured] = {}
        self.count = 0

    def run(self, source: Source, doing: str, *, with_tables: bool = False) -> list[Measured]:
        self._steps.start(doing, len(source.plan))
        tables = dict.fromkeys(TABLES if with_tables else ())
        results = self._runner.step(source, tables, self._steps.advance)
        self.count += len(results)
        self.measured |= {label(each.spec): each for each in results}
        return results

    def are_alike(self, scenario: str) -> bool:
        """Whether all of its seeds had the same outcome."""
        own = {(k[1], v.summary["digest"]) for k, v in self.measured.items() if k[0] == scenario}
        return len(own) == len({model for model, _ in own})

    def simulate(
        self, question: Question, wanted: Mapping[Setting, range]
    ) -> dict[Setting, Floats]:
        values = {setting: question.values(setting) for setting in wanted}
        names = {setting: label_of(values[setting]) for setting in wanted}
        seeds = {setting: self._subject.seeds(places) for setting, places in wanted.items()}
        scenarios = {names[each]: {**values[each], "seeds": seeds[each]} for each in wanted}
        doing = "; ".join(names.values())
        if len(wanted) > _MOST_NAMED:
            doing = counted(len(wanted), "setting")
        if (most := max(places.stop for places in wanted.values())) > 1:
            doing += f", to {most} seeds"
        self.run(self._subject.source(scenarios), doing)

        def row(setting: Setting, seed: int) -> list[float]:
            trials = (self.measured[names[setting], model, seed] for model in question.models)
            return [each.read(t.summary, t.queues) for t in trials for each in question.gauges]

        return {each: np.array([row(each, seed) for seed in seeds[each]]) for each in wanted}


def label(spec: TrialSpec) -> Label:
    return spec.point.scenario, spec.point.model, spec.seed
