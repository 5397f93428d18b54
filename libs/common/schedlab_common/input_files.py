"""Local copies of a run's input files, for the readers in core."""

from collections.abc import Mapping
from pathlib import Path

from schedlab_common.blobs import Blobs
from schedlab_common.wire.platform_pb2 import Blob


async def download(blobs: Blobs, inputs: Mapping[str, Blob], folder: str) -> dict[str, Path]:
    """Paths by the experiment's names. A name is never used as a path."""
    paths = {}
    for number, (name, blob) in enumerate(inputs.items()):
        paths[name] = Path(folder, str(number))
        with paths[name].open("wb") as file:
            async for chunk in blobs.chunks(blob, f"the input file {name!r}"):
                file.write(chunk)
    return paths
