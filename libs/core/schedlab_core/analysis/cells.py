"""A run's trials, arranged for comparison: what is compared, with what, and where.

A *cell* is the trials that differ by seed alone, and its *algorithm* is its scheduler and policy.
The report *compares* algorithms and scenarios, or failing those the values of the first swept key.
Other swept keys are *held* at one point. So is a calibration's model, which is never compared.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeAlias

from schedlab_core.analysis.swept import as_number, is_time, meaning_of, means_value, spell_values
from schedlab_core.analysis.visible import visible
from schedlab_core.errors import InputError, suggest
from schedlab_core.experiment.plan import TrialSpec
from schedlab_core.results.folder import ResultsFolder
from schedlab_core.settings.slurm import SLURM
from schedlab_core.settings.trial import BASIC

Cell: TypeAlias = tuple[str, ...]
"""A value for each of the study's dimensions."""
Row: TypeAlias = dict[str, Any]
POLICY, SCHEDULER, SCENARIO = 0, 1, 2


def algorithm_of(cell: Cell) -> Cell:
    return cell[:SCENARIO]


class Cells:
    def __init__(self, folder: ResultsFolder, baseline: str | None, at: Sequence[str]) -> None:
        self.folder = folder
        self.dimensions = ["policy", "scheduler", "scenario", *folder.plan.swept]
        self.rows: list[Row] = folder.summary.to_pylist()
        self._meanings: dict[int, dict[str, object]] = {}
        """For each swept key, the value that each name stands for."""
        self._planned = self._arrange()
        self.cells = {cell: rows for cell, rows in self._planned.items() if rows}
        self.values = [list(dict.fromkeys(column)) for column in zip(*self.cells, strict=True)]
        self.model = len(self.dimensions) - 1 if folder.plan.models else None
        """The place of the calibration's models, if it has several."""
        varied = [
            at for at, values in enumerate(self.values) if len(values) > 1 and at != self.model
        ]
        self.swept = [place for place in varied if place > SCENARIO]
        self.compared = [place for place in varied if place <= SCENARIO] or self.swept[:1]
        self.algorithms = [place for place in (SCHEDULER, POLICY) if place in varied]
        """Those of the two that are compared."""
        self.held_keys = [place for place in self.swept if place not in self.compared]
        self.held = [*self.held_keys, self.model] if self.model else self.held_keys
        self.axis, self.baseline = self._choose_baseline(baseline)
        self.points: dict[Cell, list[Cell]] = defaultdict(list)
        """The cells that are compared, at each point of the held keys."""
        for cell in self.cells:
            self.points[self.point_of(cell)].append(cell)
        self.focus = self._choose_point(at)
        self.contenders = self.points[self.focus]

    # Names

    def label(self, cell: Cell) -> str:
        if self.compares_sweep:
            return f"{self.short_key(self.axis)} = {cell[self.axis]}"
        return " / ".join(cell[place] for place in self.named)

    def algorithm_label(self, cell: Cell) -> str:
        return " / ".join(cell[place] for place in self.algorithms or self.stated)

    @property
    def named(self) -> list[int]:
        """The dimensions whose values make a cell's label."""
        return self.compared[::-1] or self.stated

    @property
    def stated(self) -> list[int]:
        """The policy and the scheduler, if all trials share it. `basic` goes without saying."""
        places = [POLICY] if self.values[SCHEDULER] == [BASIC] else [SCHEDULER, POLICY]
        if self.values[SCHEDULER] == self.values[POLICY] == [SLURM]:
            places = [SCHEDULER]  # once is enough
        return [place for place in places if place not in self.algorithms]

    def short_key(self, place: int) -> str:
        """The last part of a swept key, unless that leaves it in doubt."""
        endings = [key.rpartition(".")[2] for key in self.dimensions]
        ending = endings[place]
        if ending.isdigit() or endings.count(ending) > 1:
            return visible(self.dimensions[place])
        return visible(ending.removesuffix("_s") if is_time(ending) else ending)

    def numbers(self, place: int) -> list[float] | None:
        """A swept key's values, if all are finite numbers."""
        numbers = [as_number(self._meanings[place][name]) for name in self.values[place]]
        finite = [number for number in numbers if number is not None and math.isfinite(number)]
        return finite if len(finite) == len(numbers) else None

    def describe(self, point: Cell) -> str:
        """A point, or its first values, as `key = value, …`."""
        keys = (visible(self.dimensions[place]) for place in self.held)
        return ", ".join(f"{key} = {value}" for key, value in zip(keys, point, strict=False))

    def describe_keys(self, point: Cell) -> str:
        """Describe a point without its calibration's model."""
        return self.describe(point[: len(self.held_keys)])

    @property
    def baseline_name(self) -> str:
        prefix = f"{self.short_key(self.axis)} = " if self.compares_sweep else ""
        return prefix + self.baseline

    @property
    def compares_sweep(self) -> bool:
        return self.axis > SCENARIO

    @property
    def compares_algorithms_alone(self) -> bool:
        return bool(self.algorithms) and SCENARIO not in self.compared

    @property
    def sweeps_workload(self) -> bool:
        return self.compares_sweep and self.dimensions[self.axis].startswith("workload.")

    # Cells

    def point_of(self, cell: Cell) -> Cell:
        return tuple(cell[place] for place in self.held)

    def moved(self, cell: Cell, place: int, value: str) -> Cell:
        return (*cell[:place], value, *cell[place + 1 :])

    def reference(self, cell: Cell) -> Cell:
        """The cell that this one is compared with."""
        reference = self.moved(cell, self.axis, self.baseline)
        if reference in self._planned or self.axis != SCENARIO:
            return reference
        # The baseline scenario has schedulers or policies of its own, so take the most alike.
        return max(
            (other for other in self._planned if other[SCENARIO:] == reference[SCENARIO:]),
            key=lambda other: (other[SCHEDULER] == cell[SCHEDULER], other[POLICY] == cell[POLICY]),
        )

    def along(self, cell: Cell, place: int) -> list[Cell]:
        """The cells that differ from this one in that dimension alone, and itself."""
        moved = (self.moved(cell, place, value) for value in self.values[place])
        return [other for other in moved if other in self.cells]

    def under_each_model(self, cell: Cell) -> dict[str, Cell]:
        """By the model's name. Without models it is the cell alone, under no name."""
        if not self.model:
            return {"": cell}
        return {each[self.model]: each for each in self.along(cell, self.model)}

    @cached_property
    def points_of_one_model(self) -> dict[Cell, list[Cell]]:
        """The points of the held keys, under the model of the focus."""
        keys = len(self.held_keys)
        return {at: cells for at, cells in self.points.items() if at[keys:] == self.focus[keys:]}

    def trials(self, cell: Cell) -> list[Row]:
        return list(self.cells[cell].values())

    def spec(self, cell: Cell) -> TrialSpec:
        """The spec of the cell's first trial."""
        return self.folder.plan[next(iter(self.cells[cell].values()))["trial"]]

    @cached_property
    def seeds(self) -> list[int]:
        return list(dict.fromkeys(row["seed"] for row in self.rows))

    def is_slurm(self, cell: Cell) -> bool:
        return cell in self._slurm_cells

    @cached_property
    def _slurm_cells(self) -> set[Cell]:
        if SLURM not in self.folder.plan.scheduler_names:
            return set()
        return {cell for cell in self.cells if self.spec(cell).scheduler.name == SLURM}

    @cached_property
    def all_slurm(self) -> bool:
        return self.folder.plan.scheduler_names == [SLURM]

    @property
    def queue_noun(self) -> str:
        return "account" if self.all_slurm else "queue"

    @property
    def task_noun(self) -> str:
        return "job" if self.all_slurm else "task"

    # Arranging

    def _arrange(self) -> dict[Cell, dict[int, Row]]:
        """Every cell of the plan, in the order written, with the rows of those that succeeded."""
        plan = self.folder.plan
        names: dict[str, dict[str, str]] = {}
        for place, key in enumerate(plan.swept, start=SCENARIO + 1):
            values = {repr(point.values[key]): point.values[key] for point in plan.points}
            spelt = [visible(name) for name in spell_values(key, list(values.values()))]
            names[key] = dict(zip(values, spelt, strict=True))
            meanings = (meaning_of(key, value) for value in values.values())
            self._meanings[place] = dict(zip(spelt, meanings, strict=True))
        rows = {row["trial"]: row for row in self.rows}
        cells: dict[Cell, dict[int, Row]] = {}
        for spec in plan:
            swept = (names[key][repr(spec.point.values[key])] for key in plan.swept)
            labels = (spec.policy.label, spec.scheduler.label, spec.point.scenario)
            cell = (*map(visible, labels), *swept)
            cells.setdefault(cell, {})
            if spec.number in rows:
                cells[cell][spec.seed] = rows[spec.number]
        return cells

    def _find(self, place: int, text: str) -> str | None:
        """The value that a user means."""
        if visible(text) in self.values[place]:
            return visible(text)
        meanings = self._meanings.get(place, {})
        return next(
            (
                name
                for name in self.values[place]
                if name in meanings and means_value(self.dimensions[place], text, meanings[name])
            ),
            None,
        )

    def _choose_baseline(self, name: str | None) -> tuple[int, str]:
        places = self.compared[::-1] or [POLICY]
        if name is None:
            return places[0], self.values[places[0]][0]
        for place in places:
            if (found := self._find(place, name)) is not None:
                return place, found
        key, _, value = name.partition("=")  # for a label that two dimensions share
        for place in places:
            if key == self.dimensions[place] and (found := self._find(place, value)) is not None:
                return place, found
        known = [value for place in places for value in self.values[place]]
        raise InputError(f"--baseline: this run does not compare {name!r}; {suggest(name, known)}")

    def _choose_point(self, choices: Sequence[str]) -> Cell:
        # The middle of a range is typical of it. Choosing by the results would flatter them.
        point = {}
        for place in self.held:
            values = self.values[place]
            point[self.dimensions[place]] = values[len(values) // 2 if self.numbers(place) else 0]
        for choice in choices:
            key, _, value = choice.partition("=")
            if key not in point:
                mend = suggest(key, point) if point else "this report holds none fixed"
                raise InputError(f"--at {choice}: {key!r} is not a swept key to hold; {mend}")
            place = self.dimensions.index(key)
            if (found := self._find(place, value)) is None:
                known = ", ".join(self.values[place])
                raise InputError(f"--at {choice}: the sweep has no such value; choose {known}")
            point[key] = found
        wanted = tuple(point.values())
        if wanted in self.points:
            return wanted
        if choices:
            raise InputError(f"--at: no trial succeeded at {self.describe(wanted)}")
        return next(iter(self.points))
