"""The calls of schedlab.v1.Gateway. The interceptor turns their errors into statuses."""

import logging
from collections.abc import AsyncIterator

from nats.aio.client import Client

from schedlab_common.blobs import Blobs
from schedlab_common.store import queries, runs
from schedlab_common.store.database import Database
from schedlab_common.streams import RUN_CHANGED, RUN_STOPPED, announce
from schedlab_common.wire import gateway_pb2 as wire
from schedlab_common.wire.gateway_pb2_grpc import GatewayServicer
from schedlab_core.errors import InputError
from schedlab_gateway.access import caller
from schedlab_gateway.auditor import Auditor
from schedlab_gateway.dispatcher import Dispatcher
from schedlab_gateway.files import Files
from schedlab_gateway.hosted import list_policies, list_schedulers
from schedlab_gateway.overview import overview
from schedlab_gateway.settings import GatewaySettings
from schedlab_gateway.submission import Submissions
from schedlab_gateway.watchers import Watchers

log = logging.getLogger(__name__)

_DEFAULT_PAGE, _MAX_PAGE = 100, 1000


class Gateway(GatewayServicer):
    def __init__(
        self,
        settings: GatewaySettings,
        nc: Client,
        database: Database,
        dispatcher: Dispatcher,
        watchers: Watchers,
        auditor: Auditor,
    ) -> None:
        self._settings, self._nc, self._database = settings, nc, database
        self._dispatcher, self._watchers, self._auditor = dispatcher, watchers, auditor
        self._files = Files(database, Blobs(nc), auditor, settings.max_upload_mib)
        self._submissions = Submissions(settings, nc, database, dispatcher)

    async def UploadInput(
        self, request_iterator: AsyncIterator[wire.UploadInputRequest], context: object
    ) -> wire.UploadInputResponse:
        blob = await self._files.upload(request_iterator)
        return wire.UploadInputResponse(sha256=blob.sha256, size_bytes=blob.size_bytes)

    async def SubmitRun(
        self, request: wire.SubmitRunRequest, context: object
    ) -> wire.SubmitRunResponse:
        user = caller.get().name or request.user or "anonymous"
        run_id = await self._submissions.submit(request, user)
        return wire.SubmitRunResponse(run=await self._run(run_id))

    async def GetRun(self, request: wire.GetRunRequest, context: object) -> wire.GetRunResponse:
        await self._auditor.catch_up()
        return await self._database.read(queries.describe_run, request.run_id)

    async def ListRuns(
        self, request: wire.ListRunsRequest, context: object
    ) -> wire.ListRunsResponse:
        state = _state(request.state, dict(wire.RunState.items()))
        await self._auditor.catch_up()
        return await self._database.read(queries.list_runs, *_page(request), request.user, state)

    async def WatchRun(
        self, request: wire.WatchRunRequest, context: object
    ) -> AsyncIterator[wire.WatchRunResponse]:
        await self._auditor.catch_up()
        async for run in self._watchers.watch(request.run_id):
            yield wire.WatchRunResponse(run=run)

    async def CancelRun(
        self, request: wire.CancelRunRequest, context: object
    ) -> wire.CancelRunResponse:
        await self._authorize("cancel", request.run_id)
        await self._database.write(runs.cancel_run, request.run_id)
        await self._announce_stop(request.run_id)
        return wire.CancelRunResponse(run=await self._run(request.run_id))

    async def DeleteRun(
        self, request: wire.DeleteRunRequest, context: object
    ) -> wire.DeleteRunResponse:
        await self._authorize("delete", request.run_id)
        unshared = await self._database.write(runs.delete_run, request.run_id)
        await self._announce_stop(request.run_id)
        await self._files.free(request.run_id, unshared)
        return wire.DeleteRunResponse()

    async def RetryRun(
        self, request: wire.RetryRunRequest, context: object
    ) -> wire.RetryRunResponse:
        run_id = request.run_id
        await self._authorize("retry", run_id)
        await self._auditor.check_inputs(run_id)
        await self._database.read(runs.check_inputs_kept, run_id)
        await self._auditor.check_tables(run_id)
        retried = await self._database.write(runs.retry_run, run_id, self._settings.max_backlog)
        await self._dispatcher.wake_simulators()
        return wire.RetryRunResponse(run=await self._run(run_id), retried=retried)

    async def ListTrials(
        self, request: wire.ListTrialsRequest, context: object
    ) -> wire.ListTrialsResponse:
        state = _state(request.state, dict(wire.TrialState.items()))
        size, start = _page(request)
        await self._auditor.catch_up()
        return await self._database.read(queries.list_trials, request, size, start, state)

    async def ReadTable(
        self, request: wire.ReadTableRequest, context: object
    ) -> AsyncIterator[wire.ReadTableResponse]:
        await self._auditor.catch_up()
        async for part in self._files.read_table(request):
            yield part

    async def ReadInput(
        self, request: wire.ReadInputRequest, context: object
    ) -> AsyncIterator[wire.ReadInputResponse]:
        async for data in self._files.read_input(request.run_id, request.name):
            yield wire.ReadInputResponse(data=data)

    async def ListPolicies(
        self, request: wire.ListPoliciesRequest, context: object
    ) -> wire.ListPoliciesResponse:
        return wire.ListPoliciesResponse(policies=await list_policies(self._nc))

    async def ListSchedulers(
        self, request: wire.ListSchedulersRequest, context: object
    ) -> wire.ListSchedulersResponse:
        return wire.ListSchedulersResponse(schedulers=await list_schedulers(self._nc))

    async def GetCaller(
        self, request: wire.GetCallerRequest, context: object
    ) -> wire.GetCallerResponse:
        return wire.GetCallerResponse(
            user=caller.get().name or "",
            admin=caller.get().admin,
            max_upload_bytes=self._settings.max_upload_mib * 2**20,
        )

    async def GetPlatform(
        self, request: wire.GetPlatformRequest, context: object
    ) -> wire.GetPlatformResponse:
        return await overview(self._nc, self._database)

    async def _run(self, run_id: str) -> wire.Run:
        return await self._database.read(queries.get_run, run_id)

    async def _authorize(self, change: str, run_id: str) -> None:
        caller.get().check_may_change((await self._run(run_id)).user)
        log.info("%s requested", change, extra={"run": run_id, "user": caller.get().name})

    async def _announce_stop(self, run_id: str) -> None:
        for subject in (RUN_STOPPED, RUN_CHANGED):
            await announce(self._nc, subject, run_id.encode())


def _page(request: wire.ListRunsRequest | wire.ListTrialsRequest) -> tuple[int, int | None]:
    """Its size, and the number of its first row."""
    if request.page_size < 0:
        raise InputError("page_size is negative; leave it out for the default")
    token = request.page_token
    if token and not (token.isascii() and token.isdigit() and len(token) < 10):
        raise InputError("page_token is not one that a page gave; leave it out for the first page")
    return min(request.page_size or _DEFAULT_PAGE, _MAX_PAGE), int(token) if token else None


def _state(number: int, states: dict[str, int]) -> str | None:
    """RUN_STATE_FAILED as `failed`."""
    if number not in states.values():
        raise InputError(f"there is no state {number}")
    name = next(name for name in states if states[name] == number)
    return name.rpartition("_")[2].lower() if number else None
