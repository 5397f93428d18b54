"""A gateway names lines of the text that it was sent, and the user has never seen that."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from schedlab_core.errors import InputError
from schedlab_core.experiment.document import parse_document
from schedlab_core.experiment.draft import Draft
from schedlab_core.experiment.problems import dotted

SENT = "experiment"
"""What the gateway's messages call that text."""
_PLACED = re.compile(rf"{SENT}, line (\d+): (.*)", re.S)


def line_and_problem(message: str) -> tuple[int, str]:
    """Line 0 and the whole message, if it names no line of the text."""
    found = _PLACED.fullmatch(message)
    return (int(found[1]), found[2]) if found else (0, message)


@contextmanager
def as_the_user_wrote(draft: Draft, sent: str) -> Iterator[None]:
    """Give an InputError about the text `sent` the place that it would have in process."""
    try:
        yield
    except InputError as error:
        line, problem = line_and_problem(str(error))
        if not line:
            raise
        lines = parse_document(sent, SENT).lines
        if not (paths := [path for path in lines if lines[path] == line]):
            raise
        path = max(paths, key=lambda each: (problem.startswith(dotted(each)), len(each)))
        raise type(error)(f"{draft.place(path)}: {problem}") from None
