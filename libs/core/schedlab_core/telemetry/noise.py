"""Random numbers that are looked up, not drawn: the same keys always give the same number."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from schedlab_core.records import Floats

Hashes = NDArray[np.uint64]


def mix(hashes: Hashes, key: NDArray[Any] | int) -> Hashes:
    """New hashes from old ones and whole numbers, by the output function of SplitMix64."""
    x: Hashes = hashes + np.atleast_1d(key + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def uniform(hashes: Hashes, key: NDArray[Any] | int) -> Floats:
    """Look up a number from 0 up to 1."""
    return (mix(hashes, key) >> np.uint64(11)).astype(np.float64) * 2.0**-53


def signed(hashes: Hashes, key: NDArray[Any] | int) -> Floats:
    """Look up a number from −1 up to 1."""
    return 2 * uniform(hashes, key) - 1


def uuid_text(hashes: Hashes) -> list[str]:
    halves = zip(mix(hashes, 0).tolist(), mix(hashes, 1).tolist(), strict=True)
    digits = (f"{high:016x}{low:016x}" for high, low in halves)
    return [f"{d[:8]}-{d[8:12]}-{d[12:16]}-{d[16:20]}-{d[20:]}" for d in digits]
