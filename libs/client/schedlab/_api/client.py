"""`schedlab.Client`."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from schedlab._api.results import Results
from schedlab._api.run import check_whole, run_with
from schedlab._api.tables import as_file, open_with_tables
from schedlab._remote import lost_inputs, remote_results
from schedlab._remote.gateway import Gateway
from schedlab._remote.places import as_the_user_wrote
from schedlab._remote.run_status import Run
from schedlab._remote.runner import GatewayRunner
from schedlab_core.results.destination import Destination

if TYPE_CHECKING:
    from schedlab._api.calibrate import Calibration
    from schedlab._api.search import SearchResults
    from schedlab_core.search.keys import Vary


class Client:
    """Runs experiments on a platform, and reads their results.

    A call that the gateway refuses raises InputError, and one that cannot reach it SchedlabError.
    Once the gateway has answered, calls wait up to two minutes for it to come back from a restart.

    Args:
        gateway: `HOST:PORT`; by default SCHEDLAB_GATEWAY, or else 127.0.0.1:50051.
        token: A bearer token; by default SCHEDLAB_TOKEN.
        tls: Whether to connect with TLS.
        ca_file: The authority that signed the gateway's certificate (PEM). Implies `tls`.
        user: Whose runs these are, where the gateway has no tokens; by default your login name.
    """

    def __init__(
        self,
        gateway: str | None = None,
        *,
        token: str | None = None,
        tls: bool = False,
        ca_file: str | os.PathLike[str] | None = None,
        user: str | None = None,
    ) -> None:
        self._gateway = Gateway(gateway, token, tls, Path(ca_file) if ca_file else None, user)
        self._runner = GatewayRunner(self._gateway)

    def run(
        self,
        experiment: str | os.PathLike[str] | Mapping[str, Any],
        *,
        overrides: Mapping[str, Any] | None = None,
        nodes: object = None,
        tasks: object = None,
        speeds: object = None,
        out: str | os.PathLike[str] | None = None,
        report: bool | None = None,
        check: bool = True,
    ) -> Results:
        """As `schedlab.run`, but on the platform. An interrupt cancels the run."""
        return run_with(
            self._runner,
            experiment,
            overrides=overrides,
            nodes=nodes,
            tasks=tasks,
            speeds=speeds,
            out=out,
            report=report,
            check=check,
        )

    def calibrate(
        self,
        experiment: str | os.PathLike[str] | Mapping[str, Any],
        *,
        overrides: Mapping[str, Any] | None = None,
        out: str | os.PathLike[str] | None = None,
    ) -> "Calibration":
        """As `schedlab.calibrate`, with its trials on the platform."""
        from schedlab._api.calibrate import calibrate_with

        return calibrate_with(self._runner, experiment, overrides, out)

    def search(
        self,
        experiment: str | os.PathLike[str] | Mapping[str, Any],
        vary: "Vary",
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
    ) -> "SearchResults":
        """As `schedlab.search`, with its trials on the platform."""
        from schedlab._api.search import search_with

        return search_with(
            self._runner,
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
        )

    def submit(
        self,
        experiment: str | os.PathLike[str] | Mapping[str, Any],
        *,
        overrides: Mapping[str, Any] | None = None,
        nodes: object = None,
        tasks: object = None,
        speeds: object = None,
        request_id: str | None = None,
    ) -> str:
        """Start a run and return its id. Calls with the same `request_id` make one run."""
        with tempfile.TemporaryDirectory(prefix="schedlab-") as scratch:
            source = open_with_tables(experiment, overrides, nodes, tasks, speeds, Path(scratch))
            with as_the_user_wrote(source.draft, source.plan.text):
                return self._gateway.submit(source.plan.text, source.files, request_id).id

    def get(self, run_id: str) -> Run:
        """The run as it is now."""
        return self._gateway.get(run_id)

    def runs(
        self, *, user: str | None = None, state: str | None = None, limit: int | None = None
    ) -> list[Run]:
        """Runs, newest first."""
        return self._gateway.runs(user, state, limit)

    def watch(self, run_id: str) -> Iterator[Run]:
        """The run as it is now, then after each change, until it ends."""
        return self._gateway.watch(run_id)

    def wait(self, run_id: str) -> Run:
        """The run once it has ended, however it ended."""
        *_, ended = self.watch(run_id)
        return ended

    def cancel(self, run_id: str) -> Run:
        """Stop its unfinished trials."""
        return self._gateway.cancel(run_id)

    def retry(
        self,
        run_id: str,
        *,
        inputs: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
        nodes: object = None,
        tasks: object = None,
        speeds: object = None,
    ) -> Run:
        """Run its failed and cancelled trials again, and those whose tables are lost.

        Args:
            run_id: The run.
            inputs: Where to find input files that the platform has lost: such files, folders of
                them, results folders or experiment files. They are matched by content.
            nodes: The table that the run was given as `nodes`, in case that is lost.
            tasks: The same, for `tasks`.
            speeds: The same, for `speeds`.
        """
        places = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        with tempfile.TemporaryDirectory(prefix="schedlab-") as scratch:
            tables = (
                as_file(nodes, Path(scratch, "nodes.parquet")),
                as_file(tasks, Path(scratch, "tasks.parquet")),
                as_file(speeds, Path(scratch, "speeds.parquet")),
            )
            paths = [*map(Path, places), *filter(None, tables)]
            return lost_inputs.retry(self._gateway, run_id, paths).run

    def delete(self, run_id: str) -> None:
        """Stop it, and remove it with its tables and the inputs that no other run uses."""
        self._gateway.delete(run_id)

    def summary(self, run_id: str) -> pa.Table:
        """A row for each trial that has succeeded so far."""
        return self._summaries(run_id).summary

    def queues(self, run_id: str) -> pa.Table:
        """A row a queue for each of those trials."""
        return self._summaries(run_id).queues

    def table(self, run_id: str, name: str, trial: int | None = None) -> pa.Table:
        """`tasks`, `placements`, `timeline`, `nodes` or `faults`, of one trial or all."""
        return remote_results.read_table(self._gateway, run_id, name, trial)

    def export(
        self, run_id: str, out: str | os.PathLike[str], *, report: bool = True, check: bool = True
    ) -> Results:
        """Write an ended run's results folder.

        If the platform has lost some of its files, this writes the rest and then raises
        SchedlabError. With `check=False` it returns instead, and `Results.missing` names them.
        """
        folder = remote_results.export(self._gateway, run_id, Destination(Path(out)), report=report)
        if check:
            check_whole(folder)
        return Results(folder.path)

    def policies(self) -> dict[str, int]:
        """The number of live scheduler replicas, by policy."""
        return {policy.name: policy.replicas for policy in self._gateway.policies()}

    def schedulers(self) -> dict[str, int]:
        """The number of live scheduler replicas, by the scheduler that they host."""
        return {each.name: each.replicas for each in self._gateway.schedulers()}

    def close(self) -> None:
        self._runner.close()
        self._gateway.connection.close()

    def _summaries(self, run_id: str) -> remote_results.Summaries:
        gateway = self._gateway
        return remote_results.Summaries(gateway.describe(run_id), gateway.trials(run_id))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Client of {self._gateway.connection.address}>"
