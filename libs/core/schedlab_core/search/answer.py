"""What a search found, as its JSON and its results folder have it."""

from typing import TypeAlias

import pyarrow as pa
from pydantic import BaseModel

from schedlab_core.analysis.statistics import Estimate
from schedlab_core.errors import InputError
from schedlab_core.results.folder import SEARCH, ResultsFolder
from schedlab_core.search.evidence import Standing
from schedlab_core.search.targets import parse_target

Values: TypeAlias = dict[str, int | float]
"""A setting: each varied key's value."""


class Varied(BaseModel):
    key: str
    least: int | float
    most: int | float
    step: int | float


class Tried(BaseModel):
    setting: Values
    scenario: str
    """Its name in `summary.csv`."""
    seeds: int
    standing: Standing
    sheds_work: bool
    """Whether it left more tasks or work undone than it may."""
    undone: float
    """The largest share of either that it left."""
    goal: float | None
    sizes: dict[str, float]
    measures: list[Estimate | None]
    """For each target, under the model that is worst for it, with the bounds that decide."""


class Answer(BaseModel):
    best: Values | None
    """The best setting that surely meets every target, under every model."""
    undecided: list[Values]
    """Better settings, of which the seeds could not tell."""
    nearest_miss: Values | None
    """Of those that would have been better."""
    by_model: dict[str, Values | None]
    most: Values | None
    """Where the least of one key meets and the most does not: the most that does."""
    trials: int
    reruns: int
    """Of those, the ones run only for the results folder's tables."""
    settings: int
    """In the ranges."""
    untried: int
    """Those that could have been better, and were presumed not to be."""
    is_finished: bool
    """False if it stopped at its limit on trials."""
    contradiction: tuple[Values, Values] | None
    """A setting, and one with more of its keys that did clearly worse."""
    seeds_matter: bool
    most_seeds: int
    vary: list[Varied]
    targets: list[str]
    goal: str
    goal_is_most: bool
    tried: list[Tried]
    """In the order of the goal, best first."""
    notes: list[str]
    """What was made of the experiment."""

    @property
    def nearest(self) -> Tried:
        """The answer, or failing that what came nearest."""
        return self.at(self.best or next(iter(self.undecided), None) or self.nearest_miss or {})

    def at(self, setting: Values) -> Tried:
        return next(each for each in self.tried if each.setting == setting)


def answer_in(folder: ResultsFolder) -> Answer:
    if not folder.is_search:
        raise InputError(f"{folder.path}: holds no search; name a folder that a search wrote")
    return Answer.model_validate(folder.manifest[SEARCH])


def table_of(answer: Answer) -> pa.Table:
    """A row for each setting that was tried."""
    names = [parse_target(text).gauge.name for text in answer.targets]
    rows = []
    for each in answer.tried:
        row = each.setting | each.model_dump(include={"scenario", "seeds", "standing", "undone"})
        row |= {"best": each.setting == answer.best, answer.goal: each.goal} | each.sizes
        for name, found in zip(names, each.measures, strict=True):
            row |= {name: found and found.mean, f"{name}_margin": found and found.half_width}
        rows.append(row | each.setting)
    return pa.Table.from_pylist(rows)
