"""`random`: a uniform choice of node, and of device.

A draw is a hash of the seed, the request and the workers placed so far, so a placement that is
only tried, as in backfill, uses up no random number.
"""

from schedlab_core.compiled import Struct, entry, integer, nested
from schedlab_core.compiled.forest import scramble
from schedlab_core.inputs import random_stream
from schedlab_core.model.fit import free_devices
from schedlab_core.policies.base import BuiltIn, Choice, Scorer
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE


class Uniform(Struct):
    choice: Choice = nested(Choice)
    salt: int = integer()


@entry
def score_uniform(state: Uniform) -> int:
    choice = state.choice
    cluster = choice.cluster
    draw = scramble(scramble(scramble(state.salt + choice.placed) + choice.request) ^ state.salt)
    chosen = draw * choice.count >> 32
    for at in range(choice.count):
        choice.scores[at], choice.devices[at] = at == chosen, NONE
    index, highest = choice.candidates[chosen], NONE
    free = free_devices(cluster, index, cluster.requests[choice.request])
    for device in range(cluster.nodes[index]["gpus"]):
        if free >> device & 1:
            lot = scramble(scramble(draw + 1) + device)
            if lot > highest:
                choice.devices[chosen], highest = device, lot
    return 0


def _prepare(choice: Choice, opening: Opening, params: object) -> Scorer:
    salt = int(random_stream(opening.seed, "policy").integers(2**32))
    return Scorer(
        score_uniform.bind(Uniform(choice=choice, salt=salt)),
        picks_device=True,
        reads_whole_request=True,
    )


POLICY = BuiltIn("Any node that fits, at random.", score_uniform, _prepare)
