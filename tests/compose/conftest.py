import os

import pytest

from tests.compose.stack import IMAGE, Stack, compose_commands, output_of, succeeds
from tests.support.programs import ROOT, unavailable

STAND_INS = ("python", "nats", "postgres", "prometheus")


@pytest.fixture(scope="session")
def stack():
    """The stack as the first `docker compose up` leaves it."""
    if not succeeds("docker", "info"):
        unavailable("there is no Docker engine here, so the Compose file is only validated")
    tools = compose_commands()
    if not tools:
        unavailable("Compose is not installed, so its file is only read as YAML")
    images = {}
    if os.environ.get("STAND_INS"):
        output_of(ROOT / "tests/compose/stand_ins/build")
        images = {f"{name.upper()}_IMAGE": f"schedlab-stand-in/{name}" for name in STAND_INS}
    # So that `up` has to build it. Its layers stay in the cache.
    succeeds("docker", "image", "rm", "--no-prune", IMAGE)
    stack = Stack(tools[0], images)
    try:
        stack.compose("up", "--detach")
        yield stack
    finally:
        # pytest shows this beside a failure.
        print(stack.compose("logs", "--no-color", "--tail=30"))
        stack.compose("--profile=plugin", "down", "--volumes", "--remove-orphans")
