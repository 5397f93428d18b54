"""The calibrated experiment, as the text of a file."""

import os
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from schedlab._calibrate import words
from schedlab._calibrate.calibrate import Outcome
from schedlab._calibrate.subject import DOWNTIME, OUTAGES, USABLE
from schedlab._run.source import Source
from schedlab._starter.lines import comment, relative_to
from schedlab_core.experiment.document import dump_document
from schedlab_core.experiment.slurm import FILE_KEYS
from schedlab_core.traces import datasets

_FILE_KEYS = {"file", "profile", "speeds", *FILE_KEYS}
_SUFFIX = "-calibrated"
_ON_EDITING = (
    "The fit is for this cluster and this trace. Write a what-if as a scenario, beside one that "
    "changes nothing, such as `today: {}`."
)


def calibrated_text(source: Source, outcome: Outcome, folder: Path) -> str:
    """`folder` is where it will be saved, which its paths start from."""
    best = outcome.fit.models[0]
    values = outcome.subject.values(best, whole=True)
    taken = [key for key, _ in best.rules if key != OUTAGES]
    changes = {key: values[key] for key in (USABLE, *taken)} | {
        DOWNTIME: values[DOWNTIME] or None,
        "name": source.plan.name.removesuffix(_SUFFIX) + _SUFFIX,
        "calibration": None,
    }
    document = dict(source.varied(changes, "calibrate").plan.document)
    document = {"name": document.pop("name")} | _relocated(document, "", source, folder)
    document["calibration"] = _section(outcome)
    remarks = dict.fromkeys(taken, "Fitted.") | {
        USABLE: "Fitted: the share of capacity that tasks can really get. It stands for all that "
        "the trace does not show, and holds for the nodes that you add too.",
        DOWNTIME: f"With {words.outages(outcome)}.",
        "calibration.held_out": "Simulated over recorded, less 1, for the tasks from from_s on.",
        "calibration.models": "These fit about as well. Every run has them all, and gives its "
        "what-ifs as a range over them." * (len(document["calibration"]["models"]) > 1),
    }
    head = [words.headline(outcome), outcome.cause and f"Likely cause: {outcome.cause}"]
    head += [f"{words.halves(outcome)} {words.not_taken(outcome)}", _ON_EDITING]
    lines = [line for text in filter(None, head) for line in comment(text.replace("\xa0", " "))]
    for key, value in document.items():
        if isinstance(value, dict) and value:
            lines += ["", f"{key}:", *_entries(key, value, remarks), ""]
        else:
            lines.append(_entry(key, value))
    return "\n".join(lines).replace("\n\n\n", "\n\n").rstrip() + "\n"


def _section(outcome: Outcome) -> dict[str, Any]:
    held = outcome.held_out
    errors = {"mean_wait_error": held.mean.telling_error, "p95_wait_error": held.p95.telling_error}
    return {
        "held_out": {"from_s": round(outcome.subject.split_s)}
        | {key: round(error, 4) for key, error in errors.items() if error is not None},
        "models": words.models(outcome),
    }


def _entries(section: str, values: dict[str, Any], remarks: dict[str, str]) -> Iterator[str]:
    # The long list goes last, where it hides nothing.
    for key in sorted(values, key=lambda key: f"{section}.{key}" == DOWNTIME):
        yield from comment(remarks.get(f"{section}.{key}", "").replace("\xa0", " "), "  ")
        yield textwrap.indent(_entry(key, values[key]), "  ")


def _entry(key: str, value: Any) -> str:
    return dump_document({key: value}, in_blocks=not isinstance(value, dict | list)).rstrip("\n")


def _relocated(value: Any, key: str, source: Source, folder: Path) -> Any:
    """With each file named as from `folder`, in scenarios and the sweep too."""
    if isinstance(value, dict):
        return {name: _relocated(item, name, source, folder) for name, item in value.items()}
    if isinstance(value, list):
        return [_relocated(item, key, source, folder) for item in value]
    if key.rpartition(".")[2] not in _FILE_KEYS or value not in source.files:
        return value
    path, there = source.origin.path_of(value), folder / os.path.expanduser(value)
    if there.samefile(path) if there.exists() else datasets.locate(value) == path:
        return value
    return relative_to(folder, path).as_posix()
