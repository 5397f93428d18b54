"""The experiment as a whole."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from schedlab._starter import slurm, training
from schedlab._starter.cluster import (
    MORE,
    commonest_node,
    guessed_cluster,
    listed_cluster,
    recorded_cluster,
    with_labels_in_use,
)
from schedlab._starter.exports import Exports
from schedlab._starter.lines import comment, file_line, path_from, scalar
from schedlab._starter.workload import busiest_load, choose_arrivals, workload_lines
from schedlab_core.traces import summary
from schedlab_core.traces.matching import match
from schedlab_core.traces.record_checks import is_from_slurm
from schedlab_core.traces.shared_gpus import with_shares
from schedlab_core.traces.trace import Trace
from schedlab_core.traces.window import replayed

_BATCH_FORMATS = ("swf", "acme", "helios")
_MOST_JITTER_S = 60


class Starter(NamedTuple):
    text: str
    notes: list[str]
    """What to know before trusting it. They are comments in the text too."""


def starter_experiment(exports: Exports, name: str, folder: Path) -> Starter:
    """`folder` is where the experiment will be saved, which its paths start from."""
    trace, listed = exports.tasks, exports.nodes
    rows, _ = with_shares(summary.usable(replayed(trace)), listed and listed.table)
    has_run = not rows["duration_us"].null_count and not rows["submit_us"].null_count
    if listed:
        nodes, pools, guessed = listed.table, list[str](), ""
    elif is_from_slurm(trace) and has_run:
        nodes, pools, guessed = recorded_cluster(trace)
    else:
        nodes, pools, guessed = guessed_cluster(exports, rows)
    load = busiest_load(nodes, rows)
    arrivals = choose_arrivals(trace, rows, nodes, load)

    if arrivals == "replay" and not exports.speeds and (exports.settings or is_from_slurm(trace)):
        site, notes = slurm.read_site(exports, pools)
        more = slurm.node_to_add(nodes, rows, site, exports)
        most_jitter_s = slurm.MOST_JITTER_S
        rest = [
            *slurm.section(exports, folder),
            *(line for note in notes for line in comment(note)),
            *[""] * bool(notes),
            *slurm.comparison(site, rows, nodes, has_pool=bool(listed)),
        ]
        notes = [guessed] * bool(guessed) + notes
        if not exports.settings:
            notes.append("`schedlab collect slurm` exports all that is missing, for `init DIR`.")
    else:
        more = with_labels_in_use(commonest_node(nodes), match(nodes, rows, nodes).tasks)
        notes, most_jitter_s = [], _MOST_JITTER_S
        pool = MORE if listed else None
        if arrivals == "replay" and training.is_training(exports):
            compared = [*training.contenders(exports), *_what_ifs(pool)]
        else:
            compared = [_policies(nodes), *_what_ifs(pool, are_on=nodes.num_rows == 1)]
        rest = [*_scheduling(trace, arrivals), "", *compared]
    lines = [
        f"name: {scalar(name.strip() or 'experiment')}",
        "",
        "cluster:",
        *(listed_cluster(listed, more, folder) if listed else pools),
        "",
        "workload:",
        file_line(trace, folder),
        *([f"  speeds: {path_from(folder, exports.speeds.name)}"] if exports.speeds else []),
        *workload_lines(trace, rows, arrivals, load, most_jitter_s),
        "",
        *rest,
        "",
    ]
    return Starter("\n".join(lines), notes)


def _scheduling(trace: Trace, arrivals: str) -> Iterator[str]:
    yield "scheduling:"
    if arrivals == "fill":
        yield "  when_full: reject"
    elif trace.format == "spot":
        yield "  order: priority  # HP tasks go before Spot tasks,"
        yield "  preemption: priority  # and may evict them"
    else:
        yield "  order: fifo  # or sjf, priority, fair"
        if trace.format in _BATCH_FORMATS:
            yield "  backfill: easy  # tasks may pass the first in line if they do not delay it"
        else:
            yield "  backfill: greedy  # any task that fits may start; or easy, none"


def _policies(nodes: pa.Table) -> str:
    if nodes.num_rows == 1:
        return "policies: [best-fit]  # with one node, a policy has nothing to choose"
    policies = "best-fit, lrp" + (", fgd, least-waste" if pc.max(nodes["gpus"]).as_py() else "")
    return f"policies: [{policies}]  # `schedlab policies` lists them all"


def _what_ifs(pool: str | None, are_on: bool = False) -> Iterator[str]:
    yield "seeds: 5"
    yield ""
    if pool:
        yield "# What if? Each scenario is compared with the first."
        yield "# scenarios:"
        yield "#   today: {}"
        yield f"#   four-more: {{cluster.pools.{pool}.count: 4}}"
    else:
        mark = "" if are_on else "# "
        yield f"{mark}scenarios:  # each is compared with the first"
        yield f"{mark}  as-above: {{}}"
        yield f"{mark}  no-backfill: {{scheduling.backfill: none}}"
        yield f"{mark}  shortest-first: {{scheduling.order: sjf}}"
