"""The report's opening: who leads on what, by how much, and whether the seeds can tell."""

from collections import Counter
from collections.abc import Sequence

from schedlab._report.measures import COMPLETED, GPUS, MEASURES, Measure
from schedlab._report.statistics import same
from schedlab._report.study import POLICY, SCENARIO, Cell, Study, visible
from schedlab._report.wording import ONE_SEED, Finding, Pair, listing, mean_in_words
from schedlab_core.plurals import counted

_MAX_MEASURES = 3
_MAX_SCENARIOS = 4
_MAX_QUEUES = 25
_WAITS = [MEASURES[key] for key in ("p95_wait_s", "mean_wait_s", "max_wait_s")]
_ROUND_WAITS = {3600: "an hour", 600: "ten minutes", 60: "a minute", 86400: "a day"}


def findings(study: Study) -> list[Finding]:
    """The answer, its weightiest part first."""
    (claim, support), *rest = _at_the_focus(study)
    if len(study.points) > 1:
        support = f"At {study.describe(study.focus)}: {support}"
    # Once is enough.
    rest = [Finding(each.claim, each.support.replace(f" {ONE_SEED}", "")) for each in rest]
    return [Finding(claim, support), *rest, *_across_the_sweep(study)]


def _at_the_focus(study: Study) -> list[Finding]:
    if len(study.contenders) == 1:
        return [_description(study)]
    if enough := _enough(study):
        return enough  # that the largest cluster leads on everything is no news
    if study.compares_sweep:
        found = _best_value(study)
    elif study.axis == SCENARIO or POLICY not in study.compared:
        found = _best_scenario(study)
    else:
        found = _best_policy(study, _MAX_MEASURES)
    return (found or [_description(study)]) + _losing_queues(study)


def _description(study: Study) -> Finding:
    cell = study.ranked(study.contenders)[0]
    first, *rest = (
        f"{measure.name} is {mean_in_words(study, cell, measure)}"
        for measure in _measures(study)[:5]
    )
    more = f" Its {listing(rest)}." if rest else ""
    return Finding(
        f"Under {study.label(cell)}, {first}.", f"There is nothing to compare it with.{more}"
    )


def _measures(study: Study) -> list[Measure]:
    return list(dict.fromkeys([study.measure, *study.key_measures]))


def _name(study: Study, cell: Cell, place: int) -> str:
    name = cell[place] if place <= SCENARIO else study.label(cell)
    gpus = study.estimate(cell, GPUS)
    sized = place != POLICY and study.differs(GPUS, study.contenders)
    if gpus and sized and f"{gpus.mean:.0f}" not in name:
        return f"{name} ({gpus.mean:,.0f} GPUs)"
    return name


# Leads


def _best_policy(study: Study, most: int) -> list[Finding]:
    scenario = study.ranked(study.contenders)[0][SCENARIO]
    rivals = [cell for cell in study.contenders if cell[SCENARIO] == scenario]
    if len(rivals) < 2:
        return []
    leads = _leads(study, rivals, POLICY)[:most] or [_no_lead(study, rivals)]
    if SCENARIO not in study.compared:
        return leads
    return [Finding(f"{claim[:-1]}, in {scenario}.", support) for claim, support in leads]


def _best_value(study: Study) -> list[Finding]:
    measure, place, cells = study.measure, study.axis, study.contenders
    if not study.differs(measure, cells):
        claim = f"{visible(study.dimensions[place])} makes no difference to {measure.name}."
        return [Finding(claim, f"It is {mean_in_words(study, cells[0], measure)}.")]
    (claim, support), *others = _leads(study, cells, place)
    if len(cells) > 2:
        worst = study.ranked(cells)[-1]
        support += (
            f" The worst is {_name(study, worst, place)}: {mean_in_words(study, worst, measure)}."
        )
    return [Finding(claim, support), *others[:1]]


def _leaders(study: Study, cells: Sequence[Cell], measure: Measure) -> list[Cell]:
    """Those with the best mean."""
    means = {c: value.mean for c in cells if (value := study.estimate(c, measure))}
    best = min(means.values(), key=measure.badness, default=0)
    return [cell for cell, mean in means.items() if same(mean, best)]


def _leads(study: Study, cells: Sequence[Cell], place: int) -> list[Finding]:
    """The lead on the chosen measure, then those on others that add something to it."""
    measures = [measure for measure in _measures(study) if study.differs(measure, cells)]
    if not measures:
        return []
    first, *others = measures
    leaders = _leaders(study, cells, first)
    nearest = {m: next(iter(_behind(study, cells, m).values())) for m in measures}
    clear = [
        m for m in others if _is_clear(nearest[m]) and (m == COMPLETED or not nearest[m].is_slight)
    ]
    also = [measure for measure in clear if _leaders(study, cells, measure) == leaders]
    claim, support = _lead(study, cells, place, first)
    if also:
        who = listing([_name(study, cell, place) for cell in leaders])
        verb = "leads" if len(leaders) == 1 else "lead"
        too = "also " * _is_clear(nearest[first])
        support += f" {who} {too}{verb} on {listing([measure.name for measure in also])}."
    rest = [_lead(study, cells, place, measure) for measure in clear if measure not in also]
    return [Finding(claim, support), *rest]


def _behind(study: Study, cells: Sequence[Cell], measure: Measure) -> dict[Cell, Pair]:
    """The leader against each that is behind it, the nearest first."""
    leaders = _leaders(study, cells, measure)
    return {
        cell: Pair(study, leaders[0], cell, measure)
        for cell in study.ranked(cells, measure)
        if cell not in leaders and study.estimate(cell, measure)
    }


def _is_clear(pair: Pair) -> bool:
    # Where trials failed, the better mean may be the worse in the seeds that both have.
    return pair.differs and pair.is_better


def _catch(study: Study, cell: Cell, other: Cell, measure: Measure) -> str:
    """A latency that is better over fewer tasks must not be read without that."""
    served = Pair(study, cell, other, COMPLETED)
    fewer = measure.of_completed and served.differs and not served.is_better
    return ", but completes a smaller share of tasks" * fewer


def _lead(study: Study, cells: Sequence[Cell], place: int, measure: Measure) -> Finding:
    leaders = _leaders(study, cells, measure)
    (second, pair), *rest = _behind(study, cells, measure).items()
    names = listing([_name(study, cell, place) for cell in leaders])
    if _is_clear(pair):
        verb = "leads" if len(leaders) == 1 else "tie for the lead"
        catch = _catch(study, leaders[0], second, measure) * (len(leaders) == 1)
        claim = f"{names} {verb} on {measure.name}, by {pair.size}{catch}."
    else:
        verb = "has" if len(leaders) == 1 else "share"
        claim = f"{names} {verb} the best {measure.name}, but not clearly."
    next_best = ", the next best" * bool(rest)
    support = f"{pair.values} for {_name(study, second, place)}{next_best}. {pair.verdict}"
    if close := [_name(study, cell, place) for cell, other in rest if not _is_clear(other)]:
        too = " too" * (not _is_clear(pair))
        support += f" The lead over {listing(close)} is within chance{too}."
    beaten = [_name(study, cell, place) for cell, other in rest if _is_clear(other)]
    if beaten and not _is_clear(pair):
        support += f" The lead over {listing(beaten)} is clear."
    return Finding(claim, support)


def _no_lead(study: Study, cells: Sequence[Cell]) -> Finding:
    value = mean_in_words(study, cells[0], study.measure)
    return Finding("No policy leads.", f"The {study.measure.name} is {value} under each.")


# Scenarios and queues


def _best_scenario(study: Study) -> list[Finding]:
    """Each scenario against the baseline, under the best policy."""
    policy = study.ranked(study.contenders)[0][POLICY]
    cells = [cell for cell in study.ranked(study.contenders) if cell != study.reference(cell)]
    cells = [cell for cell in cells if cell[POLICY] == policy] or cells
    found = [_effect(study, cell) for cell in cells[:_MAX_SCENARIOS]]
    gains = [c for c in cells if _is_clear(Pair(study, c, study.reference(c), study.measure))]
    if len(gains) > 1:
        found += _between_gains(study, gains[0], gains[1])
    return found + _best_policy(study, 1)


def _between_gains(study: Study, best: Cell, second: Cell) -> list[Finding]:
    pair = Pair(study, best, second, study.measure)
    first, other = best[SCENARIO], second[SCENARIO]
    if _is_clear(pair):
        claim = f"{first} is ahead of {other} by {pair.size}."
    elif pair.in_doubt:
        claim = f"{first} is not clearly ahead of {other}."
    else:
        return []
    return [Finding(claim, f"{pair.values}. {pair.verdict}")]


def _effect(study: Study, cell: Cell) -> Finding:
    measure, base, name = study.measure, study.reference(cell), cell[SCENARIO]
    pair = Pair(study, cell, base, measure)
    under = f"Under {cell[POLICY]}: " * (POLICY in study.compared)
    other = study.baseline if base[POLICY] == cell[POLICY] else study.label(base)
    support = f"{under}{pair.values} for {other}."
    if pair.gap is None:
        return Finding(f"{name} cannot be compared with {other} on {measure.name}.", support)
    if pair.in_doubt:
        claim = f"{name} makes no clear difference to {measure.name}."
    elif pair.differs:
        verb = "raises" if pair.gap.mean > 0 else "cuts"
        catch = _catch(study, cell, base, measure) * pair.is_better
        claim = f"{name} {verb} {measure.name} by {pair.size}{catch}."
    else:
        return Finding(f"{name} leaves {measure.name} unchanged.", support)
    return Finding(claim, f"{support} {pair.verdict}")


def _losing_queues(study: Study) -> list[Finding]:
    """A gain overall may be a loss to a small queue, which a percentile hides."""
    measure, found = study.queue_measure, []
    if len(study.queues) < 2 or measure is None:
        return []
    for cell in study.ranked(study.contenders):
        base = study.reference(cell)
        if not _is_clear(Pair(study, cell, base, measure)):
            continue
        pairs = {q: Pair(study, cell, base, measure, q) for q in list(study.queues)[:_MAX_QUEUES]}
        losses = {visible(q): p for q, p in pairs.items() if p.differs and not p.is_better}
        if losses:
            queue, pair = next(iter(losses.items()))
            noun = "queue" if len(losses) == 1 else "queues"
            found.append(
                Finding(
                    f"{study.label(cell)} is worse than {study.label(base)} for the {noun} "
                    f"{listing(list(losses))}.",
                    f"In {queue}, {measure.name} is {pair.values}. {pair.verdict}",
                )
            )
    return found[:2]


# Sweeps


def _enough(study: Study) -> list[Finding]:
    """Among clusters of rising size, the smallest from which on the wait is under a round limit."""
    measure, cells = study.measure, study.contenders
    if measure not in _WAITS or len(cells) < 3 or POLICY in study.compared:
        return []
    sizes = {c: (study.trials(c)[0]["gpus"], study.trials(c)[0]["nodes"]) for c in cells}
    values = {cell: value for cell in cells if (value := study.estimate(cell, measure))}
    if len(set(sizes.values())) < len(cells) or len(values) < len(cells):
        return []
    ordered = sorted(cells, key=sizes.__getitem__)
    for limit, words in _ROUND_WAITS.items():
        over = [n for n, cell in enumerate(ordered) if values[cell].mean >= limit]
        if not over or over[-1] == len(ordered) - 1:
            continue
        short, *under = ordered[over[-1] :]
        enough = next((cell for cell in under if values[cell].high < limit), under[0])
        name, close = _name(study, enough, study.axis), under[: under.index(enough)]
        support = f"It is {mean_in_words(study, enough, measure, interval=True)} there."
        if close:
            support += (
                f" At {_name(study, close[0], study.axis)} it is "
                f"{mean_in_words(study, close[0], measure, interval=True)}: under the limit on "
                "average, but the seeds cannot be sure."
            )
        elif values[enough].high >= limit:
            support += " The seeds cannot be sure that it is under the limit."
            words += ", on average"
        support += (
            f" At {_name(study, short, study.axis)} it is "
            f"{mean_in_words(study, short, measure, interval=True)}."
        )
        keeps = "clearly keeps" if close else "keeps"
        claim = f"{name} is the smallest cluster tried that {keeps} {measure.name} under {words}."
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
            pairs = _behind(study, cells, study.measure).values()
            clear += all(pair.is_better and pair.gap and pair.gap.excludes_zero for pair in pairs)
    total = len(study.points)
    if not wins:
        return [Finding(f"None leads alone on {study.measure.name} at any point of the sweep.")]
    (name, count), *others = wins.most_common()
    share = f"{count:,} of the {total:,} points" if count < total else "every point"
    claim = f"Across the sweep, {name} has the best {study.measure.name} at {share}."
    support = []
    if count <= total / 2:
        claim = f"None has the best {study.measure.name} at most of the sweep's {total:,} points."
        support.append(f"{listing([f'{n} leads at {c:,}' for n, c in wins.most_common()])}.")
    elif others:
        support.append(f"Elsewhere, {listing([f'{n} leads at {c:,}' for n, c in others])}.")
    if ties := total - wins.total():
        support.append(f"None leads alone at {counted(ties, 'point')}.")
    if len(study.seeds) > 1 and not study.seeds_changed_nothing(study.cells):
        where = counted(clear, "point") if clear else "no point"
        support.append(f"The seeds set the leader apart from all others at {where}.")
    return [Finding(claim, " ".join(support))]
