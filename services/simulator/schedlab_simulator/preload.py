"""What the fork server loads once, for every run's process to share."""

import gc

import schedlab_simulator.child  # noqa: F401
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import read_plan
from schedlab_core.scheduling.registry import make_scheduler
from schedlab_core.trial import Trial, simulate
from schedlab_core.warm_up import FAULTS, compile_kernels
from schedlab_core.without_pandas import keep_pandas_out
from schedlab_simulator.attempt import encode

_REHEARSAL = """
cluster: {pools: [{count: 1, cpu: 1}]}
workload: {arrivals: poisson, offered_load: 1, tasks: 2, mix: [{cpu: 1, duration_s: 1}]}
policies: [lrp]
"""


def _rehearse() -> None:
    """A process's first trial would else spend a second on what libraries load at first use."""
    trial = Trial(InputBuilder({}).build(read_plan(_REHEARSAL)[0]))
    simulate(trial, make_scheduler(trial.opening))
    encode(trial, 0)


keep_pandas_out()
compile_kernels([FAULTS])
_rehearse()
gc.freeze()  # or each process's collector would write to every shared page
