"""How often the scheduler `slurm` agrees with a recording, a row or a pass at a time."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from benchmarks.slurm_recordings import Run, snapshots
from benchmarks.slurm_states import Replay, held_until
from schedlab_core.scheduling.slurm.priority import fix_priority, priority_of

MOST_POINTS = 1
"""By which priorities may differ: an age is known to a second, and the sum is truncated."""
MOST_FACTOR = 0.001
QUIET_S = 65
"""Long enough for both kinds of pass to have run."""

Starts = dict[str, set[str]]


class Check(NamedTuple):
    time: int
    what: str
    agrees: bool
    recorded: object
    simulated: object


def factors(replay: Replay) -> Iterator[Check]:
    """Each user's row of sshare, less root's."""
    places = {(each.account, each.user): at for at, each in enumerate(replay.site.associations)}
    for time, rows in snapshots(replay.snapshots / "sshare.txt"):
        for row in rows:
            if row["User"] not in ("", "root"):
                ours = replay.shares(time)["factor"][places[row["Account"].strip(), row["User"]]]
                theirs = float(row["FairShare"])
                yield Check(time, row["User"], abs(ours - theirs) <= MOST_FACTOR, theirs, ours)


def priorities(replay: Replay) -> Iterator[Check]:
    """Each row of sprio. It names an array by its id, and a component by a number of its own."""
    names = [each.name for each in replay.site.partitions]
    for time, rows in snapshots(replay.snapshots / "sprio.txt"):
        pending = [run for run in replay.runs if run.submit <= time + 1 and time <= run.start]
        listed = {_sprio_id(run.job): run for run in pending}
        ids = {row["JOBID"] for row in rows} & listed.keys()
        waiting = _in_order(replay, [run for run in pending if _sprio_id(run.job) in ids])
        ours = {}
        if waiting:
            state = replay.scheduler(replay.at(time, [], waiting), time, None)[0].state
            for bid, (task, terms) in enumerate(state.jobs.bids[["task", "terms"]].tolist()):
                fix_priority(state, bid)
                key = _sprio_id(waiting[task].job), names[state.terms[terms]["partition"]]
                ours[key] = priority_of(state, bid)
        for row in rows:
            theirs, own = int(row["PRIORITY"]), ours.get((row["JOBID"], row["PARTITION"]))
            agrees = own is not None and abs(own - theirs) <= MOST_POINTS
            yield Check(time, row["JOBID"], agrees, theirs, own)


def _sprio_id(job: str) -> str:
    first, _, offset = job.partition("_")[0].partition("+")
    return str(int(first) + int(offset or 0))


def decisions(replay: Replay, every: int = 1) -> Iterator[Check]:
    """Each pass that started a job. Ours must start the same jobs, no more, on the same nodes.

    Whatever else the record stamps with the pass's last second counts as having come before it.
    """
    ends, done = held_until(replay.runs), list[Run]()
    for number, started in enumerate(_passes(replay.runs)):
        now, kind = started[-1].start, "backfill" if started[0].by_backfill else "main"
        if number % every == 0:
            ours = _starts(replay, now, done, ends, kind)
            theirs = {run.job: set(run.nodes) for run in started}
            yield Check(now, kind, ours == theirs, theirs, ours)
        done += started


def pauses(replay: Replay, every: int = 1) -> Iterator[Check]:
    """Each time that jobs waited and nothing happened. Neither of our passes may start one."""
    ends = held_until(replay.runs)
    times = sorted({time for run in replay.runs for time in (run.eligible, run.start, ends[run])})
    quiet = [a + QUIET_S for a, b in pairwise(times) if b - a > QUIET_S]
    for now in quiet[::every]:
        is_settled = now - replay.last_calculation(now) >= QUIET_S
        if is_settled and any(run.eligible <= now < run.start for run in replay.runs):
            done = [run for run in replay.runs if run.start <= now]
            ours = _starts(replay, now, done, ends, "main")
            ours |= _starts(replay, now, done, ends, "backfill")
            yield Check(now, "both", not ours, {}, ours)


def _passes(runs: list[Run]) -> list[list[Run]]:
    """Starts of one kind within a second of each other are those of one pass."""
    passes: list[list[Run]] = []
    latest: dict[bool, list[Run]] = {}
    for run in sorted(runs, key=lambda run: (run.start, run.by_backfill)):
        same = latest.get(run.by_backfill)
        if not same or run.start - same[-1].start > 1:
            same = latest[run.by_backfill] = []
            passes.append(same)
        same.append(run)
    return passes


def _in_order(replay: Replay, runs: list[Run]) -> list[Run]:
    return sorted(runs, key=lambda run: replay.places[run.job])


def _starts(replay: Replay, now: int, done: list[Run], ends: dict[Run, int], kind: str) -> Starts:
    running, past = [run for run in done if ends[run] > now], set(done)
    waiting = _in_order(
        replay, [run for run in replay.runs if run not in past and replay.since(run) <= now]
    )
    trial = replay.at(now, running, waiting)
    first = trial.opening.task_count - len(waiting)
    starts: Starts = {}
    for task, node in replay.scheduler(trial, now, kind)[1][["task", "node"]].tolist():
        if task >= first:
            starts.setdefault(waiting[task - first].job, set()).add(replay.node_names[node])
    return starts
