from dataclasses import replace

import numpy as np
import pytest

from schedlab_core.errors import TrialError
from schedlab_core.policies.registry import BUILT_IN
from schedlab_core.protocol.events import (
    END,
    EVENT,
    GPU_FAILED,
    GPU_REPAIRED,
    NODE_FAILED,
    TASK_FINISHED,
    TASK_SUBMITTED,
)
from schedlab_core.protocol.opening import DOWNTIME
from schedlab_core.scheduling.parts import placer
from schedlab_core.scheduling.registry import make_scheduler
from schedlab_core.settings.slurm import Site
from schedlab_core.trial import Trial, run_trial, simulate
from tests.support.scenario import inputs, node, task
from tests.support.trials import busy_cluster


def crowded(policy):
    """Several blocks of nodes, whose logs wrap, with tasks that wait."""
    trial = busy_cluster(policy, nodes=150, tasks=4000, gangs=True, scheduling={"backfill": "easy"})
    submit = trial.tasks["submit_us"].to_numpy() // 50
    return replace(trial, tasks=trial.tasks.set_column(1, "submit_us", [submit]))


@pytest.mark.parametrize("policy", BUILT_IN)
def test_cached_scores_change_no_placement(policy, monkeypatch):
    cached = run_trial(crowded(policy)).summary
    assert cached["mean_wait_s"] > 0
    monkeypatch.setattr(placer, "CACHED_SCORES", 1000)  # requests now compete for slots
    assert run_trial(crowded(policy)).summary["digest"] == cached["digest"]

    trial = Trial(crowded(policy))
    scheduler = make_scheduler(trial.opening)
    scheduler.watch(lambda choice: None)  # which scores every node afresh
    simulate(trial, scheduler)
    assert trial.result().summary["digest"] == cached["digest"]


def event(kind, **fields):
    row = np.zeros(1, EVENT)
    for name, value in {"kind": kind, "bound": 1, **fields}.items():
        row[name] = value
    return row


def opening():
    return Trial(inputs([node("n", gpus=1)], [task("t")])).opening


@pytest.mark.parametrize(
    "window",
    [
        np.zeros(0, EVENT),
        event(0),
        event(TASK_SUBMITTED, task=1),
        event(TASK_SUBMITTED, request=1),
        event(TASK_SUBMITTED, time=-1),
        np.repeat(event(TASK_SUBMITTED), 2),
        event(TASK_FINISHED),
        event(NODE_FAILED, node=1),
        event(GPU_FAILED, gpu=1),
        event(GPU_REPAIRED),
        event(TASK_SUBMITTED, work=-1),
        event(END, time=5),
        np.concatenate([event(END), event(TASK_SUBMITTED)]),
    ],
)
def test_a_senseless_window_is_refused(window):
    with pytest.raises(TrialError, match=r"event \d of a window"):
        make_scheduler(opening()).decide(window)


@pytest.mark.parametrize(
    ("table", "field", "value"),
    [
        *(("nodes", "gpu_model", 5), ("nodes", "gpu_layout", 0), ("nodes", "weight", np.nan)),
        *(("requests", "queue", 1), ("requests", "image", 0), ("requests", "total_cpu", -1)),
    ],
)
def test_an_opening_with_a_wild_index_is_refused(table, field, value):
    bad = opening()
    getattr(bad, table)[field] = value
    with pytest.raises(TrialError, match=f"{field} out of range in its {table}"):
        make_scheduler(bad)


def site(nodes=(0, 1), parents=(None, 0)):
    associations = [{"account": "a", "parent": parent} for parent in parents]
    return Site(partitions=[{"name": "p", "nodes": [nodes]}], associations=associations, qos=[])


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"downtime": np.array([(1, 0, 1)], DOWNTIME)}, "node out of range in its downtime"),
        ({"downtime": np.array([(0, 2, 1)], DOWNTIME)}, "ends before it starts"),
        ({"gpu_layouts": [("A100", "A100")]}, "one model for each device"),
        ({"leaders": np.array([0, 0])}, "not one for each task"),
        ({"leaders": np.array([1])}, "do not follow their leader"),
        ({"site": site(nodes=(0, 2))}, "gives 'p' nodes that it lacks"),
        ({"site": site(parents=(None, 1))}, "no tree"),
        ({"site": site(parents=())}, "no tree"),
        ({"site": site(), "task_columns": {"slurm_begin": np.zeros(1)}}, "of the wrong type"),
    ],
)
def test_an_opening_whose_parts_disagree_is_refused(changes, fault):
    with pytest.raises(TrialError, match=fault):
        make_scheduler(replace(opening(), **changes))
