"""The `gpu_model` of a node whose GPUs are of several models, such as `A100:2|1G.10GB:4`.

Its devices are numbered in that order. A node of one model has just that model's name.
"""

import re
from collections import Counter
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.tables import MAX_GPUS_PER_NODE, canonical_gpu_model, split_list

_COUNTED = re.compile(r"(?:gpu:)?([^|]*): *([0-9]{1,9})", re.I)
_EXAMPLE = "a100:2|1g.10gb:4"


def layout_text(counts: Iterable[tuple[str, int]]) -> str:
    """The `gpu_model` of a node with these devices. A model that comes again joins its first."""
    merged: Counter[str] = Counter()
    for model, count in counts:
        merged[canonical_gpu_model(re.sub("[|,]", " ", model))] += count
    if len(merged := +merged) < 2:
        return next(iter(merged), "")
    return "|".join(f"{model}:{count}" for model, count in merged.items())


def mixed_counts(text: str) -> dict[str, int]:
    """A node's devices by model if they are of several, and otherwise nothing."""
    counts = _counts(text.split("|")) if "|" in text else []
    return dict(counts)


def model_counts(text: str, gpus: int) -> dict[str, int]:
    """A node's devices by model."""
    return mixed_counts(text) or {text: gpus}


def models_in(column: pa.ChunkedArray) -> list[str]:
    """The models that a column `gpu_model` names, sorted."""
    texts = pc.unique(column).to_pylist()
    return sorted({model for text in texts for model in model_counts(text, 0)} - {""})


def read_layout(text: str, gpus: int | None) -> tuple[str, int]:
    """A `gpu_model` as somebody wrote it, and the node's `gpus` if given. Raises ValueError."""
    items = [item.strip() for item in re.split("[|,]", text) if item.strip()]
    counts = _counts(items)
    total = sum(count for _, count in counts)
    if not counts or (len(counts) == 1 and gpus not in (None, total)):
        partly_counted = len(items) > 1 and any(map(_COUNTED.fullmatch, items))
        if partly_counted or len(split_list(text.upper())) > 1:
            raise ValueError(f"names several models; give the count of each, as in {_EXAMPLE}")
        return text, gpus or 0
    if gpus not in (None, total):
        raise ValueError("has counts that do not add up to `gpus`; change one, or leave `gpus` out")
    if total > MAX_GPUS_PER_NODE:
        raise ValueError(
            f"is more than the {MAX_GPUS_PER_NODE} GPUs that a node may have; "
            "list it as several nodes"
        )
    return layout_text(counts), total


def _counts(items: list[str]) -> list[tuple[str, int]]:
    """Each item's model and count. Empty unless every item has a count."""
    found = [match for match in map(_COUNTED.fullmatch, items) if match]
    return [(match[1], int(match[2])) for match in found] if len(found) == len(items) else []
