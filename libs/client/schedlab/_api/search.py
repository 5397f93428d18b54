"""`schedlab.search`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from schedlab._api.results import Results
from schedlab._api.run import with_scratch
from schedlab._api.runners import open_runner
from schedlab._api.tables import open_with_tables, plugin_paths
from schedlab._run.runner import Runner
from schedlab._run.source import Source
from schedlab._run.terminal import progress_of_steps
from schedlab._search.request import read_request
from schedlab._search.search import run_search
from schedlab._search.terminal import summed_up
from schedlab_core.results.destination import Destination
from schedlab_core.search.answer import Values, answer_in, table_of
from schedlab_core.search.keys import Vary


class SearchResults(Results):
    """The results folder of a search, with its answer. `str` gives that in words."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__(path)
        self._answer = answer_in(self._folder)

    @property
    def best(self) -> Values | None:
        """Each varied key's value in the best setting that surely meets the targets, if any."""
        return self._answer.best

    @property
    def undecided(self) -> list[Values]:
        """Better settings, of which the seeds could not tell."""
        return self._answer.undecided

    @property
    def nearest_miss(self) -> Values | None:
        """Of the settings that would have been better."""
        return self._answer.nearest_miss

    @property
    def by_model(self) -> dict[str, Values | None]:
        """The answer under each of a calibration's models alone."""
        return self._answer.by_model

    @property
    def trials(self) -> int:
        """How many were run."""
        return self._answer.trials

    @property
    def tried(self) -> pa.Table:
        """A row for each setting that was tried, as in `search.csv`."""
        return table_of(self._answer)

    def to_dict(self) -> dict[str, Any]:
        """What `schedlab search --json` prints."""
        return summed_up(self._folder)

    def __str__(self) -> str:
        return "\n".join(self.to_dict()["sentences"])

    def __repr__(self) -> str:
        return f"<SearchResults in {self.path}: best is {self.best}, after {self.trials} trials>"


def search(
    experiment: str | os.PathLike[str] | Mapping[str, Any],
    vary: Vary,
    targets: Sequence[str] | str,
    *,
    minimize: str | None = None,
    maximize: str | None = None,
    scenario: str | None = None,
    max_seeds: int | None = None,
    max_trials: int | None = None,
    exhaustive: bool = False,
    overrides: Mapping[str, Any] | None = None,
    nodes: object = None,
    tasks: object = None,
    speeds: object = None,
    out: str | os.PathLike[str] | None = None,
    report: bool | None = None,
    jobs: int | None = None,
    plugins: Sequence[str | os.PathLike[str]] = (),
    gateway: str | None = None,
) -> SearchResults:
    """Find the least or cheapest setting that meets the targets.

    Args:
        experiment: As for `run`, and so are `overrides`, `nodes`, `tasks`, `speeds`, `out`,
            `report`, `jobs` and `plugins`.
        vary: By dotted key, `(least, most)` or `(least, most, step)`; or texts as for `--vary`.
        targets: Such as `"p95_wait_s<=1h"`, or `"mean_wait_s@speech<=10m"` for one queue.
        minimize: A measure or a varied key. By default the hourly cost, or else the one key, or
            else the number of GPUs, cores or nodes.
        maximize: One to make most instead.
        scenario: The one to vary; by default the first.
        max_seeds: For a setting near the boundary.
        max_trials: Stop searching after so many.
        exhaustive: Whether to try every setting that could be the answer.
        gateway: `HOST:PORT` of a platform to run on. `Client.search` takes a token and TLS.

    Raises:
        InputError: The experiment, a range or a target is wrong. Nothing is written.
        TrialError: A trial failed. Nothing is written.
    """
    with open_runner(jobs, plugins, gateway) as runner:
        return search_with(
            runner,
            experiment,
            vary,
            targets,
            minimize=minimize,
            maximize=maximize,
            scenario=scenario,
            max_seeds=max_seeds,
            max_trials=max_trials,
            exhaustive=exhaustive,
            overrides=overrides,
            nodes=nodes,
            tasks=tasks,
            speeds=speeds,
            out=out,
            report=report,
            plugins=plugin_paths(plugins),
        )


def search_with(
    runner: Runner,
    experiment: str | os.PathLike[str] | Mapping[str, Any],
    vary: Vary,
    targets: Sequence[str] | str,
    *,
    overrides: Mapping[str, Any] | None = None,
    nodes: object = None,
    tasks: object = None,
    speeds: object = None,
    out: str | os.PathLike[str] | None = None,
    report: bool | None = None,
    plugins: Sequence[Path] = (),
    **options: Any,
) -> SearchResults:
    """What `search` and `Client.search` share."""
    request = read_request(vary, targets, **options)
    has_report = out is not None if report is None else report

    def work(destination: Destination, scratch: Path) -> SearchResults:
        def opener(more: Mapping[str, Any]) -> Source:
            given = {**(overrides or {}), **more}
            return open_with_tables(experiment, given, nodes, tasks, speeds, scratch)

        source = request.open(opener)
        with progress_of_steps(quietly=True) as steps:
            folder = run_search(
                request, source, runner, destination, steps, report=has_report, plugins=plugins
            )
        return SearchResults(folder.path)

    return with_scratch(out, work)
