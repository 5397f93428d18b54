"""The verdict in the terminal: how near the simulation comes to the recorded waits."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from rich.console import RenderableType
from rich.text import Text

from schedlab._run.columns import Column, fitting, table_of
from schedlab_core.analysis.cells import Cell
from schedlab_core.analysis.measures import MEAN_WAIT
from schedlab_core.analysis.periods import Periods
from schedlab_core.analysis.record import Match, Waits
from schedlab_core.analysis.record_words import unstarted
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.visible import visible

_MOST_QUEUES = 12
_MOST_TABLES = 2
_BARS = " ▁▂▃▄▅▆▇█"
_SIDES = ("recorded  ", "simulated ")


def headline(study: Study) -> Iterator[Text]:
    if verdict := study.verdict:
        yield Text(verdict.headline, style="bold")


def beside_the_record(study: Study, width: int) -> Iterator[RenderableType]:
    if not (verdict := study.verdict):
        return
    record = study.record
    # Cells share a table only if they are compared over the same tasks.
    alike: dict[tuple[int, str], dict[Cell, Match]] = defaultdict(dict)
    for cell, match in _of_the_recorded_cluster(study).items():
        alike[match.overall.tasks, f"{match.overall.mean.recorded:.6g}"][cell] = match
    for matches in list(alike.values())[:_MOST_TABLES]:
        yield from _table(study, matches, width)
    if record.periods and record.of_subject and len(record.of_subject.periods) > 1:
        yield _course(record.periods, record.of_subject.periods, width)
    more = unstarted(study) * verdict.is_checked
    yield Text("\n".join(filter(None, [*verdict.evidence, more, verdict.advice])) + "\n")


def _of_the_recorded_cluster(study: Study) -> dict[Cell, Match]:
    """The subject first. If there is none, any may be a guess at that cluster."""
    record = study.record
    if not record.subject or not record.of_subject:
        return record.matches
    others = {cell: record.matches[cell] for cell in record.as_written if cell in record.matches}
    return {record.subject: record.of_subject} | others


def _table(study: Study, matches: dict[Cell, Match], width: int) -> Iterator[RenderableType]:
    cell, first = next(iter(matches.items()))
    queues = list(first.queues)[:_MOST_QUEUES] if len(first.queues) > 1 else []
    sizes = list(first.sizes) if len(first.sizes) > 1 and study.record.subject else []

    def rows(match: Match) -> list[Waits | None]:
        return [match.overall, *map(match.queues.get, queues), *map(match.sizes.get, sizes)]

    names = [Text("(all)", style="bold"), *(Text(visible(name)) for name in (*queues, *sizes))]
    record = [waits for waits in rows(first) if waits]
    labels: list[Column] = [("size" if sizes and not queues else study.queue_noun, names)]
    values: list[Column] = [
        (f"{study.task_noun}s", [Text(f"{waits.tasks:,}") for waits in record]),
        ("recorded", [Text(MEAN_WAIT.text(waits.mean.recorded)) for waits in record]),
    ]
    wait = study.as_shown(MEAN_WAIT)
    for each, match in matches.items():
        means = [waits and waits.mean for waits in rows(match)]
        texts = [Text(wait.briefly(mean.simulated) if mean else "-") for mean in means]
        values += [
            (study.label(each) if len(study.contenders) > 1 else "simulated", texts),
            ("off by", [Text(mean.error if mean and mean.error else "-") for mean in means]),
        ]
    room = len(fitting(labels, values, width, at_least=4)) // 2 * 2
    is_first = study.stopped_tasks and not study.record.is_whole(cell)
    yield Text(f"Mean {'time to first start' if is_first else 'wait'} beside the record")
    table = table_of(labels, values[:room])
    table.rows[len(queues)].end_section = bool(queues and sizes)
    yield table
    if room < len(values) or len(first.queues) > _MOST_QUEUES:
        yield Text("Not all are shown; the report has more.")


def _course(periods: Periods, waits: Mapping[int, Waits], width: int) -> Text:
    """A bar a period for each side, on one scale."""
    numbers = range(min(waits), max(waits) + 1)
    peaks = sorted(max(each.mean.recorded, each.mean.simulated.mean) for each in waits.values())
    top = peaks[-1 - len(peaks) // 10] or peaks[-1]  # one bad week must not flatten the rest

    def bars(side: Callable[[Waits], float]) -> str:
        heights = (min(side(waits[n]) / top, 1) if top and n in waits else 0 for n in numbers)
        return "".join(_BARS[math.ceil(height * (len(_BARS) - 1))] for height in heights)

    sides = bars(lambda each: each.mean.recorded), bars(lambda each: each.mean.simulated.mean)
    since = f" from {periods.label(numbers[0])}" * bool(periods.origin)
    more = " or more" * (top < peaks[-1])
    lines = [f"Mean wait by {periods.noun}{since} ({_BARS[-1]} is {MEAN_WAIT.text(top)}{more})"]
    room = max(width - len(_SIDES[0]), 20)
    for start in range(0, len(numbers), room):
        lines += [name + side[start:][:room] for name, side in zip(_SIDES, sides, strict=True)]
    return Text("\n".join(lines) + "\n")
