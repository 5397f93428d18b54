"""`search` beside Erlang's formula, and beside full sweeps of two pools."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

import numpy as np

import schedlab
from benchmarks import erlang
from benchmarks.harness import Options, note
from benchmarks.sequence import write_trace
from schedlab._local.runner import LocalRunner
from schedlab._run.source import open_experiment
from schedlab._run.step import Measured
from schedlab_core.search.targets import parse_target
from tests.support.landscapes import Landscape

SERVERS = "cluster.pools.0.count"
POOLS = ("cluster.pools.large.count", "cluster.pools.small.count")
SERVICE_S = 60
PRICES = (7, 3)
_FRESH_SEEDS = list(range(101, 161))
_SAME, _UNDECIDED = "the sweep's optimum", "else one as cheap is named as undecided"
_CORRECTED, _WRONG = "else 60 fresh seeds side with the search", "else with the sweep"

Experiment = dict[str, Any]
Sweep = Mapping[tuple[int, ...], Sequence[Measured]]


class Case(NamedTuple):
    name: str
    experiment: Experiment
    most: int
    questions: list[list[str]]


def m_m_c(offered: float, tasks: int) -> Experiment:
    return {
        "cluster": {"pools": [{"count": 1, "cpu": 1}]},
        "workload": {
            "mix": [{"cpu": 1, "duration_s": {"exponential": SERVICE_S}}],
            "arrivals": "poisson",
            "rate_per_s": offered / SERVICE_S,
            "tasks": tasks,
        },
        "seeds": 5,
    }


def two_pools(rate_per_s: float, tasks: int, seeds: int) -> Experiment:
    """Wide tasks fit the large nodes alone, and the small nodes waste less on narrow ones."""
    pools = [
        {"name": "large", "count": 1, "cpu": 8, "hourly_cost": PRICES[0]},
        {"name": "small", "count": 1, "cpu": 3, "hourly_cost": PRICES[1]},
    ]
    duration = {"duration_s": {"exponential": SERVICE_S}}
    mix = [
        {"queue": "narrow", "weight": 3, "cpu": 1, **duration},
        {"queue": "wide", "weight": 1, "cpu": 4, **duration},
    ]
    workload = {"mix": mix, "arrivals": "poisson", "rate_per_s": rate_per_s, "tasks": tasks}
    return {"cluster": {"pools": pools}, "workload": workload, "seeds": seeds}


def _replay(trace: Path) -> Experiment:
    pools = [
        {"name": "large", "count": 1, "cpu": 128, "gpus": 16, "hourly_cost": PRICES[0]},
        {"name": "small", "count": 1, "cpu": 64, "gpus": 6, "hourly_cost": PRICES[1]},
    ]
    return {"cluster": {"pools": pools}, "workload": {"file": str(trace)}}


def sweep(experiment: Experiment, most: int) -> Sweep:
    """Every setting that has a node, with the experiment's own seeds."""
    return _trials(experiment, filter(any, itertools.product(range(most + 1), repeat=2)))


def _trials(experiment: Experiment, counts: Iterable[tuple[int, ...]]) -> Sweep:
    settings = {str(each): each for each in counts}
    scenarios = {name: dict(zip(POOLS, each, strict=True)) for name, each in settings.items()}
    trials = defaultdict(list)
    with LocalRunner() as runner:
        for trial in runner.step(open_experiment(experiment | {"scenarios": scenarios}), {}):
            trials[settings[trial.spec.point.scenario]].append(trial)
    return trials


def cost_of(counts: Sequence[float]) -> float:
    return sum(count * price for count, price in zip(counts, PRICES, strict=True))


def cheapest_in(trials: Sweep, targets: Sequence[str]) -> list[tuple[int, ...]]:
    """Those that complete every task, and whose means are within these upper limits."""
    meet = [
        setting
        for setting, own in trials.items()
        if all(each.summary["completed"] == each.summary["tasks"] for each in own)
        and all(
            fmean(target.gauge.read(each.summary, each.queues) for each in own) <= target.limit
            for target in map(parse_target, targets)
        )
    ]
    return [each for each in meet if cost_of(each) == min(map(cost_of, meet))]


def run(options: Options) -> None:
    _wrong_calls(options)
    _erlang(options)
    tasks = options.scaled(5000, least=500)
    overall = [[f"p95_wait_s<={each}"] for each in ("10s", "30s", "2m", "5m")]
    overall += [[f"mean_wait_s<={each}"] for each in ("2s", "10s", "1m")]
    by_queue = [
        [f"p95_wait_s@narrow<={narrow}", f"mean_wait_s@wide<={wide}"]
        for narrow, wide in (("5s", "10s"), ("5s", "1m"), ("30s", "30s"))
    ]
    replayed = [[f"p95_wait_s<={each}"] for each in ("1m", "10m", "1h", "4h")]
    trace = write_trace(options.scratch / "tasks.csv", tasks)
    for case in (
        Case("11 × 11, a replay", _replay(trace), 10, replayed),
        Case("11 × 11, 3 seeds", two_pools(0.3, tasks, 3), 10, overall + by_queue),
        Case("11 × 11, 5 seeds", two_pools(0.4, tasks, 5), 10, overall + by_queue),
        Case("21 × 21, 5 seeds", two_pools(0.8, tasks, 5), 20, overall + by_queue),
    ):
        _beside_a_sweep(options, case)


def _wrong_calls(options: Options) -> None:
    count, means = options.scaled(600), np.array([2, 1.4, 1, 0.7, 0.4])
    for spread in (0.3, 0.6, 1):
        lands = (Landscape(means, np.arange(5.0), spread, seed) for seed in range(count))
        passed = sum(land.search(least=5, most=40).best == (2,) for land in lands)
        what = f"a setting just at the limit passes, of lognormal seeds with σ {spread}"
        options.show(what, 100 * passed / count, "%")


def _erlang(options: Options) -> None:
    tasks, right, named, count = options.scaled(30_000, least=500), 0, 0, 0
    questions = [("mean_wait_s", 5), ("mean_wait_s", 30), ("p95_wait_s", 20), ("p95_wait_s", 120)]
    for offered, (measure, limit) in itertools.product((4, 10, 25, 60), questions):
        servers = {SERVERS: erlang.servers_for(measure, limit, offered / SERVICE_S, SERVICE_S)}
        found = schedlab.search(m_m_c(offered, tasks), {SERVERS: (1, 100)}, f"{measure}<={limit}")
        count += 1
        right += found.best == servers
        named += servers in found.undecided
        if found.best != servers:
            note(f"{offered} erlangs, {measure}<={limit}: {found.best}; the formula has {servers}")
    options.show(f"M/M/c: of {count} questions, Erlang C's number of servers", right, "")
    options.show("  else named as undecided", named, "")


def _beside_a_sweep(options: Options, case: Case) -> None:
    """Near the limit a sweep of a few seeds is itself unsure, so fresh seeds judge a dispute."""
    trials, shares = sweep(case.experiment, case.most), []
    outcomes: Counter[str] = Counter()
    for targets in case.questions:
        found = schedlab.search(case.experiment, dict.fromkeys(POOLS, (0, case.most)), targets)
        shares.append(found.trials / sum(map(len, trials.values())))
        best, *undecided = (
            tuple(map(int, s.values())) for s in (found.best or {}, *found.undecided)
        )
        optima = cheapest_in(trials, targets)
        if best in optima:
            outcomes[_SAME] += 1
        elif any(cost_of(each) <= cost_of(optima[0]) for each in undecided):
            outcomes[_UNDECIDED] += 1
        else:
            again = _trials(case.experiment | {"seeds": _FRESH_SEEDS}, [best, *optima])
            outcomes[_CORRECTED if best in cheapest_in(again, targets) else _WRONG] += 1
    note(f"{case.name}, {len(shares)} questions")
    for outcome in (_SAME, _UNDECIDED, _CORRECTED):
        options.show(f"  {outcome}", outcomes[outcome], "")
    options.show(f"  {_WRONG}", outcomes[_WRONG], "", at_most=0)
    options.show("  trials ÷ the sweep's, the median", median(shares), "×", at_most=0.2)
    options.show("  and the most", max(shares), "×", at_most=0.2)
