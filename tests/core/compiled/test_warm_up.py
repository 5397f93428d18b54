import pytest

from schedlab_core import warm_up
from schedlab_core.compiled import Entry
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import read_plan
from schedlab_core.trial import run_trial

PLAIN = {
    "cluster": {"pools": [{"count": 1, "cpu": 4}]},
    "workload": {
        "arrivals": "poisson",
        "tasks": 20,
        "offered_load": 0.9,
        "mix": [{"cpu": 2, "duration_s": 10}],
    },
    "policies": ["lrp"],
}


@pytest.fixture
def asked(monkeypatch):
    """The entries that have been compiled or loaded."""
    entries, compile_entry = set(), Entry.compile
    monkeypatch.setattr(Entry, "compile", lambda entry: entries.add(entry) or compile_entry(entry))
    return entries


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"scheduling": {"backfill": "easy"}},
        {"schedulers": [{"name": "basic", "params": {"preemption": "reclaim"}}]},
        {"faults": {"preset": "rsc-1"}},
        {"schedulers": ["srtf"]},
    ],
    ids=str,
)
def test_a_run_compiles_ahead_just_what_its_trials_use(asked, changes):
    plan = read_plan(PLAIN | changes)
    warm_up.compile_kernels(warm_up.needed_by(plan))
    ahead = asked.copy()
    asked.clear()
    run_trial(InputBuilder({}).build(plan[0]))
    assert asked == ahead


def test_the_policy_slurm_does_not_compile_the_scheduler_slurm():
    assert "slurm" not in warm_up.needed_by(read_plan(PLAIN | {"policies": ["slurm"]}))
