"""Finding an experiment, and the input files that it names, on this machine."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from schedlab_core.errors import InputError, suggest
from schedlab_core.experiment.builtin import example_names, example_text
from schedlab_core.experiment.document import MAX_CHARACTERS, plain_data
from schedlab_core.experiment.draft import Draft, pin, read_draft
from schedlab_core.experiment.overrides import Override, parse_override
from schedlab_core.experiment.plan import Plan, Point
from schedlab_core.files.slurm_conf import with_includes
from schedlab_core.memory import local_limit
from schedlab_core.results.folder import MANIFEST, ResultsFolder
from schedlab_core.traces import datasets

_TRACE_SUFFIXES = {".swf", ".csv", ".tsv", ".parquet", ".xlsx"}


@dataclass(frozen=True, eq=False)
class Origin:
    """What the sources that are varied from one another share. It finds each file once."""

    base: Path
    folder: ResultsFolder | None
    known: dict[str, Path]
    found: dict[str, Path] = field(default_factory=dict)

    def files_of(self, plan: Plan) -> dict[str, Path]:
        files: dict[str, Path] = {}
        for point in plan.points:
            for key, name in point.experiment.files_by_key.items():
                if name not in self.found:
                    self.found[name] = self._find(name, point, key)
                files[name] = self.found[name]
        return files

    def path_of(self, name: str) -> Path:
        """A file as the user has it, where `found` may be a copy that holds its includes."""
        beside = self.base / os.path.expanduser(name)
        return self.known.get(name) or (beside if beside.is_file() else self.found[name])

    def _find(self, name: str, point: Point, key: tuple[str, str]) -> Path:
        known = self.known.get(name)
        if self.folder and known and known == self.folder.files.get(name):
            self.folder.check_input(name)
        return known or _locate(name, self.base, point, key)


class Source:
    """An experiment's plan, and where its files are."""

    def __init__(self, draft: Draft, origin: Origin) -> None:
        self.draft, self.origin = draft, origin
        self.limit = local_limit()
        self.plan = Plan(draft, limit=self.limit)
        self.files = origin.files_of(self.plan)

    def varied(self, values: Mapping[str, Any], place: str = "overrides") -> "Source":
        """The same with these values by dotted key, as `--set` gives them. It opens no file.

        `place` is what messages call their origin.
        """
        draft = self.draft
        for key, value in values.items():
            draft = pin(draft, Override(key, plain_data(value, place), place))
        return Source(draft, self.origin)

    def settled(self) -> "Source":
        """The same, as if its file said what the overrides do, so that a scenario may undo one."""
        return Source(Draft(self.draft.document, self.draft.data), self.origin)


def open_experiment(
    experiment: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Sequence[str] | Mapping[str, Any] = (),
    nodes: Path | None = None,
    tasks: Path | None = None,
    speeds: Path | None = None,
) -> Source:
    """`nodes`, `tasks` and `speeds` are files to use in place of the experiment's own."""
    draft, base, folder = _read(experiment)
    known = folder.files if folder else {}
    for override in _overrides(overrides):
        draft = pin(draft, override)
    given = {"cluster.file": nodes, "workload.file": tasks, "workload.speeds": speeds}
    for key, path in given.items():
        if path:
            if not path.is_file():
                raise InputError(f"{path}: no such file; give a table, or the path of one")
            taken = path.name in known or (base / path.name).exists()
            elsewhere = taken and known.get(path.name, base / path.name).resolve() != path.resolve()
            name = f"{key.removesuffix('.file')}-{path.name}" if elsewhere else path.name
            known[name] = with_includes(path)
            draft = pin(draft, Override(key, name, draft.document.origin))
    return Source(draft, Origin(base, folder, known))


def _overrides(given: Sequence[str] | Mapping[str, Any]) -> list[Override]:
    if not isinstance(given, Mapping):
        return [parse_override(text) for text in given]
    values = read_draft(given, "overrides").data
    return [Override(key, value, "overrides") for key, value in values.items()]


def _read(
    experiment: str | os.PathLike[str] | Mapping[str, Any],
) -> tuple[Draft, Path, ResultsFolder | None]:
    """The experiment, the folder that its paths start from, and the results that it came with."""
    if isinstance(experiment, Mapping):
        return read_draft(experiment, "experiment"), Path(), None
    name = os.fspath(experiment)
    path = Path(name)
    # A folder of results called `capacity` must not hide the example of that name.
    if name in example_names() and not path.is_file():
        return read_draft(example_text(name), name), Path(), None
    try:
        if path.is_dir():
            folder = ResultsFolder(path)
            draft = read_draft(folder.manifest["experiment"], str(path / MANIFEST))
            return draft, Path(), folder
        with path.open("rb") as file:
            content = file.read(4 * MAX_CHARACTERS + 4)
    except FileNotFoundError:
        neighbours = [str(each) for each in sorted(path.parent.glob("*.y*ml"))[:20]]
        mend = suggest(name, [*example_names(), *neighbours])
        raise InputError(f"{name}: no such file or built-in example; {mend}") from None
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}") from None
    try:
        draft = read_draft(content, name)
    except InputError:
        if _TRACE_SUFFIXES.isdisjoint(map(str.lower, path.suffixes)):
            raise
        raise InputError(
            f"{name}: not an experiment; if it is a trace, `schedlab init --tasks "
            f"{shlex.quote(name)}` writes one for it"
        ) from None
    if draft.data.get("name") is None and path.stem.strip():
        draft = Draft(draft.document, draft.data | {"name": path.stem})
    return draft, path.parent, None


def _locate(name: str, base: Path, point: Point, key: tuple[str, str]) -> Path:
    # Experiments written on Windows run everywhere.
    spellings = [os.path.expanduser(each) for each in (name, name.replace("\\", "/"))]
    bases = [base]
    if point.draft.place(key).startswith("--set"):
        bases.append(Path())  # where the shell completed the name
    for path in (folder / spelling for folder in bases for spelling in spellings):
        if os.path.isfile(path):
            return path if key[0] == "workload" else with_includes(path)
    try:
        if fetched := datasets.locate(name):
            return fetched
    except InputError as error:
        raise point.draft.error(key, str(error)) from None
    wanted = base / spellings[0]
    if os.path.exists(wanted):
        raise point.draft.error(key, f"{wanted} is not a regular file; name one that is")
    raise point.draft.error(
        key, f"no such file: {wanted}; check the path, which starts from {base.resolve()}"
    )
