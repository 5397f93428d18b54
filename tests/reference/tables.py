"""A trial's result tables as plain records, in the model's units."""

from dataclasses import dataclass
from itertools import groupby

from tests.reference.simpy_model.case import SECOND
from tests.support.scenario import by_worker


@dataclass(frozen=True)
class Start:
    """One segment of a task, with all its workers."""

    task: str
    start: int
    end: int
    workers: tuple[tuple[int, tuple[int, ...]], ...]  # each one's node, by row, and devices
    outcome: str
    cause: str


def micros(seconds):
    return round(seconds * SECOND)


def starts_in_tables(result):
    """In order of start. Workers that differ in their times or outcome come apart."""

    def key_of(row):
        times = micros(row["start_s"]), micros(row["end_s"])
        return (
            row["task"],
            (row["attempt"], row["segment"]),
            *times,
            row["outcome"],
            row["cause"] or "",
        )

    starts = []
    for key, rows in groupby(by_worker(result.tables["placements"]), key_of):
        task, _, start, end, outcome, cause = key
        workers = tuple((row["node_row"], tuple(row["gpu_indexes"])) for row in rows)
        starts.append(Start(task, start, end, workers, outcome, cause))
    return starts


def starts_in_model(simulation):
    return [
        Start(
            segment.task.name,
            segment.start,
            segment.end,
            tuple((row, tuple(sorted(devices))) for row, devices in segment.workers),
            segment.outcome,
            segment.cause,
        )
        for segment in simulation.segments
    ]
