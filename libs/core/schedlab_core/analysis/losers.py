"""Who pays for a gain. An average hides a small queue, a rare size and the longest wait."""

from contextlib import suppress
from typing import NamedTuple

import pyarrow.compute as pc

from schedlab_core.analysis.cells import SCENARIO, Cell, Row, algorithm_of
from schedlab_core.analysis.leads import behind
from schedlab_core.analysis.measures import COMPLETED, MAX_WAIT
from schedlab_core.analysis.sizes import SizeClass, by_size
from schedlab_core.analysis.statistics import estimate, paired_difference, same
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.visible import visible
from schedlab_core.analysis.wording import Finding, Pair, listing
from schedlab_core.errors import InputError

_MAX_WINNERS = 4
_MAX_QUEUES = 200
_MAX_TABLES_READ = 20
_SLIGHT = 0.01


class _Loss(NamedTuple):
    who: str
    support: str


def losers(study: Study) -> list[Finding]:
    if study.fills or study.sweeps_workload:
        return []
    found = []
    for number, (cell, other) in enumerate(_gains(study)[:_MAX_WINNERS]):
        ours, theirs = study.label(cell), study.label(other)
        sizes = by_size(study, cell, other)
        rises, course = _longest_wait(study, cell, other)
        losses = [*_queue(study, cell, other), *_size(study, sizes)]
        support = " ".join(filter(None, [*(loss.support for loss in losses), course]))
        whom = [loss.who for loss in losses]
        whom += ["the longest wait"] * rises
        seen = [study.queue_noun] * (len(study.queues) > 1) + ["size of task"] * bool(sizes)
        if whom:
            found.append(Finding(f"{ours} is worse than {theirs} for {listing(whom)}.", support))
        elif course and seen and not number:
            claim = f"No {' or '.join(seen)} clearly does worse under {ours} than under {theirs}."
            found.append(Finding(claim, support))
    return found


def _gains(study: Study) -> list[tuple[Cell, Cell]]:
    """Each that the answer praises, and the one that it is set against."""
    measure, ranked = study.measure, study.ranked(study.contenders)
    best = ranked[0]
    pairs = [(best, study.reference(best))]
    if study.axis == SCENARIO:
        cells = [cell for cell in ranked if algorithm_of(cell) == algorithm_of(best)]
        pairs = [(cell, study.reference(cell)) for cell in cells]
        if study.work.tier(study.reference(best), measure) > study.work.tier(best, measure):
            pairs = [(best, peer) for peer in study.work.peers(cells, measure)[1:2]]
        elif best == study.reference(best):
            pairs = [(best, cell) for cell in cells[1:2]]
    elif best == study.reference(best):
        pairs = []
    places = study.algorithms[:1] if study.axis == SCENARIO else [study.axis] * (not pairs)
    for place in places:
        if rest := behind(study, study.along(best, place), measure):
            pairs.append((best, next(iter(rest))))
    compared = {pair: Pair(study, *pair, measure) for pair in pairs}
    return [cells for cells, pair in compared.items() if pair.is_better and not pair.less_work]


def _longest_wait(study: Study, cell: Cell, other: Cell) -> tuple[bool, str]:
    """Whether it clearly rises, and its course in words."""
    seeds = sorted(study.cells[cell].keys() & study.cells[other].keys())
    sides = [study.cells[each] for each in (cell, other)]
    if unfinished := any(_is_unfinished(side[seed]) for side in sides for seed in seeds):
        seeds = seeds[:_MAX_TABLES_READ]
    waits = [{seed: _longest_in(study, side[seed]) for seed in seeds} for side in sides]
    now, before = (estimate(each.values()) for each in waits)
    gap = paired_difference(*waits)
    if not now or not before or not gap or not (now.mean or before.mean):
        return False, ""
    wait = MAX_WAIT.in_one_unit([now.mean, before.mean])
    subject = "The longest wait" + ", with tasks that had not ended," * unfinished
    if same(now.mean, before.mean):
        return False, f"{subject} stays at {wait.text(now.mean)}."
    is_clear = gap.half_width is None or gap.excludes_zero
    verb = "falls" if now.mean < before.mean else "rises"
    doubt = ", which is within chance" * (not is_clear)
    course = f"{subject} {verb} from {wait.text(before.mean)} to {wait.text(now.mean)}{doubt}."
    return is_clear and gap.mean > _SLIGHT * before.mean, course


def _is_unfinished(row: Row) -> bool:
    return bool(row["pending"] or row["running"])


def _longest_in(study: Study, row: Row) -> float | None:
    """The summary's is of completed tasks alone, and so would miss one that starves."""
    longest: float | None = row[MAX_WAIT.key]
    if _is_unfinished(row):
        with suppress(InputError):  # the summary outlives tables that were deleted
            tasks = study.folder.table("tasks", row["trial"], ["measured", "wait_s"])
            longest = pc.max(tasks["wait_s"].filter(tasks["measured"])).as_py()
    return longest


def _queue(study: Study, cell: Cell, other: Cell) -> list[_Loss]:
    if len(study.queues) < 2 or study.queue_measure is None:
        return []
    # To be turned away is worst, and a percentile may be blind to a loss that the mean shows.
    for measure in dict.fromkeys([COMPLETED, study.queue_measure, study.delay]):
        names = list(study.queues)[:_MAX_QUEUES]
        pairs = {visible(queue): Pair(study, cell, other, measure, queue) for queue in names}
        gaps = {
            queue: abs(pair.gap.mean)
            for queue, pair in pairs.items()
            if pair.gap and pair.is_loss and not pair.is_slight
        }
        if gaps:
            worst = max(gaps, key=gaps.__getitem__)
            who = f"the {study.queue_noun} {worst}"
            who += f" (the worst hit of {len(gaps):,})" * (len(gaps) > 1)
            pair = pairs[worst]
            return [_Loss(who, f"In {worst}, {measure.name} is {pair.values}. {pair.verdict}")]
    return []


def _size(study: Study, sizes: list[SizeClass]) -> list[_Loss]:
    # To be turned away is worse than to wait.
    for measure in COMPLETED, study.delay:
        losses = [each for each in sizes if each.measure == measure and _is_loss(each)]
        if losses:
            worst = max(losses, key=lambda each: abs(each.gap.mean))
            written = measure.in_one_unit([worst.ours.mean, worst.theirs.mean])
            values = f"{written.text(worst.ours.mean)} against {written.text(worst.theirs.mean)}"
            if worst.gap.seeds < len(study.seeds):
                values += f", in {worst.gap.seeds} of the {len(study.seeds)} seeds"
            return [_Loss(worst.name, f"For {worst.name}, the {measure.name} is {values}.")]
    return []


def _is_loss(size: SizeClass) -> bool:
    gap = size.gap
    clear = gap.half_width is None or gap.excludes_zero
    return clear and size.measure.badness(gap.mean) > _SLIGHT * size.theirs.mean
