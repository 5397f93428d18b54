"""The orders in which messages may reach the store, on both databases."""

import pytest

from schedlab_common.store import attempts, outcomes, queries, runs
from schedlab_common.store.migrate import migrate
from schedlab_common.wire import gateway_pb2 as api
from schedlab_common.wire import platform_pb2 as wire

RULES = attempts.Rules(lease_us=1, max_attempts=2)
LATER = 2**62


@pytest.fixture
def db(database):
    migrate(database)
    with database.transaction(write=True) as db:
        yield db


def add(db, policies=("lrp",), run_id="run", backlog=100):
    texts = dict.fromkeys(("name", "user_name", "request_hash", "schedlab_version"), "a\0b")
    run = {"run_id": run_id, "request_id": None, "experiment": "", **texts}
    fixed = {"scenario": "", "seed": 1, "sweep": {}, "large": False, "telemetry": False}
    trials = [
        {"trial": number, "policy": policy, "label": policy, **fixed}
        for number, policy in enumerate(policies)
    ]
    runs.add_run(db, runs.NewRun(run, trials, {}), backlog)
    return attempts.enqueue(db, run_id, RULES)


def lease(db, order, simulator="one"):
    return attempts.lease(db, wire.LeaseRequest(attempt=order.attempt, simulator=simulator), RULES)


def report(db, order, outcome="SUCCEEDED", simulator="one"):
    """Its digest and its tables' subject are its simulator's name."""
    message = wire.TrialReport(
        attempt=order.attempt,
        simulator=simulator,
        outcome=f"ATTEMPT_OUTCOME_{outcome}",
        error="why",
    )
    if outcome == "SUCCEEDED":
        message.results.summary.digest = message.results.tables["tasks"].subject = simulator
    return outcomes.record_report(db, message)


def expire(db):
    attempts.take_back(db, 0, LATER)
    attempts.give_up(db, RULES)
    return attempts.enqueue_all(db, RULES)


def trials(db):
    return queries.list_trials(db, "run", 100, None, None).trials


def test_a_run_keeps_two_trials_on_the_queue(db):
    first, second = add(db, ["lrp"] * 5)
    assert attempts.enqueue_all(db, RULES) == []
    assert [order.attempt.trial for order in lease(db, first).orders] == [2]
    assert lease(db, first).orders == []
    assert second.attempt.trial == 1


def test_an_order_delivered_twice_is_leased_once(db):
    (order,) = add(db)
    assert [lease(db, order, name).granted for name in ("one", "two", "one")] == [True, False, True]
    report(db, order, "HANDED_BACK", simulator="two")
    assert (trials(db)[0].state, trials(db)[0].attempts) == (api.TRIAL_STATE_RUNNING, 1)


def test_the_first_result_wins_whichever_attempt_gave_it(db):
    (first,) = add(db)
    lease(db, first)
    (second,) = expire(db)
    assert second.alone and not first.alone
    assert not lease(db, first).granted
    assert lease(db, second, "two").granted
    assert report(db, first) is None
    stored = trials(db)
    assert report(db, second, simulator="two") == "two"
    assert report(db, first) is None, "a repeat must not free the tables that were kept"
    assert trials(db) == stored
    assert stored[0].summary.digest == "one"


def test_a_late_failure_does_not_end_a_later_attempt(db):
    (first,) = add(db)
    lease(db, first)
    (second,) = expire(db)
    lease(db, second)
    report(db, first, "FAILED")
    assert trials(db)[0].state == api.TRIAL_STATE_RUNNING


def test_only_lost_workers_use_up_attempts(db):
    (order,) = add(db)
    for _ in range(RULES.max_attempts + 1):
        lease(db, order)
        report(db, order, "HANDED_BACK")
        attempts.enqueue_all(db, RULES)
        attempts.take_back(db, LATER, 0)  # and that order is lost
        (order,) = expire(db)
    lease(db, order)
    report(db, order, "WORKER_LOST")
    (order,) = expire(db)
    lease(db, order)
    assert expire(db) == []
    assert "lost 2 times" in queries.get_run(db, "run").error
    assert runs.retry_run(db, "run", 100) == 1
    assert len(attempts.enqueue_all(db, RULES)) == 1


def test_a_policy_with_no_replica_waits_aside_and_then_fails(db):
    absent, present = add(db, ["bra", "lrp", "bra", "bra"])
    (next_absent,) = lease(db, absent).orders
    for order in (absent, next_absent):
        report(db, order, "NO_REPLICA")
    assert attempts.enqueue_all(db, RULES) == []
    assert attempts.unpark(db, {"lrp"}, since_us=0, wait_s=60) == set()
    assert attempts.unpark(db, {"lrp"}, since_us=LATER, wait_s=60) == {"run"}
    assert [trial.trial for trial in trials(db) if "'bra' for 60 s" in trial.error] == [0, 3]
    assert lease(db, present).granted


def test_a_cancelled_run_takes_no_lease_and_no_result(db):
    running, queued = add(db, ["lrp"] * 3)
    lease(db, running)
    runs.cancel_run(db, "run")
    assert not lease(db, running).granted and not lease(db, queued).granted
    report(db, running)
    run = queries.get_run(db, "run")
    assert (run.state, run.trials.cancelled) == (api.RUN_STATE_CANCELLED, 3)


def test_a_result_for_a_deleted_run_is_unwanted(db):
    (order,) = add(db)
    lease(db, order)
    runs.delete_run(db, "run")
    assert report(db, order) == "one"
    assert db.exec_driver_sql("SELECT count(*) FROM trials").scalar() == 0


def test_the_backlog_counts_unfinished_trials_of_all_runs(db):
    add(db, ["lrp"] * 3, backlog=4)
    with pytest.raises(runs.BacklogFull):
        add(db, ["lrp"] * 2, "other", backlog=4)
    runs.cancel_run(db, "run")
    assert add(db, ["lrp"] * 2, "other", backlog=4)
