"""A pass skips most of a long backlog, and skipping changes no decision."""

from dataclasses import replace

import pytest

from benchmarks.overload import Workload, trial
from schedlab_core.policies.registry import BUILT_IN
from schedlab_core.scheduling.registry import make_scheduler
from schedlab_core.trial import Trial, simulate
from tests.support.scenario import Scenario, inputs, node, task

SHORT_OF_MEMORY = Workload(memory=0.5, gpus=(0,), nodes=4, policy="lrp")


def run(inputs, prepare=lambda state: None):
    """The digest, and how many groups of waiting tasks the passes looked at for each start."""
    running = Trial(inputs)
    scheduler = make_scheduler(running.opening)
    prepare(scheduler._state)
    simulate(running, scheduler)
    result = running.result()
    return result.summary["digest"], scheduler._state.waiting.visits / len(
        result.tables["placements"]
    )


@pytest.mark.parametrize("limit", [0, 1.2])
@pytest.mark.parametrize("preemption", ["none", "priority", "reclaim"])
@pytest.mark.parametrize("backfill", ["greedy", "none", "easy"])
def test_a_start_costs_far_less_than_ten_times_as_much_in_ten_times_the_backlog(
    backfill, preemption, limit
):
    scheduling = {"order": "priority", "backfill": backfill, "preemption": preemption}
    few, many = (run(trial(SHORT_OF_MEMORY, n, scheduling, limit))[1] for n in (400, 4000))
    assert many < 4 * few


@pytest.mark.parametrize("distinct", [("memory",), ("cpu", "memory")])
@pytest.mark.parametrize("policy", BUILT_IN)
def test_the_forecast_of_a_policys_choice_changes_no_backfill(policy, distinct):
    workload = Workload(cpu=0.5, memory=0.5, gpus=(0, 0.5, 2), workers=(1, 1, 3), nodes=6)
    inputs = trial(replace(workload, policy=policy, distinct=distinct), 600, {"backfill": "easy"})
    digest, visits = run(inputs)
    unaided = run(inputs, lambda state: setattr(state.forecast, "enabled", 0))
    assert digest == unaided[0]
    assert visits < unaided[1]


@pytest.mark.parametrize("preemption", ["none", "priority", "reclaim"])
def test_a_backlog_is_skipped_where_no_one_gpu_model_has_its_room(preemption):
    """Each gang leaves two GPUs of its model free, and no task has a rate on the T4."""
    nodes = [node(model, gpus=5, gpu_model=model) for model in ("A100", "V100", "T4")]
    rates = [("net", model, 3, None, 1) for model in ("A100", "V100")]
    gang = task("", gpus=1, workers=3, kind="net")

    def visits(count):
        tasks = [gang | {"task": f"t{at}", "memory_mib": at} for at in range(count)]
        return run(inputs(nodes, tasks, speeds=rates, scheduling={"preemption": preemption}))[1]

    assert visits(1000) < 4 * visits(100)


def test_a_gang_reclaims_a_node_of_another_model_where_it_holds_no_gpu():
    gang = task("gang", at=1, cpu=4, gpus=1, gpu_models="T4", workers=2, queue="owner")
    ran = Scenario(
        [node("n", gpus=1)],
        [task("borrower", cpu=8, queue="guest"), gang],
        queues={"owner": {"min": {"cpu": 8}}, "guest": {}},
        scheduling={"preemption": "reclaim"},
        model={"gpu_shortfall": "slow_on_mismatch"},
    )
    assert ran.by_task("start_s")["gang"] == 1
