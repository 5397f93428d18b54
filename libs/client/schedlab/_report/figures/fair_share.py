"""Fair share over time: each account's usage and entitlement, and its users' factors."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from schedlab._report.figures.over_time import TIME
from schedlab._report.figures.panels import (
    FAINT,
    INK,
    Chart,
    at_the_foot,
    is_narrow,
    look,
    panel_grid,
    shorten,
    size_of,
)
from schedlab._report.figures.scales import scale
from schedlab._report.figures.view import View
from schedlab_core.analysis.cells import Cell
from schedlab_core.analysis.fair_share import Account, Course
from schedlab_core.analysis.measures import Measure
from schedlab_core.analysis.visible import visible
from schedlab_core.records import Floats

_MAX_ACCOUNTS = 6
_MAX_USERS = 20
_USER_COLOURS = ["#332288", "#CC6677", "#117733", "#DDAA33", "#88CCEE"]  # Paul Tol's
_USER_DASHES = [(), (5, 1), (1, 1), (5, 1, 1, 1), (2.5, 2.5)]
_ENTITLED: dict[str, Any] = {"linestyle": (0, (1, 1.5)), "linewidth": 1.1}
_USAGE = Measure("usage", "usage", "share", "lower")
_FACTOR = Measure("factor", "factor", "number", "higher")


def fair_share(view: View) -> Chart | None:
    if not (courses := view.fair_share):
        return None
    first, course = next(iter(courses.items()))
    names = list(course.accounts)[: _MAX_ACCOUNTS // 2 if is_narrow() else _MAX_ACCOUNTS]
    legend = view.legend(list(courses))
    if len(view.study.contenders) == 1:
        legend = [("share of the usage", legend[0][1])]
    figure, made = panel_grid(
        2 * len(names),
        2,
        0.95,
        legend=[*legend, ("entitlement", Line2D([], [], color=INK, **_ENTITLED))],
        titled=True,
        shared_x=True,
        right=_names_width() + 0.45,
    )
    for name, left, right in zip(names, made[::2], made[1::2], strict=True):
        account, width = course.accounts[name], size_of(left)[0]
        _draw_usage(view, left, courses, name)
        _draw_factors(right, course.times_s, account)
        title = visible(f"{name}, in {account.parent}" if account.parent else name)
        left.set_title(shorten(title, width))
        right.set_title("its users" if account.factors else "no user has any usage")
    span = [0, max(each.times_s[-1] for each in courses.values())]
    for axes in made:
        is_last = at_the_foot(axes)
        scale(axes, "x", TIME, span, name=None if is_last else "", margin=0.005)
        axes.tick_params(labelbottom=is_last)
    caption = (
        "First, an account's share of all decayed, billed usage, with the accounts below it, and "
        "the share of the cluster to which it is entitled"
        + ", in a scenario's colour where that differs"
        * (len(courses) > 1)
        + ". Then, the fair-share factors of its "
        f"heaviest users{f' under {view.study.label(first)}' * (len(courses) > 1)}; a higher one "
        "raises a job's priority"
        + (". " if course.weight else ", but PriorityWeightFairShare is 0. ")
        + f"Lines join {len(course.times_s)} moments."
    )
    if len(names) < len(course.accounts):
        caption += f" The {len(names)} of {len(course.accounts):,} accounts with most usage."
    caption += view.scope(len(courses), one_seed=True)
    return Chart("Fair share over time", caption, figure)


def _names_width() -> float:
    return 0.55 if is_narrow() else 0.8


def _draw_usage(view: View, axes: Axes, courses: Mapping[Cell, Course], name: str) -> None:
    values, usual = [0.0], next(iter(courses.values())).accounts[name].entitlement
    for turn, (cell, course) in enumerate(courses.items()):
        if account := course.accounts.get(name):
            style = view.style(cell)
            axes.plot(course.times_s, account.usage, markevery=(9 * turn, 30), **look(style, 3.5))
            colour = INK if account.entitlement == usual else style.colour
            axes.axhline(account.entitlement, color=colour, **_ENTITLED)
            values += [float(account.usage.max()), account.entitlement]
    scale(axes, "y", _USAGE, values, margin=0.05)


def _draw_factors(axes: Axes, times: Floats, account: Account) -> None:
    users = list(account.factors)[:_MAX_USERS]
    named = len(_USER_COLOURS) - (len(users) > len(_USER_COLOURS))
    keys = []
    for place, user in enumerate(users):
        (line,) = axes.plot(times, account.factors[user], color=FAINT, linewidth=0.4, zorder=1)
        if place < named:
            line.set(color=_USER_COLOURS[place], linewidth=1, zorder=2)
            line.set_dashes(_USER_DASHES[place])
        if place <= named:
            keys.append((line, user if place < named else f"{len(users) - named} next"))
    scale(axes, "y", _FACTOR, [0, 1], margin=0.05)
    if keys:
        axes.legend(
            [line for line, _ in keys],
            [shorten(visible(name), _names_width()) for _, name in keys],
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            handlelength=1.4,
            handletextpad=0.4,
            labelspacing=0.3,
            borderpad=0,
        )
