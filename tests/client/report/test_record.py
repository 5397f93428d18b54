"""Simulated waits beside recorded ones."""

import numpy as np
import pytest

import schedlab
from schedlab._run.terminal import show_comparison
from schedlab_core.analysis.record_words import whose
from schedlab_core.analysis.study import Study
from schedlab_core.results.folder import ResultsFolder

COUNT = "cluster.pools.0.count"
EXPERIMENT = {"cluster": {"pools": [{"count": 1, "cpu": 4}]}, "policies": ["lrp"]}
# They run one after another, but `huge` never fits.
TASKS = {
    "task": ["early", "a", "huge", "unknown", "b"],
    "queue": ["x", "x", "x", "y", "[b]y"],
    "submit_s": [0, 10, 11, 12, 20],
    "duration_s": [100] * 5,
    "cpu": [4, 4, 8, 4, 4],
    "memory_mib": [1] * 5,
    "recorded_wait_s": [7, 100, 5000, None, 200],
}


@pytest.fixture
def study(tmp_path):
    def run(tasks=TASKS, **more):
        options = {"tasks": tasks, "out": tmp_path / "out", "report": False, "jobs": 1}
        return Study(ResultsFolder(schedlab.run(EXPERIMENT | more, **options).path))

    return run


def test_both_sides_cover_the_same_tasks(study, capsys):
    show_comparison(study(measure={"from_s": 5}).folder)
    printed = capsys.readouterr().out.partition("Mean wait beside the record")[2]
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert "(all) 2 2.50 min 3.08 min +23%" in lines
    assert "x 1 100 s 90 s −10%" in lines
    assert "[b]y 1 3.33 min 4.67 min +40%" in lines
    assert "leave out 1 task that started in the record but not in the simulation" in printed


def test_means_and_percentiles_are_those_of_each_group_and_seed(study):
    random = np.random.default_rng(3)
    tasks = {
        "task": list(map(str, range(90))),
        "memory_mib": [1] * 90,
        "queue": random.choice(["x", "y", "z"], 90).tolist(),
        "submit_s": np.arange(90) * 9,
        "duration_s": random.integers(5, 30, 90),
        "cpu": random.integers(1, 5, 90),
        "recorded_wait_s": random.integers(0, 99, 90),
    }
    found = study(tasks, seeds=3, workload={"jitter_s": 20})
    (match,) = found.record.matches.values()
    trials = [found.folder.table("tasks", trial).to_pandas() for trial in range(3)]
    for waits, query in (match.queues["y"], "queue == 'y'"), (match.sizes["3 to 4 cores"], "cpu>2"):
        own = [trial.query(query) for trial in trials]
        assert waits.tasks == len(own[0])
        assert waits.mean.simulated.mean == pytest.approx(np.mean([t.wait_s.mean() for t in own]))
        p95 = np.mean([t.wait_s.quantile(0.95) for t in own])
        assert waits.p95.simulated.mean == pytest.approx(p95)
        assert waits.p95.recorded == pytest.approx(own[0].recorded_wait_s.quantile(0.95))
        assert waits.mean.simulated.half_width


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"scenarios": {"more": {COUNT: 2}, "now": {}}}, "to be of the scenario now, which"),
        ({"sweep": {COUNT: [3, 2, 1]}}, "to be of count = 1, which"),
        ({"scenarios": {"two": {COUNT: 2}, "three": {COUNT: 3}}}, "may be of none of these"),
    ],
)
def test_it_says_which_variation_the_record_is_of(study, more, words):
    assert words in whose(study(**more))
