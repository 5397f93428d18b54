"""The addresses of the pages, signing in and out, and the server."""

import re
import socket
from collections.abc import Collection
from functools import partial
from importlib.resources import files
from typing import Any, NoReturn

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from schedlab._remote.connection import NotAuthenticated, NotFound, NotPermitted
from schedlab._report.templating import style_sheet
from schedlab._web import new_run, results, runs
from schedlab._web.door import Door
from schedlab._web.forms import read_form
from schedlab._web.platform import show_platform
from schedlab._web.responses import problem_page, respond
from schedlab._web.site import Endpoint, Site
from schedlab._web.visit import Page, View, Visit, form_status
from schedlab_common.web import configured
from schedlab_core.errors import SchedlabError


class WebServer(uvicorn.Server):
    def __init__(self, site: Site, host: str, origins: Collection[str], **tls: Any) -> None:
        app = Starlette(routes=_routes(site), middleware=[Middleware(Door, host, origins)])
        super().__init__(configured(app, callback_notify=site.prune, **tls))
        self._site = site

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._site.stop()
        await super().shutdown(sockets)


def _routes(site: Site) -> list[Route]:
    for_anyone: dict[str, Endpoint] = {
        "/pages.css": partial(_text, style_sheet() + _own("pages.css"), "text/css"),
        "/live.js": partial(_text, _own("live.js"), "text/javascript"),
        "/editor.js": partial(_text, _own("editor.js"), "text/javascript"),
        "/ready": partial(_readiness, site),
        "/sign-in": _ask_for_a_token,
    }
    forms: dict[str, Endpoint] = {
        "/new": site.action(new_run.submit, takes_files=True),
        "/runs/{run}/cancel": site.action(runs.cancel),
        "/runs/{run}/retry": site.action(runs.retry),
        "/runs/{run}/delete": site.action(runs.delete),
        "/sign-in": partial(_sign_in, site),
        "/sign-out": partial(_sign_out, site),
    }
    pages: dict[str, View] = {
        "/": runs.list_runs,
        "/new": new_run.new_run,
        "/platform": show_platform,
        "/runs/{run}": runs.show_run,
        "/runs/{run}/delete": runs.confirm_delete,
        "/runs/{run}/experiment.yaml": runs.experiment,
        "/runs/{run}/report.html": results.report,
        "/runs/{run}/figures/{figure}": results.figure,
        "/runs/{run}/results.zip": results.download,
        "/{path:path}": _no_such_page,
    }
    return [
        *(Route(path, endpoint) for path, endpoint in for_anyone.items()),
        *(Route(path, endpoint, methods=["POST"]) for path, endpoint in forms.items()),
        *(Route(path, site.page(view)) for path, view in pages.items()),
    ]


def _no_such_page(visit: Visit) -> NoReturn:
    raise NotFound("there is no such page")


def _own(name: str) -> str:
    return (files(__package__) / "pages" / name).read_text("utf-8")


async def _text(text: str, media_type: str, request: Request) -> Response:
    return Response(text, media_type=media_type)


async def _readiness(site: Site, request: Request) -> Response:
    try:
        await site.caller(None)
    except (NotAuthenticated, NotPermitted):
        pass
    except SchedlabError:
        return PlainTextResponse("gateway: does not answer\n", 503)
    return PlainTextResponse("ready\n")


async def _ask_for_a_token(request: Request) -> Response:
    then = request.query_params.get("then", "/")
    return respond(Page("sign-in", {"problem": "", "then": then}), request)


async def _sign_in(site: Site, request: Request) -> Response:
    then = "/"
    try:
        async with read_form(request, 0) as form:
            token, asked = (str(form.get(name, "")).strip() for name in ("token", "then"))
        if re.fullmatch(r"/(?![/\\])[!-~]*", asked):  # so never to another site
            then = asked
        caller = await site.caller(token)
    except NotAuthenticated:
        values = {"problem": "The gateway does not know this token.", "then": then}
        return respond(Page("sign-in", values, form_status(request, 401)), request)
    except SchedlabError as error:
        return respond(problem_page(error, request), request)
    response = RedirectResponse(then, 303)
    if caller.user:
        site.sign_ins.add(token, request, response)
    return response


async def _sign_out(site: Site, request: Request) -> Response:
    response = RedirectResponse("/sign-in", 303)
    site.sign_ins.remove(request, response)
    return response
