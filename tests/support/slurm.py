"""Trials under the scheduler `slurm`, stated in its own terms rather than as Slurm's exports."""

from dataclasses import replace

import numpy as np

from schedlab_core.protocol.opening import DOWNTIME
from schedlab_core.protocol.slurm_jobs import JOB_COLUMNS
from schedlab_core.scheduling.slurm.scheduler import Slurm
from schedlab_core.settings.slurm import Site
from schedlab_core.trial import Trial, simulate
from schedlab_core.units import MICROS, NEVER
from tests.support.scenario import Scenario, inputs, task

HOUR = 3600


def job(name, at=0, runs=HOUR, limit=None, user="ann", account="lab", nodes=1, cpu=8, **more):
    """A recorded job, with a whole node of 8 cores by default. Other keywords are its columns."""
    own = {key: more.pop(key) for key in [*more] if f"slurm_{key}" in JOB_COLUMNS}
    own |= {"nodes": more.pop("slurm_nodes")} if "slurm_nodes" in more else {}
    own = {"recorded": True, "account": account} | own
    row = task(name, at, runs, cpu, estimate=limit, queue=account, user=user, workers=nodes, **more)
    return row | {"spread": more.get("spread", True)} | {f"slurm_{k}": v for k, v in own.items()}


def site(nodes, jobs, accounts=None, users=None, qos=None, partitions=None, **sections):
    """`accounts`, `users`, `qos` and `partitions` give settings by name; the rest is filled in."""
    listed, places = [{"account": "root"}], {"root": 0}
    for name in dict.fromkeys([*(accounts or {}), *(row["queue"] for row in jobs)]):
        given = (accounts or {}).get(name, {})
        places[name] = len(listed)
        listed.append({"account": name, **given, "parent": places[given.get("parent", "root")]})
    for account, user in dict.fromkeys((row["queue"], row["user"]) for row in jobs):
        given = (users or {}).get(user, {})
        listed.append({"account": account, "user": user, "parent": places[account], **given})
    partitions = partitions or {"batch": {}}
    return Site(
        associations=listed,
        qos=[{"name": name, **each} for name, each in ({"normal": {}} | (qos or {})).items()],
        partitions=[
            {"name": name, "nodes": [(0, len(nodes))], **each} for name, each in partitions.items()
        ],
        **sections,
    )


class SlurmScenario(Scenario):
    """Jobs must be listed in order of submission. `settings` are those of the experiment.

    Priorities are calculated at time 0, whatever the seed.
    """

    def __init__(self, nodes, jobs, *, run=True, settings=None, downtime=(), seed=1, **rest):
        policy, max_instants = rest.pop("policy", "slurm"), rest.pop("max_instants", None)
        down = [(node, start * MICROS, end * MICROS) for node, start, end in downtime]
        given = inputs(
            nodes, jobs, policy, seed=seed, scheduler={"name": "slurm"}, **settings or {}
        )
        given = replace(given, site=site(nodes, jobs, **rest), downtime=np.array(down, DOWNTIME))
        self.trial = Trial(given, max_instants=max_instants)
        columns = {
            name: np.array(
                [row.get(name, blank) for row in jobs], object if type(blank) is str else None
            )
            for name, blank in JOB_COLUMNS.items()
        }
        self.opening = replace(self.trial.opening, task_columns=columns)
        self.scheduler = Slurm(self.opening)
        timers, period = self.scheduler.state.timers, self.scheduler.state.weights.calc_period
        timers.last_calc, timers.calc = 0, period if timers.calc < NEVER else NEVER
        if run:
            self.finish()

    def finish(self):
        simulate(self.trial, self.scheduler)
        self._read(self.trial.result())
        return self

    def until(self, seconds):
        """Work through the instants up to then, and return the scheduler."""
        windows = self.trial.windows()
        window = next(windows)
        while window["time"][0] <= seconds * MICROS:
            window = windows.send(self.scheduler.decide(window[window["time"] <= seconds * MICROS]))
        return self.scheduler

    @property
    def starts(self):
        return self.by_task("start_s")

    def nodes_of(self, name):
        return [node for (node,) in self.attempts(name, "node")]
