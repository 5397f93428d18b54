"""Builds the stack's images. `make images` runs this, so that the tests find every layer cached."""

import os
import tempfile
from pathlib import Path

from tests.compose.stack import IMAGE, Stack, compose_commands, output_of, private_clone, succeeds
from tests.support.programs import ROOT, unavailable

STAND_INS = ("python", "nats", "postgres", "prometheus")


def build_images(folder):
    """From a clone that it makes in `folder`. Returns the Compose tool, and variables for it."""
    if not succeeds("docker", "info"):
        unavailable("there is no Docker engine here, so the Compose file is only validated")
    tools = compose_commands()
    if not tools:
        unavailable("Compose is not installed, so its file is only read as YAML")
    images = {}
    if os.environ.get("STAND_INS"):
        output_of(ROOT / "tests/compose/stand_ins/build")
        images = {f"{name.upper()}_IMAGE": f"schedlab-stand-in/{name}" for name in STAND_INS}
    # So that `up` has to build it, which needs the real network. Its layers stay in the cache.
    succeeds("docker", "image", "rm", "--no-prune", IMAGE)
    with Stack(tools[0], private_clone(folder), images) as unproxied:
        unproxied.compose("up", "--no-start")
    return tools[0], images


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as clone:
        build_images(Path(clone))
