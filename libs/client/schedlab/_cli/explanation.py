"""A task's story in words, checked against what its trial recorded."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab._cli.explain_slurm import priorities, with_meaning
from schedlab_core.errors import InputError, SchedlabError, suggest
from schedlab_core.explain import Explanation, Scores, explain_task
from schedlab_core.inputs import TrialInputs
from schedlab_core.model.uneven import TOTALS
from schedlab_core.plurals import counted
from schedlab_core.protocol.reasons import REASONS
from schedlab_core.records import NONE, Floats
from schedlab_core.results.folder import ResultsFolder
from schedlab_core.scheduling.scheduler import Obstacle
from schedlab_core.units import MICROS, MILLI, NEVER, to_micros

Row = dict[str, Any]
_MOST_LINES = 8


def explanation(folder: ResultsFolder, trial: int, name: str, top: int) -> Iterator[str]:
    """What happened to the named task in a trial, a paragraph at a time."""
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
    if not _are_the_same(inputs, submitted, tasks):
        raise SchedlabError(
            f"trial {trial}'s inputs give other tasks than they did then, so it cannot be "
            f"replayed; `schedlab run {folder.path} --out OTHER` makes a run that can"
        )

    end_s = folder.table("timeline", trial, ["time_s"])["time_s"][-1].as_py()
    found = Explanation()
    if submitted[number] <= end_s:
        still_waited = rows and task["state"] in ("pending", "rejected")
        until_s = end_s if still_waited else rows[-1]["start_s"] if rows else 0
        found = explain_task(inputs, number, to_micros(end_s), to_micros(until_s))
    _check(found, task, rows, trial)

    contender, is_job = folder.spec(trial).contender, inputs.site is not None
    noun, terms = (
        ("Job", _terms(task, found)) if is_job else ("Task", f"in the queue {task['queue']}")
    )
    yield (
        f"{noun} {name} in trial {trial} ({contender}) {_request(task, found)}, {terms}.\n"
        + _fate(task, found, submitted[number])
    )
    if (recorded := task["recorded_wait_s"]) is not None:
        yield _beside_the_trace(task, recorded, is_job)

    def waiting(title: str, times: Counter[Obstacle]) -> list[str]:
        return [_waiting(title, times, names, is_job)] if times else []

    yield from waiting("Before it was eligible, which is no part of its wait:", found.held)
    yield from waiting("What it waited for:", found.waited)
    first = "when eligible" if found.held else "on arrival"
    moments = {first: found.first_standing, "at its start": found.start_standing}
    if standings := {when: standing for when, standing in moments.items() if standing}:
        yield priorities(standings)
    if (usable := folder.spec(trial).experiment.cluster.usable) < 1:
        yield f"cluster.usable is {usable:g}: the rest is withheld, and its nodes count as full."
    if found.on_arrival:
        yield _nodes("On arrival", found.on_arrival)
    if found.evicted:
        yield f"It evicted {_some([names[victim] for victim in found.evicted])}."
    if found.suspended:
        others = _some([names[other] for other in found.suspended])
        yield f"As it started, the scheduler suspended or moved {others}."
    if found.workers and found.scores:
        if not is_job:  # the count knows nothing of partitions and reservations
            yield _nodes("When it started", found.on_start)
        yield _scores(found.scores, nodes, top, len(found.workers))
    yield from waiting("Not eligible after it was stopped, which is no wait:", found.held_later)
    yield from waiting("What it waited for after it was stopped:", found.waited_later)
    if rows:
        yield _segments(rows, task, is_job)
    yield "The replay agrees with this trial's results."


def _are_the_same(inputs: TrialInputs, submitted: Floats, tasks: pa.Table) -> bool:
    if inputs.site is None or len(submitted) != len(tasks):
        return np.array_equal(submitted, tasks["submit_s"])
    # Under `slurm`, the table has the time at which each became eligible.
    order = np.argsort(inputs.tasks["submit_us"], kind="stable")
    is_earlier = bool((submitted <= tasks["submit_s"].to_numpy()).all())
    return is_earlier and inputs.tasks["task"].take(order).equals(tasks["task"])


def _check(found: Explanation, task: Row, rows: list[Row], trial: int) -> None:
    first = [row for row in rows if row["attempt"] == row["segment"] == 0]
    recorded = []
    for row in first:
        devices = sum(1 << gpu for gpu in row["gpu_indexes"])
        recorded += [(row["node_row"], devices)] * row["worker_count"]
    same = found.workers == recorded
    if same and first:
        same = found.decided is not None and found.decided / MICROS == task["start_s"]
    elif same:
        same = found.rejection == (task["reason_code"] if task["state"] == "rejected" else None)
    if not same:
        raise SchedlabError(
            f"the replay of trial {trial} decides otherwise on {task['task']!r} than its results "
            "show; has a plugin changed since the run, or schedlab itself?"
        )


def _request(task: Row, found: Explanation) -> str:
    cpu, memory, gpus, workers = (task[key] for key in ("cpu", "memory_mib", "gpus", "workers"))
    each = f" for each of {workers:,} workers" if workers > 1 else ""
    if (asked := found.request) is not None and any(asked[name] for name in TOTALS):
        cpu = asked["total_cpu"] / MILLI or cpu * workers
        memory = asked["total_memory"] or memory * workers
        gpus = asked["total_gpus"] or gpus * workers
        least, most = asked["min_workers"] or workers, asked["max_workers"] or workers
        each = f" in all, on {f'{least:,} to ' * int(least < most)}{counted(most, 'node')}"
    parts = [f"{cpu:g} core{'s' * int(cpu != 1)}", f"{memory:,} MiB"]
    if gpus:
        models = f" ({task['gpu_models'].replace('|', ' or ')})" if task["gpu_models"] else ""
        parts.append(f"{gpus:g} GPU{'s' * int(gpus > 1)}{models}")
    cut = " (cut to what cluster.usable leaves)" * _is_cut(task, found)
    return f"asks for {', '.join(parts)}{each}{cut}"


def _is_cut(task: Row, found: Explanation) -> bool:
    stated = {"cpu": round(task["cpu"] * MILLI), "memory": task["memory_mib"]}
    stated |= {"gpus": task["gpus"], "workers": task["workers"]}
    given = found.request
    return given is not None and any(given[name] < amount for name, amount in stated.items())


def _terms(task: Row, found: Explanation) -> str:
    job = found.job
    named = {
        "account": task["queue"],
        "user": task["user"],
        "partition": job.get("slurm_partition"),
        "QOS": job.get("slurm_qos"),
        "reservation": job.get("slurm_reservation"),
    }
    if job.get("slurm_limited") and found.estimate < NEVER:
        named["time limit"] = _seconds(found.estimate / MICROS)
    terms = ", ".join(f"{noun} {name}" for noun, name in named.items() if name)
    return f"{'on whole nodes, ' * bool(job.get('slurm_exclusive'))}with {terms}"


def _fate(task: Row, found: Explanation, submitted: float) -> str:
    text = f"Submitted at {_seconds(submitted)}"
    if task["submit_s"] > submitted:
        text += f" and eligible from {_seconds(task['submit_s'])}"
    if found.workers:
        wait = task["start_s"] - task["submit_s"]
        text += f", it started after {_seconds(wait)}" if wait else ", it started at once"
        if task["wait_s"] - wait > 0.5 / MICROS:
            text += f", waited {_seconds(task['wait_s'])} in all"
        is_ended = found.job and task["state"] == "rejected"
        text += ", and did not complete" if is_ended else f", and its state is {task['state']}"
    else:
        text += ", it was rejected" if found.rejection else ", it was never placed"
    # The code of a job that is left pending knows nothing of Slurm's limits.
    if task["reason"] and not (found.job and task["state"] == "pending"):
        text += f": {task['reason']} ({task['reason_code']})"
    return text + (f".\nSlurm's reason is {with_meaning(found.refusal)}." if found.refusal else ".")


def _beside_the_trace(task: Row, recorded: float, is_job: bool) -> str:
    simulated = "it never started"
    if task["start_s"] is not None:
        # Slurm's record adds the waits after a requeue.
        wait = task["wait_s"] if is_job else task["start_s"] - task["submit_s"]
        simulated = f"it waited {_seconds(wait)}"
    return (
        f"The trace recorded a wait of {_seconds(recorded)}; in the simulation {simulated}.\n"
        "Single waits cannot be predicted, even by a model whose averages agree. What follows "
        "explains the simulated one."
    )


def _waiting(title: str, waited: Counter[Obstacle], names: list[str], is_job: bool) -> str:
    by_reason: Counter[str] = Counter()
    ahead: Counter[str] = Counter()
    for obstacle, time in waited.items():
        words = with_meaning(obstacle.words) if is_job else obstacle.words
        by_reason[words or REASONS[obstacle.reason]] += time
        if obstacle.ahead != NONE:
            ahead[names[obstacle.ahead]] += time
    lines = [title]
    lines += [
        f"  {_seconds(time / MICROS):>14}  {reason}" for reason, time in by_reason.most_common()
    ]
    if ahead:
        longest = [f"{name} ({_seconds(time / MICROS)})" for name, time in ahead.most_common()]
        who = "The jobs in its way" if is_job else "First in the queue while it was held back"
        lines.append(f"{who}: {_some(longest)}.")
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


def _segments(rows: list[Row], task: Row, is_job: bool) -> str:
    segments: dict[tuple[int, int], list[Row]] = {}
    for row in rows:
        segments.setdefault((row["attempt"], row["segment"]), []).append(row)
    lines = ["Where it ran:"]
    for first, *others in list(segments.values())[:_MOST_LINES]:
        cause = f" by {first['cause']}" if first["cause"] else ""
        is_paused = is_job and first["outcome"] in ("suspended", "moved", "resized")
        outcome = "stopped" if is_paused else first["outcome"]
        lines.append(
            f"  {_seconds(first['start_s'])} to {_seconds(first['end_s'])}, {outcome}"
            f"{cause}: {_some([_place(row, task) for row in (first, *others)])}"
        )
    if len(segments) > _MOST_LINES:
        lines.append(f"  and {len(segments) - _MOST_LINES:,} more times")
    return "\n".join(lines)


def _place(row: Row, task: Row) -> str:
    count = row["worker_count"]
    held = [f"{count:,} workers"] if count > 1 else []
    has_own_cpu = not math.isclose(row["cpu"], count * task["cpu"])
    if has_own_cpu or row["memory_mib"] != count * task["memory_mib"]:
        held += [f"{row['cpu']:g} core{'s' * (row['cpu'] != 1)}", f"{row['memory_mib']:,} MiB"]
    if row["gpu_indexes"]:
        held.append(f"GPU {','.join(map(str, row['gpu_indexes']))}")
    return f"{row['node']} ({', '.join(held)})" if held else str(row["node"])


def _some(items: list[str], most: int = 4) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if items[most:] else "")


def _seconds(value: float) -> str:
    return f"{value:,.6f}".rstrip("0").rstrip(".") + " s" if value < 1 else f"{value:,.1f} s"
