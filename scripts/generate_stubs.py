"""Generate the Python stubs of protos/, or check that the committed ones are current.

protoc names a module after its proto's path, here `schedlab.v1`, which would put the stubs in the
public package. So they are generated under that name, which gRPC reflection then reports as users'
own stubs know it, and their Python imports are pointed at `schedlab_common.wire`.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROTOS = ROOT / "protos"
WIRE = ROOT / "libs/common/schedlab_common/wire"
PROTOC_PACKAGE = re.compile(r"\bschedlab\.v1(?= import |\.\w+_pb2\b)")


def generate(proto: Path) -> dict[str, str]:
    """Return the text of each stub of `proto`, by file name."""
    plugins = Path(sys.executable).parent
    has_service = re.search(r"^service ", proto.read_text(), re.MULTILINE)
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={PROTOS}", str(proto)]
        command += [f"--plugin={plugins / 'protoc-gen-mypy'}"]
        command += [f"--python_out={out}", f"--mypy_out=quiet:{out}"]
        if has_service:
            command += [f"--plugin={plugins / 'protoc-gen-mypy_grpc'}"]
            command += [f"--grpc_python_out={out}", f"--mypy_grpc_out=quiet:{out}"]
        if subprocess.run(command).returncode:
            sys.exit(f"protoc failed on {proto.relative_to(ROOT)}")
        return {
            stub.name: PROTOC_PACKAGE.sub("schedlab_common.wire", stub.read_text())
            for stub in Path(out).rglob("*_pb2*")
        }


def main() -> None:
    parser = argparse.ArgumentParser(description="Generate the Python stubs of protos/.")
    parser.add_argument("names", nargs="*", help="protos such as `gateway`; all by default")
    parser.add_argument("--check", action="store_true", help="write nothing; fail if out of date")
    arguments = parser.parse_args()

    folder = PROTOS / "schedlab/v1"
    names = [Path(name).stem for name in arguments.names or sorted(folder.glob("*.proto"))]
    wanted: dict[str, str] = {}
    for name in names:
        wanted |= generate(folder / f"{name}.proto")
    present = {
        stub.name: stub.read_text()
        for name in (names if arguments.names else ["*"])
        for stub in WIRE.glob(f"{name}_pb2*")
    }
    stale = sorted(name for name in wanted | present if wanted.get(name) != present.get(name))
    if arguments.check and stale:
        sys.exit(f"Generated code is out of date; run `make generate`: {', '.join(stale)}")
    for name in stale:
        if name in wanted:
            (WIRE / name).write_text(wanted[name])
        else:
            (WIRE / name).unlink()


if __name__ == "__main__":
    main()
