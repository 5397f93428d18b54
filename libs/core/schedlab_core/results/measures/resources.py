"""How the cluster was used over the measured span, and at what price."""

from schedlab_core.records import Floats, Ints
from schedlab_core.results.ledger import Ledger
from schedlab_core.results.measures.base import HOUR, Column, Measures, Values
from schedlab_core.results.timeline import Timeline
from schedlab_core.units import MICROS, MILLI


def _total(rate: Floats | Ints, time: Floats) -> float:
    return float((rate * time).sum())  # a dot product's rounding depends on the processor


def consumption(ledger: Ledger, time: Floats) -> Values:
    """Energy, and the price of the cores held. `time` is the ledger's `measured_time()`."""
    first, last = ledger.measured_span
    idle, gpus_idle = (watts * max(last - first, 0) for watts in ledger.idle_watts)
    return {
        "energy_kwh": (idle + _total(ledger.watts, time)) / HOUR / 1000,
        "gpu_energy_kwh": (gpus_idle + _total(ledger.gpu_watts, time)) / HOUR / 1000,
        "cost": _total(ledger.placements["cpu"] * ledger.on["price"], time) / MILLI / HOUR,
    }


def _use(ledger: Ledger, timeline: Timeline) -> Values:
    first, last = ledger.measured_span
    span, time = max(last - first, 0), ledger.measured_time()

    def utilisation(held: Ints, capacity: float, reserved: float) -> float | None:
        if not span:
            return None
        return min((_total(held, time) / span + reserved) / capacity, 1.0) if capacity else 0.0

    return {
        "makespan_s": (ledger.end - ledger.start) / MICROS,
        "final_gpu_allocation": timeline.final_allocation,
        "gpu_fragmentation": timeline.final_fragmentation,
        "gpu_util": utilisation(ledger.held_gpu, ledger.gpus * MILLI, 0),
        "cpu_util": utilisation(ledger.placements["cpu"], *ledger.capacity("cpu")),
        "memory_util": utilisation(ledger.held_memory, *ledger.capacity("memory")),
        "load_cv": timeline.load_cv,
        "slowed": int(ledger.tasks["slowed"][ledger.measured].sum()),
        **consumption(ledger, time),
    }


MEASURES = Measures(
    [
        Column("makespan_s", "time", "makespan"),
        Column("final_gpu_allocation", "share", "final GPU allocation", "higher"),
        Column("gpu_fragmentation", "share", "GPU fragmentation"),
        Column("gpu_util", "share", "GPU utilisation", "higher"),
        Column("cpu_util", "share", "CPU utilisation", "higher"),
        Column("memory_util", "share", "memory utilisation", "higher"),
        Column("load_cv", "number", "load imbalance"),
        Column("slowed", "count", "slowed tasks"),
        Column("energy_kwh", "number", "energy", symbol="kWh"),
        Column("gpu_energy_kwh", "number", "GPU energy", symbol="kWh"),
        Column("cost", "number", "cost"),
    ],
    of_trial=_use,
)
