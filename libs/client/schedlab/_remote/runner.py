"""Runs on a gateway: submit, wait, and write the results folder."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TypeAlias

from schedlab._remote.gateway import Gateway
from schedlab._remote.remote_results import collect
from schedlab._remote.run_status import trials_done
from schedlab._run.runner import Runner
from schedlab._run.source import Source
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.results.destination import Destination
from schedlab_core.results.folder import ResultsFolder
from schedlab_core.results.folder_writer import FolderWriter

Progress: TypeAlias = Callable[[int], AbstractContextManager[Callable[[int], None]]]
"""Given the number of trials, it provides what to call with the number that are done."""


def _silent(trials: int) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda done: None)


@dataclass(frozen=True)
class GatewayRunner(Runner):
    """Files are sent only if the gateway lacks them, and are parsed here for the run's notes."""

    gateway: Gateway
    progress: Progress = _silent

    def _run(self, source: Source, out: Destination, report: bool) -> ResultsFolder:
        gateway, builder = self.gateway, InputBuilder(source.files, cache=self.traces)
        with (
            self.progress(len(source.plan)) as show_done,
            FolderWriter(out, source.plan, builder) as writer,
        ):
            run = gateway.submit(source.plan.text, source.files)
            try:
                writer.keep_inputs()
                for now in gateway.watch(run.id):
                    show_done(trials_done(now))
            except KeyboardInterrupt:
                gateway.cancel_in_haste(run.id)
                raise
            return collect(gateway, gateway.describe(run.id), writer, report)
