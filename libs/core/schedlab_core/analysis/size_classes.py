"""Classes of task by size. Sizes count GPUs, or cores where no task holds a GPU."""

import numpy as np
import pyarrow as pa

from schedlab_core.records import Floats

SIZE_COLUMNS = ["workers", "cpu", "gpus"]


def sizes_of(tasks: pa.Table, by_gpu: bool) -> Floats:
    sizes: Floats = tasks["gpus" if by_gpu else "cpu"].to_numpy() * tasks["workers"].to_numpy()
    return sizes


def classes_of(sizes: Floats) -> Floats:
    """None at all, a part of one, one, two, up to four, up to eight…"""
    return np.where(sizes < 1, np.ceil(sizes) - 2, np.ceil(np.log2(np.maximum(sizes, 1))))


def size_name(least: float, most: float, by_gpu: bool) -> str:
    """Such as `5 to 8 GPUs`."""
    noun = "GPU" if by_gpu else "core"
    if not most:
        return f"no {noun}"
    sizes = f"{least:,g} to {most:,g}" if least < most else f"{most:,g}"
    return f"{sizes} {noun}{'s' * (most > 1)}"
