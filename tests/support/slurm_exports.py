"""Experiments for the scheduler `slurm`, from exports that a test writes."""

from datetime import datetime, timedelta

from schedlab_core.experiment.idle_settings import idle_settings
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import read_plan

START = datetime(2025, 3, 3)  # a Monday
NODES = """\
NodeName=n[1-4] CPUs=8 RealMemory=64000 Gres=gpu:a100:4
PartitionName=batch Nodes=n[1-4]
PartitionName=debug Nodes=n4
"""
_HEADER = "JobID|User|Account|Partition|QOS|State|Submit|Start|ElapsedRaw|TimelimitRaw|AllocTRES"


def job(at=0, seconds=600, user="ana", account="vision", partition="batch", qos="normal", **tres):
    held = {"cpu": 4, "node": 1} | {key.replace("gpu", "gres/gpu"): n for key, n in tres.items()}
    return at, seconds, f"{user}|{account}|{partition}|{qos}", held


def dump(jobs, offset=""):
    rows = [_HEADER]
    for number, (at, seconds, names, held) in enumerate(jobs, start=1):
        date = f"{(START + timedelta(seconds=at)).isoformat()}{offset}"
        tres = ",".join(f"{key}={amount}" for key, amount in held.items())
        rows.append(f"{number}|{names}|COMPLETED|{date}|{date}|{seconds}|{seconds // 60}|{tres}")
    return "\n".join(rows) + "\n"


class Exported:
    """Each keyword is a file's text: `jobs`, `nodes`, or a key of the section `slurm`."""

    def __init__(self, folder, *overrides, more="", **texts):
        texts = {"jobs": dump([job()]), "nodes": NODES} | texts
        for name, text in texts.items():
            (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        keys = "".join(f"  {key}: {key}\n" for key in texts if key not in ("jobs", "nodes"))
        source = (
            "cluster: {file: nodes}\nworkload: {file: jobs}\nschedulers: [slurm]\n"
            f"slurm:\n{keys}{more}"
        )
        self.plan = read_plan(source, overrides, origin="e.yaml")
        self.builder = InputBuilder({name: folder / name for name in texts})
        self.inputs = self.builder.build(self.plan[0])
        self.site = self.inputs.site

    @property
    def notes(self):
        return "\n".join(idle_settings(self.plan, self.builder))

    def partition(self, name):
        return next(each for each in self.site.partitions if each.name == name)

    def qos(self, name):
        return next(each for each in self.site.qos if each.name == name)

    def association(self, account, user=""):
        found = self.site.associations
        return next(each for each in found if (each.account, each.user) == (account, user))

    def parent(self, account):
        return self.site.associations[self.association(account).parent].account
