"""What `schedlab runs` prints, for people and as JSON."""

import json
from collections import defaultdict
from dataclasses import asdict
from datetime import datetime
from typing import Any

from rich.table import Table

from schedlab._remote.gateway import Gateway
from schedlab._remote.run_status import (
    STATES,
    Run,
    has_ended,
    state_with_losses,
    took,
    trial_state,
    trials_done,
)
from schedlab._run.terminal import console, progress_bar, show_comparison
from schedlab_common.measures import row_of
from schedlab_common.wire import gateway_pb2 as wire
from schedlab_core.plurals import counted, ranges
from schedlab_core.settings.trial import BASIC

_MOST_CAUSES = 5


def print_json(value: object) -> None:
    """On one line, so that `watch` gives JSON Lines."""
    print(json.dumps(value, default=datetime.isoformat), flush=True)


def show_runs(runs: list[Run], as_json: bool) -> None:
    if as_json:
        print_json([asdict(run) for run in runs])
        return
    if not runs:
        print("No runs.")
        return
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in ("run", "name", "user", "state", "succeeded", "submitted", "took"):
        justify: Any = "right" if heading in ("succeeded", "took") else "left"
        table.add_column(heading, justify=justify, no_wrap=True)
    for run in runs:
        names = (_plain(run.name)[:40], _plain(run.user)[:20])
        counts = f"{run.succeeded}/{run.trials}"
        table.add_row(
            run.id, *names, state_with_losses(run), counts, _local(run.submitted), took(run)
        )
    screen = console()
    screen.width = max(screen.width, 200)  # an id that is cut short is of no use
    screen.print(table)


def show_status(run: Run, as_json: bool, **more: object) -> None:
    if as_json:
        print_json(asdict(run) | more)
        return
    counts = ", ".join(
        f"{getattr(run, state):,} {state}" for state in STATES if getattr(run, state)
    )
    print(f"Run {run.id} ({_plain(run.name)}): {state_with_losses(run)}. Trials: {counts}.")


def show_uploads(names: list[str]) -> None:
    for name in names:
        print(f"Uploaded again: {_plain(name)}")


def show_run(gateway: Gateway, run_id: str, as_json: bool) -> None:
    described = gateway.describe(run_id)
    run = Run._from_wire(described.run)
    trials = list(gateway.trials(run.id))
    if as_json:
        show_status(
            run,
            as_json,
            experiment_yaml=described.experiment_yaml,
            inputs={each.name: each.sha256 for each in described.inputs},
            results=[_trial_json(trial) for trial in trials],
        )
        return
    show_status(run, as_json)
    length = f"; took {took(run)}" if run.ended else ""
    print(f"Submitted {_local(run.submitted)} by {_plain(run.user) or 'an unnamed user'}{length}.")
    if run.succeeded or run.lost:
        _show_comparison(described, trials)
    _show_failures(trials)
    _show_losses(run, trials)


def watch_run(gateway: Gateway, run_id: str, as_json: bool) -> Run:
    run = gateway.get(run_id)
    if as_json:
        for run in gateway.watch(run_id):
            show_status(run, as_json)
        return run
    with progress_bar(run.trials) as update:
        for run in gateway.watch(run_id):
            # A full bar would say that files are being written.
            update(min(trials_done(run), run.trials - 0.5))
    show_run(gateway, run_id, as_json)
    return run


def _show_comparison(described: wire.GetRunResponse, trials: list[wire.Trial]) -> None:
    from schedlab._remote.remote_results import Summaries

    show_comparison(Summaries(described, trials))


def _show_failures(trials: list[wire.Trial]) -> None:
    by_cause = defaultdict(list)
    only_basic = all(_scheduler_label(trial) == BASIC for trial in trials)
    for trial in trials:
        if trial.error:
            contender = f"{_scheduler_label(trial)} / " * (not only_basic) + trial.policy
            by_cause[contender, trial.lost, trial.error].append(trial.trial)
    for (contender, lost, error), (first, *others) in list(by_cause.items())[:_MOST_CAUSES]:
        more = f" and {len(others):,} more" if others else ""
        fate = "was not made again" if lost else "failed"
        lines = "\n".join(map(_plain, error.splitlines()))
        print(f"Trial {first}{more} ({_plain(contender)}) {fate}: {lines}")
    if len(by_cause) > _MOST_CAUSES:
        print("Other trials failed for other reasons; --json lists them all.")


def _show_losses(run: Run, trials: list[wire.Trial]) -> None:
    if lost := [trial.trial for trial in trials if trial.lost]:
        print(f"Lost: tables of {counted(len(lost), 'trial')} ({ranges(lost)}). Summaries stay.")
    for name in run.lost_inputs:
        print(f"Lost: the input {_plain(name)}")
    if run.lost_inputs:
        print(f"To mend it: schedlab runs retry {run.id} --input FILE")
    elif has_ended(run) and any(trial.lost and not trial.error for trial in trials):
        print(f"To mend it: schedlab runs retry {run.id}")


def _trial_json(trial: wire.Trial) -> dict[str, object]:
    names = ("trial", "policy", "scenario", "seed", "error", "attempts", "simulator", "scheduler")
    return {name: getattr(trial, name) for name in names} | {
        "scheduler_label": _scheduler_label(trial),  # `scheduler` is the replica
        "state": trial_state(trial),
        "lost": trial.lost,
        "sweep": {key: json.loads(value) for key, value in sorted(trial.sweep.items())},
        "summary": row_of(trial.summary) if trial.HasField("summary") else None,
        "queues": [row_of(queue) for queue in trial.queues],
        "times": {field.name: value for field, value in trial.times.ListFields()},
    }


def _scheduler_label(trial: wire.Trial) -> str:
    return trial.scheduler_label or BASIC  # a gateway of 0.1.0 sends none


def _plain(text: str) -> str:
    """Other users' text must not steer this user's terminal."""
    return "".join(char if char.isprintable() else " " for char in text)


def _local(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S}"
