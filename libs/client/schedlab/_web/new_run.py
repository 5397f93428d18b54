"""The form for a new run, and its submission."""

import hashlib
import json
import secrets
from contextlib import suppress
from functools import cache
from pathlib import Path

from starlette.datastructures import UploadFile
from starlette.responses import Response

from schedlab._remote.connection import NotAuthenticated, NotFound
from schedlab._remote.places import SENT, line_and_problem
from schedlab._remote.run_status import Run
from schedlab._web.attachments import Inputs
from schedlab._web.runs import to_run
from schedlab._web.visit import Page, Visit, form_status
from schedlab_common import scratch
from schedlab_common.wire.gateway_pb2 import GetRunResponse
from schedlab_core.errors import InputError
from schedlab_core.experiment.builtin import DEFAULT_EXAMPLE, example_names, example_text
from schedlab_core.experiment.draft import read_draft
from schedlab_core.experiment.plan import read_plan

_EARLIER_RUNS = 8


def new_run(visit: Visit) -> Page:
    if visit.query("run"):
        earlier = visit.gateway.describe(visit.query("run"))
        return _form(visit, earlier.experiment_yaml, earlier=earlier)
    example = visit.query("example") or DEFAULT_EXAMPLE
    return _form(visit, example_text(example), example=example)


def submit(visit: Visit) -> Page | Response:
    text, earlier = visit.field("experiment").replace("\r\n", "\n"), None
    if visit.field("run"):
        with suppress(NotFound):  # its files are then asked for
            earlier = visit.gateway.describe(visit.field("run"))
    try:
        return to_run(_submit(visit, text, earlier))
    except NotAuthenticated:
        raise
    except InputError as error:
        return _form(visit, text, earlier=earlier, problem=str(error))


def _submit(visit: Visit, text: str, earlier: GetRunResponse | None) -> Run:
    sent = visit.form.getlist("files")
    uploads = [each for each in sent if isinstance(each, UploadFile) and each.filename]
    kept = {each.name: each.sha256 for each in earlier.inputs} if earlier else {}
    visit.gateway.user = visit.field("user").strip() or visit.gateway.user
    with scratch.new_folder() as folder:
        inputs = Inputs(read_draft(text, SENT), uploads, kept, Path(folder))
        # A form that is sent twice makes one run, unless it was changed in between.
        content = json.dumps([visit.field("form"), text, inputs.sha256s], sort_keys=True)
        request_id = hashlib.sha256(content.encode()).hexdigest() if visit.field("form") else None
        try:
            return visit.gateway.submit(text, inputs.files, request_id, inputs.sha256s)
        except InputError as error:
            raise inputs.as_missing(error) or error from None


def _form(
    visit: Visit,
    text: str,
    *,
    example: str = "",
    earlier: GetRunResponse | None = None,
    problem: str = "",
) -> Page:
    line, cause = line_and_problem(problem)
    values = {
        "text": text,
        "form": visit.field("form") or secrets.token_hex(16),
        "user": visit.field("user") or visit.gateway.user,
        "example": example,
        "examples": _examples(),
        "earlier": earlier,
        "runs": visit.gateway.runs(visit.caller.user, None, _EARLIER_RUNS),
        "problem": cause,
        "line": line,
        "quoted": "".join(text.split("\n")[line - 1 : line]),
    }
    return Page("new", values, form_status(visit.request, 400) if problem else 200)


@cache
def _examples() -> list[tuple[str, str, bool]]:
    """Each one's name, its question, and whether it needs files. Those that need none are first."""
    plans = {name: read_plan(example_text(name)) for name in example_names()}
    found = [(name, plan.experiment.description, bool(plan.files)) for name, plan in plans.items()]
    return sorted(found, key=lambda each: (each[2], each[0] != DEFAULT_EXAMPLE))
