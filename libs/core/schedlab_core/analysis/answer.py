"""A run's answer in words: who leads on what, who did less work, and who loses."""

from collections import Counter
from collections.abc import Sequence

from schedlab_core.analysis.cells import SCENARIO, Cell, algorithm_of
from schedlab_core.analysis.enough import ROUND_WAITS, by_size, from_which_under
from schedlab_core.analysis.leads import behind, catch_of, leads, telling_measures
from schedlab_core.analysis.losers import losers
from schedlab_core.analysis.measures import MAX_WAIT
from schedlab_core.analysis.range_words import answer_in_range
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.visible import visible
from schedlab_core.analysis.wording import (
    ONE_SEED,
    Finding,
    Pair,
    in_the_simulation,
    listing,
    mean_in_words,
    name_of,
)
from schedlab_core.plurals import counted

_MAX_MEASURES = 3
_MAX_SCENARIOS = 4
_MAX_NAMED = 4
_MAX_UPSETS = 2


def findings(study: Study) -> list[Finding]:
    """The answer, its weightiest part first."""
    found = answer_in_range(study) if study.model else _of_one_model(study)
    return [in_the_simulation(study, each) for each in found] if study.is_off else found


def _of_one_model(study: Study) -> list[Finding]:
    (claim, support), *rest = _at_the_focus(study)
    if len(study.points) > 1:
        support = f"At {study.describe(study.focus)}: {support}"
    # Once is enough.
    rest = [Finding(each.claim, each.support.replace(f" {ONE_SEED}", "")) for each in rest]
    return [Finding(claim, support), *rest, *_across_the_sweep(study)]


def _at_the_focus(study: Study) -> list[Finding]:
    if len(study.contenders) == 1:
        return [_description(study)]
    if study.varies_the_work:
        return [_trend(study)]
    if enough := _enough(study):
        return enough  # that the largest cluster leads on everything is no news
    if study.compares_sweep:
        found = _best_value(study) + _less_work(study, study.contenders, study.axis)
    elif study.axis == SCENARIO:
        found = _best_scenario(study)
    else:
        found = _best_algorithm(study, _MAX_MEASURES)
    return (found or [_description(study)]) + losers(study)


def _description(study: Study) -> Finding:
    cell = study.ranked(study.contenders)[0]
    first, *rest = (
        f"{measure.name} is {mean_in_words(study, cell, measure)}"
        for measure in telling_measures(study)[:5]
    )
    more = f" Its {listing(rest)}." if rest else ""
    return Finding(
        f"Under {study.label(cell)}, {first}.", f"There is nothing to compare it with.{more}"
    )


# Leads


def _best_algorithm(study: Study, most: int) -> list[Finding]:
    """The lead among schedulers, and among policies, each with all else as in the best cell."""
    best = study.ranked(study.contenders)[0]
    found: list[Finding] = []
    for place in sorted(study.algorithms, key=lambda place: place != study.axis):
        rivals = study.along(best, place)
        if len(rivals) < 2:
            continue
        own = leads(study, rivals, place)[: 1 if found else most] + _less_work(study, rivals, place)
        own = own or [_no_lead(study, rivals, place)]
        held = ""
        for other in (other for other in study.algorithms if other != place):
            held = f"With the {study.dimensions[other]} {best[other]}, "
            own[0] = own[0]._replace(support=own[0].support + _elsewhere(study, best, place, other))
        where = f", in {best[SCENARIO]}" * (SCENARIO in study.compared)
        found += [Finding(f"{held}{claim[:-1]}{where}.", support) for claim, support in own]
    return found


def _elsewhere(study: Study, best: Cell, place: int, other: int) -> str:
    """Whether the best scheduler is also the best with other policies, or the reverse."""
    measure, rivals = study.measure, study.along(best, place)
    others = [cell for cell in study.along(best, other) if cell != best]
    if not others or not behind(study, rivals, measure) or study.work.flattered(rivals, measure):
        return ""
    upsets: dict[tuple[str, bool], list[str]] = {}
    for cell in others:
        leaders = study.work.leaders(study.along(cell, place), measure)
        if leaders and cell not in leaders:
            is_clear = Pair(study, leaders[0], cell, measure).is_gain
            upsets.setdefault((leaders[0][place], is_clear), []).append(cell[other])
    if not upsets:
        noun = study.dimensions[other]
        return f" None is ahead of {best[place]} on {measure.name} with any other {noun}."
    clauses = [
        f"with {listing(names)}, {leader} is ahead of {best[place]}"
        + ", but not clearly" * (not is_clear)
        for (leader, is_clear), names in sorted(upsets.items(), key=lambda each: not each[0][1])
    ]
    more = "; and so on" * (len(clauses) > _MAX_UPSETS)
    return f" Yet on {measure.name} {'; '.join(clauses[:_MAX_UPSETS])}{more}."


def _best_value(study: Study) -> list[Finding]:
    measure, place, cells = study.measure, study.axis, study.contenders
    peers = study.work.peers(cells, measure)
    if len(peers) == len(cells) and not study.differs(measure, cells):
        claim = f"{visible(study.dimensions[place])} makes no difference to {measure.name}."
        return [Finding(claim, f"It is {mean_in_words(study, cells[0], measure)}.")]
    if not (found := leads(study, cells, place)):
        return []
    (claim, support), *others = found
    trailing = list(behind(study, cells, measure))
    if len(cells) > 2 and trailing and not study.work.flattered(cells, measure):
        worst = trailing[-1]
        support += (
            f" The worst is {name_of(study, worst, place)}: {mean_in_words(study, worst, measure)}."
        )
    return [Finding(claim, support), *others[:1]]


def _less_work(study: Study, cells: Sequence[Cell], place: int) -> list[Finding]:
    """Those that look as good as the leader, or better, for having done less."""
    measure = next((m for m in telling_measures(study) if m.of_completed), study.measure)
    if study.work.flattered(cells, study.measure):
        measure = study.measure
    if not (flattered := study.work.flattered(cells, measure)):
        return []
    leader, first = study.work.leaders(cells, measure)[0], flattered[0]
    names = [name_of(study, cell, place) for cell in flattered]
    return [
        Finding(
            f"{listing(names)} did less work than {name_of(study, leader, place)}, and so "
            f"{'is' if len(names) == 1 else 'are'} not ranked with it on {measure.name}.",
            f"For {names[0]} it is {Pair(study, first, leader, measure).values}.",
        )
    ]


def _no_lead(study: Study, cells: Sequence[Cell], place: int) -> Finding:
    value = mean_in_words(study, cells[0], study.measure)
    no = "no" if len(study.algorithms) > 1 else "No"  # it then follows "With the policy …,"
    claim = f"{no} {study.dimensions[place]} leads."
    return Finding(claim, f"The {study.measure.name} is {value} under each.")


# Scenarios


def _best_scenario(study: Study) -> list[Finding]:
    """Each scenario against the baseline, under the best algorithm."""
    best = algorithm_of(study.ranked(study.contenders)[0])
    cells = [cell for cell in study.ranked(study.contenders) if cell != study.reference(cell)]
    cells = [cell for cell in cells if algorithm_of(cell) == best] or cells
    found = [_effect(study, cell) for cell in cells[:_MAX_SCENARIOS]]
    gains = [c for c in cells if Pair(study, c, study.reference(c), study.measure).is_gain]
    if cells and Pair(study, cells[0], study.reference(cells[0]), study.measure).more_work:
        # The baseline is no yardstick for them, so they are set against each other.
        gains = study.work.peers(cells, study.measure)
    if len(gains) > 1:
        found += _between_gains(study, gains[0], gains[1])
    return found + _best_algorithm(study, 1)


def _between_gains(study: Study, best: Cell, second: Cell) -> list[Finding]:
    pair = Pair(study, best, second, study.measure)
    first, other = best[SCENARIO], second[SCENARIO]
    if pair.is_gain:
        claim = f"{first} is ahead of {other} by {pair.size}."
    elif pair.in_doubt and not pair.is_unfair:
        claim = f"{first} is not clearly ahead of {other}."
    else:
        return []
    return [Finding(claim, f"{pair.values}. {pair.verdict}")]


def _effect(study: Study, cell: Cell) -> Finding:
    measure, base, name = study.measure, study.reference(cell), cell[SCENARIO]
    pair = Pair(study, cell, base, measure)
    under = f"Under {study.algorithm_label(cell)}: " * bool(study.algorithms)
    other = study.baseline if algorithm_of(base) == algorithm_of(cell) else study.label(base)
    support = f"{under}{pair.values} for {other}."
    if pair.gap is None:
        return Finding(f"{name} cannot be compared with {other} on {measure.name}.", support)
    if pair.is_unfair:
        less, more = (name, other) if pair.less_work else (other, name)
        claim = f"{less} does less work than {more}, so the two are not ranked on {measure.name}."
        return Finding(claim, f"{under}{name} has {pair.values} for {other}.")
    if pair.in_doubt:
        claim = f"{name} makes no clear difference to {measure.name}."
    elif pair.differs:
        verb = "raises" if pair.gap.mean > 0 else "cuts"
        catch = catch_of(study, cell, base, measure) * pair.is_better
        catch += ", and does less work" * pair.less_work + ", and does more work" * pair.more_work
        claim = f"{name} {verb} {measure.name} by {pair.size}{catch}."
    else:
        return Finding(f"{name} leaves {measure.name} unchanged.", support)
    return Finding(claim, f"{support} {pair.verdict}")


# Sweeps


def _trend(study: Study) -> Finding:
    """Along a key that changes the work itself, there is a course to tell and no winner."""
    measure, cells = study.measure, study.contenders
    numbers = study.numbers(study.axis)
    if numbers:
        number_of = dict(zip(study.values[study.axis], numbers, strict=True))
        cells = sorted(cells, key=lambda cell: number_of[cell[study.axis]])
    shown = [cells[0], cells[-1]] if numbers else cells[:_MAX_NAMED]
    values = [f"{mean_in_words(study, cell, measure)} at {study.label(cell)}" for cell in shown]
    course = f"goes from {values[0]} to {values[1]}" if numbers else f"is {listing(values)}"
    return Finding(
        f"The {measure.name} {course}.", "These did different work, so they are not ranked."
    )


def _enough(study: Study) -> list[Finding]:
    """Among clusters of rising size, the smallest from which on the wait is under a round limit."""
    if not (ordered := by_size(study)):
        return []
    measure = study.measure
    values = {cell: value for cell in ordered if (value := study.estimate(cell, measure))}
    peers = study.work.peers(ordered, measure)
    for limit, words in ROUND_WAITS.items():
        if (first := from_which_under(study, ordered, limit)) in (0, len(ordered)):
            continue
        short, *under = ordered[first - 1 :]
        enough = next((cell for cell in under if values[cell].high < limit), under[0])
        name, close = name_of(study, enough, study.axis), under[: under.index(enough)]
        support = f"It is {mean_in_words(study, enough, measure, interval=True)} there."
        if close:
            support += (
                f" At {name_of(study, close[0], study.axis)} it is "
                f"{mean_in_words(study, close[0], measure, interval=True)}: under the limit on "
                "average, but the seeds cannot be sure."
            )
        elif values[enough].high >= limit:
            support += " The seeds cannot be sure that it is under the limit."
            words += ", on average"
        support += (
            f" At {name_of(study, short, study.axis)} it is "
            f"{mean_in_words(study, short, measure, interval=True)}."
        )
        if short not in peers:
            support += " That cluster does less of the work, so its wait does not count."
        if measure != MAX_WAIT and study.has(MAX_WAIT, [enough]):
            support += f" At {name}, the longest wait is {mean_in_words(study, enough, MAX_WAIT)}."
        keeps = "clearly keeps" if close else "keeps"
        claim = f"{name} is the smallest cluster tried that {keeps} {measure.name} under {words}."
        return [Finding(claim, support)]
    return []


def _across_the_sweep(study: Study) -> list[Finding]:
    if len(study.points) < 2 or study.varies_the_work:
        return []
    wins: Counter[str] = Counter()
    clear = unequal = 0
    for cells in study.points.values():
        first, *rest = study.ranked(cells)
        if rest and study.work.leaders(cells, study.measure) == [first]:
            wins[study.label(first)] += 1
            pairs = behind(study, cells, study.measure).values()
            if study.work.flattered(cells, study.measure):
                unequal += 1
            else:
                clear += all(p.is_better and p.gap and p.gap.excludes_zero for p in pairs)
    total = len(study.points)
    if not wins:
        return [Finding(f"None leads alone on {study.measure.name} at any point of the sweep.")]
    (name, count), *others = wins.most_common()
    share = f"{count:,} of the {total:,} points" if count < total else "every point"
    among = ", among those that did the most work" * bool(unequal)
    claim = f"Across the sweep, {name} has the best {study.measure.name} at {share}{among}."
    support = []
    if count <= total / 2:
        claim = f"None has the best {study.measure.name} at most of the sweep's {total:,} points."
        support.append(f"{listing([f'{n} leads at {c:,}' for n, c in wins.most_common()])}.")
    elif others:
        support.append(f"Elsewhere, {listing([f'{n} leads at {c:,}' for n, c in others])}.")
    if unequal:
        support.append(f"At {counted(unequal, 'point')}, one that did less work looks no worse.")
    if ties := total - wins.total():
        support.append(f"None leads alone at {counted(ties, 'point')}.")
    if len(study.seeds) > 1 and not study.seeds_changed_nothing(study.cells):
        where = counted(clear, "point") if clear else "no point"
        support.append(f"The seeds set the leader apart from all others at {where}.")
    return [Finding(claim, " ".join(support))]
