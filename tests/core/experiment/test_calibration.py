import pytest

from schedlab_core.errors import InputError
from schedlab_core.experiment.calibration import MAX_MODELS
from schedlab_core.experiment.idle_settings import idle_settings
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import TooManyTrials, read_plan

BASE = """\
cluster:
  pools: [{name: big, count: 2, cpu: 8}]
  usable: 0.9
workload: {arrivals: poisson, rate_per_s: 0.5, tasks: 10, mix: [{cpu: 1, duration_s: 5}]}
"""
MODELS = """\
calibration:
  held_out: {from_s: 2d, mean_wait_error: -0.12, p95_wait_error: 0.08}
  models:
    best:
    tighter: {cluster.usable: 0.84, cluster.pools.big.cpu: 7}
    sjf: {cluster.usable: 0.8, scheduling: {order: sjf, backfill: easy}}
"""


def plan_of(more=MODELS, *overrides):
    return read_plan(BASE + more, overrides, origin="x.yaml")


def usable(plan):
    return [point.experiment.cluster.usable for point in plan.points]


def test_models_are_the_last_axis():
    plan = plan_of(MODELS + "sweep: {workload.tasks: [5, 6]}\n")
    assert (plan.swept, plan.models) == (["workload.tasks", "model"], ["best", "tighter", "sjf"])
    assert [spec.columns["model"] for spec in plan] == plan.models * 2
    assert usable(plan) == [0.9, 0.84, 0.8] * 2
    assert plan.experiment.calibration.held_out.from_s == 2 * 86400


def test_one_model_is_applied_without_an_axis():
    plan = plan_of("calibration: {models: {only: {cluster.usable: 0.5}}}")
    assert (plan.swept, plan.models, usable(plan)) == ([], [], [0.5])


def test_the_models_can_be_left_out():
    plan = plan_of(MODELS, "calibration.models=null")
    assert (plan.swept, usable(plan)) == ([], [0.9])


def test_a_model_can_be_changed_from_the_command_line():
    assert usable(plan_of(MODELS, "calibration.models.sjf.cluster.usable=0.7")) == [0.9, 0.84, 0.7]


@pytest.mark.parametrize(
    "more", ["scenarios: {a: {cluster.usable: 0.5}}", "sweep: {cluster.usable: [0.5]}"]
)
def test_a_scenario_or_a_sweep_wins_over_a_model(more):
    assert usable(plan_of(MODELS + more)) == [0.5] * 3


def test_set_wins_over_a_model_also_in_the_text_that_is_sent_and_stored():
    overrides = "cluster.usable=0.5", "cluster.pools.0.cpu=4", "scheduling.order=priority"
    here = plan_of(MODELS, *overrides)
    for plan in here, read_plan(here.text):
        experiments = [point.experiment for point in plan.points]
        assert usable(plan) == [0.5] * 3
        assert {each.cluster.pools[0].cpu for each in experiments} == {4}
        assert {each.scheduling.order for each in experiments} == {"priority"}
        assert [each.scheduling.backfill == "easy" for each in experiments] == [False, False, True]


def test_the_section_model_keeps_its_column_unless_the_axis_has_it():
    sweep = "sweep: {model: [{resume_s: 1}, {resume_s: 2}]}\n"
    assert plan_of(sweep).swept == ["model"]
    plan = plan_of(sweep + MODELS)
    assert plan.swept == ["sweep.model", "model"]
    assert plan[4].point.values == {"sweep.model": '{"resume_s": 2}', "model": "tighter"}


def test_models_count_toward_the_limit_on_trials():
    with pytest.raises(TooManyTrials):
        read_plan(BASE + MODELS, max_trials=2)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("{seeds: 3}", "models.b.seeds: all models share the seeds"),
        ("{sweep.x: [1]}", "models.b.sweep.x: belongs to the whole run"),
        ("{scenarios: {}}", "models.b.scenarios: belongs to the whole run"),
        ("{calibration.models: {}}", "models.b.calibration.models: belongs to the whole run"),
        ("{cluster.usable: 1.2}", "cluster.usable: must be at most 1"),
        ("{cluster.usabel: 1}", "unknown key; did you mean 'usable'"),
        ("{policies: lrp}", "has the policies lrp, and the first model has best-fit"),
        ("0.8", "models.b: expected keys and values"),
    ],
)
def test_a_bad_model_is_told_with_its_line(model, message):
    with pytest.raises(InputError, match=rf"x\.yaml, line 8: .*{message}"):
        plan_of(f"calibration:\n  models:\n    a: {{}}\n    b: {model}\n")


def test_the_number_of_models_is_bounded():
    models = ", ".join(f"m{number}: {{}}" for number in range(MAX_MODELS + 1))
    with pytest.raises(InputError, match=f"calibration.models: .*keep at most {MAX_MODELS}"):
        plan_of(f"calibration: {{models: {{{models}}}}}")


def test_a_scenario_that_undoes_the_models_is_noted():
    plan = plan_of(MODELS + "scenarios: {a: {}, new: {cluster: {pools: [{count: 9, cpu: 8}]}}}")
    (note,) = (note for note in idle_settings(plan, InputBuilder({})) if "whole section" in note)
    assert note.startswith("The scenario new replaces a whole section, and with it the models' ")
    assert "cluster.usable" in note
