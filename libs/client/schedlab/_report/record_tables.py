"""The tables of simulated and recorded waits: overall, by queue, by size and by week."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from schedlab._report.tables import BLANK, Entry, Table, name_entry, who
from schedlab_core.analysis.cells import Cell
from schedlab_core.analysis.measures import MEAN_WAIT, Measure
from schedlab_core.analysis.record import Beside, Match, Waits
from schedlab_core.analysis.record_words import what_is_compared, whose
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.visible import visible

_OPEN_ROWS = 30
_MAX_ROWS = 1000
_MAX_CELLS = 4

Groups = Callable[[Match], Mapping[str, Waits]]


def overall(study: Study) -> Table | None:
    record = study.record
    if not record.matches:
        return None
    rows = []
    for cell, match in record.matches.items():
        name = name_entry(study, cell)
        if cell in record.as_written and not record.matches.keys() <= {*record.as_written}:
            name = name._replace(note=f"{name.note} as written".strip())
        rows.append([name, *_entries(match.overall, recorded_unit(study))])
    note = f"{whose(study)} {what_is_compared(study)}".strip()
    return Table(f"All {study.task_noun}s", [who(study), *_head(study)], rows, note, titled=True)


def by_queue(study: Study) -> Iterator[Table]:
    """The largest queues, and the others in a table that is folded."""
    names = group_names(study, lambda match: match.queues)
    if len(names) < 2:
        return
    noun, each = study.queue_noun, len(detailed(study))
    first, listed = _OPEN_ROWS // each, _MAX_ROWS // each
    title = f"By {noun}" if len(names) <= first else f"The {first} {noun}s with most tasks"
    title = title.replace("task", study.task_noun)
    yield _grouped(study, title, noun, names[:first], lambda match: match.queues)
    if others := names[first:listed]:
        title = f"{len(others):,} more" + f", of {len(names):,} in all" * (len(names) > listed)
        yield _grouped(study, title, noun, others, lambda match: match.queues)._replace(folded=True)


def by_size(study: Study) -> Table | None:
    names = group_names(study, lambda match: match.sizes)
    if len(names) < 2:
        return None
    return _grouped(study, f"By size of {study.task_noun}", "size", names, lambda m: m.sizes)


def by_period(study: Study) -> Table | None:
    periods, match = study.record.periods, study.record.of_subject
    if not periods or not match or len(match.periods) < 2:
        return None
    time = recorded_unit(study)
    rows = [
        [Entry(periods.label(number), "name"), *_entries(waits, time)]
        for number, waits in match.periods.items()
    ]
    head = [Entry("From" if periods.origin else periods.unit.capitalize(), "name"), *_head(study)]
    return Table(f"By {periods.noun} of submission", head, rows, folded=True)


def detailed(study: Study) -> dict[Cell, Match]:
    """The few cells that are shown group by group: first those that the record is of."""
    matches, written = study.record.matches, {*study.record.as_written}
    kept = sorted(matches, key=lambda cell: cell not in written)[:_MAX_CELLS]
    return {cell: match for cell, match in matches.items() if cell in kept}


def group_names(study: Study, groups: Groups) -> list[str]:
    return list({name: None for match in detailed(study).values() for name in groups(match)})


def recorded_unit(study: Study) -> Measure:
    """A time in the one unit of these tables and their figures."""
    overall = [match.overall for match in study.record.matches.values()]
    recorded = (each.recorded for waits in overall for each in (waits.mean, waits.p95))
    return study.as_shown(MEAN_WAIT.in_one_unit(recorded))


def _grouped(study: Study, title: str, noun: str, names: Sequence[str], groups: Groups) -> Table:
    matches, time, rows = detailed(study), recorded_unit(study), []
    several = len(study.record.matches) > 1
    for name in names:
        lead = Entry(visible(name), "name group" if several else "name")
        for cell, match in matches.items():
            if waits := groups(match).get(name):
                rows.append([lead, *[name_entry(study, cell)] * several, *_entries(waits, time)])
                lead = Entry("", "name")
    head = [Entry(noun.capitalize(), "name"), *[who(study)] * several, *_head(study)]
    if several:  # the page has no room for the last column
        head, rows = head[:-1], [row[:-1] for row in rows]
    return Table(title, head, rows, titled=True)


def _head(study: Study) -> list[Entry]:
    titles = [f"{study.task_noun.capitalize()}s"]
    for name, short in ("mean wait", "Mean"), ("p95 wait", "p95"):
        titles += [f"Recorded {name}", f"Simulated {name}", f"{short} off by"]
    return list(map(Entry, titles))


def _entries(waits: Waits, time: Measure) -> list[Entry]:
    def beside(each: Beside) -> list[Entry]:
        error = Entry(each.error) if each.error else BLANK
        return [Entry(time.text(each.recorded)), Entry(time.with_interval(each.simulated)), error]

    return [Entry(f"{waits.tasks:,}"), *beside(waits.mean), *beside(waits.p95)]
