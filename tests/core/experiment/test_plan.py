import contextlib
import json
import re
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schedlab_core.engine.opening import describe_trial
from schedlab_core.errors import InputError
from schedlab_core.experiment.builtin import example_names, example_text
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.json_schema import json_schema
from schedlab_core.experiment.plan import TooManyTrials, read_plan
from schedlab_core.settings.trial import Scheduling

DOCS = Path(__file__).parents[3] / "docs"
BASE = """\
name: café
cluster:
  pools:
    - {name: big, count: 2, cpu: 8, memory_mib: 16Gi}
workload:
  arrivals: poisson
  rate_per_s: 0.5
  tasks: 10
  mix:
    - {cpu: 500m, duration_s: {exponential: 2m}}
scheduling:
  backfill: easy
policies: [lrp, rccs]
"""


def plan_of(more="", *overrides):
    return read_plan(BASE + more, overrides, origin="x.yaml")


def test_units_are_read():
    experiment = plan_of().experiment
    (shape,) = experiment.workload.mix
    assert (shape.cpu, shape.duration_s.exponential) == (0.5, 120)
    assert experiment.cluster.pools[0].memory_mib == 16384


def test_trials_go_by_scenario_then_sweep_then_seed_then_policy():
    plan = plan_of(
        "seeds: [7, 3]\nsweep: {workload.tasks: [5, 6], model.max_time_s: [90m]}\n"
        "scenarios: {today: , more: {cluster.pools.big.count: 4}}"
    )
    assert [tuple(spec.columns.values()) for spec in plan] == [
        (number, policy, scenario, seed, tasks, 5400, "basic")
        for number, (scenario, tasks, seed, policy) in enumerate(
            (scenario, tasks, seed, policy)
            for scenario in ("today", "more")
            for tasks in (5, 6)
            for seed in (7, 3)
            for policy in ("lrp", "rccs")
        )
    ]
    first, last = plan[0].experiment, plan[15].experiment
    assert (first.cluster.pools[0].count, first.workload.tasks) == (2, 5)
    assert (last.cluster.pools[0].count, last.workload.tasks) == (4, 6)


def test_a_scenario_may_have_policies_and_seeds_of_its_own():
    plan = plan_of("scenarios: {a: {}, b: {policies: [bra], seeds: 3}}")
    assert [(spec.policy.label, spec.seed) for spec in plan] == [
        ("lrp", 1),
        ("rccs", 1),
        ("bra", 1),
        ("bra", 2),
        ("bra", 3),
    ]


def test_schedulers_go_between_seeds_and_policies():
    plan = plan_of("seeds: 2\nschedulers: [basic, {label: strict, params: {backfill: none}}]")
    assert [(spec.seed, spec.scheduler.label, spec.policy.label) for spec in plan] == [
        (seed, scheduler, policy)
        for seed in (1, 2)
        for scheduler in ("basic", "strict")
        for policy in ("lrp", "rccs")
    ]
    with pytest.raises(TooManyTrials):
        read_plan(plan.document, max_trials=7)


def test_schedulers_and_policies_have_defaults_whose_params_can_be_swept():
    plan = plan_of("sweep: {schedulers.basic.params.order: [sjf, fair]}", "policies=null")
    assert [(spec.scheduling.order, spec.policy.label) for spec in plan] == [
        ("sjf", "best-fit"),
        ("fair", "best-fit"),
    ]


def test_only_basic_gets_scheduling_and_its_params_go_over_it():
    plan = plan_of(
        "sweep: {schedulers.basic.params.order: [sjf]}",
        "schedulers=basic,mine",
        "policies=lrp",
        "scheduling.when_full=reject",
    )
    basic, mine = (InputBuilder({}).build(spec) for spec in plan)
    assert basic.settings.scheduling == Scheduling(order="sjf", backfill="easy", when_full="reject")
    assert (basic.scheduler.params, mine.scheduler.name) == ({}, "mine")
    assert mine.settings.scheduling == Scheduling(when_full="reject")


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ("- basic", "line 14: schedulers: 'basic' is listed twice"),
        ("- basik", "line 16: schedulers.1: .*did you mean 'basic'"),
        ("- {label: b, params: {backfil: easy}}", "line 16: .*did you mean 'backfill'"),
        ("- {label: b, params: {backfill: eazy}}", "line 16: .*backfill: .*did you mean 'easy'"),
        ("- {label: b, params: {order: sfj}}", "line 16: .*1.params.order: .*did you mean 'sjf'"),
        ("slurm: {assoc: a.txt}", "line 16: .*did you mean 'associations'"),
        ("sweep: {schedulers: [a, b]}", "line 16: .*list them at the top level"),
    ],
)
def test_a_mistake_in_schedulers_is_told_with_its_place(listed, message):
    with pytest.raises(InputError, match=message):
        plan_of(f"schedulers:\n- basic\n{listed}").check_policies()


def test_each_unlisted_queue_gets_the_limits_of_the_star():
    mix = [{"cpu": 1, "duration_s": 1, "queue": name} for name in "abc"]
    queues = {"a": {"max": {"cpu": 3}}, "*": {"max": {"cpu": 1}}}
    plan = plan_of(f"queues: {json.dumps(queues)}", f"workload.mix={mix}", "workload.tasks=50")
    inputs = InputBuilder({}).build(read_plan(plan.text)[0])
    opening, _ = describe_trial(inputs, inputs.tasks)
    assert opening.queue_names == ["a", "b", "c"]
    assert opening.queues["max_cpu"].tolist() == [3000, 1000, 1000]


def test_a_policys_parameter_can_be_swept():
    plan = plan_of("sweep: {policies.rccs.params.groups: [2, 4]}")
    assert [spec.policy.params for spec in plan] == [{}, {"groups": 2}, {}, {"groups": 4}]


def test_a_swept_section_does_not_undo_a_scenarios_key_within_it():
    plan = plan_of(
        "sweep: {scheduling: [{order: sjf}]}\nscenarios: {a: {scheduling.backfill: none}}"
    )
    scheduling = plan[0].experiment.scheduling
    assert (scheduling.order, scheduling.backfill) == ("sjf", "none")
    assert plan[0].columns["scheduling"] == '{"order": "sjf"}'


def test_files_are_those_of_every_point():
    plan = read_plan(
        "cluster: {file: n.csv}\npolicies: lrp\nsweep: {workload.file: [a.csv, b.csv]}"
    )
    assert plan.files == ["n.csv", "a.csv", "b.csv"]


def test_set_pins_a_swept_key_and_can_change_the_sweep():
    sweep = "sweep: {workload.tasks: [5, 6]}"
    pinned = plan_of(sweep, "workload.tasks=9")
    assert (pinned.swept, pinned[0].experiment.workload.tasks) == ([], 9)
    changed = plan_of(sweep, "sweep.workload.tasks=[1, 2, 3]", "policies=bra")
    assert [spec.columns["workload.tasks"] for spec in changed] == [1, 2, 3]


def test_set_null_restores_the_default():
    assert plan_of("", "scheduling.backfill=null").experiment.scheduling.backfill == "greedy"
    assert plan_of("", "faults.preset=null").experiment.faults is None


def test_a_plans_text_is_the_same_plan():
    plan = plan_of("sweep: {workload.tasks: [5, 6]}", "seeds=2", "name='1e3'")
    again = read_plan(plan.text)
    assert again.experiment == plan.experiment
    assert [spec.columns for spec in again] == [spec.columns for spec in plan]


# What to replace in the file, with what, and the message after "x.yaml, line ".
MISTAKES = {
    "misspelt key": ("backfill:", "backfil:", "12: scheduling.backfil: .*did you mean 'backfill'"),
    "misspelt section": ("workload:", "worklaod:", "5: worklaod: .*did you mean 'workload'"),
    "capital letter": ("cluster:", "Cluster:", "2: Cluster: .*did you mean 'cluster'"),
    "key in a list": ("count:", "cuont:", "4: cluster.pools.0.cuont: .*did you mean 'count'"),
    "key in a union": ("exponential", "exponental", "10: .*duration_s.exponental: .*'exponential'"),
    "lost indent": ("  backfill", "backfill", "12: backfill: .*belongs under scheduling"),
    "extra indent": ("policies", "  policies", "13: scheduling.policies: .*at the top level"),
    "misspelt value": ("easy", "eazy", "12: scheduling.backfill: .*did you mean 'easy'"),
    "negative request": ("cpu: 500m", "cpu: -1", "10: workload.mix.0.cpu: must be at least 0"),
    "negative duration": ("{exponential: 2m}", "-5", "10: .*duration_s: must be at least 0"),
    "unknown unit": ("16Gi", "16 gigs", "4: .*memory_mib: cannot read '16 gigs'"),
    "unknown time unit": ("2m}", "2y}", "10: .*duration_s.exponential: cannot read '2y'"),
    "decimal comma": ("cpu: 8", "cpu: 7,5", "4: cluster.pools.0.5: .*write a decimal point"),
    "thousands": ("tasks: 10", "tasks: 1,000", "8: workload.tasks: expected a whole number"),
    "truth as count": ("tasks: 10", "tasks: true", "8: workload.tasks: expected a number"),
    "no value": ("backfill: easy", "backfill:", "12: scheduling.backfill: has no value"),
    "missing key": ("count: 2, ", "", "4: cluster.pools.0.count: missing"),
    "one and a half GPUs": ("cpu: 500m", "gpus: 1.5", "10: workload.mix.0.gpus: 1.5 is neither"),
    "empty cluster": ("count: 2", "count: 0", "2: cluster: has no nodes"),
    "key with no effect": ("tasks: 10", "tasks: 10\n  load: 2", "9: workload.load: has no effect"),
    "no rate": ("  rate_per_s: 0.5\n", "", "5: workload: poisson needs exactly one of"),
    "mix replayed": ("  arrivals: poisson\n", "", "5: workload.arrivals: replay, the default"),
    "no policy": ("[lrp, rccs]", "[]", "13: policies: needs at least 1"),
    "policy twice": ("rccs]", "lrp]", "13: policies: 'lrp' is listed twice"),
    "seed twice": ("rccs]", "rccs]\nseeds: [1, 1]", "14: seeds: 1 is listed twice"),
    "min above max": (
        "rccs]",
        "rccs]\nqueues: {a: {min: {gpus: 2}, max: {gpus: 1}}}",
        r"14: queues.a: min.gpus \(2\) is above",
    ),
    "swept key": ("rccs]", "rccs]\nsweep: {workload.task: [1]}", "14: workload.task: .*'tasks'"),
    "swept section": ("rccs]", "rccs]\nsweep: {modle.slowdown: [2]}", "14: modle: .*'model'"),
    "swept value": ("rccs]", "rccs]\nsweep: {workload.tasks: [1, -1]}", "14: .*at least 1"),
    "sweep of one": ("rccs]", "rccs]\nsweep: {workload.tasks: 1}", "14: .*expected a list"),
    "swept twice": ("rccs]", "rccs]\nsweep: {workload.tasks: [1, 1]}", "14: .*a value twice"),
    "swept seeds": ("rccs]", "rccs]\nsweep: {seeds: [1, 2]}", "14: sweep.seeds: .*top level"),
    "no such pool": (
        "rccs]",
        "rccs]\nscenarios:\n  a: {cluster.pools.bgi.count: 1}",
        "15: cluster.pools.bgi.count: .*did you mean 'big'",
    ),
    "swept and in a scenario": (
        "rccs]",
        "rccs]\nsweep: {workload.tasks: [1]}\nscenarios: {a: {workload.tasks: 2}}",
        "15: .*is swept too",
    ),
}


@pytest.mark.parametrize(("old", "new", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_named_with_its_line_and_key(old, new, message):
    with pytest.raises(InputError, match=f"^x.yaml, line {message}"):
        read_plan(BASE.replace(old, new), origin="x.yaml")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("workload.task=3", "workload.task: unknown key; did you mean 'tasks'"),
        ("workload.tasks", "expected KEY=VALUE"),
        ("cluster.pools.3.count=1", "has 1 items"),
    ],
)
def test_a_mistake_in_set_is_laid_there(override, message):
    with pytest.raises(InputError, match=f"^--set {override}: .*{message}"):
        plan_of("", override)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("policies=[lrp, rcss]", "policies.1: .*did you mean '(rccs|kcss)'"),
        ("policies.rccs.params.group=2", "policies.1: .*did you mean 'groups'"),
        ("scheduling.order=fiffo", "scheduling.order: .*did you mean 'fifo'"),
    ],
)
def test_policies_and_orders_are_checked_against_the_registry(override, message):
    with pytest.raises(InputError, match=message):
        plan_of("", override).check_policies()


def test_a_policy_hosted_elsewhere_passes_unchecked():
    plan = plan_of("", "policies=[mine]")
    plan.check_policies(extra={"mine"})
    with pytest.raises(InputError, match="mine"):
        plan.check_policies()


def test_a_huge_sweep_is_refused_before_it_is_expanded():
    values = list(range(1, 1001))
    keys = ("workload.tasks", "model.max_time_s", "model.slowdown", "workload.rate_per_s")
    with pytest.raises(TooManyTrials, match="more than 1,000,000 trials"):
        plan_of("", *(f"sweep.{key}={values}" for key in keys))
    assert len(read_plan(BASE, ["seeds=2"], max_trials=4)) == 4
    with pytest.raises(TooManyTrials):
        read_plan(BASE, ["seeds=2"], max_trials=3)


SAVED = {
    "byte-order mark": BASE.encode("utf-8-sig"),
    "UTF-16": BASE.encode("utf-16"),
    "Windows-1252": BASE.encode("cp1252"),
    "CRLF": BASE.replace("\n", "\r\n").encode(),
    "CR": BASE.replace("\n", "\r").encode(),
    "stray spaces and blank lines": ("\n\n" + BASE.replace("\n", "  \n\n")).encode(),
    "a no-break space after a value": BASE.replace("easy", "easy\xa0").encode(),
    "numbers as text": (BASE.replace("tasks: 10", "tasks: '10'") + "seeds: '1'").encode(),
    "whole numbers with a point": (BASE.replace("count: 2", "count: 2.0") + "seeds: 1.0").encode(),
    "document marks": f"---\n{BASE}...\n".encode(),
    "a section commented out": f"{BASE}sweep:\n#  workload.tasks: [1]\n".encode(),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_is_the_clean_file(content):
    assert read_plan(content).experiment == read_plan(BASE).experiment


PIECES = st.sampled_from([*"[]{}:,-&*!|>'\"#\n\t .0\0", "null", "1e999", "<<", "9" * 5000])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(example_names()), st.floats(0, 1), st.integers(0, 12), PIECES)
def test_a_mutated_file_is_read_or_refused_and_never_crashes(example, where, cut, piece):
    text = example_text(example)
    at = int(where * len(text))
    with contextlib.suppress(InputError):
        plan = read_plan((text[:at] + piece + text[at + cut :]).encode())
        assert len(read_plan(plan.text)) == len(plan) > 0


@pytest.mark.parametrize("name", example_names())
def test_the_schema_accepts_each_example_but_no_unknown_key(name):
    schema = jsonschema.Draft202012Validator(json.loads(json_schema()))
    document = read_plan(example_text(name)).document
    schema.validate(document)
    assert not schema.is_valid(document | {"scheduling": {"backfil": "easy"}})


def test_the_manuals_example_has_the_trials_that_it_says():
    page = (DOCS / "experiment.md").read_text()
    text, calibration = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    plan = read_plan(text)
    plan.check_policies()
    assert len(plan) == 2 * 2 * 3 * 2 * 3
    assert len(read_plan(text + calibration)) == 2 * len(plan)


def test_the_published_schema_is_current():
    published = DOCS / "experiment.schema.json"
    assert published.read_text().strip() == json_schema(), (
        "run: python -m schedlab_core.experiment.json_schema > docs/experiment.schema.json"
    )
