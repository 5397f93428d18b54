"""A task's story in words, checked against what its trial recorded."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc

from schedlab_core.errors import InputError, SchedlabError, suggest
from schedlab_core.explain import Explanation, Scores, explain_task
from schedlab_core.protocol.reasons import REASONS
from schedlab_core.records import NONE
from schedlab_core.results.folder import ResultsFolder
from schedlab_core.scheduling.scheduler import Obstacle
from schedlab_core.units import MICROS, to_micros

Row = dict[str, Any]
_MOST_LINES = 8


def explanation(folder: ResultsFolder, trial: int, name: str, top: int) -> Iterator[str]:
    """Paragraphs."""
    tasks = folder.table("tasks", trial)
    names = tasks["task"].to_pylist()
    if name not in names:
        mend = suggest(name, names[:10_000])
        if not mend.startswith("did"):
            mend = f"its tasks have names such as {names[0]!r}"
        raise InputError(f"trial {trial} has no task {name!r}; {mend}")
    number = names.index(name)
    (task,) = tasks.slice(number, 1).to_pylist()
    rows = folder.table("placements", trial).filter(pc.field("task_row") == number).to_pylist()
    nodes = folder.table("nodes", trial, ["node"])["node"].to_pylist()
    inputs = folder.inputs(trial)
    if inputs.settings.model.decision_time_scale:
        raise InputError(f"trial {trial} used model.decision_time_scale, so it cannot be replayed")
    submitted = np.sort(inputs.tasks["submit_us"]) / MICROS
    if not np.array_equal(submitted, tasks["submit_s"]):
        raise SchedlabError(
            f"trial {trial}'s inputs give other tasks than they did then, so it cannot be "
            f"replayed; `schedlab run {folder.path} --out OTHER` makes a run that can"
        )

    end_s = folder.table("timeline", trial, ["time_s"])["time_s"][-1].as_py()
    found = Explanation()
    if task["submit_s"] <= end_s:
        still_waited = rows and task["state"] in ("pending", "rejected")
        until_s = end_s if still_waited else rows[-1]["start_s"] if rows else 0
        found = explain_task(inputs, number, to_micros(end_s), to_micros(until_s))
    _check(found, task, rows, trial)

    contender = folder.spec(trial).contender
    yield f"Task {name} in trial {trial} ({contender}) {_request(task)}.\n{_fate(task, found)}"
    if found.waited:
        yield _waiting("What it waited for:", found.waited, names)
    if found.on_arrival:
        yield _nodes("On arrival", found.on_arrival)
    if found.evicted:
        yield f"It evicted {_some([names[victim] for victim in found.evicted])}."
    if found.suspended:
        others = _some([names[other] for other in found.suspended])
        yield f"As it started, the scheduler suspended or moved {others}."
    if found.workers and found.scores:
        yield _nodes("When it started", found.on_start)
        yield _scores(found.scores, nodes, top, len(found.workers))
    if found.waited_later:
        yield _waiting("What it waited for after it was stopped:", found.waited_later, names)
    if rows:
        yield _segments(rows)
    yield "The replay agrees with the record."


def _check(found: Explanation, task: Row, rows: list[Row], trial: int) -> None:
    first = [row for row in rows if row["attempt"] == row["segment"] == 0]
    recorded = [(row["node_row"], sum(1 << gpu for gpu in row["gpu_indexes"])) for row in first]
    same = found.workers == recorded
    if same and first:
        same = found.decided is not None and found.decided / MICROS == task["start_s"]
    elif same:
        same = found.rejection == (task["reason_code"] if task["state"] == "rejected" else None)
    if not same:
        raise SchedlabError(
            f"the replay of trial {trial} decides otherwise on {task['task']!r} than the record "
            "shows; has a plugin changed since the run, or schedlab itself?"
        )


def _request(task: Row) -> str:
    parts = [f"{task['cpu']:g} core{'s' * (task['cpu'] != 1)}", f"{task['memory_mib']:,} MiB"]
    if task["gpus"]:
        models = f" ({task['gpu_models'].replace('|', ' or ')})" if task["gpu_models"] else ""
        parts.append(f"{task['gpus']:g} GPU{'s' * (task['gpus'] > 1)}{models}")
    each = f" for each of {task['workers']:,} workers" if task["workers"] > 1 else ""
    return f"asks for {', '.join(parts)}{each}, in the queue {task['queue']}"


def _fate(task: Row, found: Explanation) -> str:
    text = f"Submitted at {_seconds(task['submit_s'])}"
    if found.workers:
        wait = task["start_s"] - task["submit_s"]
        text += f", it started after {_seconds(wait)}" if wait else ", it started at once"
        if task["wait_s"] - wait > 0.5 / MICROS:
            text += f", waited {_seconds(task['wait_s'])} in all"
        text += f", and its state is {task['state']}"
    else:
        text += ", it was rejected" if found.rejection else ", it was never placed"
    return text + (f": {task['reason']} ({task['reason_code']})." if task["reason"] else ".")


def _waiting(title: str, waited: Counter[Obstacle], names: list[str]) -> str:
    by_reason: Counter[str] = Counter()
    ahead: Counter[str] = Counter()
    for obstacle, time in waited.items():
        by_reason[obstacle.words or REASONS[obstacle.reason]] += time
        if obstacle.ahead != NONE:
            ahead[names[obstacle.ahead]] += time
    lines = [title]
    lines += [
        f"  {_seconds(time / MICROS):>14}  {reason}" for reason, time in by_reason.most_common()
    ]
    if ahead:
        longest = [f"{name} ({_seconds(time / MICROS)})" for name, time in ahead.most_common()]
        lines.append(f"First in the queue while it was held back: {_some(longest)}.")
    return "\n".join(lines)


def _nodes(when: str, lacks: Counter[str]) -> str:
    lines = [f"{when}, {lacks['fit']:,} of {lacks.total():,} nodes fitted."]
    lines += [f"  {count:>7,}  {lack}" for lack, count in lacks.most_common() if lack != "fit"]
    return "\n".join(lines)


def _scores(scores: Scores, nodes: list[str], top: int, workers: int) -> str:
    best = scores.best(top)
    whom = " for its first worker" if workers > 1 else ""
    width = max(len(nodes[node]) for node, _ in best)
    lines = [f"The best scores{whom}; of equal ones the earlier node wins:"]
    for place, (node, score) in enumerate(best):
        shown = "refused" if score == -math.inf else f"{score + 0:.6g}"
        lines.append(f"  {nodes[node]:{width}}  {shown:>12}{'' if place else '  chosen'}")
    return "\n".join(lines)


def _segments(rows: list[Row]) -> str:
    segments: dict[tuple[int, int], list[Row]] = {}
    for row in rows:
        segments.setdefault((row["attempt"], row["segment"]), []).append(row)
    lines = ["Where it ran:"]
    for first, *others in list(segments.values())[:_MOST_LINES]:
        cause = f" by {first['cause']}" if first["cause"] else ""
        lines.append(
            f"  {_seconds(first['start_s'])} to {_seconds(first['end_s'])}, {first['outcome']}"
            f"{cause}: {_some([_place(row) for row in (first, *others)])}"
        )
    if len(segments) > _MOST_LINES:
        lines.append(f"  and {len(segments) - _MOST_LINES:,} more times")
    return "\n".join(lines)


def _place(row: Row) -> str:
    gpus = ",".join(map(str, row["gpu_indexes"]))
    return f"{row['node']} (GPU {gpus})" if gpus else str(row["node"])


def _some(items: list[str], most: int = 4) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if items[most:] else "")


def _seconds(value: float) -> str:
    return f"{value:,.6f}".rstrip("0").rstrip(".") + " s" if value < 1 else f"{value:,.1f} s"
