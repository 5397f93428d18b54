"""Slurm's notation for the features that a job's nodes must have, as in `ib&(a100|h100)`."""

import re
from collections.abc import Callable

from schedlab_core.records import Flags

_TOKEN = re.compile(r"[&|,()\[\]]|\*\d+|[^\s&|,()\[\]*]+|\S")
_CLOSES = {"(": ")", "[": "]"}
_DEEPEST = 20
_HINT = "is not a constraint such as ib&(a100|h100)"

Constraint = list["str | Constraint"]
"""Features and groups, with `&` or `|` between each two. It is read from left to right."""


def read_constraint(text: str) -> Constraint:
    """Brackets only group. Features with counts ask for some nodes of each, so any will do.

    Raises ValueError.
    """
    tokens = _TOKEN.findall(text)[::-1]
    return _group(tokens, "", 0) if tokens else []


def _group(tokens: list[str], closer: str, depth: int) -> Constraint:
    found: Constraint = []
    has_counts = False
    while True:
        token = tokens.pop() if tokens else ""
        if token in _CLOSES and depth < _DEEPEST:
            found.append(_group(tokens, _CLOSES[token], depth + 1))
        elif not token or token[0] in "&|,()[]*":
            raise ValueError(_HINT)
        else:
            found.append(token)
        if tokens and re.fullmatch(r"\*\d+", tokens[-1]):
            tokens.pop()
            has_counts = True
            if closer != "]":  # the job's other nodes need not have it
                found[-1] = []
        token = tokens.pop() if tokens else ""
        if token == closer:
            either = has_counts and closer == "]"
            return ["|" if either and each == "&" else each for each in found]
        if token not in ("&", "|", ","):
            raise ValueError(_HINT)
        found.append("|" if token == "|" else "&")


def nodes_that_meet(constraint: Constraint, having: Callable[[str], Flags | None]) -> Flags | None:
    """None for any node. `having` gives that for a feature that nothing is known of.

    Such a feature is left out, so `known|unknown` means `known`.
    """
    met = None
    for operator, term in zip(["&", *constraint[1::2]], constraint[::2], strict=False):
        nodes = having(term) if isinstance(term, str) else nodes_that_meet(term, having)
        if met is None or nodes is None:
            met = nodes if met is None else met
        else:
            met = met & nodes if operator == "&" else met | nodes
    return met
