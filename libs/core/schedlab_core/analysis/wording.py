"""The phrases that the report's sentences are made of."""

from collections.abc import Sequence
from typing import NamedTuple

from schedlab_core.analysis.cells import SCENARIO, Cell
from schedlab_core.analysis.measures import COMPLETED, GPUS, WORK, Measure, factor, percent
from schedlab_core.analysis.statistics import Estimate, estimate, paired_difference, same
from schedlab_core.analysis.study import Study

ONE_SEED = "One seed cannot tell this from chance."
_OPENINGS = ("Across ", "No ", "None ", "The ", "Under ", "With ")


class Finding(NamedTuple):
    claim: str
    support: str = ""


def listing(names: Sequence[str], most: int = 4) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def in_the_simulation(study: Study, finding: Finding) -> Finding:
    """Reword a finding so that it claims nothing about the real cluster."""
    claim = finding.claim
    names = tuple(name for values in study.values for name in values if " " in name)
    if claim.startswith(_OPENINGS) and not claim.startswith(names):
        claim = claim[0].lower() + claim[1:]
    return finding._replace(claim=f"In the simulation, {claim}")


def fault_name(kind: str) -> str:
    return kind.replace("xid", "XID").replace("_", " ")


def mean_in_words(
    study: Study,
    cell: Cell,
    measure: Measure,
    queue: str | None = None,
    seeds: Sequence[int] | None = None,
    *,
    interval: bool = False,
) -> str:
    """A mean, and beside a latency the shares of the tasks and of the work that it covers."""
    value, share, work = (
        _mean(study, cell, each, queue, seeds) for each in (measure, COMPLETED, WORK)
    )
    if value is None:
        return "no value"
    text = study.as_shown(measure).with_interval(value) if interval else measure.text(value.mean)
    parts = []
    if measure.of_completed and share and share.mean < 1:
        parts.append(f"{COMPLETED.text(share.mean)} completed")
    needs_work = measure.of_completed or study.work.tier(cell, measure)
    if needs_work and work and work.mean < 1 and not (share and same(work.mean, share.mean)):
        parts.append(f"{WORK.text(work.mean)} of the work")
    return f"{text} ({', '.join(parts)})" if parts else text


def name_of(study: Study, cell: Cell, place: int) -> str:
    name = cell[place] if place <= SCENARIO else study.label(cell)
    gpus = study.estimate(cell, GPUS)
    sized = place >= SCENARIO and study.differs(GPUS, study.contenders)
    if gpus and sized and f"{gpus.mean:.0f}" not in name:
        return f"{name} ({gpus.mean:,.0f} GPUs)"
    return name


def pairing(study: Study) -> str:
    """What a cell shares with the one that its difference is from, to end a clause."""
    alike = [study.dimensions[place] for place in study.compared[::-1] if place != study.axis]
    is_so = all(
        study.reference(cell) == study.moved(cell, study.axis, study.baseline)
        for cell in study.contenders
    )
    return f", with the same {listing(alike)}" if alike and is_so else ""


class Pair:
    """One cell against another, over the seeds in which both have a value."""

    def __init__(
        self, study: Study, cell: Cell, other: Cell, measure: Measure, queue: str | None = None
    ) -> None:
        self._study, self._measure, self._queue = study, measure, queue
        self._cells = cell, other
        ours, theirs = (study.by_seed(each, measure, queue) for each in self._cells)
        shared = [seed for seed in ours if None not in (ours[seed], theirs.get(seed))]
        self._seeds = shared or None
        self._base = _mean(study, other, measure, queue, self._seeds)
        self.gap = paired_difference(ours, theirs)
        self.less_work = study.work.tier(cell, measure) > study.work.tier(other, measure)
        self.more_work = study.work.tier(cell, measure) < study.work.tier(other, measure)

    @property
    def in_doubt(self) -> bool:
        """Whether there is an interval, and it holds zero."""
        gap = self.gap
        return gap is not None and gap.half_width is not None and not gap.excludes_zero

    @property
    def is_better(self) -> bool:
        return self.gap is not None and self._measure.badness(self.gap.mean) < 0

    @property
    def differs(self) -> bool:
        """Whether there is a gap, and the seeds do not put it down to chance."""
        return self.gap is not None and bool(self.gap.mean) and not self.in_doubt

    @property
    def is_gain(self) -> bool:
        """Whether the cell is clearly better, and not for having done less."""
        # Where trials failed, the better mean may be the worse in the seeds that both have.
        return self.differs and self.is_better and not self.less_work

    @property
    def is_loss(self) -> bool:
        return self.differs and not self.is_better

    @property
    def is_unfair(self) -> bool:
        """Whether the one that did less work seems no worse than the other."""
        return (self.less_work and not self.is_loss) or (self.more_work and not self.is_gain)

    @property
    def is_slight(self) -> bool:
        """Whether the gap is under a hundredth of the other's mean."""
        return bool(self.gap and self._base and abs(self.gap.mean) < abs(self._base.mean) / 100)

    @property
    def values(self) -> str:
        return " against ".join(
            mean_in_words(self._study, cell, self._measure, self._queue, self._seeds)
            for cell in self._cells
        )

    @property
    def size(self) -> str:
        """The gap: in points for a share, else relative to the other's mean."""
        if not self.gap or not self._base:
            return "an unknown amount"
        if self._measure.kind == "share" or not self._base.mean:
            return self._measure.gap(Estimate(self.gap.mean, None, 1), signed=False)
        share = self.gap.mean / self._base.mean
        return f"a factor of {times}" if (times := factor(share)) else percent(share)

    @property
    def verdict(self) -> str:
        gap = self.gap
        if gap is None:
            return "They share no seed, so the gap cannot be tested."
        if gap.seeds == 1:
            return ONE_SEED
        if gap.half_width is None:
            if self._study.seeds_changed_nothing(self._cells):
                return f"The {gap.seeds} seeds changed nothing, so there is no interval."
            return f"The gap is the same in all {gap.seeds} seeds."
        can = "can tell them apart" if gap.excludes_zero else "cannot tell them apart"
        if self._study.doubts(self._measure) or self._study.model:
            return f"The {gap.seeds} seeds {can}."
        return f"The {gap.seeds} seeds {can}: the gap is {self._measure.gap(gap, signed=False)}."


def _mean(
    study: Study, cell: Cell, measure: Measure, queue: str | None, seeds: Sequence[int] | None
) -> Estimate | None:
    values = study.by_seed(cell, measure, queue)
    return estimate(values.get(seed) for seed in seeds or values)
