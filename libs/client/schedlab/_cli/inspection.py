"""What `schedlab inspect` finds, and how it is printed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from rich import box
from rich.padding import Padding
from rich.table import Table

from schedlab._run.terminal import console
from schedlab_core.analysis.measures import MEAN_WAIT
from schedlab_core.analysis.visible import visible
from schedlab_core.plurals import counted
from schedlab_core.speed_table import SpeedTable
from schedlab_core.traces import summary
from schedlab_core.traces.matching import match
from schedlab_core.traces.record_checks import notes_on_pair
from schedlab_core.traces.shared_gpus import with_shares
from schedlab_core.traces.summary import Figures
from schedlab_core.traces.trace import Trace
from schedlab_core.traces.window import replayed
from schedlab_core.traces.work import UNTIMED

_MOST_ROWS = 15
_RESOURCES = {"gpus": "GPUs", "cpu": "cores", "memory_mib": "memory"}


def findings(
    trace: Trace, cluster: Trace | None = None, speeds: SpeedTable | None = None
) -> Figures:
    found = {"file": trace.name, "kind": trace.kind, **trace.as_record()}
    if trace.kind == "nodes":
        return found | summary.describe_nodes(trace)
    if trace.kind == "speeds":
        return found | summary.describe_speeds(trace)
    tasks, guesses = with_shares(trace.table, cluster and cluster.table)
    shared = replace(trace, table=tasks)
    replay = replayed(shared)
    found |= summary.describe_tasks(shared) | {"notes": list(replay.notes)}
    if cluster is None:
        return found | {"notes": found["notes"] + guesses}
    notes = [*cluster.notes, *notes_on_pair(cluster.table, trace, cluster)]
    return found | {"cluster": _on_cluster(replay, cluster, speeds) | {"notes": notes}}


def _on_cluster(trace: Trace, cluster: Trace, speeds: SpeedTable | None) -> Figures:
    from schedlab_core.engine.setup import never_fit
    from schedlab_core.protocol.reasons import REASONS

    nodes, tasks, _ = match(cluster.table, summary.usable(trace), cluster.table)
    reasons, gpu_hours = never_fit(nodes, tasks, speeds), summary.gpu_hours(tasks)
    return {
        "file": cluster.name,
        "format": cluster.format,
        "nodes": nodes.num_rows,
        **summary.capacity(nodes),
        "offered_load": summary.offered_load(nodes, tasks.filter(reasons == 0)),
        "never_fit": [
            {
                "reason": REASONS[reason],
                "tasks": int(np.count_nonzero(reasons == reason)),
                "gpu_hours": float(gpu_hours[reasons == reason].sum()),
                "first_task": tasks["task"][int((reasons == reason).argmax())].as_py(),
            }
            for reason in np.unique(reasons[reasons != 0]).tolist()
        ],
    }


def show_findings(found: Figures) -> None:
    screen = console()
    screen.print(
        f"{visible(found['file'])}: {found['kind']}, format {found['format']}", style="bold"
    )
    parts = {"nodes": _node_parts, "tasks": _task_parts, "speeds": _speed_parts}
    body = parts[found["kind"]](found)
    cluster = _cluster_parts(found["cluster"]) if "cluster" in found else ()
    for part in (*_row_account(found), *body, *cluster):
        if isinstance(part, Table):
            screen.print(Padding(part, (1, 0, 0, 0), expand=False))
        else:
            screen.print(visible(part), soft_wrap=True)


def _row_account(found: Figures) -> Iterator[str]:
    yield f"Rows: {found['rows_read']:,} read, {found['rows_kept']:,} kept"
    for fate, key in (("skipped", "skipped"), ("kept with no run time", "never_ran")):
        for reason, count in found[key].items():
            hours = f" ({_number(count['gpu_hours'])} GPU-hours)" if count["gpu_hours"] else ""
            yield f"  {count['rows']:,} {fate}: {reason}{hours}"
    if UNTIMED in found["never_ran"]:
        yield "Note: To count the hours of tasks that state `work`, add --speeds FILE."
    yield from (f"Note: {note}" for note in found["notes"])


def _node_parts(found: Figures) -> Iterator[str | Table]:
    yield f"Capacity: {_capacity(found)}"
    shape = {"cpu": "cores", "memory_mib": "memory", "gpus": "GPUs", "gpu_model": "GPU model"}
    yield from _table(found["by_shape"], {"nodes": "nodes", **shape})
    yield from _table(
        found["by_gpu_model"], {"gpu_model": "GPU model", "nodes": "nodes", "gpus": "GPUs"}
    )
    yield from _table(found["by_label"], {"label": "label", "nodes": "nodes"})


def _speed_parts(found: Figures) -> Iterator[str | Table]:
    names = {"kind": "kind", "gpu_model": "GPU model", "rows": "rows"}
    sizes = {"least_gpus": "GPUs from", "most_gpus": "to"}
    rates = {"lowest_rate": "rate from", "highest_rate": "to"}
    yield from _table(found["by_kind"], names | sizes | rates)


def _task_parts(found: Figures) -> Iterator[str | Table]:
    demand, running, span = found["demand"], found["still_running"], found["span"]
    if span:
        first, last = span["first_submit_s"], span["last_submit_s"]
        ends = f"{first:,.0f} s to {last:,.0f} s"
        if span["first_submit_date"]:
            ends = f"{span['first_submit_date']} to {span['last_submit_date']}"
        yield f"Submissions: {ends} ({_time(last - first)})"
    columns = {"tasks": "tasks"}
    if found["ran"]:
        hours = {"gpu_hours": "GPU-hours", "core_hours": "core-hours"}
        columns |= {key: title for key, title in hours.items() if demand[key]}
        amounts = (f"{_number(demand[key])} {title}" for key, title in columns.items())
        yield f"Demand: {', '.join(amounts)}"
    if running["tasks"]:
        key, title = list(columns.items())[min(1, len(columns) - 1)]
        yield (
            f"Still running: {running['tasks']:,} of them, with {running[key] / demand[key]:.0%} "
            f"of the {title}; each counts with its time so far"
        )
    if found["never_ending"]:
        yield f"Never ending: {found['never_ending']:,} of them, which add no hours"
    if demand["recorded_mean_wait_s"] is not None:
        names = {"mean": "mean", "p50": "median", "p95": "p95", "max": "longest"}
        waits = (f"{name} {_time(demand[f'recorded_{key}_wait_s'])}" for key, name in names.items())
        yield f"Recorded waits: {', '.join(waits)}"
        columns |= {"recorded_mean_wait_s": "mean wait", "recorded_p95_wait_s": "p95 wait"}
    for key, title in (("size", "size"), ("gpu_model", "GPU model"), ("queue", "queue")):
        yield from _table(found[f"by_{key}"], {key: title, **columns})


def _cluster_parts(cluster: Figures) -> Iterator[str | Table]:
    yield ""
    yield f"On {cluster['file']}: {_capacity(cluster)}"
    yield from (f"Note: {note}" for note in cluster["notes"])
    loads = [
        f"{summary.as_percent(load)} of its {title}"
        for key, title in _RESOURCES.items()
        if (load := cluster["offered_load"][key])
    ]
    if loads:
        yield f"Offered load: {', '.join(loads)}"
    misfits = sum(row["tasks"] for row in cluster["never_fit"])
    yield f"Tasks that can never fit: {misfits:,}" + (
        ", left out of the load" if misfits and loads else ""
    )
    columns = {"reason": "reason", "tasks": "tasks", "gpu_hours": "GPU-hours"}
    yield from _table(cluster["never_fit"], {**columns, "first_task": "first"})


def _capacity(found: Figures) -> str:
    return (
        f"{counted(found['nodes'], 'node')}, {_number(found['cpu'])} cores, "
        f"{_memory(found['memory_mib'])} memory, {counted(found['gpus'], 'GPU')}"
    )


def _table(rows: list[Figures], titles: Mapping[str, str]) -> Iterator[str | Table]:
    if not rows:
        return
    table = Table(box=box.SIMPLE, padding=(0, 0, 0, 1), pad_edge=False, show_edge=False)
    for key, title in titles.items():
        is_text = isinstance(rows[0][key], str)
        table.add_column(
            title, justify="left" if is_text else "right", no_wrap=not is_text, overflow="fold"
        )
    for row in rows[:_MOST_ROWS]:
        table.add_row(*(_cell(key, row[key]) for key in titles))
    yield table
    if len(rows) > _MOST_ROWS:
        yield f"… and {len(rows) - _MOST_ROWS:,} more; --json lists all"


def _cell(key: str, value: str | float | None) -> str:
    if isinstance(value, str):
        return visible(value) or "-"
    if key == "memory_mib":
        return _memory(value)
    if value is None:
        return "-"
    return _time(value) if key.endswith("_s") else _number(value)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _time(seconds: float) -> str:
    return MEAN_WAIT.text(seconds).replace("\xa0", " ")


def _memory(mib: float | None) -> str:
    if mib is None:
        return "unlimited"
    power = int(mib >= 2**10) + int(mib >= 2**20)
    return f"{_number(mib / 1024**power)} {'MGT'[power]}iB"
