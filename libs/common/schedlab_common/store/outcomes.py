"""How attempts, trials and runs end. Any of these may be asked twice, or late."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, func, insert, select, update

from schedlab_common.clock import now_us
from schedlab_common.measures import row_of
from schedlab_common.store.schema import (
    ATTEMPT_TIMES,
    NEED,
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


def has_need_of(row: AnyRow) -> ColumnElement[bool]:
    return and_(*(trials.c[name] == getattr(row, name) for name in NEED))


def count(db: Connection, name: str, amount: int = 1) -> None:
    raised = update(totals).where(totals.c.name == name).values(value=totals.c.value + amount)
    if amount and not db.execute(raised).rowcount:
        db.execute(insert(totals).values(name=name, value=amount))


def end_trials(db: Connection, state: State, *which: ColumnElement[bool], **values: Any) -> None:
    """Call `settle_run` afterwards.

    A trial that ran again for its lost tables has succeeded and been counted once and for all. It
    keeps what was stored, and takes only the error.
    """
    ended = update(trials).where(trials.c.state.in_(UNFINISHED), *which)
    ended = ended.values(due_us=None, parked_us=None)
    rerun = ended.where(trials.c.tables_subject.is_not(None))
    db.execute(rerun.values(state=State.SUCCEEDED, error=values.get("error")))
    first = ended.values(state=state, stored_us=now_us(), **values)
    count(db, f"trials.{state}", db.execute(first).rowcount)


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
    ended = ended.values(state=state, error=error, last_trial_us=last_trial_us)
    remade = ended.where(runs.c.earlier_ended_us.is_not(None))
    db.execute(remade.values(ended_us=runs.c.earlier_ended_us, earlier_ended_us=None))
    count(db, f"runs.{state}", db.execute(ended.values(ended_us=now_us())).rowcount)


def start_over(db: Connection, run_id: str, trial: int, cause: str, **values: Any) -> None:
    back = update(trials).where(is_trial(run_id, trial))
    db.execute(back.values(state=State.WAITING, due_us=now_us(), **values))
    count(db, f"retries.{cause}")


def record_report(db: Connection, report: wire.TrialReport) -> str | None:
    """Returns the subject of tables that are not wanted: late ones, or those that it replaces."""
    attempt = report.attempt
    trial = db.execute(select(trials).where(is_trial(attempt.run_id, attempt.trial))).first()
    if report.outcome != wire.ATTEMPT_OUTCOME_SUCCEEDED:
        if trial and _is_current(trial, report):
            _record_setback(db, trial, report)
    elif trial and trial.tables_subject:
        return _record_repeat(db, trial, report)
    elif trial and trial.state in UNFINISHED:
        # Trials are deterministic, so the first result will do, whichever attempt gave it.
        _record_success(db, report)
    elif not trial:
        # A cancelled trial's stay for now: after a retry, a repeat of this report would count.
        return _subject(report)
    return None


def _is_current(trial: AnyRow, report: wire.TrialReport) -> bool:
    held = (report.attempt.number, report.simulator)
    return trial.state in UNDER_WAY and (trial.attempt, trial.simulator) == held


def _record_repeat(db: Connection, trial: AnyRow, report: wire.TrialReport) -> str | None:
    """A further result of a trial that has one. Its tables can only take the place of lost ones."""
    if trial.tables_subject == _subject(report):
        return None
    is_wanted = trial.lost or trial.state in UNFINISHED
    if is_wanted and report.results.summary.digest == trial.summary["digest"]:
        same = update(trials).where(is_trial(trial.run_id, trial.trial))
        db.execute(same.values(lost=None, error=None, **_tables(report)))
        _end_attempt(db, report, State.SUCCEEDED, error=None)
        return str(trial.tables_subject)
    if _is_current(trial, report):
        _end_attempt(db, report, State.FAILED, error=_differs(trial))
    return _subject(report)


def _differs(trial: AnyRow) -> str:
    cause = (
        "Its policy or scheduler is not deterministic, or it or schedlab has changed since"
        if trial.summary["reproducible"]
        else "With model.decision_time_scale no two runs are alike"
    )
    return (
        "its rerun gave another digest, so the new tables were dropped and the stored summary "
        f"stays. {cause}. Put NATS's store back, or make a new run: `schedlab runs export "
        f"{trial.run_id}`, then `schedlab run results/{trial.run_id} --gateway HOST:PORT --out DIR`"
    )


def _tables(report: wire.TrialReport) -> dict[str, Any]:
    places = {
        name: [blob.first_sequence, blob.size_bytes, blob.sha256]
        for name, blob in report.results.tables.items()
    }
    return {"tables_subject": _subject(report), "tables": places}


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
        **_tables(report),
    )


def _record_setback(db: Connection, trial: AnyRow, report: wire.TrialReport) -> None:
    run_id, number = trial.run_id, trial.trial
    match report.outcome:
        case wire.ATTEMPT_OUTCOME_HANDED_BACK:
            start_over(db, run_id, number, "handed_back")
        case wire.ATTEMPT_OUTCOME_SCHEDULER_LOST:
            losses = trials.c.losses + 1
            start_over(db, run_id, number, "scheduler_lost", losses=losses, error=report.error)
        case wire.ATTEMPT_OUTCOME_PROCESS_DIED:
            losses = trials.c.losses + 1
            start_over(db, run_id, number, "simulator_lost", losses=losses, error=report.error)
        case wire.ATTEMPT_OUTCOME_NO_REPLICA:
            # Set-up finds the features of its inputs. A replica that lacks one must not unpark it.
            features = " ".join(sorted({*trial.features.split(), *report.features}))
            start_over(db, run_id, number, "no_replica", features=features)
            trial = db.execute(select(trials).where(is_trial(run_id, number))).one()
            # The run's other trials with that need would only hold up simulators to learn the same.
            alike = update(trials).where(
                trials.c.run_id == run_id,
                has_need_of(trial),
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
