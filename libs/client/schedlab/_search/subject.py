"""The one experiment that a search varies, out of a file that may compare many."""

from collections.abc import Mapping, Sequence
from itertools import count, islice
from typing import Any

from schedlab._run.source import Source
from schedlab_core.analysis.visible import visible
from schedlab_core.analysis.wording import listing
from schedlab_core.errors import InputError, suggest
from schedlab_core.experiment.arrivals import rate_for_load, shapes_of
from schedlab_core.experiment.draft import Draft
from schedlab_core.experiment.experiment import Variations
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.search.keys import Key

_CONTENDERS = {"schedulers": "scheduler", "policies": "policy"}
_PLACE = "search"


class Subject:
    def __init__(self, source: Source, varied: Sequence[str], scenario: str | None) -> None:
        self._source = source.settled()
        self.notes: list[str] = []
        """What was chosen for the user."""
        self._common: dict[str, Any] = {"sweep": None}
        """What the experiment as written shares with the settings."""
        self._changes = self._scenario(scenario, varied)
        self._hold_sweep(varied)
        self._one_contender()
        self.base = self.source({"base": {}})
        """It has the file's own values for the varied keys."""
        self._seeds = self.base.plan.experiment.seeds

    @property
    def draft(self) -> Draft:
        """The experiment under its first model, with nothing left to vary."""
        draft = self.base.plan.points[0].draft
        data = {k: v for k, v in draft.data.items() if k not in Variations.model_fields}
        return Draft(draft.document, data)

    @property
    def runs_as_written(self) -> bool:
        """Whether the experiment is valid without its scenarios and its sweep."""
        return self._is_valid({}, self._common)

    def seeds(self, places: range) -> list[int]:
        """The experiment's own, and then the next numbers."""
        own = set(self._seeds)
        further = (seed for seed in count(1) if seed not in own)
        return [*self._seeds, *islice(further, places.stop)][places.start : places.stop]

    def source(
        self,
        scenarios: Mapping[str, Mapping[str, Any]],
        as_written: Mapping[str, Mapping[str, Any]] | None = None,
        models: slice | None = None,
    ) -> Source:
        """Each of `scenarios` has its values over the subject's, and `as_written` the file's."""
        changed = {name: {**self._changes, **values} for name, values in scenarios.items()}
        values = self._common | {"scenarios": {**(as_written or {}), **changed}}
        if models and self._source.plan.models:
            every = self._source.plan.experiment.calibration.models
            values["calibration.models"] = dict(list(every.items())[models])
        return self._source.varied(values, _PLACE)

    def hold_workload(self, keys: Sequence[Key], builder: InputBuilder) -> None:
        """A smaller cluster must not look good for having been given less work."""
        spec, names = self.base.plan[0], {key.name for key in keys}
        workload = spec.experiment.workload
        if not (resized := [key for key in keys if _resizes(key)]):
            return
        if "workload.offered_load" in names:
            raise InputError(
                f"{resized[0].place}: workload.offered_load makes the work grow with the cluster; "
                "vary workload.rate_per_s in its place"
            )
        if workload.offered_load:
            shapes = shapes_of(workload, builder.tables(spec).tasks, builder.speeds(spec.point))
            rate = rate_for_load(spec.experiment, shapes, builder.build(spec).nodes)
            self._changes |= {"workload.offered_load": None, "workload.rate_per_s": rate}
            self.notes.append(
                "workload.offered_load would shrink the work with the cluster, so the rate is held "
                f"at what it gives the cluster as written: {rate * 3600:,.4g} tasks an hour."
            )
        if workload.demand:
            self.notes.append("workload.demand grows with the cluster, so each has other work.")

    def _scenario(self, name: str | None, varied: Sequence[str]) -> dict[str, Any]:
        scenarios = self._source.plan.experiment.scenarios
        if name is not None and name not in scenarios:
            raise InputError(f"--scenario {name}: no such scenario; {suggest(name, scenarios)}")
        rest = {
            each: {key: value for key, value in changes.items() if key not in varied}
            for each, changes in scenarios.items()
        }
        chosen = next(iter(scenarios), "") if name is None else name
        if name is None and any(changes != rest[chosen] for changes in rest.values()):
            self.notes.append(
                f"Of the scenarios, it takes the first, {chosen!r}; --scenario names another."
            )
        elif rest.get(chosen):
            self.notes.append(f"Every setting is under the scenario {chosen!r}.")
        # A varied key keeps the file's own value until a setting gives it one, if there is such.
        own = rest.get(chosen, {})
        return own if self._is_valid(own, {}) else dict(scenarios.get(chosen, {}))

    def _hold_sweep(self, varied: Sequence[str]) -> None:
        sweep = self._source.plan.experiment.sweep
        is_whole = self._is_valid(self._changes, self._common)
        if not is_whole:
            self._changes |= {key: values[0] for key, values in sweep.items()}
        if others := [visible(key) for key in sweep if key not in varied]:
            value = "the file's own value" if is_whole else "its first value"
            self.notes.append(
                f"The sweep of {listing(others)} is held at {value}; --set gives another."
            )

    def _one_contender(self) -> None:
        experiment = self.source({"base": {}}).plan.experiment
        for key, noun in _CONTENDERS.items():
            first, *others = getattr(experiment, key)
            if others:
                where = self._changes if key in self._changes else self._common
                where[key] = [first.model_dump(exclude_defaults=True) | {"name": first.name}]
                self.notes.append(
                    f"It uses the first {noun}, {visible(first.label)}; --set {key}=NAME gives "
                    "another."
                )

    def _is_valid(self, changes: Mapping[str, Any], common: Mapping[str, Any]) -> bool:
        try:
            self._source.varied({**common, "scenarios": {"base": changes}})
        except InputError:
            return False
        return True


def _resizes(key: Key) -> bool:
    return key.path[0] == "cluster" and key.path[-1] not in ("usable", "price", "hourly_cost")
