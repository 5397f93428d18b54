"""How attempts, trials and runs end. Any of these may be asked twice, or late."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, func, insert, select, update

from schedlab_common.clock import now_us
from schedlab_common.measures import row_of
from schedlab_common.store.schema import (
    ATTEMPT_TIMES,
    UNDER_WAY,
    UNFINISHED,
    AnyRow,
    State,
    runs,
    totals,
    trials,
)
from schedlab_common.wire import platform_pb2 as wire


def is_trial(run_id: str, trial: int) -> ColumnElement[bool]:
    return and_(trials.c.run_id == run_id, trials.c.trial == trial)


def count(db: Connection, name: str, amount: int = 1) -> None:
    raised = update(totals).where(totals.c.name == name).values(value=totals.c.value + amount)
    if amount and not db.execute(raised).rowcount:
        db.execute(insert(totals).values(name=name, value=amount))


def end_trials(db: Connection, state: State, *which: ColumnElement[bool], **values: Any) -> None:
    """Call `settle_run` afterwards."""
    ended = update(trials).where(trials.c.state.in_(UNFINISHED), *which)
    ended = ended.values(state=state, stored_us=now_us(), due_us=None, parked_us=None, **values)
    count(db, f"trials.{state}", db.execute(ended).rowcount)


def settle_run(db: Connection, run_id: str) -> None:
    """Ends the run if all its trials have ended."""
    of_run = trials.c.run_id == run_id
    if db.scalar(select(1).where(of_run, trials.c.state.in_(UNFINISHED)).limit(1)):
        return
    by_state = select(trials.c.state, func.count()).where(of_run).group_by(trials.c.state)
    counts = dict(db.execute(by_state).all())
    state, error = State.SUCCEEDED, None
    if State.CANCELLED in counts:
        state = State.CANCELLED
    elif State.FAILED in counts:
        failed = select(trials.c.trial, trials.c.error).where(
            of_run, trials.c.state == State.FAILED
        )
        first = db.execute(failed.order_by(trials.c.trial).limit(1)).one()
        state = State.FAILED
        error = (
            f"{counts[state]} of {sum(counts.values())} trials failed; "
            f"trial {first.trial}: {first.error}"
        )
    last_trial = func.max(func.coalesce(trials.c.finished_us, trials.c.stored_us))
    last_trial_us = db.scalar(select(last_trial).where(of_run))
    ended = update(runs).where(runs.c.run_id == run_id, runs.c.state.in_(UNFINISHED))
    ended = ended.values(state=state, error=error, last_trial_us=last_trial_us, ended_us=now_us())
    count(db, f"runs.{state}", db.execute(ended).rowcount)


def start_over(db: Connection, run_id: str, trial: int, cause: str, **values: Any) -> None:
    back = update(trials).where(is_trial(run_id, trial))
    db.execute(back.values(state=State.WAITING, due_us=now_us(), **values))
    count(db, f"retries.{cause}")


def record_report(db: Connection, report: wire.TrialReport) -> str | None:
    """Returns the subject of its tables, if they came too late to be kept."""
    attempt = report.attempt
    trial = db.execute(select(trials).where(is_trial(attempt.run_id, attempt.trial))).first()
    if report.outcome != wire.ATTEMPT_OUTCOME_SUCCEEDED:
        held = (attempt.number, report.simulator)
        if trial and trial.state in UNDER_WAY and (trial.attempt, trial.simulator) == held:
            _record_setback(db, trial, report)
    elif trial and trial.state in UNFINISHED:
        # Trials are deterministic, so the first result will do, whichever attempt gave it.
        _record_success(db, report)
    elif not trial or (trial.state == State.SUCCEEDED and trial.tables_subject != _subject(report)):
        # A cancelled trial's stay for now: after a retry, a repeat of this report would count.
        return _subject(report)
    return None


def _subject(report: wire.TrialReport) -> str:
    return next((blob.subject for blob in report.results.tables.values()), "")


def _record_success(db: Connection, report: wire.TrialReport) -> None:
    results = report.results
    _end_attempt(
        db,
        report,
        State.SUCCEEDED,
        error=None,
        summary=row_of(results.summary),
        queues=[row_of(queue) for queue in results.queues],
        tables_subject=_subject(report),
        tables={
            name: [blob.first_sequence, blob.size_bytes, blob.sha256]
            for name, blob in results.tables.items()
        },
    )


def _record_setback(db: Connection, trial: AnyRow, report: wire.TrialReport) -> None:
    run_id, number = trial.run_id, trial.trial
    match report.outcome:
        case wire.ATTEMPT_OUTCOME_HANDED_BACK:
            start_over(db, run_id, number, "handed_back")
        case wire.ATTEMPT_OUTCOME_WORKER_LOST:
            losses = trials.c.losses + 1
            start_over(db, run_id, number, "scheduler_lost", losses=losses, error=report.error)
        case wire.ATTEMPT_OUTCOME_PROCESS_DIED:
            losses = trials.c.losses + 1
            start_over(db, run_id, number, "simulator_lost", losses=losses, error=report.error)
        case wire.ATTEMPT_OUTCOME_NO_REPLICA:
            start_over(db, run_id, number, "no_replica")
            # The policy's other trials would only hold up simulators to learn the same.
            alike = update(trials).where(
                trials.c.run_id == run_id,
                trials.c.policy == trial.policy,
                trials.c.state == State.WAITING,
                trials.c.parked_us.is_(None),
            )
            db.execute(alike.values(parked_us=now_us()))
        case _:
            _end_attempt(db, report, State.FAILED, error=report.error)


def _end_attempt(db: Connection, report: wire.TrialReport, state: State, **values: Any) -> None:
    attempt = report.attempt
    values |= {name: getattr(report.times, name) or None for name in ATTEMPT_TIMES}
    values |= {"simulator": report.simulator, "scheduler": report.scheduler}
    end_trials(db, state, is_trial(attempt.run_id, attempt.trial), **values)
    settle_run(db, attempt.run_id)
