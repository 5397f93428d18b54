"""Prometheus's text formats, written a block at a time.

prometheus-client cannot do this: it renames DCGM's counters, and holds all samples as objects.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.records import Floats, Ints
from schedlab_core.telemetry.sampling import blocks

MODELLED = "Modelled by schedlab, not measured."


class Samples(NamedTuple):
    """Samples of some series, one series after another, each in order of time."""

    labels: pa.Array
    """The text between the braces, by series."""
    series: Ints
    step: Ints
    """The number of each sample's time."""
    value: Floats
    decimals: int = 0


class Family(NamedTuple):
    name: str
    kind: str
    help: str
    samples: Callable[[Floats], Iterable[Samples]]
    """All its samples at these simulated times."""


def join(*parts: pa.Array | str, separator: str = "") -> pa.Array:
    return pc.binary_join_element_wise(*parts, separator)


def label_text(**labels: pa.Array | list[str] | str) -> pa.Array:
    """`name="value",…` for each row, escaped so that any text stays one value."""
    pairs = []
    for name, values in labels.items():
        text = pa.array(values, pa.string()) if isinstance(values, list) else values
        for raw, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n")):
            text = pc.replace_substring(text, raw, escaped)
        pairs.append(join(f'{name}="', text, '"'))
    return join(*pairs, separator=",")


def number_text(values: Floats, decimals: int) -> pa.Array:
    """Write numbers without exponents. NaN becomes null."""
    missing = np.isnan(values)
    if decimals:
        return pa.array(values, mask=missing).cast(pa.decimal128(38, decimals)).cast(pa.string())
    if np.abs(values[~missing]).max(initial=0) >= 2**63:
        return pa.array(values, mask=missing).cast(pa.string())
    return pa.array(np.where(missing, 0, values).astype(np.int64), mask=missing).cast(pa.string())


def text_bytes(lines: pa.Array) -> bytes:
    """Return the bytes of the strings, one after another."""
    _, offsets, data = lines.buffers()
    bounds = np.frombuffer(offsets, np.int32)[[lines.offset, lines.offset + len(lines)]]
    return bytes(memoryview(data)[bounds[0] : bounds[1]])


def scrape_text(families: Iterable[Family], time_s: float) -> bytes:
    """Write the text format 0.0.4, which leaves the timestamps to the scraper."""
    pieces = []
    for family in families:
        pieces.append(_header(family.name, family.kind, family.help))
        pieces.extend(_lines(family, np.array([time_s]), pa.array(["\n"])))
    return b"".join(pieces)


def openmetrics_text(families: Iterable[Family], times: Floats, epoch_s: float) -> Iterator[bytes]:
    """Write OpenMetrics with timestamps. `epoch_s` is the Unix time of simulated time 0."""
    stamps = np.round(times + epoch_s, 3)
    endings = join(" ", number_text(stamps, 3 if (stamps % 1).any() else 0), "\n")
    for family in families:
        name, kind = family.name.removesuffix("_total"), family.kind
        # An OpenMetrics counter must end in _total, and DCGM's names are to stay exact.
        if kind == "counter" and name == family.name:
            kind = "unknown"
        yield _header(name, kind, family.help)
        yield from _lines(family, times, endings)
    yield b"# EOF\n"


def _header(name: str, kind: str, help: str) -> bytes:
    return f"# HELP {name} {MODELLED} {help}\n# TYPE {name} {kind}\n".encode()


def _lines(family: Family, times: Floats, endings: pa.Array) -> Iterator[bytes]:
    for samples in family.samples(times):
        openings = join(family.name + "{", samples.labels, "} ")
        longest = pc.max(pc.binary_length(openings)).as_py() or 0
        for block in blocks(len(samples.value), longest // 64):
            part = slice(block.start, block.stop)
            values = number_text(samples.value[part], samples.decimals)
            opening, ending = openings.take(samples.series[part]), endings.take(samples.step[part])
            yield text_bytes(join(opening, values, ending))
