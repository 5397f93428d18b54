"""A colour, a marker and a dash for each scheduler, policy or scenario."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Style(NamedTuple):
    colour: str
    marker: str
    dashes: tuple[float, ...] = ()
    tint: float = 1
    """How strongly its marker is filled, from white at 0."""

    @property
    def fill(self) -> str:
        channels = bytes.fromhex(self.colour[1:])
        return "#" + bytes(round(255 - (255 - each) * self.tint) for each in channels).hex()


# Okabe and Ito's palette, and eight of Paul Tol's colours, chosen to stay apart under simulated
# protanopia, deuteranopia and tritanopia. A built-in policy looks the same in every report.
BUILT_IN_STYLES = {
    "rccs": Style("#0072B2", "o"),
    "odcs": Style("#D55E00", "s"),
    "bra": Style("#009E73", "^"),
    "fgd": Style("#AA3377", "D"),
    "best-fit": Style("#E69F00", "v"),
    "dot-product": Style("#56B4E9", "P"),
    "least-waste": Style("#000000", "*"),
    "kcss": Style("#CC79A7", "X"),
    "gpu-clustering": Style("#666633", "<"),
    "gpu-packing": Style("#004488", ">"),
    "lrp": Style("#663333", "d"),
    "dics": Style("#DDCC77", "p"),
    "random": Style("#BBBBBB", "h"),
    "slurm": Style("#999933", "H"),
    "compact": Style("#222255", "8"),
}
SCHEDULER_STYLES = {
    name: BUILT_IN_STYLES[like]
    for name, like in {
        "srtf": "odcs",
        "tiresias": "bra",
        "gavel": "fgd",
        "optimus": "best-fit",
        "soonest": "least-waste",
        "slurm": "slurm",
    }.items()
}
_DASHES = [(), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (8, 2)]
_TINTS = [1, 0, 0.4]


def assign_styles(
    names: Sequence[str], own: Mapping[str, Style] = BUILT_IN_STYLES
) -> dict[str, Style]:
    """Built-in names get their own; other names take those left over, then new pairings."""
    styles = list(BUILT_IN_STYLES.values())
    taken = [own[name] for name in names if name in own]
    spare = [style for style in styles if style not in taken]
    for number in range(len(styles), len(names)):
        turn, place = divmod(number, len(styles))
        spare.append(styles[place]._replace(marker=styles[(place + turn) % len(styles)].marker))
    left = iter(spare)
    return {name: own.get(name) or next(left) for name in names}


def combined(scheduler: Style, policy: Style, number: int) -> Style:
    """The scheduler's colour, with the marker of the policy of this number, and a line for it."""
    return Style(scheduler.colour, policy.marker, _DASHES[number % len(_DASHES)])


def in_scenario(style: Style, number: int) -> Style:
    """An algorithm keeps its colour and marker across scenarios; line and fill tell those apart."""
    return style._replace(dashes=_DASHES[number % len(_DASHES)], tint=_TINTS[number % len(_TINTS)])
