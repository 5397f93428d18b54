"""What the report says of results whose figures are given, so that the truth is known."""

import pyarrow as pa
import pytest

from schedlab._report import tables
from schedlab._report.figures.comparisons import pareto_front
from schedlab_core.analysis.measures import MEASURES
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.swept import spell_values
from schedlab_core.errors import InputError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import read_plan
from schedlab_core.results.destination import Destination
from schedlab_core.results.folder_writer import FolderWriter
from schedlab_core.results.measures.registry import SUMMARY
from tests.support.answers import answer_in_words

EXPERIMENT = {
    "cluster": {"pools": [{"count": 1, "cpu": 8, "memory_mib": 1024}]},
    "workload": {
        "mix": [{"weight": 1, "cpu": 1, "memory_mib": 1, "duration_s": 1}],
        "arrivals": "burst",
        "tasks": 100,
    },
    "policies": ["lrp", "bra"],
    "seeds": [1, 2, 3],
}
COUNT = "cluster.pools.0.count"


@pytest.fixture
def results(tmp_path):
    """A folder whose trials have the measures that `outcome(their columns)` gives; None fails."""

    def make(outcome, **experiment):
        plan = read_plan(EXPERIMENT | experiment)
        with FolderWriter(Destination(tmp_path / "out"), plan, InputBuilder({})) as writer:
            for spec in plan:
                if (measures := outcome(spec.columns)) is None:
                    writer.fail(spec.number, "it broke")
                    continue
                row = dict.fromkeys(SUMMARY.names, 0) | {"tasks": 100, "completed": 100}
                row |= {"reproducible": True, "digest": repr(measures)} | measures
                waits = row.get("queue_waits", {}).items()
                writer.add(
                    spec.number, row, [row | {"queue": q, "p95_wait_s": w} for q, w in waits]
                )
                states = row.get("states", ["completed"])
                tasks = {"task": [str(n) for n in range(len(states))], "state": states}
                same = {"measured": True, "wait_s": 0.0, "workers": 1, "cpu": 1.0, "gpus": 0.0}
                tasks |= {name: [value] * len(states) for name, value in same.items()}
                writer.write_tables(spec.number, {"tasks": pa.table(tasks)})
            writer.seal()
            return writer.publish()

    return make


def by_seed(**times):
    return lambda trial: {"mean_jct_s": times[trial["policy"]][trial["seed"] - 1]}


def said(folder):
    return "\n".join(answer_in_words(folder.path)).replace("\xa0", " ")


def test_pairing_finds_a_lead_that_the_spread_between_seeds_would_hide(results):
    text = said(results(by_seed(lrp=[10, 50, 90], bra=[5.1, 45, 84.9])))
    assert text == (
        "bra leads on mean completion time, by 10%. 45 s against 50 s for lrp. "
        "The 3 seeds can tell them apart: the gap is 5.0 ± 0.2 s."
    )


def test_a_lead_within_chance_is_not_called_a_lead(results):
    text = said(results(by_seed(lrp=[10, 20, 30], bra=[15, 10, 29])))
    assert "leads" not in text
    assert "The 3 seeds cannot tell them apart" in text


def test_a_clear_lead_over_the_second_may_be_unclear_over_the_third(results):
    outcome = by_seed(lrp=[10, 10.1, 10], bra=[11, 11, 11.1], rccs=[1, 30, 5])
    text = said(results(outcome, policies=["lrp", "bra", "rccs"]))
    assert "The lead over rccs is within chance." in text


def test_one_seed_gives_no_interval_and_says_so(results):
    text = said(results(by_seed(lrp=[10], bra=[5]), seeds=[1]))
    assert "One seed cannot tell this from chance." in text
    assert "±" not in text


def test_seeds_that_changed_nothing_give_no_interval_and_say_so(results):
    text = said(results(by_seed(lrp=[10] * 3, bra=[5] * 3)))
    assert "The 3 seeds changed nothing" in text
    assert "±" not in text


def test_equal_policies_have_no_leader(results):
    assert said(results(by_seed(lrp=[1, 2, 3], bra=[1, 2, 3]))).startswith("No policy leads.")


def test_a_policy_that_is_fast_by_rejecting_does_not_lead(results):
    def outcome(trial):
        done, time = {"lrp": (100, 10), "bra": (70, 5)}[trial["policy"]]
        return {"completed": done, "mean_jct_s": time + trial["seed"] - 2}

    text = said(results(outcome))
    assert text.startswith("lrp leads on completed share, by 30 points")
    assert "bra leads" not in text
    assert "bra did less work than lrp, and so is not ranked with it on mean completion" in text
    assert "5 s (70% completed) against 10 s" in text
    assert "They served different tasks: bra completed 70% and lrp 100%" in text


@pytest.mark.parametrize(("step", "differ"), [(1, False), (-1, True)])
def test_equal_counts_may_hide_different_tasks(results, step, differ):
    def outcome(trial):
        states = ["completed", "rejected"][:: step if trial["policy"] == "bra" else 1]
        return {"completed": 50, "mean_jct_s": ord(trial["policy"][0]), "states": states}

    assert ("They served different tasks" in said(results(outcome))) == differ


def test_failed_trials_are_counted_and_left_out_of_pairs(results):
    def outcome(trial):
        failed = (trial["policy"], trial["seed"]) == ("bra", 3)
        return None if failed else by_seed(lrp=[10, 20, 900], bra=[9, 18.9])(trial)

    text = said(results(outcome))
    assert "The 2 seeds can tell them apart: the gap is 1.1 ± 0.6 s." in text
    assert "1 of 6 trials gave no result" in text


def test_each_scenario_is_compared_with_the_first(results):
    def outcome(trial):
        factor = {"today": 1, "more": 0.5, "same": 1}[trial["scenario"]]
        return {"p95_wait_s": factor * (99 + trial["seed"]) / 2 + 0.5 * (trial["policy"] == "bra")}

    folder = results(outcome, scenarios={"today": {}, "more": {COUNT: 2}, "same": {}})
    assert said(folder).startswith("more cuts 95th-percentile wait by 50%. Under lrp: ")
    assert "same leaves 95th-percentile wait unchanged." in said(folder)
    by_policy = Study(folder, baseline="bra")
    assert by_policy.reference(("lrp", "more")) == ("bra", "more")


def test_a_sweep_of_sizes_names_the_smallest_that_is_enough(results):
    def outcome(trial):
        wait = {2: 20_000, 4: 3500, 6: 1000, 8: 10}[trial[COUNT]]
        return {"p95_wait_s": wait * (0.8 + 0.1 * trial["seed"]), "gpus": 8 * trial[COUNT]}

    text = said(results(outcome, policies=["lrp"], sweep={COUNT: [2, 4, 6, 8]}))
    assert text.startswith("count = 6 (48 GPUs) is the smallest cluster tried that clearly keeps")
    assert "under an hour" in text
    assert "At count = 4 (32 GPUs) it is 58 ± 14 min: under the limit on average, but" in text


def test_a_better_mean_from_fewer_seeds_is_no_lead(results):
    def outcome(trial):
        failed = (trial["policy"], trial["seed"]) == ("bra", 3)
        return None if failed else by_seed(lrp=[10, 20, 900], bra=[11, 21.1])(trial)

    text = said(results(outcome))
    assert "leads" not in text
    assert "16.1 s against 15 s for lrp" in text


def test_policies_that_tie_at_a_percentile_of_zero_are_ranked_by_the_mean(results):
    def outcome(trial):
        wait = {"lrp": 8, "bra": 4}[trial["policy"]] + trial["seed"]
        return {"mean_wait_s": wait, "p95_wait_s": 100 * (trial["seed"] == 3)}

    assert said(results(outcome)).startswith("bra leads on mean wait, by 40%.")


def test_a_queue_that_pays_for_the_gain_is_named(results):
    def outcome(trial):
        overall, middle, small = {"lrp": (50, 10, 10), "bra": (20, 30, 90)}[trial["policy"]]
        waits = {"large": overall, "middle": middle, "small": small}
        return {"p95_wait_s": overall, "queue_waits": waits}

    text = said(results(outcome))
    assert "bra is worse than lrp for the queue small (the worst hit of 2)." in text
    assert "In small, 95th-percentile wait is 90 s against 10 s" in text


def test_scenarios_may_have_policies_of_their_own(results):
    scenarios = {"today": {"policies": ["lrp"]}, "new": {"policies": ["bra"]}}
    text = said(results(by_seed(lrp=[10, 20, 30], bra=[5, 14, 26]), scenarios=scenarios))
    assert text.startswith("new cuts mean completion time by 25%. Under bra: 15 s against 20 s for")


@pytest.mark.parametrize(
    ("key", "values", "names"),
    [
        ("checkpoints.interval_s", [600, 3600, "auto"], ["10 min", "60 min", "auto"]),
        ("checkpoints.interval_s", [60, "5m", "auto"], ["1 min", "5 min", "auto"]),
        ("faults.repair_s", [0.5, 86400], ["0.5 s", "1 d"]),
        ("workload.rate_per_s", [60, 0.25], ["60", "0.25"]),
        ("workload.file", ["a/pods_cpu100.csv", "a/pods_cpu200.csv"], ["cpu100", "cpu200"]),
        ("workload.file", ["pods.csv", "pods.csv.gz"], ["pods.csv", "pods.csv.gz"]),
        (
            "cluster.pools",
            [f'[{{"count": {n}, "cpu": 8}}]' for n in (1, 2)],
            ["count: 1", "count: 2"],
        ),
        ("policies.0.params.x", [1, "1", None], ["1", "'1'", "None"]),
    ],
)
def test_swept_values_have_short_and_distinct_names(key, values, names):
    assert spell_values(key, values) == names


@pytest.fixture
def swept(results):
    def outcome(trial):
        time = 10 if trial["policy"] == "lrp" else 4 * trial[COUNT]
        return {"mean_jct_s": time + trial["seed"], "cost": 1.0}

    return results(outcome, sweep={COUNT: [1, 2, 3]})


def test_a_lead_that_changes_along_the_sweep_is_told(swept):
    assert "bra has the best mean completion time at 2 of the 3 points" in said(swept)
    assert "lrp leads at 1" in said(swept)


def test_the_point_the_measure_and_the_baseline_can_be_chosen(swept):
    assert Study(swept).focus == ("2",)
    study = Study(swept, "bra", "mean_jct_s", [f"{COUNT}=3.0"])
    rows = [[entry.text for entry in row[:4]] for row in tables.ranking(study, study.measure).rows]
    assert [[text.replace("\xa0", " ") for text in row] for row in rows] == [
        ["1", "lrp", "12.0 ± 2.5 s", "−2 s"],
        ["2", "bra", "14.0 ± 2.5 s", "baseline"],
    ]


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"baseline": "lpr"}, "--baseline: .*'lpr'; did you mean 'lrp'"),
        ({"measure": "mean_jct"}, "--measure: .*did you mean 'mean_jct_s'"),
        ({"at": ["count=2"]}, f"--at count=2: .*{COUNT}"),
        ({"at": [f"{COUNT}=9"]}, "no such value; choose 1, 2, 3"),
    ],
)
def test_an_unknown_choice_names_the_mend(swept, choice, message):
    with pytest.raises(InputError, match=message):
        Study(swept, **choice)


def test_the_pareto_front_keeps_ties_and_drops_the_dominated(results):
    points = {"lrp": (1, 9), "bra": (5, 5), "rccs": (5, 6), "dics": (9, 1), "kcss": (9, 1)}

    def outcome(trial):
        return dict(zip(("cost", "mean_jct_s"), points[trial["policy"]], strict=True))

    study = Study(results(outcome, policies=list(points)))
    front = pareto_front(study, study.contenders, MEASURES["cost"])
    assert [study.label(cell) for cell in front] == ["lrp", "bra", "dics", "kcss"]


SCHEDULERS = [{"label": "fifo"}, {"label": "short", "params": {"order": "sjf"}}]


def by_algorithm(**times):
    """Times by `scheduler_policy`, to which each seed adds the same."""
    return lambda trial: {
        "mean_jct_s": times[f"{trial['scheduler']}_{trial['policy']}"] + 10 * (trial["seed"] - 2)
    }


def test_schedulers_alone_are_compared_by_their_labels(results):
    options = {"schedulers": SCHEDULERS, "policies": ["lrp"]}
    text = said(results(by_algorithm(fifo_lrp=50, short_lrp=40), **options))
    assert text.startswith("short leads on mean completion time, by 20%. 40 s against 50 s for fif")
    folder = results(by_algorithm(fifo_lrp=50, short_lrp=50), **options)
    assert said(folder).startswith("No scheduler leads.")
    assert folder.notes[-1].startswith("fifo and short ran every task alike")


@pytest.mark.parametrize(
    ("short_bra", "elsewhere"),
    [(60, "None is ahead of short on mean"), (90, "with bra, fifo is ahead of short.")],
)
def test_a_scheduler_and_a_policy_each_lead_with_the_other_held(results, short_bra, elsewhere):
    outcome = by_algorithm(fifo_lrp=50, short_lrp=40, fifo_bra=80, short_bra=short_bra)
    first, second = said(results(outcome, schedulers=SCHEDULERS)).splitlines()
    assert first.startswith("With the policy lrp, short leads on mean completion time, by 20%.")
    assert elsewhere in first
    assert second.startswith("With the scheduler short, lrp leads on mean completion time")
    assert f"40 s against {short_bra} s for bra." in second


@pytest.mark.parametrize(
    ("baseline", "gaps"),
    [
        (None, {"short / lrp": "−10 s", "short / bra": "−20 s"}),
        ("bra", {"short / lrp": "−20 s", "fifo / lrp": "−30 s"}),
        ("scheduler=short", {"fifo / lrp": "+10 s", "fifo / bra": "+20 s"}),
    ],
)
def test_differences_change_the_baselines_dimension_alone(results, baseline, gaps):
    outcome = by_algorithm(fifo_lrp=50, short_lrp=40, fifo_bra=80, short_bra=60)
    study = Study(results(outcome, schedulers=SCHEDULERS), baseline)
    table = tables.ranking(study, study.measure)
    assert table.head[1].text == "Scheduler / policy"
    texts = {row[1].text: row[3].text.replace("\xa0", " ") for row in table.rows}
    assert {name: text for name, text in texts.items() if text != "baseline"} == gaps


def test_a_scenario_with_a_scheduler_of_its_own_is_set_against_the_same_policy(results):
    scenarios = {"today": {}, "new": {"schedulers": SCHEDULERS[1:]}}
    outcome = by_algorithm(basic_lrp=90, basic_bra=50, short_lrp=60, short_bra=40)
    text = said(results(outcome, scenarios=scenarios))
    assert text.startswith("new cuts mean completion time by 20%.")
    assert "40 s against 50 s for today / basic / bra." in text


def test_a_scheduler_that_suspends_is_ranked_by_completion_time_and_not_by_its_short_waits(results):
    def outcome(trial):
        suspends = trial["scheduler"] == "short"
        times = {"p95_wait_s": 1, "mean_jct_s": 100} if suspends else {"p95_wait_s": 9}
        return {"mean_jct_s": 50, "suspensions": 7 * suspends} | times

    text = said(results(outcome, schedulers=SCHEDULERS, policies=["lrp"]))
    assert text.startswith("fifo leads on mean completion time, by 50%.")
