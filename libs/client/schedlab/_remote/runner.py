"""Runs on a gateway: submit, wait, and write the results folder."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import TypeAlias

from schedlab._remote.gateway import Gateway
from schedlab._remote.halves import halves
from schedlab._remote.places import as_the_user_wrote
from schedlab._remote.remote_results import EarlyDownloads, collect, read_step
from schedlab._remote.run_status import Run, trials_done
from schedlab._run.runner import Runner
from schedlab._run.source import Source
from schedlab._run.step import Columns, Measured
from schedlab._run.terminal import say
from schedlab_core.errors import InputError, SchedlabError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import Plan
from schedlab_core.files.checksums import sha256_of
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
    spent: list[str] = field(default_factory=list)
    """The runs of past steps that are yet to be deleted. The gateway drops a file with the last
    run that names it, so a step's run goes once the next is accepted, or at `end_steps`."""

    def _run(self, source: Source, out: Destination, report: bool) -> ResultsFolder:
        gateway, builder = self.gateway, InputBuilder(source.files, cache=self.traces)
        with (
            self.progress(len(source.plan)) as show_done,
            FolderWriter(out, source.plan, builder) as writer,
        ):
            with as_the_user_wrote(source.draft, source.plan.text):
                run = gateway.submit(source.plan.text, source.files, undo=gateway.cancel_in_haste)
            downloads = EarlyDownloads(gateway, writer)
            try:
                self._delete_spent(gateway.delete)
                writer.keep_inputs()
                builder.reports(source.plan)  # parses the files for the notes, while it waits
                for now in gateway.watch(run.id):
                    show_done(trials_done(now))
                    downloads.catch_up(now)
            except KeyboardInterrupt:
                gateway.cancel_in_haste(run.id)
                raise
            return collect(gateway, gateway.describe(run.id), writer, report, downloads.whole)

    def _step(
        self, source: Source, tables: Columns, on_trial: Callable[[], None]
    ) -> list[Measured]:
        measured: list[Measured] = []
        parts, too_many = [source.plan], math.inf
        while parts:
            part = parts.pop(0)
            if len(part) >= too_many or not (run := self._submit(part, source)):
                parts[:0], too_many = halves(part), min(too_many, len(part))
                continue
            try:
                specs = [source.plan[len(measured) + number] for number in range(len(part))]
                self._delete_spent(self.gateway.delete)
                self._wait(run, on_trial)
                measured += read_step(self.gateway, run.id, specs, tables)
            except BaseException:
                self.spent.append(run.id)
                self.end_steps()  # which also stops the trials that are left
                raise
            self.spent.append(run.id)
            if not part.files:
                self._delete_spent(self.gateway.delete)
        return measured

    def _submit(self, plan: Plan, source: Source) -> Run | None:
        """None if it has more trials than the gateway takes at once."""
        files, builder = {name: source.files[name] for name in plan.files}, self.inputs(source)
        sha256s = {
            name: known.sha256 if (known := builder.checksum(name)) else sha256_of(path)
            for name, path in files.items()
        }
        try:
            with as_the_user_wrote(source.draft, plan.text):
                return self.gateway.submit(
                    plan.text, files, sha256s=sha256s, undo=self.spent.append
                )
        except InputError as error:
            if len(plan) > 1 and str(error).endswith("(--max-trials)"):
                return None
            raise

    def _wait(self, run: Run, on_trial: Callable[[], None]) -> None:
        """Until it ends, or a trial fails."""
        done = 0
        for now in self.gateway.watch(run.id):
            if now.failed:
                return
            for _ in range(done, now.succeeded):
                on_trial()
            done = max(done, now.succeeded)

    def _delete_spent(self, delete: Callable[[str], None]) -> None:
        for run_id in list(self.spent):
            with suppress(InputError):  # someone else has deleted it
                delete(run_id)
            with suppress(ValueError):  # another thread has
                self.spent.remove(run_id)

    def end_steps(self) -> None:
        """A run that cannot be deleted is no reason to lose the answer that the steps gave."""
        super().end_steps()
        try:
            self._delete_spent(self.gateway.delete_in_haste)
        except SchedlabError as error:
            say(f"warning: {error}; `schedlab runs delete` deletes {', '.join(self.spent)}")
            self.spent.clear()
