"""Whether the simulation comes near enough to the record for its waits to be believed."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from schedlab_core.analysis.as_written import what_ifs
from schedlab_core.analysis.cells import SCENARIO
from schedlab_core.analysis.measured import MeasuredCells
from schedlab_core.analysis.measures import MEAN_WAIT, MEASURES, P95_WAIT, Measure, factor
from schedlab_core.analysis.record import Beside, Record, Waits, signed_percent
from schedlab_core.analysis.record_idle import idle_shares
from schedlab_core.analysis.visible import visible
from schedlab_core.errors import InputError
from schedlab_core.plurals import counted

MAX_ERROR = 0.25
"""How far a simulated wait may be from the recorded one, as a share of the recorded one."""
_FLOOR_S = 60
_FLOOR_SHARE = 0.1
MAX_UNSTARTED = 0.05
"""Without more of the tasks than this, the 95th percentile could be anything."""
_MAX_IN_GROUPS_OFF = 0.25
"""The share of tasks that may be in sizes, weeks or queues that are off, unremarked."""
_CHANCE = "A ± interval is chance between seeds alone, and not the model's error."


def floor_for(mean_run_s: float) -> float:
    """The gap that is too small to matter: a minute, or less where tasks are short."""
    return min(_FLOOR_S, _FLOOR_SHARE * mean_run_s)


def is_off(simulated_s: float, recorded_s: float, floor_s: float = _FLOOR_S) -> bool:
    """Whether a simulated mean wait, or a percentile, is too far from the recorded one."""
    return abs(simulated_s - recorded_s) > max(MAX_ERROR * recorded_s, floor_s)


class _Split(NamedTuple):
    """The tasks in groups of one kind."""

    noun: str
    counted_as: str
    groups: Mapping[str, Waits]
    """By what a sentence calls each, such as `for 2 cores`."""


class Verdict:
    """How near to the record the one cell that stands for the recorded cluster comes."""

    def __init__(self, study: MeasuredCells, record: Record) -> None:
        self._study, self._record = study, record
        self._match = record.of_subject
        self._held_out = study.folder.plan.experiment.calibration.held_out
        run = record.subject and study.estimate(record.subject, MEASURES["mean_run_s"])
        self._floor_s = floor_for(run.mean) if run else _FLOOR_S
        self._overall = record.overall()
        self.is_checked = bool(self._overall)
        """False if no trial stands for the recorded cluster."""
        self._fault = next(self._faults(), "")
        self.is_off = bool(self._fault) or not self.is_checked
        """Whether the simulation's waits must not be taken for the cluster's."""

    @cached_property
    def headline(self) -> str:
        if not self.is_checked:
            return "The model cannot be checked against the record."
        if self._fault:
            return f"The model is off: {self._fault}."
        if astray := [split.noun for split in self._splits if self._is_astray(split)]:
            return f"The model agrees with the record overall, but not by {' or '.join(astray)}."
        what = "The model" if P95_WAIT in self._overall else "The model's mean wait"
        return f"{what} agrees with the record."

    @cached_property
    def gist(self) -> list[str]:
        """The evidence on all the tasks together."""
        if not self.is_checked:
            return [self._why_unchecked()]
        return list(filter(None, [self._in_all(), self._on_held_out()]))

    @cached_property
    def details(self) -> list[str]:
        if not self.is_checked:
            return []
        splits = map(self._by_group, self._splits)
        return list(filter(None, [*splits, self._idle(), self._what_ifs()]))

    @property
    def evidence(self) -> list[str]:
        return [*self.gist, *self.details]

    @property
    def advice(self) -> str:
        if not self.is_off:
            has_intervals = len(self._study.seeds) > 1 and not self._study.model
            return _CHANCE * has_intervals
        text = "Waits and comparisons here hold in the simulation, and may not on the cluster."
        if not self._held_out:
            text += " `schedlab calibrate` fits the model to the record."
        elif self._fault and all(abs(e) <= MAX_ERROR for e in self._held_out_errors().values()):
            text += (
                " It passed its calibration, so it may have been changed since. If that change is "
                "a what-if, make it a scenario beside `today: {}`."
            )
        return text

    @property
    def sentences(self) -> list[str]:
        return list(filter(None, [self.headline, *self.evidence, self.advice]))

    def _is_off(self, pair: Beside) -> bool:
        return is_off(pair.simulated.mean, pair.recorded, self._floor_s)

    def _faults(self) -> Iterator[str]:
        for measure, pair in self._overall.items():
            if self._is_off(pair):
                yield f"its {measure.name} is {_distance(pair)} the record"
        if (match := self._match) and match.unstarted > MAX_UNSTARTED * (
            tasks := match.unstarted + match.overall.tasks
        ):
            noun = self._study.task_noun
            yield f"it never starts {match.unstarted:,} of the {tasks:,} {noun}s that really ran"
        for measure, error in self._held_out_errors().items():
            if abs(error) > MAX_ERROR:
                distance = f"{abs(error):.0%} {'above' if error > 0 else 'below'}"
                if times := factor(error):
                    distance = f"{times} times"
                yield (
                    f"on time that it was not fitted to, its {measure.name} is "
                    f"{distance} the record"
                )

    def _why_unchecked(self) -> str:
        if self._record.subject:
            return f"No {self._study.task_noun} with a recorded wait started in the simulation."
        return (
            "No trial stands for the recorded cluster: each changes the experiment as it is "
            "written, or the trace's load. Add one that does not."
        )

    def _in_all(self) -> str:
        study, cell = self._study, self._record.subject
        assert cell
        under = "In the simulation"
        if len(study.contenders) > 1:
            how = "In the scenario" if study.named == [SCENARIO] else "Under"
            under = f"{'At' if study.compares_sweep else how} {study.label(cell)}"
        if study.held_keys:
            under += f", at {study.describe_keys(study.point_of(cell))}"
        whose, also = ("the best model's", "its") if study.model else ("the", "the")
        values = (f"{m.name} is {_against(pair)}" for m, pair in self._overall.items())
        text = f"{under}, {whose} {f', and {also} '.join(values)}."
        if study.stopped_tasks and not self._record.is_whole(cell):
            text += " These end at a task's first start, as the record does."
        return text + " The rest needs the tables of tasks." * (not self._match)

    def _what_ifs(self) -> str:
        assert self._record.subject
        if not (keys := what_ifs(self._study.spec(self._record.subject).experiment)):
            return ""
        return (
            f"The experiment itself has {' and '.join(keys)}: if that is a what-if, the record is "
            "of another cluster."
        )

    def _held_out_errors(self) -> dict[Measure, float]:
        if not (held := self._held_out):
            return {}
        errors = {MEAN_WAIT: held.mean_wait_error, P95_WAIT: held.p95_wait_error}
        return {measure: error for measure, error in errors.items() if error is not None}

    def _on_held_out(self) -> str:
        if not (errors := self._held_out_errors()):
            return ""
        said = (f"{signed_percent(error)} in the {m.name}" for m, error in errors.items())
        return (
            "The real test is time that the model was not fitted to. There, calibration found an "
            f"error of {' and '.join(said)}."
        )

    @cached_property
    def _splits(self) -> list[_Split]:
        match, periods, queue = self._match, self._record.periods, self._study.queue_noun
        if not match or not periods:
            return []
        sizes = {f"for {name}": waits for name, waits in match.sizes.items()}
        times = {f"in {periods.name(number)}": waits for number, waits in match.periods.items()}
        queues = {f"in {visible(name)}": waits for name, waits in match.queues.items()}
        splits = [
            _Split("size", "size", sizes),
            _Split(periods.unit, periods.noun, times),
            _Split(queue, queue, queues),
        ]
        return [split for split in splits if len(split.groups) > 1]

    def _off_in(self, split: _Split) -> dict[str, Waits]:
        return {name: waits for name, waits in split.groups.items() if self._is_off(waits.mean)}

    def _is_astray(self, split: _Split) -> bool:
        every, off = (sum(w.tasks for w in g.values()) for g in (split.groups, self._off_in(split)))
        return off > _MAX_IN_GROUPS_OFF * every

    def _by_group(self, split: _Split) -> str:
        every = counted(len(split.groups), split.counted_as)
        if not (off := self._off_in(split)):
            # A table beside it may show a large percentage.
            means = (waits.mean for waits in split.groups.values())
            is_slight = any(is_off(mean.simulated.mean, mean.recorded, 0) for mean in means)
            within = f", or is within {MEAN_WAIT.text(self._floor_s)}," * is_slight
            return f"By {split.noun}, the mean agrees{within} in each of {every}."
        name, waits = max(
            off.items(),
            key=lambda each: (
                each[1].tasks * abs(each[1].mean.simulated.mean - each[1].mean.recorded)
            ),
        )
        return (
            f"By {split.noun}, the mean is off in {len(off):,} of {every}"
            f"{', above all' if len(off) > 1 else ','} {name}: {_against(waits.mean)}."
        )

    def _idle(self) -> str:
        study, cell = self._study, self._record.subject
        if not cell or not self._match:
            return ""
        try:
            ours, theirs = idle_shares(study.folder, study.trials(cell)[0])
        except InputError:  # the summary outlives tables that were deleted
            return ""
        subject = f"{study.task_noun.capitalize()}s waited beside enough idle capacity for"
        if ours is not None and theirs is not None:
            return (
                f"{subject} {theirs:.0%} of their waiting time in the record, and {ours:.0%} in "
                "the simulation."
            )
        if theirs is not None:
            here = "with the first seed" if len(study.trials(cell)) > 1 else "here"
            return (
                f"{subject} {theirs:.0%} of their waiting time in the record; {here} none waited."
            )
        if ours is not None:
            return f"{subject} {ours:.0%} of their waiting time here; in the record none waited."
        return ""


def _distance(pair: Beside) -> str:
    """Such as `56% below`."""
    gap = pair.simulated.mean - pair.recorded
    is_vast = gap > 9 * pair.recorded
    size = MEAN_WAIT.text(gap) if is_vast else pair.error[1:]
    return f"{size} {'above' if gap > 0 else 'below'}"


def _against(pair: Beside) -> str:
    sides = pair.simulated.mean, pair.recorded
    # Far apart, one unit would turn 4.8 h into 288 min.
    wait = MEAN_WAIT.in_one_unit(sides) if max(sides) < 2 * min(sides) else MEAN_WAIT
    ours, theirs = map(wait.text, sides)
    return f"{ours} against {theirs} recorded" + f" ({pair.error})" * bool(pair.error)
