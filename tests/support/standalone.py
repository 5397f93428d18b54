"""Runs the example scheduler as docs/protocol.md says to, from a copy outside the checkout."""

import contextlib
import shutil
import subprocess
import sys

from tests.support.programs import ROOT

EXAMPLE = ROOT / "examples/scheduler"


@contextlib.contextmanager
def standalone_scheduler(folder, *arguments, environment=None):
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I", ROOT / "protos/schedlab/v1"]
    subprocess.run([*protoc, "--python_out", folder, "scheduler.proto"], check=True)
    script = shutil.copy(EXAMPLE / "standalone.py", folder)
    with subprocess.Popen([sys.executable, script, *arguments], env=environment) as process:
        try:
            yield
        finally:
            process.kill()
