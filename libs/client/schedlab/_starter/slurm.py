"""What an experiment with the scheduler `slurm` has of its own."""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab._run.source import open_experiment
from schedlab._starter.cluster import MORE, commonest_node
from schedlab._starter.exports import Exports
from schedlab._starter.lines import path_from, scalar
from schedlab_core.experiment.document import parse_document
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.slurm_notes import slurm_notes
from schedlab_core.memory import local_limit
from schedlab_core.settings.slurm import SLURM, Site
from schedlab_core.tables import split_list
from schedlab_core.traces import summary
from schedlab_core.traces.matching import distinct_items
from schedlab_core.traces.read import with_column
from schedlab_core.units import MICROS, NEVER

MOST_JITTER_S = 2
"""Real runs of the same submissions differ by seconds."""


def read_site(exports: Exports, pools: list[str]) -> tuple[Site, list[str]]:
    """Reads the files as a run will, so that a bad one is refused now. With the run's notes."""
    cluster = parse_document("\n".join(["cluster:", *pools]), "experiment").data["cluster"]
    source = open_experiment(
        {
            "cluster": {"file": exports.nodes.name} if exports.nodes else cluster,
            "workload": {"file": exports.tasks.name},
            "slurm": {key: str(path) for key, path in exports.settings.items()},
            "schedulers": [SLURM],
            "policies": [SLURM],
        }
    )
    plan, files = source.plan, source.files
    builder = InputBuilder(files, local_limit())
    site = builder.build(plan[0]).site
    assert site
    return site, list(slurm_notes(plan, builder))


def node_to_add(nodes: pa.Table, tasks: pa.Table, site: Site, exports: Exports) -> summary.Figures:
    """The commonest in the partitions that jobs use. Its labels are all of its partitions."""
    if distinct_items(nodes["labels"]) or exports.settings.keys() & {"config", "partitions"}:
        partitions: list[list[str]] = [[] for _ in range(nodes.num_rows)]
        for partition in site.partitions:
            for first, after in partition.nodes:
                for row in range(first, after):
                    partitions[row].append(partition.name)
        nodes = with_column(nodes, "labels", pa.array(["|".join(each) for each in partitions]))
    named = "|".join(distinct_items(tasks["slurm_partition"])).replace(",", "|")
    in_use = set(split_list(named))
    is_used = [not in_use.isdisjoint(text.split("|")) for text in nodes["labels"].to_pylist()]
    return commonest_node(nodes.filter(is_used) if any(is_used) else nodes)


def section(exports: Exports, folder: Path) -> Iterator[str]:
    if exports.settings:
        yield "slurm:"
        for key, path in exports.settings.items():
            yield f"  {key}: {path_from(folder, str(path))}"
        yield ""


def comparison(site: Site, tasks: pa.Table, nodes: pa.Table, has_pool: bool) -> Iterator[str]:
    yield f"schedulers: [{SLURM}]"
    yield f"policies: [{SLURM}]"
    yield "seeds: 5  # each shifts Slurm's timers and the submissions; 20 give narrower intervals"
    yield ""
    yield "# What if? Each scenario is compared with the first. slurm.set takes Slurm's names."
    yield "# scenarios:"
    yield "#   today: {}"
    if has_pool:
        yield f"#   four-more: {{cluster.pools.{MORE}.count: 4}}"
    yield from (f"#   {line}" for line in _what_ifs(site, tasks, nodes))


def _what_ifs(site: Site, tasks: pa.Table, nodes: pa.Table) -> Iterator[str]:
    if account := _cap_on_largest_account(tasks, nodes):
        yield f"capped: {{slurm.set.account: {account}}}"
    if partition := _shorter_limit(site, tasks):
        yield f"shorter-jobs: {{slurm.set.partition: {partition}}}"
    priority = site.priority
    if priority.multifactor:
        weight = 2 * priority.weight_age or max(priority.weight_fairshare, 1000)
        yield f"more-for-age: {{slurm.set.PriorityWeightAge: {min(weight, 2**32 - 3)}}}"
    name, plugin = ("no-backfill", "builtin") if site.passes.backfill else ("backfill", "backfill")
    yield f"{name}: {{slurm.set.SchedulerType: sched/{plugin}}}"


def _cap_on_largest_account(tasks: pa.Table, nodes: pa.Table) -> str | None:
    """A third of the cluster, or what its largest job needs."""
    demand = summary.demand(tasks)
    resource, tres = ("gpus", "gres/gpu") if demand["gpus"].any() else ("cpu", "cpu")
    accounts = pc.dictionary_encode(tasks["queue"]).combine_chunks()
    codes = np.asarray(accounts.indices)
    largest = int(np.bincount(codes, demand[resource] * summary.hours(tasks)).argmax())
    if not (name := accounts.dictionary[largest].as_py()):
        return None
    third = (summary.capacity(nodes)[resource] or 0) / 3
    cap = math.ceil(max(third, demand[resource][codes == largest].max()))
    return f"{{{scalar(name)}: {{GrpTRES: {tres}={cap}}}}}"


def _shorter_limit(site: Site, tasks: pa.Table) -> str | None:
    """Half of the longest that a job asked of the busiest partition."""
    name, _ = Counter(tasks["slurm_partition"].to_pylist()).most_common(1)[0]
    limits = tasks.filter(pc.field("slurm_partition") == name)["estimate_us"]
    longest = pc.max(limits).as_py() or NEVER
    if longest >= NEVER or name not in (each.name for each in site.partitions):
        return None
    hours, minutes = divmod(max(longest // MICROS // 120, 1), 60)
    return f'{{{scalar(name)}: {{MaxTime: "{hours}:{minutes:02}:00"}}}}'
