"""TOPSIS over CPU, memory and disk utilisation, power, containers and image pull time.

Menouer, "KCSS: Kubernetes container scheduling strategy" (J. Supercomputing, 2020). A held GPU
counts at its TDP, so that no setting of telemetry changes a placement.
"""

from typing import Annotated

from pydantic import Field

from schedlab_core.policies.base import BuiltIn, Choice, Scorer, Weight
from schedlab_core.policies.topsis import score_topsis, topsis
from schedlab_core.protocol.opening import Opening
from schedlab_core.settings.section import Section

CRITERIA = ("cpu", "memory", "disk", "power", "containers", "pull")
WEIGHTS = tuple(sign / 6 for sign in (1, 1, 1, -1, -1, -1))


class Params(Section):
    weights: Annotated[tuple[Weight, ...], Field(min_length=6, max_length=6)] = WEIGHTS


def _prepare(choice: Choice, opening: Opening, params: Params) -> Scorer:
    return topsis(choice, **dict(zip(CRITERIA, params.weights, strict=True)))


POLICY = BuiltIn(
    "TOPSIS over CPU, memory and disk use, power, containers and image pull time.",
    score_topsis,
    _prepare,
    Params,
)
