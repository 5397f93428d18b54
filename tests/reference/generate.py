"""Small, crowded cases, full of ties.

Times fall on a coarse grid, so that many events share an instant. Capacities are powers of two and
requests are simple fractions of them, so that scores that tie on paper also tie in floating point.
"""

import random
from dataclasses import replace
from math import inf

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.reference.simpy_model.case import (
    SECOND,
    Case,
    Checkpoints,
    Downtime,
    Fault,
    Link,
    Node,
    Queue,
    Task,
)
from tests.reference.simpy_model.policies import POLICIES

QUEUES = ("a", "b", "c")
ZONES = ("east", "west", "north")
LINKS = (
    Link(("east", "west"), SECOND, 8 * 2**20 / SECOND),  # a MiB a second
    Link(("west", "north"), SECOND // 2, 1000),
    Link(("east", "north"), 2 * SECOND, 100),  # wider, but the way through the west is quicker
)
FAULT_KINDS = (
    *("node_crash", "xid_48", "link_down", "xid_13", "xid_79", "xid_63", "link_down"),
    *("xid_31", "xid_43", "xid_64", "xid_74", "xid_94", "xid_95", "xid_119", "node_crash"),
)
LAYOUTS = (
    ("A100", "A100", "T4", "T4"),
    ("T4", "A100"),
    ("T4", "T4", "A10", "A100"),
    ("A10", "T4", "T4", "T4"),
    (),
)
FEATURES = (
    *("gpus", "gangs", "queues", "maximums", "estimates", "shortfall"),
    *("network", "labels", "faults", "checkpoints", "endless", "time limit"),
)


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def cases(draw, always=(), never=(), **choices):
    return build_case(lambda options: draw(st.sampled_from(options)), always, never, **choices)


def for_generated_cases(check, hypothesis=30, plain=120, seed=0, **options):
    """What `check` returns for each case.

    Hypothesis finds corners and shrinks a failure; plain draws are cheaper and more varied.
    """
    found = []

    def visit(case):
        found.append(check(case))

    if hypothesis:
        seeded(hypothesis)(given(cases(**options))(visit))()
    pick = random.Random(f"{seed} {options}").choice
    for _ in range(plain):
        visit(build_case(pick, **options))
    return found


def build_case(pick, always=(), never=(), **choices):
    """A case with some of FEATURES, and of those that come only if asked.

    These are "size", "elastic", "minimums", "wide claims", "mixed" and "downtime".
    `choices` narrows a field of `Case`.
    """
    has = {*always} | {f for f in FEATURES if f not in never and pick([False, False, True])}
    options = {
        "policy": list(POLICIES),
        "when_full": ["wait"] * 7 + ["reject"],
        "order": ["fifo", "sjf", "priority", "fair"],
        "backfill": ["greedy", "none", "easy"],
        "preemption": ["none", "priority", "reclaim"],
        "gpu_sharing": [True, True, True, False],
        "gpu_shortfall": ["slow", "slow_on_mismatch"] if "shortfall" in has else ["forbid"],
        "slowdown": [3, 1, 1.5],
        "decision_delay": [0, 0, 0, SECOND],
        "reserved": [{}, {}, {}, {"cpu": 0.25, "memory": 0.5, "disk": 0.25}],
        "reserved_containers": [0, 5],
        "max_retries": [100, 1, 0],
        "max_time": [12 * SECOND, 7 * SECOND + 500] if "time limit" in has else [inf],
    } | choices
    nodes = _nodes(pick, has)
    case = Case(nodes, _tasks(pick, has), **{key: pick(values) for key, values in options.items()})
    if has & {"queues", "maximums"}:
        case = replace(case, queues={name: _queue(pick, has) for name in QUEUES})
    if "minimums" in has:
        queues = {name: replace(q, min=_minimum(pick, case, q)) for name, q in case.queues.items()}
        case = replace(case, queues=queues)
    if "wide claims" in has:
        case = _with_wide_claims(case)
    if "network" in has:
        case = replace(case, links=LINKS)
    if "faults" in has:
        case = replace(case, faults=tuple(_fault(pick, nodes) for _ in range(pick(range(1, 9)))))
    if "checkpoints" in has:
        seconds = pick([1, 2, 3]), pick([1, 0]), pick([0, 1])
        case = replace(case, checkpoints=Checkpoints(*(value * SECOND for value in seconds)))
    if "downtime" in has:
        periods = (_downtime(pick, len(nodes)) for _ in range(pick([1, 2, 3])))
        case = replace(case, downtime=tuple(each for period in periods for each in period))
    return case


def _nodes(pick, has):
    limited_memory, limited_disk = pick([True] * 4 + [False]), pick([False, True])
    nodes = []
    for row in range(pick([9, 18, 35] if "size" in has else [2, 1, 3, 4, 5])):
        cpu, memory = pick([(4000, 4096), (8000, 4096), (2000, 8192)])
        node = Node(f"n{row}", cpu, memory if limited_memory else None)
        if limited_disk:
            node = replace(node, disk=pick([1024, 2048]))
        if "gpus" in has and (gpus := pick([2, 4, 1, 2, 0])):
            node = replace(node, gpus=gpus, gpu_model=pick(["A100", "T4"]))
        if "mixed" in has and (mixed := pick(LAYOUTS)):
            node = replace(node, gpus=len(mixed), mixed=mixed)
        if "labels" in has:
            node = replace(node, labels=pick([("ssd",), ("fast", "ssd"), ()]))
        if "network" in has:
            node = replace(
                node,
                zone=pick(ZONES),
                bandwidth_mbps=pick([8 * 2**20 / SECOND, 1000]),
                price=pick([0, 0.5, 2]),
            )
        nodes.append(node)
    return tuple(nodes)


def _shape(pick, has):
    shape = Task(
        "",
        submit=0,
        duration=0,
        cpu=pick([1000, 2000, 3000, 500, 4000, 0, 6000]),
        memory=pick([0, 1024, 512, 2048, 3072]),
        disk=pick([0, 0, 256, 768]),
        priority=pick([0, 1, 2]),
    )
    if "gpus" in has and (gpu := pick([1000, 500, 250, 750, 2000, 0])):
        shape = replace(shape, gpu=gpu, gpu_models=pick([(), (), ("A100",), ("A100", "T4")]))
    if "mixed" in has and shape.gpu:
        models = pick([("T4",), (), ("A100",), ("A100", "T4"), ("A10",), ("A10", "T4")])
        shape = replace(shape, gpu_models=models, cpu=shape.cpu // 4, memory=shape.memory // 4)
    if "gangs" in has:
        shape = replace(shape, workers=pick([2, 1, 1, 3]), spread=pick([False, True]))
    if "elastic" in has:
        least, most = pick([(1, 4), (0, 0), (1, 0), (0, 3)])
        shape = replace(shape, min_workers=least, max_workers=most)
    if "labels" in has:
        shape = replace(shape, labels=pick([(), ("ssd",), ("fast", "ssd")]))
    if "network" in has:
        image, image_mib = pick([("small", 1), ("large", 3), ("", 0)])
        zone, data_mib = pick([("east", 2), ("north", 1), ("", 0)])
        shape = replace(shape, image=image, image_mib=image_mib, data_zone=zone, data_mib=data_mib)
        shape = replace(shape, transmit=pick([0, SECOND]))
    return shape


def _tasks(pick, has):
    # Few shapes, because the engine treats tasks with the same requests as one class.
    shapes = [_shape(pick, has) for _ in range(pick([5, 3, 8]))]
    durations = [seconds * SECOND for seconds in (4, 1, 2, 3, 6, 9)] + [0, SECOND + 1]
    tasks = []
    for row in range(pick([90, 160] if "size" in has else [16, 8, 28])):
        task = replace(
            pick(shapes),
            name=f"t{row}",
            submit=pick(range(10)) * SECOND,
            duration=pick([*durations, inf] if "endless" in has else durations),
        )
        if has & {"queues", "maximums"}:
            task = replace(task, queue=pick(QUEUES))
        if "estimates" in has:
            task = replace(task, estimate=pick([None, SECOND, 3 * SECOND, 10 * SECOND]))
        tasks.append(task)
    return tuple(tasks)


def _queue(pick, has):
    low = pick([{"cpu": 4000}, {}, {"gpu": 2000}, {"cpu": 3000, "memory": 2048}, {"disk": 512}])
    high = [{"cpu": 4000}, {"gpu": 2000}, {"cpu": 7000, "memory": 4096}, {"disk": 1024}, {}]
    return Queue(low, pick(high) if "maximums" in has else {}, pick([1, 2, 0.5]))


def _minimum(pick, case, queue):
    """Shares of the cluster, of up to three resources, so that queues are within some only."""
    totals = {
        "cpu": sum(node.cpu for node in case.nodes),
        "memory": sum(node.memory or 4096 for node in case.nodes),
        "disk": sum(node.disk or 1024 for node in case.nodes),
        "gpu": sum(1000 * node.gpus for node in case.nodes),
    }
    names = pick(
        ["gpu cpu", "gpu", "cpu", "gpu memory", "cpu memory", "gpu cpu disk", "memory disk", ""]
    )
    return {
        name: min(totals[name] // pick([2, 4, 8, 1]), queue.max.get(name, inf))
        for name in names.split()
    }


def _with_wide_claims(case):
    """Tasks of `a` need a whole node, and `b` scatters small ones, a few beyond its minimum."""
    nodes = tuple(replace(node, cpu=2000) for node in case.nodes)
    tasks = tuple(
        replace(task, queue="b", cpu=1000, memory=0, disk=0)
        if row % 8
        else replace(task, queue="a", cpu=2000)
        for row, task in enumerate(case.tasks)
    )
    queues = {"a": Queue({"cpu": 2000}), "b": Queue({"cpu": 2000 * (len(nodes) - 1)})}
    return replace(case, nodes=nodes, tasks=tasks, queues=queues, reserved={})


def _downtime(pick, nodes):
    start, length = pick(range(25)) * SECOND, pick([3, 1, 8]) * SECOND
    rows = pick([range(nodes), range(0, nodes, 2), [pick(range(nodes))]])
    return [Downtime(row, start, start + length) for row in rows]


def _fault(pick, nodes):
    node, kind = pick(nodes), pick(FAULT_KINDS)
    if kind.startswith("xid") and not node.gpus:
        kind = "node_crash"
    gpu = pick(range(node.gpus)) if kind.startswith("xid") else 0
    return Fault(pick(range(1, 16)) * SECOND, kind, node.name, gpu, pick([3, 0, 1, 20]) * SECOND)
