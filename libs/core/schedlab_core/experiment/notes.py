"""What a reader must know before trusting a run's figures."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import compress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.experiment.idle_settings import idle_settings
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import Plan
from schedlab_core.experiment.slurm_fates import Summaries, Tables, slurm_fates
from schedlab_core.settings.slurm import SLURM
from schedlab_core.settings.trial import BASIC

NOBODY_WAITED = (
    "No task waited, so these results say nothing about queueing. To load the cluster, "
    "raise workload.load or offered_load, or take fewer nodes."
)
_FATES = {"rejected": "could never start", "failed": "failed", "pending": "never got a node"}
_STOPS = ("preemptions", "interruptions", "suspensions")


def notes_on(
    plan: Plan,
    summaries: Summaries,
    reports: Mapping[str, Mapping[str, Any]],
    tables: Tables,
    builder: InputBuilder | None,
) -> list[str]:
    """`summaries` are by trial, and `reports` are those of `builder.reports`.

    There is no builder when an input is lost.
    """
    queued = {
        trial: summaries[trial]
        for trial in sorted(summaries)
        if plan[trial].experiment.scheduling.when_full == "wait"
    }
    slurm = {t: summaries[t] for t in sorted(summaries) if plan[t].scheduler.name == SLURM}
    notes = [
        *input_notes(reports),
        *(idle_settings(plan, builder) if builder else ()),
        *(_cut_tasks(plan, summaries, builder) if builder else ()),
        *_unserved(plan, {t: each for t, each in queued.items() if t not in slurm}, tables),
        *slurm_fates(plan, slurm, tables, builder),
        *_waiting(queued),
        *_alike(plan, summaries),
    ]
    if unmeasured := sum(not summary["tasks"] for summary in summaries.values()):
        notes.append(
            f"In {unmeasured:,} of the trials, no task was submitted between measure.from_s and "
            "measure.to_s; widen that window."
        )
    if not all(summary["reproducible"] for summary in summaries.values()):
        notes.append(
            "These results are not reproducible: model.decision_time_scale adds measured wall "
            "time to every start."
        )
    return notes


def input_notes(reports: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    files_by_note = defaultdict(list)
    for name, report in reports.items():
        left_out = dict(report["skipped"])
        if report.get("rows_used", report["rows_kept"]) < report["rows_kept"]:
            left_out |= report["never_ran"]
        if left_out:
            reasons = "; ".join(f"{why}: {count['rows']:,}" for why, count in left_out.items())
            rows = sum(count["rows"] for count in left_out.values())
            yield f"{name}: {rows:,} of {report['rows_read']:,} rows are left out ({reasons})."
        for note in report["notes"]:
            if "cannot be replayed" not in note:  # an experiment that tries is refused
                files_by_note[note].append(name)
    for note, (first, *others) in files_by_note.items():
        yield f"{first} and {len(others)} more: {note}" if others else f"{first}: {note}"


def _cut_tasks(plan: Plan, summaries: Summaries, builder: InputBuilder) -> Iterator[str]:
    """Note requests that `cluster.usable` cuts. It counts in one trial, since that is slow."""
    specs = map(plan.__getitem__, sorted(summaries))
    spec = min(specs, key=lambda each: each.experiment.cluster.usable, default=None)
    if not spec or (share := spec.experiment.cluster.usable) == 1:
        return
    from schedlab_core.engine.setup import set_up
    from schedlab_core.scheduling.registry import trial_features

    setup = set_up(builder.build(spec), trial_features(spec.scheduler.name, spec.scheduling))
    given = setup.opening.requests[setup.tasks["request"]]
    if cut := int((given != setup.whole.requests[setup.asked]).sum()):
        yield (
            f"In trial {spec.number}, {cut:,} of the tasks asked for more than cluster.usable: "
            f"{share:g} leaves. Each ran on what there is, for its usual time."
        )


def _unserved(plan: Plan, queued: Summaries, tables: Tables) -> Iterator[str]:
    """Where tasks may wait, users expect them all to run."""
    for state, fate in _FATES.items():
        counts = {trial: summary[state] for trial, summary in queued.items() if summary[state]}
        if counts:
            trial = max(counts, key=counts.__getitem__)
            if state == "pending" and any(queued[trial][key] for key in _STOPS):
                fate = "were left waiting"  # they may have had a node, and lost it
            if state == "rejected" and plan[trial].scheduler.name != BASIC:
                fate = "were rejected"  # perhaps by the scheduler's choice
            why = _reasons(tables("tasks", trial, ["state", "reason", "measured"]), state)
            others = (
                f" That is the most, of {len(counts):,} such trials." if len(counts) > 1 else ""
            )
            yield f"In trial {trial}, {counts[trial]:,} of the tasks {fate}{why}.{others}"


def _reasons(tasks: pa.Table | None, state: str) -> str:
    if tasks is None:
        return ""
    chosen = pc.and_(tasks["measured"], pc.equal(tasks["state"], state))
    reasons = Counter(tasks["reason"].filter(chosen).to_pylist())
    return f" ({'; '.join(f'{reason}: {count:,}' for reason, count in reasons.most_common())})"


def _waiting(queued: Summaries) -> Iterator[str]:
    # A lone task has nothing to wait for, and is there for another question.
    crowds = [each for each in queued.values() if each["tasks"] > 1 and each["completed"]]
    if crowds and not any(each["max_wait_s"] or each["pending"] for each in queued.values()):
        yield NOBODY_WAITED


def _alike(plan: Plan, summaries: Summaries) -> Iterator[str]:
    outcomes: dict[tuple[str, str], list[tuple[int, int, str]]] = defaultdict(list)
    for trial in sorted(summaries):
        spec = plan[trial]
        outcome = (id(spec.point), spec.seed, summaries[trial]["digest"])
        outcomes[spec.scheduler.label, spec.policy.label].append(outcome)
    varies = [len(set(labels)) > 1 for labels in zip(*outcomes, strict=True)]
    groups = defaultdict(list)
    for labels, all_of_them in outcomes.items():
        groups[tuple(all_of_them)].append(" / ".join(compress(labels, varies)))
    for *others, last in groups.values():
        if others:
            yield (
                f"{', '.join(others)} and {last} {'ran' if varies[0] else 'placed'} every task "
                "alike, so this experiment cannot tell them apart."
            )
