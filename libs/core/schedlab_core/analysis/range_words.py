"""The answer of a run with several models: each what-if as a range over them."""

from collections import defaultdict
from collections.abc import Iterable

from schedlab_core.analysis.cells import SCENARIO, Cell
from schedlab_core.analysis.enough import ROUND_WAITS, by_size, from_which_under
from schedlab_core.analysis.losers import losers
from schedlab_core.analysis.measures import COMPLETED, TOTAL_COST, WORK, Measure
from schedlab_core.analysis.ranges import Change, measures_in_range, range_of
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.wording import ONE_SEED, Finding, listing, name_of, pairing
from schedlab_core.plurals import counted

_MAX_WHAT_IFS = 4


def answer_in_range(study: Study) -> list[Finding]:
    """`findings_in_range`, with where they hold, and with who loses under the model shown."""
    (claim, support), *rest = findings_in_range(study)
    if study.held_keys:
        support = f"At {study.describe_keys(study.focus)}: {support}"
    lost = losers(study) if len(study.contenders) > 1 and not by_size(study) else []
    under = f"That is under {models_named(study.focus[-1:])}."
    return [Finding(claim, support), *rest, *(Finding(c, f"{under} {s}") for c, s in lost)]


def findings_in_range(study: Study) -> list[Finding]:
    """The answer as ranges over a calibration's models, at the focus of any held keys."""
    if len(study.contenders) == 1:
        return [_description(study, study.contenders[0])]
    cells = [cell for cell in study.ranked(study.contenders) if cell != study.reference(cell)]
    shown = study.in_order(cell for cell in study.contenders if cell in cells[:_MAX_WHAT_IFS])
    what_ifs = [_what_if(study, cell) for cell in shown]
    if enough := _enough(study):
        return enough + what_ifs  # that the largest cluster is best is no news
    return what_ifs + _best(study) or [_description(study, study.contenders[0])]


def scope_of_ranges(study: Study) -> str:
    where = f" This page is at {study.describe_keys(study.focus)}." * bool(study.held_keys)
    return (
        f"What has no range is of {models_named(study.focus[-1:])}.{where} Choose another with "
        "schedlab report --at, as in --at model=NAME."
    )


def legend_of_ranges(study: Study) -> str:
    text = f"Each figure is the range {over_the_models(study)} that fit the record about as well."
    if len(study.contenders) > 1:
        text += (
            f" Differences are taken seed by seed within a model{pairing(study)}, and are unclear "
            "when the seeds cannot tell any of them from chance."
        )
    return f"{text} The real cluster may lie outside the range."


def over_the_models(study: Study) -> str:
    assert study.model
    return f"over {counted(len(study.values[study.model]), 'model')}"


def models_named(names: Iterable[str]) -> str:
    """Such as `the model 'best'`, in quotes since that is a common name for one."""
    quoted = [f"'{name}'" for name in names]
    return f"the model{'s' * (len(quoted) > 1)} {listing(quoted)}"


def _description(study: Study, cell: Cell) -> Finding:
    first, *rest = (f"{m.name} is {_value(study, cell, m)}" for m in measures_in_range(study))
    more = f" The {listing(rest)}." if rest else ""
    return Finding(
        f"Under {study.label(cell)}, {first}.",
        f"That is the range {over_the_models(study)} that fit about as well.{more}",
    )


def _what_if(study: Study, cell: Cell) -> Finding:
    base, (measure, *others) = study.reference(cell), measures_in_range(study)
    name, other = _name(study, cell), _name(study, base)
    change = Change(study, cell, base, measure)
    ours, theirs = _value(study, cell, measure), _value(study, base, measure)
    support = [f"It is {ours}, against {theirs} for {other}."]
    if not change.range:
        return Finding(f"{name} cannot be compared with {other} on {measure.name}.", support[0])
    if change.agreement == "unfair":
        is_less = any(pair.less_work for pair in change.pairs.values())
        less, more = (name, other) if is_less else (other, name)
        claim = f"{less} does less work than {more}, so the two are not ranked on {measure.name}."
        return Finding(claim, support[0])
    support.append(_by_model(study, change))
    for each in dict.fromkeys([*others, *[TOTAL_COST] * study.has_total_cost]):
        beside = Change(study, cell, base, each)
        if each != measure and beside.range and beside.agreement != "unfair":
            course = _course(beside, each)
            support.append(f"{course[0].upper()}{course[1:]}.")
    fewer = Change(study, cell, base, COMPLETED).agreement == "worse" and measure.of_completed
    catch = ", but it completes a smaller share of tasks" * (fewer and change.agreement == "better")
    doubts = sum(pair.in_doubt for pair in change.pairs.values())
    if doubts and change.agreement in ("better", "worse"):
        catch += f", though under {doubts} of the {len(change.pairs)} models that may be chance"
    return Finding(f"{name}: {_course(change, measure)}{catch}.", " ".join(filter(None, support)))


def _course(change: Change, measure: Measure) -> str:
    return {
        "none": f"{measure.name} is unchanged under every model",
        "unclear": f"no model shows a clear change in {measure.name} ({change.signed})",
        "disagree": f"the models disagree on whether {measure.name} falls or rises "
        f"({change.signed})",
    }.get(change.agreement, f"{measure.name} is {change.words}")


def _by_model(study: Study, change: Change) -> str:
    """Which models are on which side, and under which the change may be chance."""
    assert change.range
    sizes, parts = change.range.by_model, []
    if change.agreement == "disagree":
        falls, rises = ([n for n, size in sizes.items() if size * sign > 0] for sign in (-1, 1))
        parts.append(
            f"It falls under {models_named(falls)}, and rises under {models_named(rises)}."
        )
    if change.agreement != "none" and (level := [n for n, size in sizes.items() if not size]):
        parts.append(f"It changes nothing under {models_named(level)}.")
    doubted = [name for name, pair in change.pairs.items() if pair.in_doubt]
    if doubted and change.agreement != "unclear":
        parts.append(
            f"Under {models_named(doubted)}, the seeds cannot tell the change from chance."
        )
    if len(study.seeds) == 1 and change.agreement != "none":
        parts.append(ONE_SEED)
    if lacking := [name for name in study.values[-1] if name not in sizes]:
        parts.append(f"There is no result under {models_named(lacking)}.")
    return " ".join(parts)


def _best(study: Study) -> list[Finding]:
    """Which contender leads under each model. Of two, their difference has already said so."""
    if len(study.contenders) < 3 or study.varies_the_work:
        return []
    measure, models = study.measure, defaultdict(list)
    for model, cells in _contenders_by_model(study).items():
        if 0 < len(leaders := study.work.leaders(cells, measure)) < len(cells):
            models[listing([_name(study, cell) for cell in leaders])].append(model)
    if not models:
        return []
    if len(models) == 1:
        ((name, names),) = models.items()
        under = "every model" if len(names) == len(study.values[-1]) else models_named(names)
        return [Finding(f"The best {measure.name} is that of {name}, under {under}.")]
    sides = "; ".join(f"{name} under {models_named(names)}" for name, names in models.items())
    return [Finding(f"The models disagree on the best {measure.name}: {sides}.")]


def _enough(study: Study) -> list[Finding]:
    """The smallest cluster that keeps the wait under a round limit, by each model."""
    if not (sized := by_size(study)):
        return []
    measure = study.measure
    lines = {
        model: [study.moved(cell, len(cell) - 1, model) for cell in sized]
        for model in study.values[-1]
    }
    for limit, words in ROUND_WAITS.items():
        firsts = {model: from_which_under(study, line, limit) for model, line in lines.items()}
        least, most = min(firsts.values()), max(firsts.values())
        if most == 0 or least == len(sized):
            continue
        names = [*(_name(study, cell) for cell in sized), "more than any tried"]
        span = f"{names[least]}, under every model"
        if least < most:
            span = f"from {names[least]} to {names[most]}, depending on the model"
        support = [
            f"Under {models_named([model for model in firsts if firsts[model] == first])} it is "
            f"{names[first]}."
            for first in sorted(set(firsts.values()))
            if least < most
        ]
        answers = {m: lines[m][first] for m, first in firsts.items() if first < len(sized)}
        values = {model: study.estimate(cell, measure) for model, cell in answers.items()}
        if close := [model for model, value in values.items() if value and value.high >= limit]:
            words += ", on average,"
            support.append(f"Under {models_named(close)}, the seeds cannot be sure of that.")
        safest = sized[min(most, len(sized) - 1)]
        support.append(
            f"At {_name(study, safest)}, {measure.name} is {_value(study, safest, measure)}."
        )
        claim = f"The smallest cluster tried that keeps {measure.name} under {words} is {span}."
        return [Finding(claim, " ".join(support))]
    return []


def _contenders_by_model(study: Study) -> dict[str, list[Cell]]:
    found = defaultdict(list)
    for cell in study.contenders:
        for model, each in study.under_each_model(cell).items():
            found[model].append(each)
    return found


def _value(study: Study, cell: Cell, measure: Measure) -> str:
    """A range, and beside a latency the shares of the tasks and of the work that it covers."""
    if not (value := range_of(study, cell, measure)):
        return "no value"
    shares = {COMPLETED: "completed", WORK: "of the work"} if measure.of_completed else {}
    parts = [
        f"{share.text(each)} {words}"
        for each, words in shares.items()
        if (share := range_of(study, cell, each)) and share.low < 1
    ]
    return value.text(measure) + f" ({', '.join(parts)})" * bool(parts)


def _name(study: Study, cell: Cell) -> str:
    is_alone = len(study.compared) == 1 and study.axis >= SCENARIO
    return name_of(study, cell, study.axis) if is_alone else study.label(cell)
