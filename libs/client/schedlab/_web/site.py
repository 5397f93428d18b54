"""From a request to a view, as the user who sent it."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from schedlab._remote.connection import NotPermitted, Unavailable
from schedlab._remote.gateway import Gateway
from schedlab._web.access import Access
from schedlab._web.forms import read_form
from schedlab._web.jobs import Jobs
from schedlab._web.responses import event_of, problem_page, respond
from schedlab._web.sign_ins import SignIns
from schedlab._web.visit import Page, View, Visit, wants_events
from schedlab_common.wire.gateway_pb2 import GetCallerResponse
from schedlab_core.errors import SchedlabError

T = TypeVar("T")
Endpoint = Callable[[Request], Awaitable[Response]]

_ANSWER_S, _READ_S, _CHANGE_S = 4, 10, 60
"""How long the gateway has to show that it is there, to be read, and to change a run."""
_LOOK_S = 1
_STREAM_S = 2
"""A browser has six connections for a host, so open pages must take turns. It reconnects."""
_JOB_LOOK_S = 5
_STOPPING = Unavailable("`schedlab web` is stopping")


class Site:
    def __init__(self, access: Access, scratch: Path, *, serves_anonymous: bool) -> None:
        self.sign_ins = SignIns()
        self._access, self._serves_anonymous = access, serves_anonymous
        self._jobs = Jobs("comparison", scratch, most=64), Jobs("results", scratch, most=8)
        # Apart, since a submission may take minutes.
        self._readers, self._writers = ThreadPoolExecutor(64), ThreadPoolExecutor(16)
        self._connected: set[Gateway] = set()
        self._stopping = asyncio.Event()

    def page(self, view: View) -> Endpoint:
        """The same address gives the page, or its changes as server-sent events."""

        async def endpoint(request: Request) -> Response:
            if wants_events(request):
                events, unbuffered = self._events(view, request), {"X-Accel-Buffering": "no"}
                return StreamingResponse(events, headers=unbuffered, media_type="text/event-stream")
            began = time.monotonic()
            page = await self._look(view, request)
            while isinstance(page, Page) and page.awaits:
                left_s = began + page.wait_s - time.monotonic()
                if left_s <= 0 or await request.is_disconnected():
                    break
                job = asyncio.wrap_future(page.awaits)
                await asyncio.wait([job], timeout=min(left_s, _JOB_LOOK_S))
                page = await self._look(view, request)
            return respond(page, request)

        return endpoint

    def action(self, view: View, *, takes_files: bool = False) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            try:
                # Before the form is read, so that a stranger cannot fill the disk.
                caller = await self.caller(self.sign_ins.token_of(request))
                room = caller.max_upload_bytes if takes_files else 0
                async with read_form(request, room) as form:
                    page = await _in(self._writers, self._visit, view, request, form)
            except SchedlabError as error:
                page = problem_page(error, request)
            return respond(page, request)

        return endpoint

    async def caller(self, token: str | None) -> GetCallerResponse:
        def ask() -> GetCallerResponse:
            with self._connection(self._access.with_token(token)) as gateway:
                return self._caller(gateway)

        return await _in(self._readers, ask)

    async def prune(self) -> None:
        for jobs in self._jobs:
            self._readers.submit(jobs.prune)

    def stop(self) -> None:
        """Ends the streams, the jobs and the calls, which would all hold the server up."""
        self._stopping.set()
        for jobs in self._jobs:
            jobs.drop_all()
        for gateway in list(self._connected):
            gateway.connection.close()

    async def _look(self, view: View, request: Request) -> Page | Response:
        if self._stopping.is_set():
            return problem_page(_STOPPING, request)
        return await _in(self._readers, self._visit, view, request, FormData())

    def _visit(self, view: View, request: Request, form: FormData) -> Page | Response:
        access, caller = self._access.with_token(self.sign_ins.token_of(request)), None
        try:
            with self._connection(access) as gateway:
                caller = self._caller(gateway)
                gateway.connection.timeout_s = _CHANGE_S if request.method == "POST" else _READ_S
                page = view(Visit(request, form, access, gateway, caller, *self._jobs))
        except SchedlabError as error:
            page = problem_page(error, request)
        except ValueError:
            if not self._stopping.is_set():  # gRPC's word for a connection that `stop` closed
                raise
            page = problem_page(_STOPPING, request)
        if isinstance(page, Page):
            page.values["caller"] = caller
        return page

    @contextmanager
    def _connection(self, access: Access) -> Iterator[Gateway]:
        """A new one each time, so that no back-off hides a gateway that has come back."""
        with access.connect() as gateway:
            self._connected.add(gateway)
            try:
                yield gateway
            finally:
                self._connected.remove(gateway)

    def _caller(self, gateway: Gateway) -> GetCallerResponse:
        gateway.connection.timeout_s = _ANSWER_S
        caller = gateway.caller()
        if not (caller.user or self._serves_anonymous):
            raise NotPermitted(
                "the gateway has no tokens, so anyone who reaches these pages could use it; give "
                "it --tokens-file, or give `schedlab web` --allow-anonymous if that is meant"
            )
        return caller

    async def _events(self, view: View, request: Request) -> AsyncIterator[str]:
        yield ":\n\n"
        last, until = request.headers.get("last-event-id"), time.monotonic() + _STREAM_S
        while not self._stopping.is_set():
            began = time.monotonic()
            data = event_of(await self._look(view, request), request)
            if last != (last := hashlib.sha256(data.encode()).hexdigest()):
                yield f"id: {last}\ndata: {data}\n\n"
            # Less often where a look is dear, but soon after one that waited for the gateway.
            pause_s = min(max(_LOOK_S, 4 * (time.monotonic() - began)), 3 * _LOOK_S)
            if time.monotonic() + pause_s > until:
                yield f"retry: {1000 * pause_s:.0f}\n\n"
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), pause_s)


async def _in(pool: ThreadPoolExecutor, work: Callable[..., T], *arguments: object) -> T:
    return await asyncio.get_running_loop().run_in_executor(pool, work, *arguments)
