"""The columns `gpus` and `gpu_model` of a node list in our own format."""

from collections import defaultdict
from typing import Any

import numpy as np

from schedlab_core.gpu_layouts import read_layout
from schedlab_core.traces.formats.base import node_gpus
from schedlab_core.traces.formats.mapping import Columns
from schedlab_core.traces.numbers import matches


def read_gpus(columns: Columns) -> dict[str, Any]:
    """Where `gpu_model` gives the count of each model, `gpus` may be blank."""
    raw, given = columns.raw, columns.number("gpus")
    gpus = node_gpus(raw, columns.key("gpus"), given)
    if "gpu_model" not in columns:
        return {"gpus": gpus}
    models = columns.text("gpu_model")
    if not len(rows := np.flatnonzero(matches(models, "[:|]") & raw.keep)):
        return {"gpus": gpus, "gpu_model": models}
    texts, counts = np.array(models.to_pylist(), object), np.array(gpus.to_pylist(), object)
    alike = defaultdict(list)
    for row in rows.tolist():
        alike[texts[row], None if np.isnan(given[row]) else counts[row]].append(row)
    problems: dict[str, list[int]] = defaultdict(list)
    for (text, count), its_rows in alike.items():
        try:
            texts[its_rows], counts[its_rows] = read_layout(text, count)
        except ValueError as error:
            problems[str(error)] += its_rows
    for why, its_rows in problems.items():
        raw.refuse(np.isin(np.arange(len(raw)), its_rows), columns.key("gpu_model"), why)
    return {"gpus": counts, "gpu_model": texts}
