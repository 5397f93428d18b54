"""Who pays for a gain. An average hides a small queue, a rare size and the longest wait."""

from typing import NamedTuple

from schedlab._report.leads import behind
from schedlab._report.measures import COMPLETED, MAX_WAIT, MEAN_WAIT
from schedlab._report.sizes import SizeClass, by_size
from schedlab._report.statistics import estimate, same
from schedlab._report.study import POLICY, SCENARIO, Cell, Study, visible
from schedlab._report.wording import Finding, Pair, listing

_MAX_WINNERS = 4
_MAX_QUEUES = 200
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
        longest, course = Pair(study, cell, other, MAX_WAIT), _longest_wait(study, cell, other)
        losses = [*_queue(study, cell, other), *_size(study, sizes)]
        support = " ".join(filter(None, [*(loss.support for loss in losses), course]))
        whom = [loss.who for loss in losses]
        whom += ["the longest wait"] * (longest.is_loss and not longest.is_slight)
        seen = ["queue"] * (len(study.queues) > 1) + ["size of task"] * bool(sizes)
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
        cells = [cell for cell in ranked if cell[POLICY] == best[POLICY]]
        pairs = [(cell, study.reference(cell)) for cell in cells]
        if study.work.tier(study.reference(best), measure) > study.work.tier(best, measure):
            pairs = [(best, peer) for peer in study.work.peers(cells, measure)[1:2]]
    elif best == study.reference(best):
        pairs = []
    if POLICY in study.compared or study.compares_sweep:
        rivals = [cell for cell in ranked if cell[SCENARIO] == best[SCENARIO]]
        if (study.axis == SCENARIO or not pairs) and (rest := behind(study, rivals, measure)):
            pairs.append((best, next(iter(rest))))
    compared = {pair: Pair(study, *pair, measure) for pair in pairs}
    return [cells for cells, pair in compared.items() if pair.is_better and not pair.less_work]


def _longest_wait(study: Study, cell: Cell, other: Cell) -> str:
    seeds = sorted(study.cells[cell].keys() & study.cells[other].keys())
    waits = (study.by_seed(each, MAX_WAIT) for each in (cell, other))
    now, before = (estimate(each[seed] for seed in seeds) for each in waits)
    if not now or not before or not (now.mean or before.mean):
        return ""
    wait = MAX_WAIT.in_one_unit([now.mean, before.mean])
    if same(now.mean, before.mean):
        return f"The longest wait stays at {wait.text(now.mean)}."
    verb = "falls" if now.mean < before.mean else "rises"
    doubt = ", which is within chance" * Pair(study, cell, other, MAX_WAIT).in_doubt
    return f"The longest wait {verb} from {wait.text(before.mean)} to {wait.text(now.mean)}{doubt}."


def _queue(study: Study, cell: Cell, other: Cell) -> list[_Loss]:
    if len(study.queues) < 2 or study.queue_measure is None:
        return []
    # A percentile may be blind to a loss that the mean shows.
    for measure in dict.fromkeys([study.queue_measure, MEAN_WAIT]):
        names = list(study.queues)[:_MAX_QUEUES]
        pairs = {visible(queue): Pair(study, cell, other, measure, queue) for queue in names}
        gaps = {
            queue: abs(pair.gap.mean)
            for queue, pair in pairs.items()
            if pair.gap and pair.is_loss and not pair.is_slight
        }
        if gaps:
            worst = max(gaps, key=gaps.__getitem__)
            who = f"the queue {worst}" + f" (the worst hit of {len(gaps):,})" * (len(gaps) > 1)
            pair = pairs[worst]
            return [_Loss(who, f"In {worst}, {measure.name} is {pair.values}. {pair.verdict}")]
    return []


def _size(study: Study, sizes: list[SizeClass]) -> list[_Loss]:
    # To be turned away is worse than to wait.
    for measure in COMPLETED, MEAN_WAIT:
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
