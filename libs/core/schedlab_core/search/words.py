"""A search's answer in words, for the terminal and the report alike."""

from collections.abc import Iterator, Sequence

from schedlab_core.analysis.measures import WORK, Measure
from schedlab_core.analysis.statistics import Estimate
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.swept import is_time
from schedlab_core.analysis.visible import visible
from schedlab_core.analysis.wording import Finding, listing
from schedlab_core.plurals import counted
from schedlab_core.results.folder import ResultsFolder
from schedlab_core.search.answer import Answer, Tried, Values, answer_in
from schedlab_core.search.evidence import RISK, Standing
from schedlab_core.search.names import label_of, short_keys, spelt
from schedlab_core.search.targets import parse_gauge, parse_target

_COUNTED = {"gpus": "GPU", "cores": "core", "nodes": "node"}


class Words:
    """`is_off` says that the simulation's waits do not match the record's."""

    def __init__(self, answer: Answer, is_off: bool = False) -> None:
        self.answer, self._is_off = answer, is_off
        self.targets = [parse_target(text) for text in answer.targets]
        self.keys = [each.key for each in answer.vary]
        self._wanted = listing([target.words for target in self.targets], 6)

    @property
    def goal(self) -> Measure:
        name = self.answer.goal
        if name in self.keys:
            return self.measure_of_key(name)
        if name in _COUNTED:
            return Measure(name, f"{_COUNTED[name]}s", "number", "lower")
        gauge = parse_gauge(name, "")
        return Measure(name, gauge.words, gauge.measure.kind, "lower", gauge.measure.symbol)

    @property
    def shows_intervals(self) -> bool:
        """An interval covers chance alone, so it is left out where the model's error is larger."""
        return self.answer.seeds_matter and not self._is_off

    def measure_of_key(self, key: str) -> Measure:
        short = short_keys(self.keys)[self.keys.index(key)]
        return Measure(key, short, "time" if is_time(key) else "number", "lower")

    def value(self, tried: Tried, target: int) -> str:
        found, measure = tried.measures[target], self.targets[target].gauge.measure
        if not found:
            return "none"
        return measure.with_interval(found) if self.shows_intervals else measure.text(found.mean)

    def goal_at(self, tried: Tried) -> str:
        if tried.goal is None:
            return "none"
        if self.answer.goal == "hourly_cost":
            return f"{tried.goal:,.10g}"
        return self.goal.with_interval(Estimate(tried.goal, None, 1))

    def standing(self, tried: Tried) -> str:
        if tried.setting == self.answer.best:
            return "the answer"
        return f"{WORK.text(tried.undone)} undone" if tried.sheds_work else tried.standing

    def around_the_answer(self, most: int) -> list[Tried]:
        """The settings tried that are nearest it in the order of the goal."""
        answer = self.answer
        place = answer.tried.index(answer.nearest)
        start = max(0, min(place - most * 2 // 3, len(answer.tried) - most))
        return answer.tried[start : start + most]

    def columns(self, rows: Sequence[Tried]) -> list[tuple[str, list[str]]]:
        """Of a table of settings: their keys first, and their standing last."""
        columns = [
            (short, [spelt(key, row.setting[key]) for row in rows])
            for short, key in zip(short_keys(self.keys), self.keys, strict=True)
        ]
        if self.answer.goal not in self.keys:
            columns.append((self.goal.name, list(map(self.goal_at, rows))))
        for number, target in enumerate(self.targets):
            heading = visible(target.gauge.name)
            if heading not in (self.answer.goal, *dict(columns)):
                columns.append((heading, [self.value(row, number) for row in rows]))
        if self.answer.seeds_matter:
            columns.append(("seeds", [str(row.seeds) for row in rows]))
        return [*columns, ("", list(map(self.standing, rows)))]

    def findings(self) -> list[Finding]:
        parts = (self._headline, self._most, self._undecided, self._nearest_miss, self._models)
        return [finding for part in parts if (finding := part())]

    def method(self) -> list[str]:
        """What was tried, and what was not."""
        return [*self._effort(), *self._presumptions(), *self._level_goal(), *self.answer.notes]

    def _headline(self) -> Finding:
        answer = self.answer
        if answer.best is None:
            all_miss = all(each.standing == Standing.MISSES for each in answer.tried)
            is_sure = all_miss and answer.is_finished and not answer.untried
            how = "meets" if is_sure else "was found to meet"
            how = "surely meets" if answer.undecided else how
            return self._hedged(f"no setting in range {how} {self._wanted}.", "")
        best = answer.at(answer.best)
        least, fewest = ("most", "most") if answer.goal_is_most else ("least", "fewest")
        if self.keys == [answer.goal]:
            subject = f"the {least} {visible(answer.goal)}"
            found = spelt(answer.goal, answer.best[answer.goal])
        else:
            amount = fewest if answer.goal in _COUNTED else least
            subject, found = f"the setting with the {amount} {self.goal.name}", best.scenario
            if answer.goal == "hourly_cost" and not answer.goal_is_most:
                subject = "the cheapest setting"
        surely = "surely " * bool(answer.undecided or not answer.is_finished)
        models = f" under all {len(answer.by_model)} models" * bool(answer.by_model)
        claim = f"{subject} that {surely}meets {self._wanted}{models} is {found}."
        return self._hedged(claim, f"{self._size(best)}{self._measured(best)}{self._edges(best)}")

    def _hedged(self, claim: str, support: str) -> Finding:
        if not self._is_off:
            return Finding(claim[0].upper() + claim[1:], support)
        doubt = "The record does not confirm the model, so the real cluster may differ widely."
        return Finding(f"In the simulation, {claim}", f"{support} {doubt}".strip())

    def _size(self, tried: Tried) -> str:
        sizes, answer = tried.sizes, self.answer
        differ = {
            name for each in answer.tried for name in sizes if each.sizes[name] != sizes[name]
        }
        shown = ["nodes", "gpus" if "gpus" in differ or answer.goal == "gpus" else "cores"]
        parts = [counted(round(sizes[name]), _COUNTED[name]) for name in shown]
        cost = f", at {sizes['hourly_cost']:,.10g} an hour" * bool(sizes["hourly_cost"])
        text = f"That is {' with '.join(parts)}{cost}. " * bool(differ)
        if answer.goal not in (*sizes, *self.keys):
            text += f"Its {self.goal.name} is {self.goal_at(tried)}. "
        return text

    def _measured(self, tried: Tried) -> str:
        parts = [
            f"{target.gauge.words} is {self.value(tried, number)}"
            for number, target in enumerate(self.targets)
        ]
        seeds = f", over {counted(tried.seeds, 'seed')}" * self.answer.seeds_matter
        worst = " at worst" * bool(self.answer.by_model)
        text = f"Its {listing(parts, 6)}{worst}{seeds}."
        if tried.sheds_work:
            return (
                f"It leaves {WORK.text(tried.undone)} of the tasks or work undone, and waits cover "
                f"completed tasks alone. {text}"
            )
        if tried.undone:
            text += f" It leaves {WORK.text(tried.undone)} of the tasks or work undone."
        return text

    def _edges(self, best: Tried) -> str:
        """A sentence on the ranges that end at the best setting, since a better may lie beyond."""
        answer = self.answer
        if answer.most or answer.goal not in (*best.sizes, *self.keys):
            return ""
        ends = [
            short
            for short, each in zip(short_keys(self.keys), answer.vary, strict=True)
            if each.least < each.most
            and best.setting[each.key] == (each.most if answer.goal_is_most else each.least or None)
        ]
        return f" The range of {listing(ends)} ends there, so try a wider one." if ends else ""

    def _most(self) -> Finding | None:
        if not (most := self.answer.most):
            return None
        claim = f"Less helps here: the most that meets is {label_of(most)}."
        support = self._measured(self.answer.at(most))
        return Finding(claim, f"{support} --maximize {visible(self.keys[0])} asks for that.")

    def _undecided(self) -> Finding | None:
        answer = self.answer
        if not answer.undecided:
            return None
        first = max(map(answer.at, answer.undecided[::-1]), key=lambda each: each.seeds)
        named = "; ".join(map(label_of, answer.undecided[:-5:-1]))
        more = f"; and {len(answer.undecided) - 4} more" * (len(answer.undecided) > 4)
        which = f"The closest call is {first.scenario}. " * (len(answer.undecided) > 1)
        does = "this meets" if len(answer.undecided) == 1 else "these meet"
        return Finding(
            f"{counted(first.seeds, 'seed')} cannot tell whether {does}: {named}{more}.",
            f"{which}{self._measured(first)} A higher --max-seeds, or longer trials, may tell.",
        )

    def _nearest_miss(self) -> Finding | None:
        answer = self.answer
        if answer.nearest_miss is None:
            return None
        miss = answer.at(answer.nearest_miss)
        support = self._size(miss) + self._measured(miss)
        if miss.standing != Standing.MISSES:
            support += " That is too few to be sure."
        if miss.sheds_work and answer.best is None:
            support += " To accept such a loss, add a target such as 'completed_share>=90%'."
        return Finding(f"The nearest miss is {miss.scenario}.", support)

    def _models(self) -> Finding | None:
        answer = self.answer
        found = [answer.at(each) for each in answer.by_model.values() if each is not None]
        if not found:
            return None
        low, *_, high = sorted(found * 2, key=answer.tried.index)
        unmet = len(answer.by_model) - len(found)
        claim = f"Model by model, the answer runs from {low.scenario} to {high.scenario}"
        if low is high:
            claim = f"Model by model, the answer is {low.scenario}"
        claim += f", and under {unmet} of them nothing in range surely meets." if unmet else "."
        each = (f"{visible(name)}: {_or_none(best)}" for name, best in answer.by_model.items())
        return Finding(claim, f"{'; '.join(each)}." * bool(unmet or low is not high))

    def _effort(self) -> Iterator[str]:
        answer = self.answer
        reruns = f", {answer.reruns:,} of them for this folder's tables" * bool(answer.reruns)
        steps = [
            f"{short} in steps of {spelt(each.key, each.step)}"
            for short, each in zip(short_keys(self.keys), answer.vary, strict=True)
            if each.step != 1
        ]
        yield (
            f"It tried {len(answer.tried):,} of {counted(answer.settings, 'setting')}"
            f"{f' ({listing(steps, 8)})' if steps else ''}, in "
            f"{counted(answer.trials, 'trial')}{reruns}."
        )
        if not answer.is_finished:
            yield "It stopped at --max-trials, so a better setting may be left; raise that limit."
        if not answer.seeds_matter:
            yield (
                "Seeds change nothing here, so each setting had one. To see how much is chance, "
                "set workload.jitter_s."
            )
        elif not self._is_off:
            yield (
                "Settings share their seeds. Each ± covers chance alone, and is widened for "
                f"repeated looks, to a {RISK:.0%} risk of a wrong call."
            )

    def _level_goal(self) -> Iterator[str]:
        answer = self.answer
        if len(answer.tried) > 1 and len({each.goal for each in answer.tried}) == 1:
            mend = " Nodes' hourly_cost counts in total_cost alone." * (answer.goal == "cost")
            yield (
                f"The {self.goal.name} is the same at every setting tried, so the cheaper or "
                f"smaller one wins.{mend}"
            )

    def _presumptions(self) -> Iterator[str]:
        answer = self.answer
        if answer.contradiction and not answer.most:
            low, high = map(label_of, answer.contradiction)
            yield f"More is not always better: {low} does better than {high}, so it searched on."
        if answer.untried and answer.is_finished:
            which = "that could have been better" if answer.best else "in range"
            yield (
                f"It left out {counted(answer.untried, 'setting')} {which}, going by the trend of "
                "those around them and by spot checks. --exhaustive tries them all."
            )
        elif answer.is_finished:
            yield "No setting that could have been the answer was left out."


def words_on(folder: ResultsFolder) -> tuple[Words, Study]:
    """The answer in words, and the study whose verdict says how far they hold."""
    answer, first = answer_in(folder), folder.spec(folder.tabled_trials[0])
    study = Study(folder.of_scenario(first.point.scenario))
    return Words(answer, study.is_off), study


def _or_none(setting: Values | None) -> str:
    return "none" if setting is None else label_of(setting)
