"""The checks on `slurm.set` that need no file, with the place of what is wrong."""

from collections.abc import Iterator
from contextlib import contextmanager

from schedlab_core.experiment.draft import Draft
from schedlab_core.experiment.slurm import Slurm
from schedlab_core.slurm.what_ifs import WhatIfProblem, read_changes


@contextmanager
def placing_what_ifs(draft: Draft) -> Iterator[None]:
    try:
        yield
    except WhatIfProblem as problem:
        raise draft.error(("slurm", "set", *problem.path), str(problem)) from None


def check_what_ifs(section: Slurm, draft: Draft) -> None:
    """An override may spell a setting otherwise than the file does, and then wins."""
    with placing_what_ifs(draft):
        first_paths: dict[object, tuple[str, ...]] = {}
        for change in read_changes(section.set):
            path = ("slurm", "set", *change.path)
            what = change.kind, change.name.lower(), change.key.name, change.entries
            is_in_file = draft.place(path) == draft.document.place(path)
            if is_in_file and (first := first_paths.setdefault(what, change.path)) != change.path:
                raise WhatIfProblem(change.path, f"is {'.'.join(first)} again; keep one")
