import os

import pytest

from tests.compose.stack import Stack, compose_commands, output_of, succeeds

STAND_INS = ("python", "nats", "postgres", "prometheus")


@pytest.fixture(scope="session")
def stack():
    """The image, built by Compose, and the stack as `docker compose up` leaves it."""
    tools = compose_commands()
    if not tools or not succeeds("docker", "info"):
        pytest.skip("no Docker engine or no Compose here, so the file was only validated")
    images = {}
    if os.environ.get("STAND_INS"):
        output_of("tests/compose/stand_ins/build")
        images = {f"{name.upper()}_IMAGE": f"schedlab-stand-in/{name}" for name in STAND_INS}
    stack = Stack(tools[0], images)
    stack.compose("build")
    try:
        stack.compose("up", "--detach")
        yield stack
    finally:
        # pytest shows this beside a failure.
        print(stack.compose("logs", "--no-color", "--tail=30"))
        stack.compose("--profile=plugin", "down", "--volumes", "--remove-orphans")
