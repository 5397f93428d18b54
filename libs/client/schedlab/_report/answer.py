"""The report's opening: who leads on what, by how much, and whether the seeds can tell."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from schedlab._report.measures import COMPLETED, GPUS, MEASURES, Measure, percent
from schedlab._report.statistics import Estimate, same
from schedlab._report.study import POLICY, SCENARIO, Cell, Study, as_numbers, visible

_MAX_MEASURES = 4
_MAX_SCENARIOS = 5
_ROUND_WAITS = {3600: "an hour", 600: "ten minutes", 60: "a minute", 86400: "a day"}


class Finding(NamedTuple):
    claim: str
    support: str = ""


def listing(names: Sequence[str], most: int = 4) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def counted(number: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def findings(study: Study) -> list[Finding]:
    """The answer, its weightiest part first."""
    if len(study.contenders) == 1:
        return [_description(study)]
    others = [measure for measure in study.key_measures if measure != study.measure]
    if study.compares_sweep:
        # That the largest cluster leads on everything is no news.
        return _enough(study) or [
            _sweep_trend(study),
            *_leads(study, study.contenders, study.axis, others)[:2],
            *_across_the_sweep(study),
        ]
    best = study.ranked(study.contenders)[0]
    found = []
    if study.axis == SCENARIO:
        found += _scenario_effects(study, best[POLICY])
    place = POLICY if POLICY in study.compared else SCENARIO
    rivals = [c for c in study.contenders if place == SCENARIO or c[SCENARIO] == best[SCENARIO]]
    if place == SCENARIO:
        found += _leads(study, rivals, place, others)[:2]
    else:
        leads = _leads(study, rivals, place, [study.measure, *others])
        leads = leads[: 1 if found else _MAX_MEASURES] or [_no_difference(study, rivals)]
        if SCENARIO in study.compared:
            leads = [Finding(f"In {best[SCENARIO]}, {claim}", rest) for claim, rest in leads]
        found += leads
    return found + _across_the_sweep(study)


def _value(study: Study, cell: Cell, measure: Measure) -> str:
    """A mean, and beside a latency the share of tasks that it covers."""
    value, share = study.estimate(cell, measure), study.estimate(cell, COMPLETED)
    if value is None:
        return "no value"
    if measure.of_completed and share and share.mean < 1:
        return f"{measure.text(value.mean)} ({COMPLETED.text(share.mean)} completed)"
    return measure.text(value.mean)


def _size(study: Study, cell: Cell, other: Cell, measure: Measure) -> str:
    """How far `cell` is from `other`: in points for a share, else as a percentage of `other`."""
    gap, base = study.difference(cell, other, measure), study.estimate(other, measure)
    if not gap or not base:
        return "an unknown amount"
    if measure.kind == "share" or not base.mean:
        return measure.gap(Estimate(gap.mean, None, 1), signed=False)
    return percent(gap.mean / base.mean)


def _verdict(study: Study, cell: Cell, other: Cell, measure: Measure) -> str:
    gap = study.difference(cell, other, measure)
    if gap is None:
        return "They share no seed, so the gap cannot be tested."
    if gap.seeds == 1:
        return "One seed cannot tell this from chance."
    if gap.half_width is None:
        if study.seeds_changed_nothing([cell, other]):
            return f"The {gap.seeds} seeds changed nothing, so there is no interval."
        return f"The gap is the same in all {gap.seeds} seeds."
    can = "can tell them apart" if gap.excludes_zero else "cannot tell them apart"
    return f"The {gap.seeds} seeds {can}: the gap is {measure.gap(gap, signed=False)}."


def _in_doubt(gap: Estimate | None) -> bool:
    return gap is not None and gap.half_width is not None and not gap.excludes_zero


def _name(study: Study, cell: Cell, place: int) -> str:
    if place <= SCENARIO:
        return cell[place]
    gpus = study.estimate(cell, GPUS)
    if gpus and study.differs(GPUS, study.contenders):
        return f"{study.label(cell)} ({gpus.mean:,.0f} GPUs)"
    return study.label(cell)


def _leaders(study: Study, cells: Sequence[Cell], measure: Measure) -> list[Cell]:
    """Those with the best mean."""
    means = {c: value.mean for c in cells if (value := study.estimate(c, measure))}
    best = min(means.values(), key=measure.badness, default=0)
    return [cell for cell, mean in means.items() if same(mean, best)]


def _leads(
    study: Study, cells: Sequence[Cell], place: int, measures: Sequence[Measure]
) -> list[Finding]:
    return [_lead(study, cells, place, m) for m in measures if study.differs(m, cells)]


def _lead(study: Study, cells: Sequence[Cell], place: int, measure: Measure) -> Finding:
    leaders = _leaders(study, cells, measure)
    first = leaders[0]
    second, *rest = (cell for cell in study.ranked(cells, measure) if cell not in leaders)
    names = listing([_name(study, cell, place) for cell in leaders])
    size = _size(study, first, second, measure)
    if _in_doubt(study.difference(first, second, measure)):
        verb = "has" if len(leaders) == 1 else "share"
        claim = f"{names} {verb} the best {measure.name}, but not clearly."
    else:
        verb = "leads" if len(leaders) == 1 else "tie for the lead"
        claim = f"{names} {verb} on {measure.name}, by {size}."
    support = (
        f"{_value(study, first, measure)} against {_value(study, second, measure)} for "
        f"{_name(study, second, place)}{', the next best' if rest else ''}. "
        f"{_verdict(study, first, second, measure)}"
    )
    if close := [c for c in rest if _in_doubt(study.difference(first, c, measure))]:
        unclear = listing([_name(study, cell, place) for cell in close])
        support += f" The lead over {unclear} is within chance."
    return Finding(claim, support)


def _no_difference(study: Study, cells: Sequence[Cell]) -> Finding:
    value = _value(study, cells[0], study.measure)
    return Finding("No policy leads.", f"The {study.measure.name} is {value} under each.")


def _description(study: Study) -> Finding:
    (cell,) = study.contenders
    parts = [f"{m.name} is {_value(study, cell, m)}" for m in study.key_measures[:5]]
    return Finding(
        f"Under {study.label(cell)}, {study.measure.name} is {_value(study, cell, study.measure)}.",
        f"There is nothing to compare it with: {listing(parts, most=5)}.",
    )


def _scenario_effects(study: Study, policy: str) -> list[Finding]:
    measure = study.measure
    under = f"Under {policy}: " if POLICY in study.compared else ""
    cells = [c for c in study.contenders if c[POLICY] == policy and c != study.reference(c)]
    found = []
    for cell in study.ranked(cells)[:_MAX_SCENARIOS]:
        base, name = study.reference(cell), cell[SCENARIO]
        gap = study.difference(cell, base, measure)
        support = (
            f"{under}{_value(study, cell, measure)} against {_value(study, base, measure)} for "
            f"{study.baseline}."
        )
        if gap is None:
            claim = f"{name} cannot be compared with {study.baseline} on {measure.name}."
        elif not gap.mean and gap.half_width is None:
            claim = f"{name} leaves {measure.name} unchanged."
        else:
            verb, size = "raises" if gap.mean > 0 else "cuts", _size(study, cell, base, measure)
            claim = f"{name} {verb} {measure.name} by {size}."
            if _in_doubt(gap):
                claim = f"{name} makes no clear difference to {measure.name}."
            support += f" {_verdict(study, cell, base, measure)}"
        found.append(Finding(claim, support))
    return found


def _sweep_trend(study: Study) -> Finding:
    measure, place, cells = study.measure, study.axis, study.contenders
    key = visible(study.dimensions[place])
    if not study.differs(measure, cells):
        value = _value(study, cells[0], measure)
        return Finding(f"{key} makes no difference to {measure.name}.", f"It is {value}.")
    claim, support = _lead(study, cells, place, measure)
    worst = study.ranked(cells)[-1]
    if len(cells) > 2:
        support += f" The worst is {_name(study, worst, place)}: {_value(study, worst, measure)}."
    return Finding(claim, support)


def _enough(study: Study) -> list[Finding]:
    """In a sweep of cluster sizes, the smallest from which on the wait is under a round limit."""
    measure, cells = study.measure, study.contenders
    waits = [MEASURES[key] for key in ("p95_wait_s", "mean_wait_s", "max_wait_s")]
    if measure not in waits or not as_numbers(cell[study.axis] for cell in cells):
        return []
    sizes = {
        cell: (study.trials(cell)[0]["gpus"], study.trials(cell)[0]["nodes"]) for cell in cells
    }
    values = {cell: value for cell in cells if (value := study.estimate(cell, measure))}
    if len(set(sizes.values())) < len(cells) or len(values) < len(cells):
        return []
    ordered = sorted(cells, key=sizes.__getitem__)
    for limit, words in _ROUND_WAITS.items():
        over = [n for n, cell in enumerate(ordered) if values[cell].mean >= limit]
        if not over or over[-1] == len(ordered) - 1:
            continue
        short, enough, *larger = ordered[over[-1] :]
        support = (
            f"It is {_value(study, enough, measure)} there, and {_value(study, short, measure)} "
            f"at {_name(study, short, study.axis)}."
        )
        if values[enough].high >= limit:
            safe = next((cell for cell in larger if values[cell].high < limit), None)
            support += " Its interval still reaches past the limit"
            support += f"; that of {_name(study, safe, study.axis)} does not." if safe else "."
        elif values[enough].half_width is not None:
            support += " Its whole interval is under the limit."
        name = _name(study, enough, study.axis)
        claim = f"{name} is the smallest cluster that keeps {measure.name} under {words}."
        return [Finding(claim, support)]
    return []


def _across_the_sweep(study: Study) -> list[Finding]:
    if len(study.points) < 2:
        return []
    wins: Counter[str] = Counter()
    clear = 0
    for cells in study.points.values():
        first, *rest = study.ranked(cells)
        if rest and _leaders(study, cells, study.measure) == [first]:
            wins[study.label(first)] += 1
            gaps = (study.difference(first, cell, study.measure) for cell in rest)
            clear += all(gap and gap.excludes_zero for gap in gaps)
    total = len(study.points)
    if not wins:
        return [Finding(f"None leads alone on {study.measure.name} at any point of the sweep.")]
    (name, count), *others = wins.most_common()
    share = f"all {total:,}" if count == total else f"{count:,} of the {total:,}"
    support = []
    if others:
        support.append(f"Elsewhere, {listing([f'{n} leads at {c:,}' for n, c in others])}.")
    if ties := total - wins.total():
        support.append(f"None leads alone at {counted(ties, 'point')}.")
    if len(study.seeds) > 1 and not study.seeds_changed_nothing(study.cells):
        support.append(
            f"The seeds set the leader apart from all others at {counted(clear, 'point')}."
        )
    claim = f"Across the sweep, {name} has the best {study.measure.name} at {share} points."
    return [Finding(claim, " ".join(support))]
