"""What the fork server imports, so that a checker starts in milliseconds with its work prepared."""

import gc

import schedlab_gateway.main  # noqa: F401  (each child imports the gateway's script again)
from schedlab_core.admission.check import Limits
from schedlab_core.memory import GIB, NO_LIMIT
from schedlab_core.plugins.policies import describe
from schedlab_core.policies.registry import BUILT_IN
from schedlab_core.scheduling.registry import BUILT_IN_SCHEDULERS, describe_scheduler
from schedlab_core.without_pandas import keep_pandas_out
from schedlab_gateway.checker import Checker, Submitted

keep_pandas_out()
for name in BUILT_IN:
    describe(name)
for name in BUILT_IN_SCHEDULERS:
    describe_scheduler(name)
checker = Checker(Limits(NO_LIMIT), GIB)
checker.outline(Submitted("", "quickstart", [], max_trials=1000))
checker.rows({})
gc.freeze()
