import pytest

import schedlab
from schedlab_core.plugins import plugin


@pytest.fixture
def in_python():
    """Makes a function a scheduler for this test, and gives the `scheduler` that names it."""

    def register(function):
        schedlab.scheduler(name="in-test")(function)
        return {"name": "in-test"}

    yield register
    plugin.SCHEDULERS.pop("in-test", None)
