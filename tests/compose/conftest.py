import os

import pytest

from tests.compose.stack import (
    IMAGE,
    Stack,
    behind_a_dead_proxy,
    compose_commands,
    output_of,
    private_clone,
    succeeds,
)
from tests.support.programs import ROOT, unavailable

STAND_INS = ("python", "nats", "postgres", "prometheus")


@pytest.fixture(scope="session")
def new_stack(tmp_path_factory):
    """Makes stacks in a clone that only its owner can read, and behind a proxy that is down."""
    if not succeeds("docker", "info"):
        unavailable("there is no Docker engine here, so the Compose file is only validated")
    tools = compose_commands()
    if not tools:
        unavailable("Compose is not installed, so its file is only read as YAML")
    images = {}
    if os.environ.get("STAND_INS"):
        output_of(ROOT / "tests/compose/stand_ins/build")
        images = {f"{name.upper()}_IMAGE": f"schedlab-stand-in/{name}" for name in STAND_INS}
    clone = private_clone(tmp_path_factory.mktemp("clone"))
    # So that `up` has to build it, which needs the real network. Its layers stay in the cache.
    succeeds("docker", "image", "rm", "--no-prune", IMAGE)
    with Stack(tools[0], clone, images) as unproxied:
        unproxied.compose("up", "--no-start")
    variables = images | {
        "DOCKER_CONFIG": str(behind_a_dead_proxy(tmp_path_factory.mktemp("docker")))
    }
    return lambda: Stack(tools[0], clone, variables)


@pytest.fixture(scope="session")
def stack(new_stack):
    """The stack as the first `docker compose up` leaves it."""
    with new_stack() as stack:
        stack.compose("up", "--detach")
        yield stack
