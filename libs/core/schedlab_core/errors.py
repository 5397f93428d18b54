"""The errors that users see as one message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class SchedlabError(Exception):
    """Base of every error whose message is written for the user."""


class InputError(SchedlabError):
    """Bad input. The message names the file, the line or key, the cause and the mend."""


class TooLarge(InputError):
    """The input is valid, but past a limit on its size."""


class TrialError(SchedlabError):
    """A trial failed, and would fail again: a bad decision, or a policy that raised."""


class StalledError(TrialError):
    """A scheduler went on waking, and no work got done."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The mend for an unknown name: the nearest known one, or else all of them."""
    names = list(known)
    begun = [each for each in names if len(name) > 3 and each.startswith(name)]
    if nearest := get_close_matches(name, names, n=1) or begun:
        return f"did you mean {nearest[0]!r}?"
    return f"choose from {', '.join(names)}" if names else "none is defined"
