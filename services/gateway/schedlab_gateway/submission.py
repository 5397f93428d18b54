"""From a SubmitRun request to a committed run."""

import asyncio
import hashlib
import json
import logging
import secrets
from functools import partial
from importlib.metadata import version
from typing import Any

from grpc import StatusCode
from nats.aio.client import Client

from schedlab_common import input_files, scratch
from schedlab_common.blobs import Blobs, MissingBlob
from schedlab_common.clock import now_us
from schedlab_common.store import inputs, runs
from schedlab_common.store.database import Database
from schedlab_common.wire.gateway_pb2 import SubmitRunRequest
from schedlab_core.errors import InputError, TooLarge
from schedlab_gateway.checker import Checker, Outline, Submitted
from schedlab_gateway.checks import Check, Checks
from schedlab_gateway.dispatcher import Dispatcher
from schedlab_gateway.hosted import find_hosts
from schedlab_gateway.refusal import Refusal
from schedlab_gateway.settings import GatewaySettings

log = logging.getLogger(__name__)

_MAX_FILES = 500
"""With the experiment, their names and places travel in every order."""
_MAX_NAME = 128
_MAX_FILE_NAME = 512


class Submissions:
    def __init__(
        self, settings: GatewaySettings, nc: Client, database: Database, dispatcher: Dispatcher
    ) -> None:
        self._settings, self._nc = settings, nc
        self._database, self._dispatcher = database, dispatcher
        self._blobs = Blobs(nc)
        self._checks = Checks(settings)
        self._version = version("schedlab")

    async def submit(self, request: SubmitRunRequest, user: str) -> str:
        """Returns the run's id."""
        run: dict[str, Any] = {"received_us": now_us()}
        for field, text in (("request_id", request.request_id), ("user", user)):
            if len(text) > _MAX_NAME or not text.isprintable():
                raise InputError(f"{field} must be at most {_MAX_NAME} printable characters")
        request_hash = _content_hash(request)
        if request.request_id:
            key = (user, request.request_id, request_hash)
            if earlier := await self._database.read(runs.earlier_run, *key):
                return earlier
        if not (request.example or request.experiment_yaml):
            raise InputError("give experiment_yaml, or the name of an example")
        try:
            outline, hashes, trials = await self._checks.run(
                user, partial(self._check, request, run)
            )
        except TooLarge as error:
            raise Refusal(StatusCode.RESOURCE_EXHAUSTED, str(error)) from None
        run |= {
            "validated_us": now_us(),
            "run_id": f"run-{secrets.token_hex(6)}",
            "name": outline.name[:_MAX_NAME],
            "user_name": user,
            "request_id": request.request_id or None,
            "request_hash": request_hash,
            "experiment": outline.text,
            "schedlab_version": self._version,
        }
        # A client that hangs up now must not leave its run unlogged and unannounced.
        return await asyncio.shield(self._commit(runs.NewRun(run, trials, hashes)))

    async def _commit(self, new: runs.NewRun) -> str:
        run_id = await self._database.write(runs.add_run, new, self._settings.max_backlog)
        fields = {"run": run_id, "user": new.run["user_name"], "trials": len(new.trials)}
        log.info("run accepted", extra=fields)
        await self._dispatcher.wake_simulators()
        return run_id

    async def _check(
        self, request: SubmitRunRequest, run: dict[str, Any], check: Check
    ) -> tuple[Outline, dict[str, str], list[dict[str, Any]]]:
        """Returns the experiment's outline, its files' hashes by name, and its trials' rows."""
        submitted = Submitted(
            request.experiment_yaml,
            request.example,
            [*request.overrides],
            self._settings.max_trials,
        )
        outline = await check.call(Checker.outline, submitted)
        run["parsed_us"] = now_us()
        await check.call(Checker.check_hosting, await find_hosts(self._nc, outline.needs))
        if not (hashes := _name_inputs(outline.files, request)):
            return outline, hashes, await check.call(Checker.rows, {})
        held = await self._database.read(inputs.find_inputs, list(hashes.values()))
        for name, sha256 in hashes.items():
            if sha256 not in held:
                raise runs.NotUploaded(name)
        blobs = {name: held[sha256] for name, sha256 in hashes.items()}
        size = sum(blob.size_bytes for blob in blobs.values())
        self._checks.limits.memory.check(size, "the experiment's files", "split the run")
        if size > check.room / 2:  # so that no quick check waits for a long download
            raise MemoryError
        with scratch.new_folder() as folder:
            try:
                files = await input_files.download(self._blobs, blobs, folder)
            except MissingBlob as error:
                raise Refusal(StatusCode.FAILED_PRECONDITION, f"{error}; upload it again") from None
            return outline, hashes, await check.call(Checker.rows, files)


def _content_hash(request: SubmitRunRequest) -> str:
    content = [request.experiment_yaml, request.example, [*request.overrides], dict(request.inputs)]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _name_inputs(files: list[str], request: SubmitRunRequest) -> dict[str, str]:
    """A file's name is only ever a key of `inputs`: never a path to open, nor a URL."""
    if len(files) > _MAX_FILES:
        message = f"the experiment names {len(files):,} files; the limit is {_MAX_FILES}"
        raise Refusal(StatusCode.RESOURCE_EXHAUSTED, message)
    for name in files:
        if len(name.encode(errors="replace")) > _MAX_FILE_NAME or not name.isprintable():
            raise InputError(f"a file's name must be at most {_MAX_FILE_NAME} printable bytes")
        if name not in request.inputs:
            raise InputError(
                f"the experiment names the file {name!r}, which is not among the request's inputs. "
                "The gateway opens no path or URL: send it with UploadInput, and give its hash"
            )
    return {name: request.inputs[name].lower() for name in files}
