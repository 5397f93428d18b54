import pytest

from schedlab_core.experiment.idle_settings import idle_settings
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import read_plan

EXPERIMENT = {
    "cluster": {"pools": [{"count": 1, "cpu": 8, "gpus": 1}]},
    "workload": {"file": "plain.csv"},
    "policies": ["lrp"],
}
HEADER = "task,submit_s,duration_s,cpu,memory_mib"
FILES = {
    "plain.csv": f"{HEADER}\na,0,10,1,1\nb,0,20,1,1\n",
    "rich.csv": f"{HEADER},priority,queue,estimate_s,gpus\n"
    "a,0,10,1,1,1,x,60,0.5\nb,0,20,1,1,2,y,30,0\n",
}
RICH = "workload.file=rich.csv"
MIN = "queues={x: {min: {cpu: 1}}, y: {}}"
MIX = "workload={arrivals: burst, tasks: 1, mix: [{priority: 1, estimate_s: 9}, {%s}]}"


@pytest.fixture
def notes(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    builder = InputBuilder({name: tmp_path / name for name in FILES})
    return lambda *overrides: list(idle_settings(read_plan(EXPERIMENT, overrides), builder))


@pytest.mark.parametrize(
    ("settings", "note", "mend"),
    [
        (["scheduling.order=priority"], "every task has the same priority", [RICH]),
        (["scheduling.preemption=priority"], "every task has the same priority", [RICH]),
        (["scheduling.order=priority", MIX % "priority: 1"], "same priority", [MIX % "cpu: 1"]),
        (["scheduling.order=sjf"], "sees the true duration of every task", [RICH]),
        (["scheduling.order=sjf", MIX % "weight: 3"], "of most tasks", [MIX % "estimate_s: 1"]),
        (
            ["scheduling.order=sjf", RICH, "workload.estimates=exact"],
            "sees the true duration of every task",
            ["workload.estimates=given"],
        ),
        (["workload.estimates=exact"], "the tasks have no estimates", [RICH]),
        (["scheduling.order=fair"], "every task is in the same queue", [RICH]),
        (["scheduling.preemption=reclaim", RICH], "no queue has a min", [MIN]),
        (
            ["scheduling.preemption=reclaim", "queues.default.min.cpu=1"],
            "every task is in the same queue",
            [RICH, MIN],
        ),
        (
            ["scheduling.preemption=reclaim", RICH, MIN.replace("1", "0")],
            "no queue has a min",
            [MIN],
        ),
        ([RICH, MIN], "min has no effect", ["scheduling.preemption=reclaim"]),
        ([RICH, "queues={x: {weight: 2}, y: {}}"], "weight has no", ["scheduling.order=fair"]),
        (["queues={default: {}, x: {max: {cpu: 1}}, y: {}}"], "x has no effect: no task", [RICH]),
        (["queues={default: {}, '*': {max: {cpu: 1}}}"], "queue is listed", [RICH]),
        (["schedulers.basic.params.order=fair"], "basic.params.order: fair has no effect", [RICH]),
        (
            ["schedulers=basic,mine", "scheduling.backfill=easy"],
            "scheduling.backfill has no effect on mine",
            ["scheduling.backfill=null", "schedulers.basic.params.backfill=easy"],
        ),
        (
            [
                "schedulers=[basic, {label: strict, params: {backfill: none}}]",
                "sweep={scheduling.backfill: [greedy, easy]}",
            ],
            "no effect on strict, whose params replace it",
            ["scheduling.backfill=easy"],
        ),
        (["model.slowdown=2", RICH], "model.slowdown has no", ["model.gpu_shortfall=slow"]),
        (["model.gpu_shortfall=slow"], "no task asks for a GPU", [RICH]),
        (["model.gpu_sharing=false"], "no task asks for a share", [RICH]),
        (["faults.repair_s=5"], "no rate and no events", ["faults.preset=rsc-1"]),
        (["checkpoints.cost_s=5"], "takes no checkpoints", ["faults.preset=rsc-1"]),
        (["checkpoints.interval_s=5"], "only cost time", ["faults.preset=rsc-1"]),
    ],
)
def test_a_setting_with_no_effect_has_a_note_until_it_gains_one(notes, settings, note, mend):
    (said,) = notes(*settings)
    assert note in said
    assert notes(*settings, *mend) == []


def test_the_control_of_a_scenario_has_no_note(notes):
    assert notes(RICH, MIN, "scenarios={off: {}, on: {scheduling.preemption: reclaim}}") == []


def test_a_note_names_the_points_that_it_is_true_of(notes):
    assert notes("scheduling.order=priority", "sweep={workload.file: [plain.csv, rich.csv]}") == [
        "In workload.file = plain.csv: scheduling.order: priority has no effect: "
        "every task has the same priority."
    ]


def test_rows_that_one_seed_does_not_draw_still_count(notes):
    assert notes(RICH, "workload.arrivals=burst", "workload.tasks=1", "scheduling.order=fair") == []


def test_nodes_without_a_cost_beside_others_with_one(notes):
    pools = "cluster.pools=[{name: old, count: 1, cpu: 8}, {count: 1, cpu: 8, hourly_cost: 2}]"
    (note,) = notes(pools)
    assert note.startswith("The costs leave out the pool old, for want of an hourly_cost.")
    assert notes(pools, "cluster.pools.old.hourly_cost=0") == []
    assert notes(pools, "cluster.hourly_cost=1") == []


def test_a_note_on_sampled_tasks_draws_none(tmp_path, monkeypatch):
    (tmp_path / "tasks.csv").write_text("task,submit_s,duration_s,cpu,memory_mib\na,0,10,1,1\n")
    plan = read_plan(
        {
            "cluster": {"pools": [{"count": 1, "cpu": 4}]},
            "workload": {"file": "tasks.csv", "arrivals": "burst", "tasks": 50},
            "model": {"gpu_sharing": False},
        }
    )
    monkeypatch.delattr(InputBuilder, "build")
    (note,) = idle_settings(plan, InputBuilder({"tasks.csv": tmp_path / "tasks.csv"}))
    assert "no task asks for a share of a GPU" in note
