"""What a run prints: progress while it goes, and the comparison when it ends."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table

from schedlab_core.plurals import counted

if TYPE_CHECKING:
    from rich.progress import Progress

    from schedlab_core.results.folder import ResultsFolder

_MOST_FAILURES = 5
_REDRAW_S = 0.1
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def console(stderr: bool = False) -> Console:
    """A console that never takes users' text for markup."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that it cannot steer the terminal."""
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


class Steps:
    """The progress of work that goes in steps, and whose length is not known ahead."""

    def __init__(self, bar: "Progress | None" = None, has_lines: bool = False) -> None:
        self._bar, self._has_lines = bar, has_lines
        self._task = bar.add_task("", total=None, trials=0) if bar else None
        self._steps = self._trials = 0
        self._drawn_at = 0.0

    def start(self, doing: str, trials: int) -> None:
        self._steps += bool(trials)
        text = f"step {self._steps}: {doing}" if trials else doing
        if self._has_lines and trials:
            say(f"{text} ({counted(trials, 'trial')})")
        if self._bar and self._task is not None:
            self._bar.update(
                self._task, total=trials or 1, completed=0, description=printable(text)
            )
            self._draw()

    def advance(self) -> None:
        """One more trial is done."""
        self._trials += 1
        if self._bar and self._task is not None:
            self._bar.update(self._task, advance=1, trials=self._trials)
            if time.monotonic() > self._drawn_at + _REDRAW_S:
                self._draw()

    def _draw(self) -> None:
        assert self._bar
        self._bar.refresh()
        self._drawn_at = time.monotonic()


@contextmanager
def progress_of_steps(quietly: bool = False) -> Iterator[Steps]:
    """A bar on a terminal. Elsewhere a line a step, unless `quietly`."""
    screen = console(stderr=True)
    if not screen.is_terminal:
        yield Steps(has_lines=not quietly)
        return
    from rich import progress

    columns = (
        progress.BarColumn(bar_width=12),
        progress.TextColumn("{task.fields[trials]:,} trials"),
        progress.TextColumn("{task.description}", markup=False),
    )
    # With no thread to redraw it, the processes that run trials can still be forked.
    with progress.Progress(
        *columns, console=screen, transient=True, redirect_stdout=False, auto_refresh=False
    ) as bar:
        yield Steps(bar)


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
    show_notes(folder)
    _show_failures(folder)
    if folder.missing:
        say(f"error: {folder.how_to_complete()}")
    show_paths(folder)


def show_notes(folder: "ResultsFolder") -> None:
    for note in folder.manifest["notes"]:
        print(f"Note: {printable(note)}")


def show_paths(folder: "ResultsFolder") -> None:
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
