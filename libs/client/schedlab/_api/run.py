"""`schedlab.run`."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from schedlab._api.results import Results
from schedlab._api.tables import open_with_tables, plugin_paths
from schedlab._run.runner import Runner
from schedlab_core.errors import InputError, SchedlabError, TrialError
from schedlab_core.results.destination import Destination
from schedlab_core.results.folder import ResultsFolder

if TYPE_CHECKING:
    from schedlab._local.runner import LocalRunner

ResultsT = TypeVar("ResultsT", bound=Results)


def run(
    experiment: str | os.PathLike[str] | Mapping[str, Any],
    *,
    overrides: Mapping[str, Any] | None = None,
    nodes: object = None,
    tasks: object = None,
    speeds: object = None,
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    plugins: Sequence[str | os.PathLike[str]] = (),
    report: bool | None = None,
    check: bool = True,
) -> Results:
    """Run an experiment on this machine.

    Args:
        experiment: A file, a built-in example's name, a results folder, or a dict of the keys
            that a file would have.
        overrides: Values by dotted key, as `--set` gives them.
        nodes: An Arrow, pandas or Polars table, or a file, in place of `cluster.file`.
        tasks: The same, in place of `workload.file`.
        speeds: The same, in place of `workload.speeds`.
        out: The results folder. By default a temporary one, which lasts as long as the result.
        jobs: Trials at a time; by default one a core, as far as memory allows.
        plugins: Python files of plugins. Those decorated in this process need none.
        report: Whether to write the report; by default, when `out` is given.
        check: Whether a failed trial raises. If not, see `Results.failures`.

    Raises:
        InputError: The experiment or one of its inputs is wrong. Nothing is written.
        TrialError: A trial failed. The other trials' results are in `out`, if it was given.
            If no trial succeeded, earlier results in `out` stay.
        SchedlabError: Another run wrote to `out` meanwhile. The message says where these are.
    """
    return run_with(
        local_runner(jobs, plugins),
        experiment,
        overrides=overrides,
        nodes=nodes,
        tasks=tasks,
        speeds=speeds,
        out=out,
        report=report,
        check=check,
    )


def local_runner(jobs: int | None, plugins: Sequence[str | os.PathLike[str]]) -> Runner:
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs is {jobs}; give at least 1")
    return replace(_local_runner(), jobs=jobs, plugins=plugin_paths(plugins))


@cache
def _local_runner() -> "LocalRunner":
    """One for the whole process, so that a loop of runs parses files and starts processes once."""
    from schedlab._local.runner import LocalRunner

    return LocalRunner()


def check_whole(folder: ResultsFolder) -> None:
    if folder.missing:
        raise SchedlabError(f"{folder.path}: {folder.how_to_complete()}")


def run_with(
    runner: Runner,
    experiment: str | os.PathLike[str] | Mapping[str, Any],
    *,
    overrides: Mapping[str, Any] | None,
    nodes: object,
    tasks: object,
    speeds: object,
    out: str | os.PathLike[str] | None,
    report: bool | None,
    check: bool,
) -> Results:
    """What `run` and `Client.run` share."""

    def work(destination: Destination, scratch: Path) -> Results:
        source = open_with_tables(experiment, overrides, nodes, tasks, speeds, scratch)
        folder = runner.run(
            source, destination, report=out is not None if report is None else report
        )
        results = Results(folder.path)
        if check:
            check_whole(folder)
        if check and (failures := results.failures):
            trial, error = next(iter(failures.items()))
            raise TrialError(
                f"{len(failures):,} of {len(folder.plan):,} trials failed, first trial {trial} "
                f"({folder.spec(trial).contender}): {error}"
            )
        return results

    return with_scratch(out, work)


def with_scratch(
    out: str | os.PathLike[str] | None, work: Callable[[Destination, Path], ResultsT]
) -> ResultsT:
    """Do the work with a scratch folder. Without `out` it holds the results, and lives as long."""
    scratch = Path(tempfile.mkdtemp(prefix="schedlab-"))
    keeps_scratch = False
    try:
        results = work(Destination(scratch / "results" if out is None else Path(out)), scratch)
        if keeps_scratch := out is None:
            weakref.finalize(results, shutil.rmtree, scratch, ignore_errors=True)
        return results
    finally:
        if not keeps_scratch:
            shutil.rmtree(scratch, ignore_errors=True)
