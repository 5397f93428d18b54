"""What a reader must know before trusting a run's figures."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from schedlab_core.experiment.plan import Plan

Summaries = Mapping[int, Mapping[str, Any]]


def notes_on(
    plan: Plan, summaries: Summaries, reports: Mapping[str, Mapping[str, Any]]
) -> list[str]:
    """`summaries` are by trial, and `reports` are those of `InputBuilder.reports`."""
    notes = [*input_notes(reports), *_waiting(plan, summaries), *_alike(plan, summaries)]
    if not all(summary["reproducible"] for summary in summaries.values()):
        notes.append(
            "These results are not reproducible: model.decision_time_scale adds measured wall "
            "time to every start."
        )
    return notes


def input_notes(reports: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    for name, report in reports.items():
        left_out = dict(report["skipped"])
        if report.get("rows_used", report["rows_kept"]) < report["rows_kept"]:
            left_out |= report["never_ran"]
        if left_out:
            reasons = "; ".join(f"{why}: {count['rows']:,}" for why, count in left_out.items())
            rows = sum(count["rows"] for count in left_out.values())
            yield f"{name}: {rows:,} of {report['rows_read']:,} rows are left out ({reasons})."
        for note in report["notes"]:
            yield f"{name}: {note}"


def _waiting(plan: Plan, summaries: Summaries) -> Iterator[str]:
    queued = [
        summary
        for trial, summary in summaries.items()
        if plan[trial].experiment.scheduling.when_full == "wait"
    ]
    if refused := max((summary["rejected"] for summary in queued), default=0):
        yield (
            f"Up to {refused:,} of a trial's tasks could not start even on an idle cluster, and "
            "were rejected; the tasks table gives each one's reason."
        )
    # A lone task has nothing to wait for, and is there for another question.
    crowds = [summary for summary in queued if summary["tasks"] > 1 and summary["completed"]]
    if crowds and not any(summary["max_wait_s"] or summary["pending"] for summary in queued):
        yield (
            "No task waited, so these results say nothing about queueing. To load the cluster, "
            "raise workload.load or offered_load, or take fewer nodes."
        )


def _alike(plan: Plan, summaries: Summaries) -> Iterator[str]:
    outcomes: dict[str, list[tuple[int, int, str]]] = defaultdict(list)
    for trial in sorted(summaries):
        spec = plan[trial]
        outcomes[spec.policy.label].append((id(spec.point), spec.seed, summaries[trial]["digest"]))
    groups = defaultdict(list)
    for label, outcome in outcomes.items():
        groups[tuple(outcome)].append(label)
    for *others, last in groups.values():
        if others:
            yield (
                f"{', '.join(others)} and {last} placed every task alike, "
                "so this experiment cannot tell them apart."
            )
