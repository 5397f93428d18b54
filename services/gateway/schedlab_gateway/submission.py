"""From a SubmitRun request to a committed run."""

import asyncio
import hashlib
import json
import logging
import secrets
from importlib.metadata import version
from typing import Any

import pyarrow as pa
from grpc import StatusCode
from nats.aio.client import Client

from schedlab_common import input_files
from schedlab_common.blobs import Blobs, MissingBlob
from schedlab_common.clock import now_us
from schedlab_common.store import inputs, runs
from schedlab_common.store.database import Database
from schedlab_common.streams import PART_BYTES
from schedlab_common.wire.gateway_pb2 import SubmitRunRequest
from schedlab_core.errors import InputError
from schedlab_core.experiment.builtin import example_text
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import Plan, TooManyTrials, read_plan
from schedlab_gateway.dispatcher import Dispatcher
from schedlab_gateway.policies import check_policies
from schedlab_gateway.refusal import Refusal
from schedlab_gateway.settings import GatewaySettings

log = logging.getLogger(__name__)

_MAX_EXPERIMENT_BYTES = PART_BYTES
_MAX_FILES = 500
"""With the experiment, their names and places travel in every order."""
_MAX_NAME = 128
_MAX_FILE_NAME = 512
_LARGE_ROWS = 200_000
"""A trial with more nodes and tasks than this has its simulator's memory to itself."""
_PARALLEL_READS = 2


class Submissions:
    def __init__(
        self, settings: GatewaySettings, nc: Client, database: Database, dispatcher: Dispatcher
    ) -> None:
        self._settings, self._nc = settings, nc
        self._database, self._dispatcher = database, dispatcher
        self._blobs = Blobs(nc)
        self._reading = asyncio.Semaphore(_PARALLEL_READS)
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
        plan = await asyncio.to_thread(self._parse, request)
        run["parsed_us"] = now_us()
        await check_policies(self._nc, plan)
        hashes = _name_inputs(plan, request)
        trials = await self._check_inputs(plan, hashes)
        run |= {
            "validated_us": now_us(),
            "run_id": f"run-{secrets.token_hex(6)}",
            "name": plan.name[:_MAX_NAME],
            "user_name": user,
            "request_id": request.request_id or None,
            "request_hash": request_hash,
            "experiment": plan.text,
            "schedlab_version": self._version,
        }
        # A client that hangs up now must not leave orders that are marked but never sent.
        return await asyncio.shield(self._commit(runs.NewRun(run, trials, hashes)))

    async def _commit(self, new: runs.NewRun) -> str:
        run_id = await self._database.write(runs.add_run, new, self._settings.max_backlog)
        fields = {"run": run_id, "user": new.run["user_name"], "trials": len(new.trials)}
        log.info("run accepted", extra=fields)
        await self._dispatcher.start(run_id)
        return run_id

    def _parse(self, request: SubmitRunRequest) -> Plan:
        if not (request.example or request.experiment_yaml):
            raise InputError("give experiment_yaml, or the name of an example")
        text = request.experiment_yaml or example_text(request.example)
        _check_length("".join((text, *request.overrides)))
        try:
            plan = read_plan(
                text,
                list(request.overrides),
                origin=request.example or "experiment",
                max_trials=self._settings.max_trials,
            )
        except TooManyTrials as error:
            raise Refusal(StatusCode.RESOURCE_EXHAUSTED, f"{error} (--max-trials)") from None
        _check_length(plan.text)
        return plan

    async def _check_inputs(self, plan: Plan, hashes: dict[str, str]) -> list[dict[str, Any]]:
        """Reads the files as a simulator will. Returns the trials' rows."""
        if not hashes:
            return await asyncio.to_thread(self._size_up, plan, InputBuilder({}))
        held = await self._database.read(inputs.find_inputs, list(hashes.values()))
        for name, sha256 in hashes.items():
            if sha256 not in held:
                raise runs.NotUploaded(name)
        blobs = {name: held[sha256] for name, sha256 in hashes.items()}
        async with self._reading:
            with input_files.new_folder() as folder:
                try:
                    files = await input_files.download(self._blobs, blobs, folder)
                except MissingBlob as error:
                    message = f"{error}; upload it again"
                    raise Refusal(StatusCode.FAILED_PRECONDITION, message) from None
                try:
                    return await asyncio.to_thread(lambda: self._size_up(plan, InputBuilder(files)))
                finally:
                    pa.default_memory_pool().release_unused()

    def _size_up(self, plan: Plan, builder: InputBuilder) -> list[dict[str, Any]]:
        large: dict[int, bool] = {}
        for spec in plan:
            if id(spec.point) not in large:
                size = builder.size(spec)
                _check_limit(size.nodes, "nodes", self._settings.max_nodes)
                _check_limit(size.tasks, "tasks", self._settings.max_tasks)
                large[id(spec.point)] = size.nodes + size.tasks > _LARGE_ROWS
        builder.check(plan)
        return [
            {
                "trial": spec.number,
                "policy": spec.policy.name,
                "label": spec.policy.label,
                "scenario": spec.point.scenario,
                "seed": spec.seed,
                "sweep": spec.point.values,
                "large": large[id(spec.point)],
                "telemetry": spec.experiment.telemetry is not None,
            }
            for spec in plan
        ]


def _content_hash(request: SubmitRunRequest) -> str:
    content = [request.experiment_yaml, request.example, [*request.overrides], dict(request.inputs)]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _name_inputs(plan: Plan, request: SubmitRunRequest) -> dict[str, str]:
    """A file's name is only ever a key of `inputs`: never a path to open, nor a URL."""
    if len(plan.files) > _MAX_FILES:
        message = f"the experiment names {len(plan.files):,} files; the limit is {_MAX_FILES}"
        raise Refusal(StatusCode.RESOURCE_EXHAUSTED, message)
    for name in plan.files:
        if len(name.encode(errors="replace")) > _MAX_FILE_NAME or not name.isprintable():
            raise InputError(f"a file's name must be at most {_MAX_FILE_NAME} printable bytes")
        if name not in request.inputs:
            raise InputError(
                f"the experiment names the file {name!r}, which is not among the request's inputs. "
                "The gateway opens no path or URL: send it with UploadInput, and give its hash"
            )
    return {name: request.inputs[name].lower() for name in plan.files}


def _check_length(text: str) -> None:
    if len(text.encode(errors="replace")) > _MAX_EXPERIMENT_BYTES:
        raise Refusal(
            StatusCode.RESOURCE_EXHAUSTED,
            f"the experiment is over {_MAX_EXPERIMENT_BYTES // 1024} KiB; "
            "put its nodes and tasks in files",
        )


def _check_limit(number: int, what: str, limit: int) -> None:
    if number > limit:
        raise Refusal(
            StatusCode.RESOURCE_EXHAUSTED,
            f"a trial has {number:,} {what}; this gateway's limit is {limit:,} (--max-{what})",
        )
