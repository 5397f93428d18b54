"""Who leads on a measure, by how much, and whether the seeds can tell."""

from collections.abc import Sequence

from schedlab_core.analysis.cells import Cell
from schedlab_core.analysis.measures import COMPLETED, Measure
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.wording import Finding, Pair, listing, name_of


def telling_measures(study: Study) -> list[Measure]:
    return list(dict.fromkeys([study.measure, *study.key_measures]))


def leads(study: Study, cells: Sequence[Cell], place: int) -> list[Finding]:
    """The lead on the chosen measure, then those on others that add something to it."""
    measures = [measure for measure in telling_measures(study) if behind(study, cells, measure)]
    # One that alone did the most work has nobody to lead where another looks better.
    measures = [
        m
        for m in measures
        if len(study.work.peers(cells, m)) > 1 or not study.work.flattered(cells, m)
    ]
    if not measures:
        return []
    first, *others = measures
    leaders = study.work.leaders(cells, first)
    nearest = {m: next(iter(behind(study, cells, m).values())) for m in measures}
    clear = [
        m for m in others if nearest[m].is_gain and (m == COMPLETED or not nearest[m].is_slight)
    ]
    alike = [measure for measure in clear if study.work.leaders(cells, measure) == leaders]
    also = [measure for measure in alike if not study.work.flattered(cells, measure)]
    claim, support = _lead(study, cells, place, first)
    if also:
        who = listing([name_of(study, cell, place) for cell in leaders])
        verb = "leads" if len(leaders) == 1 else "lead"
        too = "also " * nearest[first].is_gain
        support += f" {who} {too}{verb} on {listing([measure.name for measure in also])}."
    rest = [_lead(study, cells, place, measure) for measure in clear if measure not in alike]
    return [Finding(claim, support), *rest]


def behind(study: Study, cells: Sequence[Cell], measure: Measure) -> dict[Cell, Pair]:
    """The leader against each that is behind it, the nearest first."""
    leaders, flattered = study.work.leaders(cells, measure), study.work.flattered(cells, measure)
    ahead = {*leaders, *flattered}
    pairs = {
        cell: Pair(study, leaders[0], cell, measure)
        for cell in study.ranked(cells, measure)
        if leaders and cell not in ahead and study.estimate(cell, measure)
    }
    means = {cell: value.mean for cell in pairs if (value := study.estimate(cell, measure))}
    return {cell: pairs[cell] for cell in sorted(means, key=lambda c: measure.badness(means[c]))}


def catch_of(study: Study, cell: Cell, other: Cell, measure: Measure) -> str:
    """A latency that is better over fewer tasks must not be read without that."""
    served = Pair(study, cell, other, COMPLETED)
    fewer = measure.of_completed and served.differs and not served.is_better
    return ", but completes a smaller share of tasks" * fewer


def _lead(study: Study, cells: Sequence[Cell], place: int, measure: Measure) -> Finding:
    leaders = study.work.leaders(cells, measure)
    (second, pair), *rest = behind(study, cells, measure).items()
    names = listing([name_of(study, cell, place) for cell in leaders])
    among = " among those that did the most work" * bool(study.work.flattered(cells, measure))
    if pair.is_gain:
        verb = "leads" if len(leaders) == 1 else "tie for the lead"
        catch = catch_of(study, leaders[0], second, measure) * (len(leaders) == 1)
        claim = f"{names} {verb} on {measure.name}{among}, by {pair.size}{catch}."
    else:
        verb = "has" if len(leaders) == 1 else "share"
        claim = f"{names} {verb} the best {measure.name}{among}, but not clearly."
    next_best = ", the next best" * bool(rest)
    support = f"{pair.values} for {name_of(study, second, place)}{next_best}. {pair.verdict}"
    if close := [name_of(study, cell, place) for cell, other in rest if not other.is_gain]:
        too = " too" * (not pair.is_gain)
        support += f" The lead over {listing(close)} is within chance{too}."
    beaten = [name_of(study, cell, place) for cell, other in rest if other.is_gain]
    if beaten and not pair.is_gain:
        support += f" The lead over {listing(beaten)} is clear."
    return Finding(claim, support)
