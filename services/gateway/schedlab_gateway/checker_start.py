"""What the fork server imports, so that a checker starts in milliseconds with its work prepared."""

import atexit
import gc
import os
import shutil

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before NumPy: a fork copies no thread

import schedlab_gateway.main  # noqa: F401  (each child imports the gateway's script again)
from schedlab_core.admission.check import Limits
from schedlab_core.memory import GIB, NO_LIMIT
from schedlab_core.policies.registry import BUILT_IN, describe
from schedlab_gateway.checker import Checker, Submitted
from schedlab_gateway.checks import SOCKET_FOLDER

for name in BUILT_IN:
    describe(name)
checker = Checker(Limits(NO_LIMIT), GIB)
checker.outline(Submitted("", "quickstart", [], max_trials=1000))
checker.rows({})
gc.freeze()
# The fork server ends with the gateway, however that ends.
atexit.register(shutil.rmtree, os.environ[SOCKET_FOLDER], ignore_errors=True)
