"""The scale of the FGD paper's simple policies: the largest node's CPU and GPU capacity."""

from schedlab_core.compiled import Entry, Struct, nested, real
from schedlab_core.policies.base import BuiltIn, Choice, Scorer
from schedlab_core.protocol.opening import Opening
from schedlab_core.units import MILLI


class Largest(Struct):
    choice: Choice = nested(Choice)
    cpu: float = real()
    gpu: float = real()


def scaled_by_largest(summary: str, entry: Entry[Largest], monotone_in: tuple[str, ...]) -> BuiltIn:
    """For a policy under which a node's score does not fall as its CPUs are taken."""

    def prepare(choice: Choice, opening: Opening, params: object) -> Scorer:
        cpu, gpus = (float(max(opening.nodes[name].max(), 1)) for name in ("cpu", "gpus"))
        hook = entry.bind(Largest(choice=choice, cpu=cpu, gpu=gpus * MILLI))
        return Scorer(hook, local=True, monotone_in=monotone_in)

    return BuiltIn(summary, entry, prepare, fills=True)
