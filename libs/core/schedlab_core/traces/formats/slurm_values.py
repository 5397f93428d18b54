"""Slurm's own notations: host ranges, generic resources (GRES) and trackable ones (TRES)."""

import math
import re
from collections import Counter
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.traces import limits
from schedlab_core.traces.numbers import matches, quantities
from schedlab_core.traces.sheet import Floats, Mask, as_mask

MIB_PER = {prefix: 1024.0**power for power, prefix in enumerate("kmgtp", start=-1)}
"""Slurm's sizes are binary."""
_LONGEST_HOST_NAME = 255


def expand_hosts(hosts: str) -> list[str]:
    """`n[03,07-08],m1` as n03, n07, n08 and m1. Raises ValueError."""
    if not re.fullmatch(r"(?:[^\[\]=]|\[\d{1,18}(?:[-,]\d{1,18})*\])*+", hosts):
        raise ValueError("is not a list of hosts such as n[01-04,07]")
    names: list[str] = []
    for host in re.findall(r"(?:[^,\s\[]|\[[^\]]*\])++", hosts):
        texts = re.split(r"[\[\]]", host)
        brackets = [_ranges(text) for text in texts[1::2]]
        count = math.prod(sum(len(numbers) for numbers, _ in ranges) for ranges in brackets)
        if len(names) + count > limits.MAX_NODES:
            raise ValueError(f"names more than the limit of {limits.MAX_NODES:,} nodes")
        if count > 1 and len("".join(texts[::2])) + len(brackets) > _LONGEST_HOST_NAME:
            raise ValueError(f"gives names of more than {_LONGEST_HOST_NAME} characters")
        choices = [[text] for text in texts]
        choices[1::2] = [
            [f"{number:0{width}}" for numbers, width in ranges for number in numbers]
            for ranges in brackets
        ]
        names += map("".join, product(*choices))
    return names


def _ranges(text: str) -> list[tuple[range, int]]:
    """Each range of `03,07-08`, with the width that its numbers are padded to."""
    ranges = []
    for item in text.split(","):
        first, _, last = item.partition("-")
        if "-" in last or int(last or first) < int(first):
            raise ValueError(f"has the range {item}, which does not run upward")
        ranges.append((range(int(first), int(last or first) + 1), len(first)))
    return ranges


def gpus_by_model(gres: str) -> Counter[str]:
    """The GPUs of `gpu:a100:2(S:2,7),nsight:no_consume:1`. Raises ValueError."""
    gres = re.sub(r"\([^()]*\)", "", gres)
    if "(" in gres or ")" in gres:
        raise ValueError("is cut short")
    gpus: Counter[str] = Counter()
    for entry in gres.split(","):
        name, *parts = (part.strip() for part in entry.split(":"))
        if name.lower().removeprefix("gres/") != "gpu":
            continue
        parts = [part for part in parts if part != "no_consume"]
        count = int(parts.pop()) if parts and re.fullmatch("[0-9]{1,9}", parts[-1]) else 1
        if len(parts) > 1 or (parts and not re.match(r"\w", parts[0])):
            raise ValueError("has no GPU count, as in gpu:a100:4")
        gpus[parts[0] if parts else ""] += count
    return +gpus


class Tres(NamedTuple):
    """Totals over a job's nodes. NaN where a cell has no such entry."""

    cores: Floats
    memory_mib: Floats
    nodes: Floats
    gpus: Floats
    models: pa.Array
    unreadable: Mask


def read_tres(cells: pa.Array) -> Tres:
    """Cells such as `cpu=32,gres/gpu:a100=1,gres/gpu=1,mem=62.50G,node=1`."""
    entries = pc.split_pattern(pc.ascii_lower(cells), ",")
    owners = np.asarray(pc.list_parent_indices(entries))
    encoded = pc.dictionary_encode(entries.flatten())
    codes = np.asarray(encoded.indices)
    pairs = pc.extract_regex(encoded.dictionary, r"^ *(?P<name>[^=]+)=(?P<value>.*)$")
    names, texts = pc.struct_field(pairs, "name"), pc.struct_field(pairs, "value")
    is_memory = matches(names, "^mem$")
    # Large counts are shortened as sizes are: 2K nodes.
    values = np.where(is_memory, quantities(texts, MIB_PER), quantities(texts, {"k": 1024}))

    def total(chosen: Mask, weights: Floats = values) -> Floats:
        found = chosen[codes]
        sums = np.bincount(owners[found], weights[codes[found]], len(cells))
        return np.where(np.bincount(owners[found], minlength=len(cells)) > 0, sums, np.nan)

    is_typed = matches(names, "^gres/gpu:")
    is_ours = is_typed | matches(names, "^(cpu|mem|node|gres/gpu)$")
    is_bad = (is_ours & ~((values >= 0) & (values <= 1e12))) | (
        as_mask(names.is_null()) & matches(encoded.dictionary, ".")
    )
    typed = is_typed[codes]
    offsets = np.searchsorted(owners[typed], np.arange(len(cells) + 1))
    models = pc.utf8_slice_codeunits(names, len("gres/gpu:")).take(codes[typed])
    return Tres(
        cores=total(matches(names, "^cpu$")),
        memory_mib=total(is_memory),
        nodes=total(matches(names, "^node$")),
        # A typed entry repeats the untyped one, and either may come alone.
        gpus=np.fmax(total(matches(names, "^gres/gpu$")), total(is_typed)),
        models=pc.binary_join(pa.ListArray.from_arrays(offsets, models), "|"),
        unreadable=~np.isnan(total(is_bad, np.ones(len(values)))),
    )
