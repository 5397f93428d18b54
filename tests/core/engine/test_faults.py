from tests.support.scenario import Scenario, node, task


def faults(*events, **settings):
    keys = ("time_s", "kind", "node", "gpu")
    return {"events": [dict(zip(keys, event, strict=False)) for event in events], **settings}


def test_a_crash_costs_the_work_since_the_last_checkpoint():
    trial = Scenario(
        [node("n", gpus=1)],
        [task("t", runs=100, gpus=1)],
        faults=faults((50, "node_crash", "n"), repair_s=10),
        checkpoints={"interval_s": 40, "cost_s": 2, "restart_s": 5},
    )
    # 60 s of work remain, with one more checkpoint.
    assert trial.attempts("t", "start_s", "end_s", "cause") == [
        (0, 50, "node_crash"),
        (60, 60 + 5 + 60 + 2, None),
    ]
    assert trial.summary["goodput"] == 100 / 117
    assert trial.summary["lost_gpu_hours"] == 17 / 3600


def test_a_failed_gpu_leaves_the_others_at_work():
    trial = Scenario(
        [node("n", gpus=3)],
        [task("a", gpus=1), task("b", gpus=1)],
        faults=faults((4, "xid_48", "n", 0)),
    )
    assert trial.attempts("a", "start_s", "gpu_indexes") == [(0, [0]), (4, [2])]
    assert trial.tasks["b"]["finish_s"] == 10


def test_a_link_stops_only_tasks_that_span_nodes():
    trial = Scenario(
        [node("m"), node("n")],
        [task("gang", workers=2, spread=True), task("alone")],
        faults=faults((4, "link_down", "m"), repair_s=20),
    )
    assert trial.by_task("finish_s") == {"gang": 34, "alone": 10}


def test_a_task_fails_after_its_retries_and_keeps_nothing():
    trial = Scenario(
        [node("n", gpus=1)],
        [task("t", gpus=1)],
        faults=faults((1, "xid_13", "n"), (2, "xid_13", "n"), max_retries=1),
    )
    assert (trial.tasks["t"]["state"], trial.tasks["t"]["reason_code"]) == ("failed", 309)
    assert (trial.summary["interruptions"], trial.summary["goodput"]) == (2, 0)


def test_a_fault_after_the_last_finish_is_ignored():
    trial = Scenario([node("n")], [task("t")], faults=faults((11, "node_crash", "n")))
    assert (trial.summary["faults"], trial.summary["makespan_s"]) == (0, 10)


def test_random_faults_begin_with_the_first_submission():
    def faults_met(start):
        rate = {"per_1000_node_days": 5000, "mix": {"xid_63": 1}}
        tasks = [task("t", at=start, runs=864_000)]
        return Scenario([node("n", gpus=1)], tasks, faults=rate).summary["faults"]

    assert faults_met(1_735_689_600) == faults_met(0) > 0
