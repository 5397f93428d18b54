"""Runs the example scheduler as docs/protocol.md says to, from a copy outside the checkout."""

import contextlib
import shutil
import subprocess
import sys

from tests.support.programs import ROOT

EXAMPLE = ROOT / "examples/scheduler"
RELEASED = ROOT / "tests/platform/releases/0.1.0/scheduler"
"""The example and its proto, as they were in that release."""


@contextlib.contextmanager
def standalone_scheduler(folder, *arguments, environment=None, released=False):
    source, protos = (RELEASED, RELEASED) if released else (EXAMPLE, ROOT / "protos/schedlab/v1")
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I", protos]
    subprocess.run([*protoc, "--python_out", folder, "scheduler.proto"], check=True)
    script = shutil.copy(source / "standalone.py", folder)
    with subprocess.Popen([sys.executable, script, *arguments], env=environment) as process:
        try:
            yield
        finally:
            process.kill()
