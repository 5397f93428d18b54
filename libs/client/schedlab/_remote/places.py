"""A gateway names lines of the text that it was sent, and the user has never seen that."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from schedlab_core.errors import InputError
from schedlab_core.experiment.document import parse_document
from schedlab_core.experiment.draft import Draft
from schedlab_core.experiment.problems import dotted

_PLACED = re.compile(r"experiment, line (\d+): (.*)", re.S)


@contextmanager
def as_the_user_wrote(draft: Draft, sent: str) -> Iterator[None]:
    """Give an InputError about the text `sent` the place that it would have in process."""
    try:
        yield
    except InputError as error:
        if not (found := _PLACED.fullmatch(str(error))):
            raise
        line, problem = int(found[1]), found[2]
        lines = parse_document(sent, "experiment").lines
        if not (paths := [path for path in lines if lines[path] == line]):
            raise
        path = max(paths, key=lambda each: (problem.startswith(dotted(each)), len(each)))
        raise type(error)(f"{draft.place(path)}: {problem}") from None
