"""What a run prints: progress while it goes, and the comparison when it ends."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from schedlab_core.results.folder import ResultsFolder

_MOST_FAILURES = 5
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def console(stderr: bool = False) -> Console:
    """Users' text is never markup."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the number of trials done. Draws on a terminal alone."""
    screen = console(stderr=True)
    if not screen.is_terminal:
        yield lambda done: None
        return
    from rich import progress

    columns = (
        progress.SpinnerColumn(finished_text="·"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("trials"),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}"),
    )
    with progress.Progress(*columns, console=screen, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total)
        yield lambda done: bar.update(
            task, completed=done, description="writing results" if done >= total else ""
        )


def show_comparison(folder: "ResultsFolder") -> None:
    from schedlab._run.comparison import comparison
    from schedlab_core.analysis.study import Study

    screen = console()
    for part in comparison(Study(folder), screen.width) if folder.trials else ():
        if isinstance(part, Table):
            screen.print("", part, "", sep="")
        else:
            screen.print(part, soft_wrap=True)


def show_results(folder: "ResultsFolder") -> None:
    show_comparison(folder)
    for note in folder.manifest["notes"]:
        print(f"Note: {printable(note)}")
    _show_failures(folder)
    if folder.missing:
        say(f"error: {folder.how_to_complete()}")
    print(f"Results: {folder.path}")
    if (folder.path / "report.html").exists():
        print(f"Report:  {folder.path / 'report.html'}")


def _show_failures(folder: "ResultsFolder") -> None:
    failures, trials_by_cause = folder.manifest["failures"], folder.failures_by_cause()
    for (contender, error), (first, *others) in list(trials_by_cause.items())[:_MOST_FAILURES]:
        more = f" and {len(others):,} more" if others else ""
        say(f"error: trial {first}{more} ({contender}) failed: {error}")
    if failures:
        say(f"{len(failures):,} of {len(folder.plan):,} trials failed; manifest.json lists them.")
