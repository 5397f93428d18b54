"""TOPSIS over CPU, memory and disk utilisation, containers and bandwidth, as in ScheduleSimPy."""

from typing import Annotated

from pydantic import Field

from schedlab_core.policies.base import BuiltIn, Choice, Scorer, Weight
from schedlab_core.policies.topsis import score_topsis, topsis
from schedlab_core.protocol.opening import Opening
from schedlab_core.settings.section import Section

CRITERIA = ("cpu", "memory", "disk", "containers", "bandwidth")
WEIGHTS = (0.2, 0.2, 0.2, -0.2, 0.2)


class Params(Section):
    weights: Annotated[tuple[Weight, ...], Field(min_length=5, max_length=5)] = WEIGHTS


def _prepare(choice: Choice, opening: Opening, params: Params) -> Scorer:
    return topsis(choice, **dict(zip(CRITERIA, params.weights, strict=True)))


POLICY = BuiltIn(
    "TOPSIS over CPU, memory and disk use, containers and bandwidth.",
    score_topsis,
    _prepare,
    Params,
)
