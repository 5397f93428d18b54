"""Reading a form, within a limit."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message

from schedlab._web.templates import size
from schedlab_core.errors import InputError, TooLarge

_FIELD_BYTES = 2**20
"""Twice an experiment's limit, since a browser sends two bytes for a line's end."""
_MOST_FILES = 500


@asynccontextmanager
async def read_form(request: Request, room: int) -> AsyncIterator[FormData]:
    """`room` is for all its files together, in bytes."""
    most, received = room + _FIELD_BYTES, 0
    too_large = TooLarge(
        f"the files are over the limit of {size(room)} (the gateway's --max-upload-mib); "
        "compress them, or cut a window out of them"
        if room
        else "the form is too large"
    )
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        if (received := received + len(message.get("body", b""))) > most:
            raise too_large
        return message

    try:
        limits = {"max_files": _MOST_FILES, "max_fields": 10, "max_part_size": _FIELD_BYTES}
        form = await Request(request.scope, receive).form(**limits)
    except HTTPException as error:
        raise InputError(f"the form cannot be read: {error.detail}") from None
    except ClientDisconnect:
        raise InputError("the form was cut short") from None
    try:
        files = [each for _, each in form.multi_items() if isinstance(each, UploadFile)]
        if sum(each.size or 0 for each in files) > room:
            raise too_large
        yield form
    finally:
        await form.close()
