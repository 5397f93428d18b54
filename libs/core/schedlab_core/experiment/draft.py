"""An experiment before it is checked: its data, and where the user wrote each part."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from schedlab_core.errors import InputError
from schedlab_core.experiment.document import Document, KeyPath, parse_document, plain_data
from schedlab_core.experiment.overrides import Override, apply_override
from schedlab_core.experiment.problems import dotted, first_problem
from schedlab_core.files.source import decode_text

ModelT = TypeVar("ModelT", bound=BaseModel)


@dataclass(frozen=True)
class Draft:
    document: Document
    data: dict[str, Any]
    overridden: tuple[tuple[KeyPath, str], ...] = ()

    def with_override(self, override: Override) -> "Draft":
        data, path = apply_override(self.data, override)
        return Draft(self.document, data, (*self.overridden, (path, override.place)))

    def place(self, path: KeyPath) -> str:
        for changed, place in reversed(self.overridden):
            is_new = changed[: len(path)] == path and path not in self.document.lines
            if is_new or path[: len(changed)] == changed:
                return place
        return self.document.place(path)

    def error(self, path: KeyPath, message: str) -> InputError:
        return InputError(f"{self.place(path)}: {dotted(path)}: {message}")

    @contextmanager
    def blaming(self, *path: str | int) -> Iterator[None]:
        """Give an InputError that is raised within the place of this key."""
        try:
            yield
        except InputError as error:
            raise self.error(path, str(error)) from None

    def validate(self, model: type[ModelT], keys: Collection[str]) -> ModelT:
        # A section with nothing under it, such as one whose lines are commented out, is absent.
        data = {key: self.data[key] for key in keys if self.data.get(key) is not None}
        return self.validate_part(model, (), data)

    def validate_part(self, model: type[ModelT], path: KeyPath, data: dict[str, Any]) -> ModelT:
        try:
            return model.model_validate(data)
        except ValidationError as error:
            within, problem = first_problem(error, model, data)
            raise self.error((*path, *within), problem) from None


def read_draft(source: str | bytes | Mapping[str, Any], origin: str) -> Draft:
    if isinstance(source, bytes):
        source = decode_text(source, origin)
    if isinstance(source, str):
        document = parse_document(source, origin)
    else:
        document = Document(origin, plain_data(source, origin))
    if not isinstance(document.data, dict):
        raise InputError(
            f"{origin}: not an experiment, which has the keys cluster and workload; "
            "`schedlab init` writes one to start from"
        )
    return Draft(document, {key: item for key, item in document.data.items() if key != "$schema"})


def pin(draft: Draft, override: Override) -> Draft:
    """Set a key for the whole run, so that it is no longer swept, nor set by a model."""
    sweep = draft.data.get("sweep")
    if isinstance(sweep, dict) and override.key in sweep:
        rest = {key: values for key, values in sweep.items() if key != override.key}
        draft = Draft(draft.document, draft.data | {"sweep": rest}, draft.overridden)
    draft = draft.with_override(override)
    calibration = draft.data.get("calibration")
    if isinstance(calibration, dict) and isinstance(models := calibration.get("models"), dict):
        models = {
            name: _giving_way(values, override, draft) if isinstance(values, dict) else values
            for name, values in models.items()
        }
        draft = replace(draft, data=draft.data | {"calibration": calibration | {"models": models}})
    return draft


def _giving_way(model: dict[str, Any], override: Override, draft: Draft) -> dict[str, Any]:
    """A model's values, such that they do not undo the draft's last override.

    The data must say so, since it is all that a platform or a results folder is given.
    """
    pinned, kept, again = draft.overridden[-1][0], {}, {}
    for key, value in model.items():
        path: KeyPath = ()
        with suppress(InputError):  # the plan tells of it, with its place
            path = apply_override(draft.data, Override(str(key), value, ""))[1]
        if path[: len(pinned)] != pinned:
            kept[key] = value
            if path and pinned[: len(path)] == path:  # it replaces a section around the key
                again[override.key] = override.value
    return kept | again
