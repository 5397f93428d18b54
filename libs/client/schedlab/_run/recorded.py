"""The terminal's table of how near the simulation comes to the recorded waits."""

from collections import defaultdict
from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from schedlab._run.columns import Column, fitting, table_of
from schedlab_core.analysis.cells import Cell, visible
from schedlab_core.analysis.measures import MEAN_WAIT
from schedlab_core.analysis.record import Match, Waits
from schedlab_core.analysis.record_words import unstarted, whose
from schedlab_core.analysis.study import Study

_MOST_QUEUES = 12
_MOST_TABLES = 2


def beside_the_record(study: Study, width: int) -> Iterator[RenderableType]:
    record = study.record
    if not record.matches:
        return
    # Cells share a table only if they are compared over the same tasks.
    alike: dict[tuple[int, str], dict[Cell, Match]] = defaultdict(dict)
    for cell in sorted(record.matches, key=lambda cell: cell not in record.as_written):
        overall = record.matches[cell].overall
        alike[overall.tasks, f"{overall.mean.recorded:.6g}"][cell] = record.matches[cell]
    for matches in list(alike.values())[:_MOST_TABLES]:
        yield from _table(study, matches, width)
    if said := " ".join(filter(None, [whose(study), unstarted(study)])):
        yield Text(f"{said}\n")


def _table(study: Study, matches: dict[Cell, Match], width: int) -> Iterator[RenderableType]:
    cell, first = next(iter(matches.items()))
    queues = list(first.queues)[:_MOST_QUEUES] if len(first.queues) > 1 else []

    def rows(match: Match) -> list[Waits | None]:
        return [match.overall, *map(match.queues.get, queues)]

    names = [Text("(all)", style="bold"), *(Text(visible(queue)) for queue in queues)]
    record = [waits for waits in rows(first) if waits]
    labels: list[Column] = [(study.queue_noun, names)]
    values: list[Column] = [
        (f"{study.task_noun}s", [Text(f"{waits.tasks:,}") for waits in record]),
        ("recorded", [Text(MEAN_WAIT.text(waits.mean.recorded)) for waits in record]),
    ]
    for each, match in matches.items():
        means = [waits and waits.mean for waits in rows(match)]
        texts = [Text(MEAN_WAIT.briefly(mean.simulated) if mean else "-") for mean in means]
        values += [
            (study.label(each) if len(study.cells) > 1 else "simulated", texts),
            ("off by", [Text(mean.error if mean and mean.error else "-") for mean in means]),
        ]
    room = len(fitting(labels, values, width, at_least=4)) // 2 * 2
    is_first = study.stopped_tasks and not study.record.is_whole(cell)
    yield Text(f"Mean {'time to first start' if is_first else 'wait'} beside the record")
    yield table_of(labels, values[:room])
    if room < len(values) or len(first.queues) > _MOST_QUEUES:
        yield Text("Not all are shown; the report has more.")
