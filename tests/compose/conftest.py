import pytest

from tests.compose.images import build_images
from tests.compose.stack import Stack, behind_a_dead_proxy


@pytest.fixture(scope="session")
def new_stack(tmp_path_factory):
    """Makes stacks in a clone that only its owner can read, and behind a proxy that is down."""
    clone = tmp_path_factory.mktemp("clone")
    tool, images = build_images(clone)
    variables = images | {
        "DOCKER_CONFIG": str(behind_a_dead_proxy(tmp_path_factory.mktemp("docker")))
    }
    return lambda: Stack(tool, clone, variables)


@pytest.fixture(scope="session")
def stack(new_stack):
    """The stack as the first `docker compose up` leaves it."""
    with new_stack() as stack:
        stack.compose("up", "--detach")
        yield stack
