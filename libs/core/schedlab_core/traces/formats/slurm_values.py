"""Slurm's own notations: host ranges, generic resources (GRES) and trackable ones (TRES)."""

import math
import re
from collections import Counter
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.records import Flags, Floats
from schedlab_core.traces.formats import bounds
from schedlab_core.traces.numbers import matches, quantities
from schedlab_core.traces.raw_table import as_mask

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
        if len(names) + count > bounds.MAX_NODES:
            raise ValueError(f"names more than the limit of {bounds.MAX_NODES:,} nodes")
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


def gres_counts(gres: str, wanted: str) -> Counter[str]:
    """One resource of `gpu:a100:2(S:2,7),nsight:no_consume:1`, by type. Raises ValueError."""
    gres = re.sub(r"\([^()]*\)", "", gres)
    if "(" in gres or ")" in gres:
        raise ValueError("is cut short")
    counts: Counter[str] = Counter()
    for entry in gres.split(","):
        name, *parts = (part.strip() for part in entry.split(":"))
        if name.lower().removeprefix("gres/") != wanted:
            continue
        parts = [part for part in parts if part != "no_consume"]
        count = 1
        # Only shares come in thousands, and `4k` may as well be a model of GPU.
        if parts and re.fullmatch("[0-9]{1,9}" + "[Kk]?" * (wanted != "gpu"), parts[-1]):
            digits = parts.pop().lower()
            count = int(digits.removesuffix("k")) * (1024 if digits.endswith("k") else 1)
        if len(parts) > 1 or (parts and not re.match(r"\w", parts[0])):
            raise ValueError("has no count, as in gpu:a100:4")
        counts[parts[0] if parts else ""] += count
    return +counts


def gpus_by_model(gres: str) -> Counter[str]:
    return gres_counts(gres, "gpu")


def read_sizes(texts: Any) -> tuple[Floats, Flags]:
    """Lower-case sizes as MiB, and which of them are rounded.

    By itself Slurm converts a size only where that is exact, as in `62.50G`. Under --units it
    rounds them all to hundredths, and one that was rounded up would no longer fit where it ran.
    """
    sizes = quantities(texts, MIB_PER)
    has_hundredths = matches(texts, r"^\d+\.\d\d[gtp]$")
    if not (has_hundredths & ~matches(texts, r"\.(25|50|75).$")).any():
        return sizes, np.zeros(len(sizes), bool)
    half_a_step = quantities(pc.replace_substring_regex(texts, r"^[\d.]+", "0.005"), MIB_PER)
    least = np.maximum(np.ceil(sizes - half_a_step), 0)
    return np.where(has_hundredths, least, sizes), has_hundredths


class Tres(NamedTuple):
    """Totals over a job's nodes. NaN where a cell has no such entry."""

    cores: Floats
    nodes: Floats
    gpus: Floats
    shard: Floats
    mps: Floats
    memory_mib: Floats
    rounded: Flags
    models: pa.Array
    unreadable: Flags
    billing: Floats


def read_tres(cells: pa.Array) -> Tres:
    """Cells such as `cpu=32,gres/gpu:a100=1,gres/gpu=1,mem=62.50G,node=1`."""
    entries = pc.split_pattern(pc.ascii_lower(cells), ",")
    owners = np.asarray(pc.list_parent_indices(entries))
    encoded = pc.dictionary_encode(entries.flatten())
    codes = np.asarray(encoded.indices)
    pairs = pc.extract_regex(encoded.dictionary, r"^ *(?P<name>[^=]+)=(?P<value>.*)$")
    names, texts = pc.struct_field(pairs, "name"), pc.struct_field(pairs, "value")
    is_memory = matches(names, "^mem$")
    sizes, is_rounded = read_sizes(pc.if_else(is_memory, texts, ""))
    # Large counts are shortened as sizes are: 2K nodes.
    values = np.where(is_memory, sizes, quantities(texts, {"k": 1024}))

    def having(chosen: Flags) -> Flags:
        cells_with = np.zeros(len(cells), bool)
        if chosen.any():
            cells_with[owners[chosen[codes]]] = True
        return cells_with

    def total(pattern: str) -> Floats:
        if not (chosen := matches(names, pattern)).any():
            return np.full(len(cells), np.nan)
        found = chosen[codes]
        sums = np.bincount(owners[found], values[codes[found]], len(cells))
        return np.where(having(chosen), sums, np.nan)

    def gres(name: str) -> Floats:
        """A typed entry repeats the untyped one, and either may come alone."""
        return np.fmax(total(f"^gres/{name}$"), total(f"^gres/{name}:"))

    is_typed = matches(names, "^gres/(gpu|shard|mps):")
    is_ours = is_typed | matches(names, "^(cpu|mem|node|gres/(gpu|shard|mps))$")
    is_bad = (
        (is_ours & ~((values >= 0) & (values <= 1e12)))
        | (as_mask(names.is_null()) & matches(encoded.dictionary, "."))
        | matches(texts, r"\+$")  # how sacct marks a value that it has cut short
    )
    typed = is_typed[codes]
    offsets = np.searchsorted(owners[typed], np.arange(len(cells) + 1))
    models = pc.replace_substring_regex(names, "^[^:]*:(.*)$", r"\1").take(codes[typed])
    return Tres(
        cores=total("^cpu$"),
        nodes=total("^node$"),
        gpus=gres("gpu"),
        shard=gres("shard"),
        mps=gres("mps"),
        memory_mib=total("^mem$"),
        rounded=having(is_rounded),
        models=pc.binary_join(pa.ListArray.from_arrays(offsets, models), "|"),
        unreadable=having(is_bad),
        billing=total("^billing$"),
    )
