"""A trial's memory, item by item."""

from collections.abc import Iterator
from typing import NamedTuple

from schedlab_core import unit_costs as unit
from schedlab_core.admission.facts import NodeFacts, SlurmFacts, TaskFacts, WorkerFacts
from schedlab_core.experiment.experiment import Experiment
from schedlab_core.experiment.inputs import Size
from schedlab_core.experiment.speeds import Coverage
from schedlab_core.memory import MIB
from schedlab_core.policies.registry import BUILT_IN
from schedlab_core.scheduling.orders.registry import BUILT_IN_ORDERS
from schedlab_core.scheduling.parts.placer import CACHED_REQUESTS, CACHED_SCORES
from schedlab_core.settings.slurm import SLURM
from schedlab_core.settings.trial import BASIC, Model

_USUAL_HISTORY_MIB = Model.model_fields["max_history_mib"].default
_FEWER_TASKS = "take fewer tasks, or a shorter workload.window"
_FEWER_NODES = "take fewer nodes"


class Cost(NamedTuple):
    size: float
    """In bytes."""
    what: str
    key: str
    """Of the experiment: where to look."""
    mend: str


def tasks_key(experiment: Experiment) -> str:
    """The key that says how many tasks there are."""
    workload = experiment.workload
    return f"workload.{'tasks' if workload.tasks else 'demand' if workload.demand else 'file'}"


def nodes_key(experiment: Experiment, nodes: int) -> str:
    """The key that gives the most nodes."""
    cluster = experiment.cluster
    listed = "sample" if cluster.sample else "first" if cluster.first else "file"
    edge = cluster.edge or 0
    counts = {listed: nodes - cluster.generated, "edge": edge, "pools": cluster.generated - edge}
    return f"cluster.{max(counts, key=counts.__getitem__)}"


def kinds_key(experiment: Experiment) -> str:
    """The key that says what tasks ask for."""
    workload = experiment.workload
    return "workload.file" if workload.file else "workload.mix" if workload.mix else "workload"


def count_queues(experiment: Experiment, size: Size, tasks: TaskFacts) -> int:
    unlisted = min(tasks.queues, size.tasks) if experiment.allows_unlisted_queues else 0
    return len(experiment.listed_queues) + unlisted


def worker_cost(
    experiment: Experiment, size: Size, nodes: NodeFacts, facts: WorkerFacts, is_slurm: bool
) -> Cost:
    drawn = experiment.workload.arrivals != "replay"
    workers, rows, gpus, names = (fact.total(size.tasks, drawn=drawn) for fact in facts)
    text = names + rows * nodes.longest_name
    each = unit.PLACEMENT + unit.SLURM_PLACEMENT * is_slurm
    return Cost(
        rows * each + gpus * unit.WORKER_GPU + text * unit.TEXT,
        f"{'up to ' * bool(drawn and facts.workers.variance)}{workers:,.0f} workers",
        kinds_key(experiment),
        "take fewer tasks, or give them fewer and larger workers",
    )


def other_costs(
    experiment: Experiment, size: Size, nodes: NodeFacts, tasks: TaskFacts, profile: TaskFacts
) -> Iterator[Cost]:
    """A trial's memory, other than for its workers and its files."""
    yield from _of_tasks(experiment, size, nodes, tasks)
    yield from _of_nodes(experiment, size, nodes, tasks)
    yield from _of_pairs(experiment, size, nodes, tasks, profile)
    yield Cost(
        max(experiment.model.max_history_mib - _USUAL_HISTORY_MIB, 0) * MIB,
        "the room that it asks for restarts and faults",
        "model.max_history_mib",
        "lower it",
    )


def speeds_cost(coverage: Coverage) -> Cost:
    return Cost(
        coverage.rates * unit.RATE,
        f"{coverage.rates:,} rates over {len(coverage.models):,} GPU models",
        "workload.speeds",
        "list fewer counts of GPUs and of nodes, since those between are interpolated",
    )


def slurm_costs(
    experiment: Experiment, size: Size, nodes: NodeFacts, facts: SlurmFacts
) -> Iterator[Cost]:
    """What the scheduler `slurm` takes beyond the others, but for the workers asked for."""
    drawn, kinds = experiment.workload.arrivals != "replay", kinds_key(experiment)
    own: float = size.tasks * (unit.SLURM_TASK + facts.columns * unit.CELL)
    own += facts.text.total(size.tasks, drawn=drawn) * unit.TEXT
    own += facts.spare_workers.total(size.tasks, drawn=drawn) * unit.SPARE_WORKER
    own += facts.exclusive_workers.total(size.tasks, drawn=drawn) * nodes.gpus * unit.WORKER_GPU
    yield Cost(own, f"Slurm's record of {size.tasks:,} jobs", tasks_key(experiment), _FEWER_TASKS)
    users, sets = min(facts.users, size.tasks), min(facts.node_sets, size.tasks)
    yield Cost(users * unit.SLURM_USER, f"{users:,} users of accounts", kinds, _FEWER_TASKS)
    what = f"Slurm's record of {size.nodes:,} nodes"
    what += f", and of {sets:,} constraints on them" if sets > 1 else ""
    own = size.nodes * (unit.SLURM_NODE + sets * unit.SLURM_NODE_SET)
    yield Cost(own, what, nodes_key(experiment, size.nodes), _FEWER_NODES)


def _of_tasks(
    experiment: Experiment, size: Size, nodes: NodeFacts, tasks: TaskFacts
) -> Iterator[Cost]:
    kinds = kinds_key(experiment)
    own = size.tasks * unit.TASK + min(tasks.kinds, size.tasks) * unit.REQUEST
    orders = {experiment.scheduling_under(each).order_name for each in experiment.schedulers}
    own += size.tasks * unit.ORDER_KEY * bool(orders.difference(BUILT_IN_ORDERS))
    own += size.tasks * unit.PYTHON_TASK * _has_python_scheduler(experiment)
    yield Cost(own, f"{size.tasks:,} tasks", tasks_key(experiment), _FEWER_TASKS)
    text = tasks.text.total(size.tasks, drawn=experiment.workload.arrivals != "replay")
    # A task's row names its node, and a GPU model that it asks for may stand for all the nodes'.
    text += size.tasks * (nodes.longest_name + nodes.model_text * bool(tasks.model_sets))
    what = f"the names and labels in the rows of {size.tasks:,} tasks"
    yield Cost(text * unit.TEXT, what, kinds, f"shorten them, or {_FEWER_TASKS}")
    queues = count_queues(experiment, size, tasks)
    yield Cost(queues * unit.QUEUE, f"{queues:,} queues", kinds, "use fewer queues")
    if experiment.has_plugin:
        columns = size.tasks * tasks.columns * unit.CELL + sum(
            min(distinct, size.tasks) * unit.CELL_TEXT + text * unit.CELL_TEXT_BYTE
            for distinct, text in tasks.column_texts
        )
        what = f"the {tasks.columns:,} columns that plugins see of {size.tasks:,} tasks"
        yield Cost(columns, what, kinds, f"remove columns, or {_FEWER_TASKS}")


def _of_nodes(
    experiment: Experiment, size: Size, nodes: NodeFacts, tasks: TaskFacts
) -> Iterator[Cost]:
    key = nodes_key(experiment, size.nodes)
    own = size.nodes * (unit.NODE + unit.NODE_GPU * (nodes.gpus + tasks.gpus))
    own += size.nodes * nodes.gpus * nodes.is_mixed * unit.MIXED_GPU
    if _has_python_scheduler(experiment):
        own += size.nodes * (unit.PYTHON_NODE + 2 * unit.NODE_GPU * nodes.gpus)
    scores = min(tasks.kinds, size.tasks, CACHED_REQUESTS) * size.nodes
    own += min(scores, CACHED_SCORES) * unit.SCORE
    yield Cost(own, f"{size.nodes:,} nodes", key, _FEWER_NODES)
    text = (nodes.text + tasks.partition_text) * unit.NODE_TEXT
    if _has_python_scheduler(experiment) or any(
        policy.name not in BUILT_IN for policy in experiment.policies
    ):
        text += 2 * 4 * nodes.longest_text  # a plugin's NumPy arrays pad each name to the longest
    what = f"the names and labels of {size.nodes:,} nodes"
    yield Cost(size.nodes * text, what, key, f"shorten them, or {_FEWER_NODES}")


def _has_python_scheduler(experiment: Experiment) -> bool:
    """`srtf` and `tiresias` count too. They take less, but stand on the same parts."""
    return any(scheduler.name not in (BASIC, SLURM) for scheduler in experiment.schedulers)


def _of_pairs(
    experiment: Experiment, size: Size, nodes: NodeFacts, tasks: TaskFacts, profile: TaskFacts
) -> Iterator[Cost]:
    kinds = kinds_key(experiment)
    images = min(tasks.images, size.tasks)
    yield Cost(
        images * size.nodes * unit.NODE_IMAGE,
        f"{images:,} images on each of {size.nodes:,} nodes",
        kinds,
        f"use fewer images, or {_FEWER_NODES}",
    )
    if sources := min(tasks.data_zones, size.tasks):
        linked = {zone for link in experiment.cluster.links for zone in link.zones}
        # Zones that no link joins make no valid trial, but that is found after the tables are made.
        zones = max(nodes.zones, sources, len(linked))
        yield Cost(
            zones**2 * unit.ZONE_PAIR + sources * nodes.zones * unit.ROUTE,
            f"the routes among {zones:,} zones",
            "cluster.links",
            "use fewer zones",
        )
    wanted = min(tasks.label_sets, size.tasks)
    offered = min(nodes.label_sets * 4, size.nodes, 2 ** min(tasks.labels, 32))
    yield Cost(
        wanted * offered * unit.SET_PAIR,
        f"matching {wanted:,} sets of labels with up to {offered:,} that nodes have",
        kinds,
        "ask for fewer labels",
    )
    models, sets = nodes.models + 1, tasks.model_sets + profile.model_sets + 1
    cells = (profile.gpu_cpus + 1) * (profile.shares + nodes.gpus + 2)
    classes = min(profile.kinds, profile.gpu_cpus * (profile.shares + nodes.gpus) * sets)
    yield Cost(
        (models + sets * nodes.is_mixed) * (cells + classes + sets) * unit.DEMAND_CELL,
        f"the fragmentation of {profile.gpu_cpus:,} sizes of CPU and {profile.shares:,} of GPU "
        f"share, over {nodes.models:,} GPU models",
        "workload.profile" if experiment.workload.profile else kinds,
        "round the requests, or name fewer GPU models",
    )
