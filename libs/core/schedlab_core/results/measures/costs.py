"""What the cluster cost over the measured span."""

import math

from schedlab_core.results.ledger import Ledger
from schedlab_core.results.measures.base import HOUR, Column, Measures, Values
from schedlab_core.results.measures.resources import consumption
from schedlab_core.results.timeline import Timeline


def _costs(ledger: Ledger, _: Timeline) -> Values:
    first, last = ledger.measured_span
    # An exact sum, so that the order of the nodes makes no difference.
    hourly = math.fsum(ledger.inputs.nodes["hourly_cost"].drop_null().to_numpy())
    used = consumption(ledger, ledger.measured_time())
    of_energy = used["energy_kwh"] * ledger.inputs.settings.model.power.price_per_kwh
    of_nodes = hourly * max(last - first, 0) / HOUR
    return {"hourly_cost": hourly, "total_cost": of_nodes + used["cost"] + of_energy}


MEASURES = Measures(
    [
        Column("hourly_cost", "number", "hourly cost", earlier=0.0),
        Column("total_cost", "number", "total cost"),
    ],
    of_trial=_costs,
)
