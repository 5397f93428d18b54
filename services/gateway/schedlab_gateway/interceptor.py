"""What surrounds every call: the token check, statuses for errors, and its timing."""

import asyncio
import inspect
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from typing import Any

import grpc
from nats.aio.client import Client

from schedlab_common.logs import describe_error
from schedlab_common.streams import API_CALLS, announce
from schedlab_common.wire.platform_pb2 import ApiCall
from schedlab_gateway.access import Tokens, caller
from schedlab_gateway.refusal import Refusal, status_of

log = logging.getLogger(__name__)

_OURS = "/schedlab.v1.Gateway/"


class Interceptor(grpc.aio.ServerInterceptor):
    """Covers health checks and reflection too, so that no call is open by oversight."""

    def __init__(self, tokens: Tokens, nc: Client) -> None:
        self._tokens, self._nc = tokens, nc

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        handler = await continuation(handler_call_details)
        if handler is None:
            return grpc.stream_stream_rpc_method_handler(self._refuse_unknown_method)
        sides = (handler.request_streaming, handler.response_streaming)
        kind = "_".join("stream" if streams else "unary" for streams in sides)
        method = getattr(handler, kind)

        async def answer(request: Any, context: Any) -> Any:
            async with self._call(handler_call_details, context):
                return await method(request, context)

        async def stream(request: Any, context: Any) -> AsyncIterator[Any]:
            call = self._call(handler_call_details, context)
            async with call, aclosing(method(request, context)) as responses:
                async for response in responses:
                    yield response

        return getattr(grpc, f"{kind}_rpc_method_handler")(
            stream if inspect.isasyncgenfunction(method) else answer,
            handler.request_deserializer,
            handler.response_serializer,
        )

    async def _refuse_unknown_method(self, _: Any, context: Any) -> None:
        """Checks the token first, so that a stranger cannot tell which methods exist."""
        try:
            self._tokens.identify(dict(context.invocation_metadata()).get("authorization"))
        except Refusal as refusal:
            await context.abort(*status_of(refusal))
        await context.abort(grpc.StatusCode.UNIMPLEMENTED, "the gateway has no such method")

    @asynccontextmanager
    async def _call(self, details: grpc.HandlerCallDetails, context: Any) -> AsyncIterator[None]:
        started, code = time.perf_counter_ns(), grpc.StatusCode.OK
        name = details.method.rpartition("/")[2]
        try:
            metadata = dict(details.invocation_metadata or ())
            caller.set(self._tokens.identify(metadata.get("authorization")))
            yield
        except (asyncio.CancelledError, GeneratorExit):
            code = grpc.StatusCode.CANCELLED
            raise
        except grpc.aio.AbortError:
            raise
        except Exception as error:
            code, message = status_of(error)
            fields = {"call": name, "code": code.name, "peer": context.peer()}
            if code == grpc.StatusCode.INTERNAL:
                log.exception("call failed", extra=fields)
            else:
                log.info("call refused: %s", describe_error(error), extra=fields)
            await context.abort(code, message)
        finally:
            if details.method.startswith(_OURS):
                duration_us = (time.perf_counter_ns() - started) // 1000
                call = ApiCall(name=name, code=code.name, duration_us=duration_us)
                await announce(self._nc, API_CALLS, call.SerializeToString())
