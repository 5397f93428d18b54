"""The gateway's calls, with paging, uploads and downloads done."""

import getpass
import os
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Self

from schedlab._remote.connection import HASTE_S, PATIENCE_S, Connection, NotReady
from schedlab._remote.run_status import Run, wire_state
from schedlab_common.wire import gateway_pb2 as wire
from schedlab_core.errors import InputError, SchedlabError
from schedlab_core.files.checksums import sha256_of

_PART_BYTES = 512 * 1024
_PAGE = 1000
_TRIALS_A_STREAM = 200
"""What a gateway that restarts makes us read again."""
_SUBMIT_TIMEOUT_S = 600
"""The gateway reads every input file before it answers."""
_RETRY_TIMEOUT_S = 3600
"""The gateway reads every input file and table before it answers."""


class Gateway:
    def __init__(
        self,
        address: str | None,
        token: str | None,
        tls: bool,
        ca_file: Path | None,
        user: str | None = None,
    ) -> None:
        address = address or os.environ.get("SCHEDLAB_GATEWAY") or "127.0.0.1"
        token = token or os.environ.get("SCHEDLAB_TOKEN")
        tls = tls or os.environ.get("SCHEDLAB_TLS", "").lower() not in ("", "0", "false", "no")
        if authority := os.environ.get("SCHEDLAB_CA_FILE"):
            ca_file = ca_file or Path(authority)
        self.connection = Connection(address, token, tls, ca_file)
        self._stub = self.connection.stub
        self._call = self.connection.call
        self.user = user or _login_name()
        """Whose its runs are, where the gateway has no tokens."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def submit(
        self,
        text: str,
        files: Mapping[str, Path],
        request_id: str | None = None,
        sha256s: Mapping[str, str] | None = None,
        undo: Callable[[str], None] | None = None,
    ) -> Run:
        """Uploads the files only if the gateway lacks one. `sha256s` are theirs, if known, and may
        name further inputs that it holds.

        `undo` is given the id of a run that was accepted although this was interrupted.
        """
        request = wire.SubmitRunRequest(
            experiment_yaml=text,
            inputs=sha256s or {name: sha256_of(path) for name, path in files.items()},
            request_id=request_id or uuid.uuid4().hex,
            user=self.user,
        )
        try:
            response = self._submit(request, undo)
        except NotReady:
            for name, path in files.items():
                self.upload(path, request.inputs[name])
            response = self._submit(request, undo)
        # A request that is repeated gets its earlier run, whose files may have been lost since.
        for name in files.keys() & response.run.lost_inputs:
            self.upload(files[name], request.inputs[name])
        return Run._from_wire(response.run)

    def _submit(
        self, request: wire.SubmitRunRequest, undo: Callable[[str], None] | None
    ) -> wire.SubmitRunResponse:
        call = self._stub.SubmitRun, request, _SUBMIT_TIMEOUT_S
        response: wire.SubmitRunResponse = (
            self.connection.call_or_undo(*call, lambda accepted: undo(accepted.run.run_id))
            if undo
            else self._call(*call)
        )
        return response

    def upload(self, path: Path, sha256: str) -> None:
        if self.connection.upload(self._stub.UploadInput, partial(_parts, path)).sha256 != sha256:
            raise InputError(f"{path}: changed while it was sent; try again") from None

    def describe(self, run_id: str) -> wire.GetRunResponse:
        return self._call(self._stub.GetRun, wire.GetRunRequest(run_id=run_id))

    def get(self, run_id: str) -> Run:
        return Run._from_wire(self.describe(run_id).run)

    def runs(self, user: str | None, state: str | None, limit: int | None) -> list[Run]:
        runs: list[Run] = []
        token = ""
        while True:
            page, token = self.page_of_runs(user, state, min(limit or _PAGE, _PAGE), token)
            runs += page
            if not token or (limit is not None and len(runs) >= limit):
                return runs[:limit]

    def page_of_runs(
        self, user: str | None, state: str | None, size: int, token: str
    ) -> tuple[list[Run], str]:
        """Also gives the next page's token, which is empty on the last."""
        request = wire.ListRunsRequest(user=user or "", page_size=size, page_token=token)
        if state:
            request.state = wire.RunState.Value(wire_state("run", state))
        page = self._call(self._stub.ListRuns, request)
        return list(map(Run._from_wire, page.runs)), page.next_page_token

    def latest(self) -> str:
        if not (runs := self.runs(None, None, 1)):
            raise InputError(f"the gateway at {self.connection.address} holds no run")
        return runs[0].id

    def watch(self, run_id: str) -> Iterator[Run]:
        last = None
        request = wire.WatchRunRequest(run_id=run_id)
        for response in self.connection.follow(self._stub.WatchRun, request):
            if (run := Run._from_wire(response.run)) != last:
                yield run
            last = run

    def cancel(self, run_id: str) -> Run:
        request = wire.CancelRunRequest(run_id=run_id)
        return Run._from_wire(self._call(self._stub.CancelRun, request).run)

    def cancel_in_haste(self, run_id: str) -> None:
        self._in_haste(self._stub.CancelRun, wire.CancelRunRequest(run_id=run_id), "cancelled")

    def delete_in_haste(self, run_id: str) -> None:
        """It is cancelled first, if it has not ended."""
        self._in_haste(self._stub.DeleteRun, wire.DeleteRunRequest(run_id=run_id), "deleted")

    def _in_haste(self, method: Callable[..., object], request: Any, done: str) -> None:
        """One short try, for a user who is on the way out."""
        self.connection.patience_s = 0
        try:
            self._call(method, request, HASTE_S)
        except SchedlabError as error:
            raise type(error)(f"run {request.run_id} could not be {done}: {error}") from None
        finally:
            self.connection.patience_s = PATIENCE_S

    def retry(self, run_id: str) -> tuple[Run, int]:
        request = wire.RetryRunRequest(run_id=run_id)
        response = self._call(self._stub.RetryRun, request, _RETRY_TIMEOUT_S)
        return Run._from_wire(response.run), response.retried

    def delete(self, run_id: str) -> None:
        self._call(self._stub.DeleteRun, wire.DeleteRunRequest(run_id=run_id))

    def policies(self) -> Sequence[wire.PolicyStatus]:
        return self._call(self._stub.ListPolicies, wire.ListPoliciesRequest()).policies

    def schedulers(self) -> Sequence[wire.SchedulerStatus]:
        return self._call(self._stub.ListSchedulers, wire.ListSchedulersRequest()).schedulers

    def trials(self, run_id: str) -> Iterator[wire.Trial]:
        token = ""
        while True:
            page, token = self.page_of_trials(run_id, None, _PAGE, token)
            yield from page
            if not token:
                return

    def page_of_trials(
        self, run_id: str, state: str | None, size: int, token: str
    ) -> tuple[Sequence[wire.Trial], str]:
        request = wire.ListTrialsRequest(run_id=run_id, page_size=size, page_token=token)
        if state:
            request.state = wire.TrialState.Value(wire_state("trial", state))
        page = self._call(self._stub.ListTrials, request)
        return page.trials, page.next_page_token

    def caller(self) -> wire.GetCallerResponse:
        return self._call(self._stub.GetCaller, wire.GetCallerRequest())

    def platform(self) -> wire.GetPlatformResponse:
        return self._call(self._stub.GetPlatform, wire.GetPlatformRequest())

    def download_table(
        self, run_id: str, table: str, trials: Sequence[int], path_of: Callable[[int], Path]
    ) -> list[int]:
        """Writes a Parquet file a trial. Returns the trials whose table is lost."""

        def read(request: wire.ReadTableRequest) -> list[int]:
            current, lost = None, []
            with ExitStack() as open_file:
                for part in self.connection.stream(self._stub.ReadTable, request):
                    if part.lost:
                        open_file.close()
                        path_of(part.trial).unlink(missing_ok=True)
                        lost.append(part.trial)
                        continue
                    if part.trial != current:
                        open_file.close()
                        current = part.trial
                        file = open_file.enter_context(path_of(current).open("wb"))
                    file.write(part.data)
            return lost

        lost = []
        for first in range(0, len(trials), _TRIALS_A_STREAM):
            batch = trials[first : first + _TRIALS_A_STREAM]
            request = wire.ReadTableRequest(run_id=run_id, table=table, trials=batch)
            request.skip_lost = True
            lost += self.connection.attempt(partial(read, request))
        return lost

    def download_input(self, run_id: str, source: wire.Input, path: Path) -> bool:
        """Returns False if it is lost."""
        import grpc  # only after `connection` has silenced it

        def read() -> bool:
            request = wire.ReadInputRequest(run_id=run_id, name=source.name)
            try:
                with path.open("wb") as file:
                    for part in self.connection.stream(self._stub.ReadInput, request):
                        file.write(part.data)
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.DATA_LOSS:
                    raise
                return False
            return True

        return self.connection.attempt(read) and sha256_of(path) == source.sha256


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return ""


def _parts(path: Path) -> Iterator[wire.UploadInputRequest]:
    with path.open("rb") as file:
        while data := file.read(_PART_BYTES):
            yield wire.UploadInputRequest(data=data)
