"""The orders in which messages may reach the store, on both databases."""

import pytest

from schedlab_common.protocol.replicas import Replica
from schedlab_common.store import attempts, outcomes, queries, runs, turns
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


def need_columns(name):
    """`lrp`, or `las/lrp`, or either with features after a space."""
    pair, _, features = name.partition(" ")
    scheduler, _, policy = pair.rpartition("/")
    columns = {"policy": policy, "label": policy, "features": features}
    return columns | {"scheduler_name": scheduler or "basic"}


def replica(policy, scheduler="basic", features=()):
    return Replica("r", {policy: None}, {scheduler: None}, (), frozenset(features))


def add(db, policies=("lrp",), run_id="run", backlog=100, user="a\0b", large=()):
    texts = dict.fromkeys(("name", "request_hash", "schedlab_version"), "a\0b")
    run = {"run_id": run_id, "user_name": user, "request_id": None, "experiment": "", **texts}
    fixed = {"scenario": "", "seed": 1, "sweep": {}, "telemetry": False}
    trials = [
        {"trial": number, "large": number in large, **need_columns(policy), **fixed}
        for number, policy in enumerate(policies)
    ]
    return runs.add_run(db, runs.NewRun(run, trials, {}), backlog)


def ask(db, simulator="one", rules=RULES, **room):
    request = wire.OrderRequest(simulator=simulator, **({"takes_suspect": True} | room))
    return turns.next_order(db, request, rules)


def take(db, simulator="one", **options):
    """The next order, with its lease."""
    order = ask(db, simulator, **options)
    assert order is None or lease(db, order, simulator).granted
    return order


def takes(db, count, **room):
    return [take(db, **room).attempt.run_id for _ in range(count)]


def lease(db, order, simulator="one"):
    return attempts.lease(db, wire.LeaseRequest(attempt=order.attempt, simulator=simulator), RULES)


def report(db, order, outcome="SUCCEEDED", simulator="one", features=()):
    """Its digest and its tables' subject are its simulator's name."""
    message = wire.TrialReport(
        attempt=order.attempt,
        simulator=simulator,
        outcome=f"ATTEMPT_OUTCOME_{outcome}",
        error="why",
        features=features,
    )
    if outcome == "SUCCEEDED":
        message.results.summary.digest = message.results.tables["tasks"].subject = simulator
    return outcomes.record_report(db, message)


def expire(db, rules=RULES):
    attempts.take_back(db, 0, LATER)
    attempts.give_up(db, rules)


def trials(db):
    return queries.list_trials(db, api.ListTrialsRequest(run_id="run"), 100, None, None).trials


def test_turns_go_by_user_and_then_by_run(db):
    for run_id in ("a1", "a2", "a3"):
        add(db, ["lrp"] * 3, run_id, user="ann")
    assert takes(db, 1) == ["a1"]
    add(db, ["lrp"] * 3, "b", user="bo")
    assert takes(db, 8) == ["b", "a2", "b", "a3", "b", "a1", "a2", "a3"]


def test_a_user_of_many_short_runs_gets_no_more_turns(db):
    add(db, ["lrp"] * 3, "long", user="bo")
    for number in range(5):
        add(db, run_id=f"short-{number}", user="ann")
    users = []
    for _ in range(6):
        report(db, order := take(db))
        users.append(order.user)
    assert users in (["ann", "bo"] * 3, ["bo", "ann"] * 3)


def test_a_simulator_is_given_only_what_it_has_room_for(db):
    add(db, ["lrp"] * 9, "a1", user="ann", large=range(8))
    add(db, ["lrp"] * 9, "b1", user="bo")
    add(db, ["lrp"] * 9, "b2", user="bo")
    assert takes(db, 3, full_users=["ann"], full_runs=["b1"]) == ["b2"] * 3
    assert take(db, full_users=["bo"]).attempt.trial == 8
    assert take(db, full_users=["bo"]) is None
    assert take(db, full_users=["bo"], takes_large=True, full_large_users=["ann"]) is None
    assert take(db, full_users=["bo"], takes_large=True, full_large_users=["bo"]).large


def test_large_trials_take_turns_whatever_small_ones_pass_between(db):
    for user in ("ann", "bo", "cy"):
        add(db, ["lrp"] * 5, user, user=user, large=range(5))
    add(db, ["lrp"] * 20, "zed", user="zed")
    large = []
    for _ in range(6):
        assert takes(db, 2) == ["zed"] * 2
        large += takes(db, 1, takes_large=True)
    assert sorted(large[:3]) == sorted(large[3:]) == ["ann", "bo", "cy"]


def test_a_full_policy_holds_up_no_other_of_its_run(db):
    add(db, ["bra", "fgd", "bra", "lrp"])
    full = [{"run_id": "run", "policy": policy} for policy in ("bra", "fgd")]
    assert take(db, full_policies=full).policy == "lrp"
    assert take(db, full_policies=full) is None


def test_a_full_scheduler_holds_up_no_other_with_its_policy(db):
    add(db, ["las/bra", "las/lrp", "lrp", "las/lrp", "srtf/lrp"])
    pairs = [("las", "bra"), ("las", "lrp"), ("basic", "lrp")]
    full = [{"run_id": "run", "scheduler": name, "policy": policy} for name, policy in pairs]
    order = take(db, full_policies=full)
    assert (order.scheduler, order.policy) == ("srtf", "lrp")
    assert take(db, full_policies=full) is None
    assert take(db, full_policies=full[:2]).scheduler == "basic"


def test_a_trial_that_has_lost_two_attempts_is_a_suspect(db):
    add(db)
    patient = attempts.Rules(lease_us=1, max_attempts=5)
    for _ in range(turns.SUSPECT_LOSSES):
        assert not take(db, rules=patient, takes_suspect=False).suspect
        expire(db, patient)
    assert take(db, rules=patient, takes_suspect=False) is None
    assert take(db, rules=patient).suspect


def test_an_order_that_did_not_arrive_is_given_again_at_no_cost(db):
    add(db)
    lost, again = ask(db), ask(db)
    assert ask(db, "two") is None
    assert not lease(db, lost).granted
    assert [lease(db, again, name).granted for name in ("two", "one", "one")] == [False, True, True]
    report(db, again, "HANDED_BACK", simulator="two")
    assert (trials(db)[0].state, trials(db)[0].attempts) == (api.TRIAL_STATE_RUNNING, 1)


def test_the_first_result_wins_whichever_attempt_gave_it(db):
    add(db)
    first = take(db)
    expire(db)
    second = take(db, "two")
    assert not lease(db, first).granted
    assert report(db, first) is None
    stored = trials(db)
    assert report(db, second, simulator="two") == "two"
    assert report(db, first) is None, "a repeat must not free the tables that were kept"
    assert trials(db) == stored
    assert stored[0].summary.digest == "one"


def test_a_late_failure_does_not_end_a_later_attempt(db):
    add(db)
    first = take(db)
    expire(db)
    take(db)
    report(db, first, "FAILED")
    assert trials(db)[0].state == api.TRIAL_STATE_RUNNING


def test_only_lost_workers_use_up_attempts(db):
    add(db)
    for _ in range(RULES.max_attempts + 1):
        report(db, take(db), "HANDED_BACK")
        report(db, ask(db, "two"), "HANDED_BACK", simulator="two")
        assert ask(db, "three")
        attempts.take_back(db, LATER, 0)  # and that order is lost
    report(db, take(db), "SCHEDULER_LOST")
    take(db)
    expire(db)
    assert not turns.any_waits(db, RULES)
    assert "lost 2 times" in queries.get_run(db, "run").error
    assert runs.retry_run(db, "run", 100) == 1
    assert turns.any_waits(db, RULES)
    assert take(db)


def test_a_policy_with_no_replica_waits_aside_and_then_fails(db):
    add(db, ["bra", "lrp", "bra", "bra"])
    absent, present, _ = take(db), take(db), take(db)
    report(db, absent, "NO_REPLICA")
    assert take(db) is None
    assert attempts.unpark(db, [replica("lrp")], since_us=0, wait_s=60) == set()
    assert attempts.unpark(db, [replica("lrp")], since_us=LATER, wait_s=60) == {"run"}
    assert [trial.trial for trial in trials(db) if "'bra' for 60 s" in trial.error] == [0, 3]
    assert lease(db, present).granted


def test_trials_wait_aside_until_one_replica_has_their_scheduler_policy_and_features(db):
    add(db, ["las/lrp timers", "lrp order-params"] * 2 + ["lrp"])
    for absent in take(db), take(db):
        report(db, absent, "NO_REPLICA")
    assert take(db).attempt.trial == 4
    unfit = [replica("lrp"), replica("bra", "las", ["timers"]), replica("lrp", "las")]
    attempts.unpark(db, unfit, since_us=0, wait_s=60)
    assert take(db) is None
    assert attempts.unpark(db, [replica("lrp", "las", ["timers"])], LATER, wait_s=60) == {"run"}
    assert [take(db).attempt.trial for _ in range(2)] == [0, 2]
    cause = "the policy 'lrp' (features: order-params) for 60 s"
    assert [trial.trial for trial in trials(db) if cause in trial.error] == [1, 3]


def test_a_trial_waits_aside_for_the_features_that_its_set_up_found(db):
    add(db, ["lrp"] * 2)
    report(db, take(db), "NO_REPLICA", features=["together"])
    assert take(db).attempt.trial == 1
    attempts.unpark(db, [replica("lrp")], since_us=0, wait_s=60)
    assert take(db) is None
    attempts.unpark(db, [replica("lrp", features=["together"])], since_us=0, wait_s=60)
    report(db, take(db), "NO_REPLICA", features=["together"])
    attempts.unpark(db, [replica("lrp")], since_us=LATER, wait_s=60)
    assert "the policy 'lrp' (features: together) for 60 s" in trials(db)[0].error


def test_a_cancelled_run_takes_no_lease_and_no_result(db):
    add(db, ["lrp"] * 3)
    running, queued = take(db), ask(db)
    runs.cancel_run(db, "run")
    assert not lease(db, running).granted and not lease(db, queued).granted
    report(db, running)
    run = queries.get_run(db, "run")
    assert (run.state, run.trials.cancelled) == (api.RUN_STATE_CANCELLED, 3)


def test_a_result_for_a_deleted_run_is_unwanted(db):
    add(db)
    order = take(db)
    runs.delete_run(db, "run")
    assert report(db, order) == "one"
    assert db.exec_driver_sql("SELECT count(*) FROM trials").scalar() == 0


def test_the_backlog_counts_unfinished_trials_of_all_runs(db):
    add(db, ["lrp"] * 3, backlog=4)
    with pytest.raises(runs.BacklogFull):
        add(db, ["lrp"] * 2, "other", backlog=4)
    runs.cancel_run(db, "run")
    assert add(db, ["lrp"] * 2, "other", backlog=4)
