"""The training schedulers on the workloads of Pollux and of Gavel. Times are mean JCT."""

from statistics import fmean
from typing import Any, NamedTuple

from benchmarks.harness import Options, note, verdict
from benchmarks.training_cases import TIRESIAS, TUNED_ON, Case, Outcome, gavel_cases, pollux_cases

BASELINES = {"tiresias": TIRESIAS, "optimus": {}}
TOLERANCE = 0.05
TARGETS = {"pollux": 0.25, "gavel": 0.10}
"""By how much `soonest` is to be under its rival, on average."""


class Comparison(NamedTuple):
    ours: Outcome
    rival_s: float
    srtf: Outcome

    @property
    def gain(self) -> float:
        return 1 - self.ours.mean_jct_s / self.rival_s


def compare(case: Case) -> Comparison:
    """The rival is `gavel` on Gavel's workloads, or else the better of `tiresias` and `optimus`."""
    if "gavel" in case.published:
        rivals = [case.run("gavel")]
    else:
        rivals = [case.run("tiresias", **TIRESIAS), case.run("optimus")]
    return Comparison(case.run("soonest"), min(rivals).mean_jct_s, case.run("srtf"))


def baselines(options: Options) -> None:
    note(f"{'':20}" + "".join(f"{name:>10}{'theirs':>8}{'error':>8}" for name in BASELINES))
    errors: dict[str, list[float]] = {name: [] for name in BASELINES}
    for case in _cases(options, "pollux"):
        line = f"{case.name:20}"
        for name, params in BASELINES.items():
            ours, theirs = case.run(name, **params).mean_jct_s, case.published[name]
            errors[name].append(abs(ours / theirs - 1))
            line += f"{ours:10.0f}{theirs:8.0f}{ours / theirs - 1:+8.1%}"
        note(line)
    for name, each in errors.items():
        options.show(f"{name}: the greatest error", 100 * max(each), "%", at_most=100 * TOLERANCE)


def run(options: Options) -> None:
    for family, target in TARGETS.items():
        cases = _cases(options, family)
        results = [compare(case) for case in cases]
        heads = f"{'soonest':>8}{'rival':>8}{'gain':>7}{f'{family} itself':>22}"
        note(f"{'* tuned on':20}{heads}   worst fairness, and srtf's; as asked")
        for case, result in zip(cases, results, strict=True):
            ours, srtf, theirs = result.ours, result.srtf, case.published[family]
            note(
                f"{case.name + '*' * (case.name in TUNED_ON):20}{ours.mean_jct_s:8.0f}"
                f"{result.rival_s:8.0f}{result.gain:7.1%}{theirs:14.0f}"
                f"{ours.mean_jct_s / theirs - 1:+8.1%}"
                f"{ours.worst_fairness:9.2f}{srtf.worst_fairness:7.2f}"
                f"{ours.worst_fairness_as_asked:14.2f}{srtf.worst_fairness_as_asked:7.2f}"
            )
        gains = [100 * result.gain for result in results]
        options.show("the mean gain", fmean(gains), "%", at_least=100 * target)
        options.show("the least gain", min(gains), "%", at_least=0)
        is_fair = all(result.ours.unfairness_over(result.srtf) <= 1 for result in results)
        note(f"worst fairness no worse than srtf's, on each: {verdict(is_fair)}")
        _where_it_comes_from(cases, results)


def _where_it_comes_from(cases: list[Case], results: list[Comparison]) -> None:
    at_events: dict[str, Any] = TIRESIAS | {"round_s": None}
    rows = {
        "soonest, in the rival's rounds": [c.run("soonest", round_s=c.round_s) for c in cases],
        "soonest, with estimates off by a factor of 2": [c.run("soonest", error=2) for c in cases],
        "srtf, at every event": [result.srtf for result in results],
        "srtf, with the same wrong estimates": [c.run("srtf", error=2) for c in cases],
        "tiresias, at every event": [c.run("tiresias", **at_events) for c in cases],
    }
    note(f"{'':46}{'mean gain':>10}{'least':>8}{'worst fairness':>16}")
    for name, outcomes in rows.items():
        gains = [r._replace(ours=ours).gain for r, ours in zip(results, outcomes, strict=True)]
        worst = max(outcome.worst_fairness for outcome in outcomes)
        note(f"{name:46}{fmean(gains):10.1%}{min(gains):8.1%}{worst:16.2f}")


def _cases(options: Options, family: str) -> list[Case]:
    read = pollux_cases if family == "pollux" else gavel_cases
    cases = list(read(options.data_with(f"training/{family}") / "training" / family).values())
    return cases[: options.scaled(len(cases))]
