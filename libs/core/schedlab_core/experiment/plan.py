"""An experiment, checked and expanded into numbered trials."""

import itertools
import json
import math
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from pydantic import BaseModel

from schedlab_core.errors import InputError, TooLarge
from schedlab_core.experiment.calibration import MODEL
from schedlab_core.experiment.document import (
    KeyPath,
    dump_document,
)
from schedlab_core.experiment.draft import Draft, pin, read_draft
from schedlab_core.experiment.experiment import Experiment, Variations
from schedlab_core.experiment.overrides import Override, parse_override
from schedlab_core.experiment.problems import dotted
from schedlab_core.experiment.weights import Weigher, weigh_rows
from schedlab_core.memory import NO_LIMIT, MemoryLimit
from schedlab_core.settings.trial import BASIC, BasicParams, Policy, SchedulerChoice, Scheduling

MAX_TRIALS = 1_000_000

Cell: TypeAlias = int | float | bool | str | None

_FIXED_KEYS = ("name", "description", "sweep", "scenarios", "calibration")
_COLUMNS_ALREADY = ("schedulers", "policies", "seeds")


class TooManyTrials(TooLarge):
    """The experiment is valid, but larger than its limit."""


@dataclass(frozen=True)
class Point:
    """One scenario at one combination of the sweep's values, under one model."""

    scenario: str
    values: dict[str, Cell]
    experiment: Experiment
    draft: Draft
    model: str = ""
    """Its name in `calibration.models`, if there are any."""


@dataclass(frozen=True)
class TrialSpec:
    number: int
    point: Point
    scheduler: SchedulerChoice
    policy: Policy
    seed: int

    @property
    def experiment(self) -> Experiment:
        return self.point.experiment

    @property
    def scheduling(self) -> Scheduling:
        return self.experiment.scheduling_under(self.scheduler)

    @property
    def contender(self) -> str:
        """Its policy's label, after its scheduler's unless the experiment lists no schedulers."""
        if self.experiment.schedulers == [SchedulerChoice(label=BASIC)]:
            return self.policy.label
        return f"{self.scheduler.label} / {self.policy.label}"

    @property
    def columns(self) -> dict[str, Cell]:
        """What tells its rows in the results from those of other trials."""
        return {
            "trial": self.number,
            "policy": self.policy.label,
            "scenario": self.point.scenario,
            "seed": self.seed,
            **self.point.values,
            "scheduler": self.scheduler.label,
        }


class Plan:
    """Trials are numbered from 0 by scenario, sweep point, model, seed, scheduler and policy."""

    def __init__(
        self, draft: Draft, max_trials: int = MAX_TRIALS, limit: MemoryLimit = NO_LIMIT
    ) -> None:
        variations = draft.validate(Variations, Variations.model_fields)
        self.document = draft.data
        models = _models(draft, variations)
        self.models = list(models) if len(models) > 1 else []
        """The values of the axis `model`, which takes two or more. The first fits best."""
        self.swept = [_column(key, models) for key in variations.sweep] + [MODEL] * bool(
            self.models
        )
        self.points: list[Point] = []
        self._starts = [0]
        count = math.prod(map(len, variations.sweep.values())) * (len(variations.scenarios) or 1)
        count *= len(models)
        weigher = Weigher()
        lightest = weigher.weigh(draft.data)
        self.memory = 0
        """The bytes that the points take, and a row for each trial."""
        for point in _points(draft, variations, models):
            trials = point.experiment.trial_count
            at_least = self._starts[-1] + trials + count - len(self._starts)
            if at_least > max_trials:
                raise TooManyTrials(
                    f"{draft.document.origin}: expands to more than {max_trials:,} trials; "
                    "sweep fewer values, seeds, schedulers or policies, or split it"
                )
            weight = weigher.weigh(point.draft.data)
            self.memory += weight + weigh_rows(point.experiment, point.scenario, point.values)
            # The points to come are taken to be as light as any so far, or as the file's own keys.
            lightest = min(lightest, weight)
            limit.check(
                self.memory + lightest * (count - len(self._starts)),
                f"{draft.place(('sweep',))}: a copy of the experiment for each of its {count:,} "
                "variations, and its trials' labels,",
                "sweep fewer values, or move long lists into files",
            )
            self.points.append(point)
            self._starts.append(self._starts[-1] + trials)
        _refuse_idle_overrides(draft, self.points, models)
        self.experiment = self.points[0].experiment.model_copy(update=dict(variations))
        """The first point's, with the sweep, the scenarios and the calibration."""
        self.name = self.experiment.name

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[TrialSpec]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, number: int) -> TrialSpec:
        if not 0 <= number < len(self):
            raise IndexError(number)
        index = bisect_right(self._starts, number) - 1
        point = self.points[index]
        schedulers, policies = point.experiment.schedulers, point.experiment.policies
        rest, policy = divmod(number - self._starts[index], len(policies))
        seed, scheduler = divmod(rest, len(schedulers))
        return TrialSpec(
            number, point, schedulers[scheduler], policies[policy], point.experiment.seeds[seed]
        )

    @property
    def first_trials(self) -> list[TrialSpec]:
        """The first trial of each point."""
        return [self[start] for start in self._starts[:-1]]

    @cached_property
    def text(self) -> str:
        return dump_document(self.document)

    @cached_property
    def files(self) -> list[str]:
        return list(dict.fromkeys(name for point in self.points for name in point.experiment.files))

    @cached_property
    def policy_names(self) -> list[str]:
        policies = (policy for point in self.points for policy in point.experiment.policies)
        return list(dict.fromkeys(policy.name for policy in policies))

    @cached_property
    def scheduler_names(self) -> list[str]:
        listed = (each for point in self.points for each in point.experiment.schedulers)
        return list(dict.fromkeys(scheduler.name for scheduler in listed))

    @cached_property
    def order_names(self) -> list[str]:
        """The queue orders that trials of `basic` use."""
        return list(
            dict.fromkeys(
                point.experiment.scheduling_under(scheduler).order_name
                for point in self.points
                for scheduler in point.experiment.schedulers
                if scheduler.name == BASIC
            )
        )

    def check_policies(
        self, extra: Collection[str] = (), extra_schedulers: Collection[str] = ()
    ) -> None:
        """Check schedulers, queue orders and policies against the registries.

        Policies and orders named in `extra`, and the `extra_schedulers`, pass unchecked.
        """
        from schedlab_core.plugins.policies import check_policy
        from schedlab_core.scheduling.orders.registry import check_order
        from schedlab_core.scheduling.registry import check_scheduler

        def check_order_of(scheduling: Scheduling) -> None:
            if scheduling.order_name not in extra:
                check_order(scheduling.order_name, scheduling.order_params)

        for point in self.points:
            experiment = point.experiment
            with point.draft.blaming("scheduling", "order"):
                check_order_of(experiment.scheduling)
            for index, scheduler in enumerate(experiment.schedulers):
                if scheduler.name == BASIC:  # the rest of its params were checked when read
                    with point.draft.blaming("schedulers", index, "params", "order"):
                        check_order_of(experiment.scheduling_under(scheduler))
                elif scheduler.name not in extra_schedulers:
                    with point.draft.blaming("schedulers", index):
                        check_scheduler(scheduler)
            for index, policy in enumerate(experiment.policies):
                if policy.name not in extra:
                    with point.draft.blaming("policies", index):
                        check_policy(policy)


def read_plan(
    source: str | bytes | Mapping[str, Any],
    overrides: Sequence[str] = (),
    *,
    origin: str = "experiment",
    max_trials: int = MAX_TRIALS,
    limit: MemoryLimit = NO_LIMIT,
) -> Plan:
    """Opens no file. `overrides` are `KEY=VALUE`, and `origin` is what messages call the source."""
    draft = read_draft(source, origin)
    for text in overrides:
        draft = pin(draft, parse_override(text))
    return Plan(draft, max_trials, limit)


def _points(draft: Draft, variations: Variations, models: dict[str, Draft]) -> Iterator[Point]:
    axes = [_axis(draft, key, values) for key, values in variations.sweep.items()]
    for scenario, changes in (variations.scenarios or {"": {}}).items():
        own = [_variation(draft, ("scenarios", scenario, key), changes[key]) for key in changes]
        for key in changes.keys() & variations.sweep.keys():
            raise draft.error(("scenarios", scenario, key), "is swept too; keep it in one place")
        for swept in itertools.product(*axes):
            first = None
            for model, modelled in models.items():
                varied = _with_overrides(modelled, [*own, *swept])
                experiment = _checked(varied)
                first = first or experiment
                _check_contenders(experiment, first, draft, model)
                values = {_column(each.key, models): _cell(experiment, each) for each in swept}
                values |= {MODEL: model} if len(models) > 1 else {}
                yield Point(scenario, values, experiment, varied, model)


def _models(draft: Draft, variations: Variations) -> dict[str, Draft]:
    """The experiment under each model. With none, it is there as it stands, under no name."""
    drafts = {}
    for name, changes in (variations.calibration.models or {"": {}}).items():
        path = ("calibration", "models", name)
        for key in changes:
            if key.partition(".")[0] == "seeds":
                raise draft.error((*path, key), "all models share the seeds; remove it")
        own = [_variation(draft, (*path, key), value) for key, value in changes.items()]
        drafts[name] = _with_overrides(draft, own)
    return drafts


def _with_overrides(draft: Draft, overrides: list[Override]) -> Draft:
    # An outer key goes first, or it would undo one within it.
    for override in sorted(overrides, key=lambda each: each.key.count(".")):
        draft = draft.with_override(override)
    return draft


def _checked(draft: Draft) -> Experiment:
    keys = [key for key in draft.data if key not in Variations.model_fields]
    experiment = draft.validate(Experiment, keys)
    for index, scheduler in enumerate(experiment.schedulers):
        if scheduler.name == BASIC and scheduler.params:
            draft.validate_part(BasicParams, ("schedulers", index, "params"), scheduler.params)
    if experiment.slurm.set:
        from schedlab_core.experiment.slurm_what_ifs import check_what_ifs

        check_what_ifs(experiment.slurm, draft)
    return experiment


def _check_contenders(experiment: Experiment, first: Experiment, draft: Draft, model: str) -> None:
    """A range over the models needs each contender under every one of them."""
    for key in ("schedulers", "policies"):
        own, wanted = ([each.label for each in getattr(one, key)] for one in (experiment, first))
        if own != wanted:
            raise draft.error(
                ("calibration", "models", model),
                f"has the {key} {', '.join(own)}, and the first model has {', '.join(wanted)}; "
                "give them the same labels, since results are matched by those",
            )


def _refuse_idle_overrides(draft: Draft, points: list[Point], models: dict[str, Draft]) -> None:
    for path, place in draft.overridden:
        variations = (
            each.draft.overridden[len(models[each.model].overridden) :] for each in points
        )
        if all(any(path[: len(key)] == key for key, _ in each) for each in variations):
            raise InputError(
                f"{place}: has no effect, since the scenarios or the sweep replace {dotted(path)} "
                "in every trial; change it there, or set scenarios or sweep to null"
            )


def _axis(draft: Draft, key: str, values: list[Any]) -> list[Override]:
    path = ("sweep", key)
    if key in _COLUMNS_ALREADY:
        raise draft.error(path, f"every one of {key} is run anyway; list them at the top level")
    if len({json.dumps(value, sort_keys=True) for value in values}) < len(values):
        raise draft.error(path, "lists a value twice; keep one")
    return [_variation(draft, path, value) for value in values]


def _variation(draft: Draft, path: KeyPath, value: Any) -> Override:
    key = str(path[-1])
    if key.partition(".")[0] in _FIXED_KEYS:
        raise draft.error(path, "belongs to the whole run, and cannot vary; remove it")
    return Override(key, value, draft.place(path))


def _column(key: str, models: Collection[str]) -> str:
    is_taken = key == "faults" or (key == MODEL and len(models) > 1)  # by a measure, or that axis
    return f"sweep.{key}" if is_taken else key


def _cell(experiment: Experiment, swept: Override) -> Cell:
    """A swept value for the results: `90m` as 5400, and lists and sections as JSON."""
    if isinstance(swept.value, dict | list):
        return json.dumps(swept.value, ensure_ascii=False)
    read: Any = experiment
    for part in swept.key.split("."):
        if isinstance(read, list) and part.isdecimal() and int(part) < len(read):
            read = read[int(part)]
        elif isinstance(read, list):
            read = next((item for item in read if _label_of(item) == part), None)
        else:
            read = (dict(read) if isinstance(read, BaseModel | dict) else {}).get(part)
    if isinstance(swept.value, str) and isinstance(read, int | float):
        return int(read) if isinstance(read, float) and read.is_integer() else read
    cell: Cell = swept.value
    return cell


def _label_of(item: object) -> object:
    return getattr(item, "label", None) or getattr(item, "name", None)
