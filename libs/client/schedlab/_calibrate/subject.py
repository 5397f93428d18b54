"""The experiment that is calibrated: its record, its two halves, and the keys that may change."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab._run.runner import Runner
from schedlab._run.source import Source
from schedlab_core.calibration.fit import Model, Value
from schedlab_core.calibration.history import History
from schedlab_core.errors import InputError
from schedlab_core.experiment.chance import draws_by_itself, may_draw_in_a_plugin
from schedlab_core.experiment.cluster import MAX_DOWNTIMES
from schedlab_core.experiment.downtime import MAX_RECORDS
from schedlab_core.experiment.draft import Draft
from schedlab_core.plurals import counted
from schedlab_core.settings.slurm import SLURM
from schedlab_core.settings.trial import BASIC, SchedulerChoice
from schedlab_core.units import MICROS

USABLE, DOWNTIME = "cluster.usable", "cluster.downtime"
OUTAGES = "outages"
"""The parameter that says how little must run in one. It is no key of an experiment."""
BUSY_UNDER = {"all": 0.15, "deep": 0.03, "none": 0}
"""As a share of the usual load. The first holds unless another does better."""
_LEAST_TASKS = 100
_PLACE = "calibrate"


class Subject:
    """The file's own values, with its first scheduler and policy, and no earlier calibration."""

    def __init__(self, source: Source, runner: Runner) -> None:
        plain = source.varied(
            dict.fromkeys(("scenarios", "sweep", "calibration")), _PLACE
        ).settled()
        first = plain.plan[0]
        self.experiment, self.scheduler = first.experiment, first.scheduler
        self.source = plain
        for key, choice in (("schedulers", first.scheduler), ("policies", first.policy)):
            self.source = self.source.varied(
                {key: [choice.model_dump()]}, source.draft.place((key, 0))
            )
        self.contender = first.contender if self.experiment.trial_count > len(self.seeds) else ""
        """Its name, if the experiment has others."""
        tasks, nodes = self._read(source.draft, runner)
        self.history = History.of(tasks, nodes)
        self.lacks_waits = len(self.history) < tasks.num_rows
        self.split_s = self._split()
        """When the held-out half starts."""
        self.earlier = self.history.between(0, self.split_s)
        self.later = self.history.between(self.split_s, np.inf)
        self._own_downtime = plain.plan.document["cluster"].get("downtime") or []
        self._most_outages = min(MAX_DOWNTIMES, MAX_RECORDS // nodes.num_rows) - len(
            self._own_downtime
        )
        self._outages: dict[tuple[Value, bool], list[dict[str, int]]] = {}
        self.choices: dict[str, list[Value]] = {}
        if self.outages(Model((), 1), whole=False):
            self.choices[OUTAGES] = [*list(BUSY_UNDER)[1:]]
        self._own: dict[str, Any] = {}
        if self.scheduler.name == BASIC:
            self._add_rules_of_basic(tasks)

    @property
    def seeds(self) -> list[int]:
        return self.experiment.seeds

    @property
    def has_chance(self) -> bool:
        """Whether its seeds may differ."""
        experiment = self.source.plan.experiment
        return draws_by_itself(experiment) or may_draw_in_a_plugin(experiment)

    def values(self, model: Model, *, whole: bool) -> dict[str, Any]:
        """The model by dotted key: for the whole trace, or for fitting to its earlier half."""
        rules = dict(model.rules)
        rules.pop(OUTAGES, None)
        downtime = [*self._own_downtime, *self.outages(model, whole=whole)]
        return {USABLE: model.share, **self._own, **rules, DOWNTIME: downtime}

    def outages(self, model: Model, *, whole: bool) -> list[dict[str, int]]:
        """The recorded outages that the experiment lacks. Unless `whole`, of the earlier half."""
        key = dict(model.rules).get(OUTAGES, "all"), whole
        if key not in self._outages:
            history = self.history if whole else self.earlier
            until_s = history.submit[-1] if whole else self.split_s
            spans = history.outages(self.busy_under(model), until_s) + self._opened_s
            spans = spans.round().astype(int)
            for known in self.experiment.cluster.downtime:
                if known.nodes == ["all"]:
                    start, end = (spans - (0 if known.recorded else round(self._opened_s))).T
                    spans = spans[(start < known.from_s) | (known.to_s < end)]
            longest = np.argsort(spans[:, 0] - spans[:, 1], kind="stable")
            kept = spans[np.sort(longest[: max(self._most_outages, 0)])].tolist()
            self._outages[key] = [
                {"from_s": start, "to_s": end, "recorded": True} for start, end in kept
            ]
        return self._outages[key]

    def busy_under(self, model: Model) -> float:
        """The share of the cluster that is busy, at the most, in one of this model's outages."""
        return BUSY_UNDER[str(dict(model.rules).get(OUTAGES, "all"))] * min(self.earlier.load, 1)

    def _read(self, draft: Draft, runner: Runner) -> tuple[pa.Table, pa.Table]:
        """The tasks as they were recorded, and the nodes."""
        workload = self.experiment.workload
        if workload.arrivals != "replay":
            raise draft.error(
                ("workload", "arrivals"),
                f"{workload.arrivals} makes up its own times, so there are no recorded waits to "
                "fit to; replay a trace that has them",
            )
        if workload.load != 1:
            raise draft.error(
                ("workload", "load"), "the waits were recorded at a load of 1; make it a scenario"
            )
        unset = ("workload.jitter_s", "workload.max_duration_s", USABLE)
        exact = self.source.varied(dict.fromkeys(unset), _PLACE)
        builder = runner.inputs(exact)
        # As `basic` reads it, a job of Slurm's has its recorded times.
        spec = replace(exact.plan[0], scheduler=SchedulerChoice())
        inputs = builder.build(spec)
        self._opened_s = builder.opened_us(spec) / MICROS
        if not pc.max(inputs.tasks["recorded_wait_us"]).as_py():
            has = "no" if inputs.tasks["recorded_wait_us"].null_count else "only zeros for"
            raise draft.error(
                ("workload", "file"),
                f"{workload.file} has {has} recorded waits, so there is nothing to fit to; give a "
                "trace with start times, or with the column recorded_wait_s",
            )
        self.is_whole = (
            self.scheduler.name == SLURM
            and builder.reports(exact.plan)[workload.file or ""]["format"] == "sacct"
        )
        """Whether a recorded wait adds those after a requeue."""
        return inputs.tasks, inputs.nodes

    def _split(self) -> float:
        measure, limit = self.experiment.measure, self.experiment.model.max_time_s
        self.measured = self.history.between(
            measure.from_s or 0, min(measure.to_s or np.inf, limit or np.inf)
        )
        """The tasks that count."""
        submit = self.measured.submit
        split_s = float(np.ceil(np.median(submit))) if len(submit) else 0
        # Jitter carries tasks across, and those near the split are left out of the fit.
        earlier = np.count_nonzero(submit < split_s - 2 * self.experiment.workload.jitter_s)
        if min(earlier, np.count_nonzero(submit >= split_s)) >= _LEAST_TASKS // 2:
            return split_s
        problem = f"has recorded waits for {counted(len(submit), 'measured task')}"
        if len(submit) >= 2 * _LEAST_TASKS:
            problem = "has most of its tasks submitted at about one time"
        raise InputError(
            f"{self.experiment.workload.file}: {problem}; calibrating takes {_LEAST_TASKS // 2} "
            "in an earlier half, and as many in a later one"
        )

    def _add_rules_of_basic(self, tasks: pa.Table) -> None:
        orders = ["fifo", "sjf"]
        orders += ["priority"] * (len(tasks["priority"].unique()) > 1)
        orders += ["fair"] * (len(tasks["queue"].unique()) > 1)
        scheduling = self.experiment.scheduling_under(self.scheduler).model_dump()
        for name, values in (("order", orders), ("backfill", ["easy", "greedy", "none"])):
            holder = "schedulers.0.params" if name in self.scheduler.params else "scheduling"
            self._own[f"{holder}.{name}"] = own = scheduling[name]
            self.choices[f"{holder}.{name}"] = [value for value in values if value != own]
