"""The KTH SP2 log as a plain file, so that no benchmark times its unpacking."""

import gzip
from pathlib import Path

from benchmarks.harness import Options

_FEWEST_LINES = 3000  # enough to calibrate on


def write_kth_log(options: Options) -> Path:
    """In the scratch folder, cut to the scale."""
    packed = (options.data_with("swf") / "swf/KTH-SP2.swf.gz").read_bytes()
    lines = gzip.decompress(packed).splitlines(keepends=True)
    log = options.scratch / "kth.swf"
    log.write_bytes(b"".join(lines[: options.scaled(len(lines), _FEWEST_LINES)]))
    return log
