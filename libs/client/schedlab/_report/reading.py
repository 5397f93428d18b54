"""How to read the answer and the main table."""

from schedlab_core.analysis.cells import SCENARIO
from schedlab_core.analysis.range_words import legend_of_ranges, scope_of_ranges
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.visible import visible
from schedlab_core.analysis.wording import pairing


def scope(study: Study) -> str:
    return f"{_lone_values(study)} {_focus(study)}".strip()


def _lone_values(study: Study) -> str:
    """Where the experiment varies a key, and all its trials with a result have one value."""
    points = study.folder.plan.points
    planned: list[set[object]] = [{point.scenario for point in points}]
    planned += [{point.values[key] for point in points} for key in study.folder.plan.swept]
    lone = [
        f"{visible(study.dimensions[place])} = {study.values[place][0]}"
        for place, values in enumerate(planned, SCENARIO)
        if len(values) > len(study.values[place]) == 1
    ]
    return f"Only {', '.join(lone)} has results." if lone else ""


def _focus(study: Study) -> str:
    if not study.held:
        return ""
    if study.model:
        return scope_of_ranges(study)
    return (
        f"Unless it says otherwise, this page is at {study.describe(study.focus)}. "
        "Choose another point with schedlab report --at."
    )


def legend(study: Study) -> str:
    if study.model:
        return legend_of_ranges(study)
    if len(study.seeds) == 1 or study.seeds_changed_nothing(study.contenders):
        return ""
    if study.doubts(study.measure):
        return (
            f"Means of {len(study.seeds)} seeds, in the simulation. Waits have no ± here: it would "
            "cover chance alone, and not the model's error."
        ) + (
            f" Differences are taken seed by seed{pairing(study)}, and are unclear when their 95% "
            "interval holds zero."
        ) * (len(study.contenders) > 1)
    if len(study.contenders) == 1:
        return f"Means of {len(study.seeds)} seeds ± the 95% interval, unless all gave the same."
    return (
        f"Means of {len(study.seeds)} seeds. The ranked measure and its difference have ± the 95% "
        "interval, unless every seed gave the same. Differences are taken seed by seed"
        f"{pairing(study)}, and are unclear when their interval holds zero. Intervals are not "
        "widened for the number of comparisons, so where there is no true difference, about one "
        "in twenty will still look clear."
    )
