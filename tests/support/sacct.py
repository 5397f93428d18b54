"""Small sacct dumps, and what a trial's scheduler is told of their jobs."""

from datetime import datetime, timedelta

from schedlab_core.engine.opening import describe_trial
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import read_plan
from schedlab_core.protocol.slurm_jobs import JOB_COLUMNS
from schedlab_core.traces.formats.sacct import FIELDS
from schedlab_core.units import MICROS

NODES = """node,cpu,memory_mib,gpus,gpu_model,labels,features
a1,32,64000,4,a100,batch|fast,ib|nvme
a2,32,64000,4,a100,batch|fast,ib
b1,64,128000,8,v100,batch,nvme
b2,64,128000,8,v100,batch,
"""


def date(seconds):
    return f"{datetime(2025, 3, 1) + timedelta(seconds=seconds):%FT%T}+0100"


def job(id, at=0, line="", held=0, waits=0, runs=100, asks="cpu=4,mem=1000M,node=1", **cells):
    """`line` is sbatch's options, or None for no SubmitLine. It never ran if `runs` is None."""
    start = at + held + waits
    row = {
        "JobID": str(id),
        "JobName": "job",
        "User": "ann",
        "Account": "lab",
        "QOS": "normal",
        "Partition": "batch",
        "State": "COMPLETED",
        "TimelimitRaw": "60",
        "Priority": "10",
        "Submit": date(at),
        "Eligible": date(at + held),
        "ElapsedRaw": str(runs or 0),
        "ReqTRES": asks,
        "SubmitLine": "" if line is None else f"sbatch {line} job.sh",
    }
    if runs is None:
        return row | {"State": "CANCELLED by 0", "Start": "None", "End": date(start)} | cells
    return row | {"Start": date(start), "End": date(start + runs), "AllocTRES": asks} | cells


def dump(jobs, leave_out=()):
    keys = [key for field in FIELDS if (key := field.partition("%")[0]) not in leave_out]
    rows = [keys, *([each.get(key, "") for key in keys] for each in jobs)]
    return "".join("|".join(row) + "\n" for row in rows)


def experiment(folder, jobs, nodes=NODES, scheduler="slurm", seeds=(1,), **workload):
    """Its builder and its plan. `jobs` is a list of jobs, a file's text, or None for a mix."""
    files = {"nodes.csv": nodes}
    if jobs is not None:
        files["jobs.txt"] = jobs if isinstance(jobs, str) else dump(jobs)
        workload["file"] = "jobs.txt"
    for name, text in files.items():
        (folder / name).write_text(text)
    document = {"cluster": {"file": "nodes.csv"}, "workload": workload, "seeds": list(seeds)}
    plan = read_plan(document | {"schedulers": [scheduler], "policies": ["best-fit"]})
    return InputBuilder({name: folder / name for name in files}), plan


class Told:
    """A trial's tasks and opening. `told["nice"]` is a job column, by task."""

    def __init__(self, inputs):
        self.tasks = inputs.tasks
        self.names = self.tasks["task"].to_pylist()
        self.opening, requests = describe_trial(inputs, self.tasks)
        self.requests = self.opening.requests[requests]

    def __getitem__(self, name):
        blank = [JOB_COLUMNS[f"slurm_{name}"]] * len(self.names)
        values = self.opening.task_columns.get(f"slurm_{name}")
        values = blank if values is None else values.tolist()
        return [value / MICROS for value in values] if name in ("begin", "age") else values

    def seconds(self, name):
        return [value / MICROS for value in self.tasks[f"{name}_us"].to_pylist()]

    def asks(self, fields):
        return self.requests[fields.split()].tolist()

    def everything(self):
        columns = {name: cells.tolist() for name, cells in self.opening.task_columns.items()}
        times = self.tasks.select(["task", "submit_us", "duration_us", "estimate_us"]).to_pydict()
        return columns, times, self.requests.tolist(), self.opening.leaders.tolist()


def tell(folder, jobs, **more):
    builder, plan = experiment(folder, jobs, **more)
    return Told(builder.build(plan[0]))


def notes_of(folder, jobs, **more):
    builder, plan = experiment(folder, jobs, **more)
    return " ".join(builder.reports(plan)["jobs.txt"]["notes"])
