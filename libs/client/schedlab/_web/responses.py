"""Pages, and errors, as responses."""

import json
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from schedlab._remote.connection import (
    NotAuthenticated,
    NotFound,
    NotPermitted,
    NotReady,
    Unavailable,
)
from schedlab._web.templates import render
from schedlab._web.visit import Page, is_a_browser
from schedlab_core.errors import InputError, SchedlabError, TooLarge

_KINDS = (
    (NotPermitted, 403, "Not allowed"),
    (NotFound, 404, "Not found"),
    (NotReady, 409, "Not yet"),
    (TooLarge, 413, "Too large"),
    (InputError, 400, "That did not work"),
    (SchedlabError, 502, "Something failed"),
)


def problem_page(error: SchedlabError, request: Request) -> Page:
    if isinstance(error, Unavailable):
        problem = f"The platform is unavailable: {error}."
        if request.method != "POST":
            return Page("away", {"problem": problem}, 503)
        # A page that waits would not send the form again.
        problem += " This may not have been done: try it again."
        return Page("problem", {"problem": problem, "title": "Unavailable"}, 503)
    if isinstance(error, NotAuthenticated):
        return Page("sign-in", {"problem": "You are not signed in.", "then": "/"}, 401)
    status, title = next(each[1:] for each in _KINDS if isinstance(error, each[0]))
    return Page("problem", {"problem": str(error), "title": title}, status)


def respond(page: Page | Response, request: Request) -> Response:
    if isinstance(page, Response):
        return page
    if page.status == 401 and request.method == "GET" and is_a_browser(request):
        return RedirectResponse(f"/sign-in?{urlencode({'then': _here(request)})}", 303)
    headers = {"WWW-Authenticate": "Bearer"} if page.status == 401 else None
    return HTMLResponse(_html_of(page, request), page.status, headers)


def event_of(page: Page | Response, request: Request) -> str:
    """What `live.js` needs to tell whether the page still stands, and to update it."""
    if isinstance(page, Response):
        page = Page("file")
    caller = page.values.get("caller")
    event = {
        "kind": page.template,
        "user": caller.user if caller else "",
        "problem": page.values.get("problem", ""),
        "html": _html_of(page, request) if page.is_live else "",
    }
    return json.dumps(event, ensure_ascii=False)


def _html_of(page: Page, request: Request) -> str:
    # A form's address is that of its run, or the root, and one more word.
    back = request.method == "POST" and _path(request).rpartition("/")[0]
    values = {"caller": None, "kind": page.template, "here": _here(request), "back": back or "/"}
    return render(page.template, **values | page.values)


def _here(request: Request) -> str:
    query = request.scope["query_string"].decode("latin-1")
    return f"{_path(request)}?{query}" if query else _path(request)


def _path(request: Request) -> str:
    """The request's path with one leading slash, since two would name a host."""
    return "/" + str(request.scope["raw_path"].decode("latin-1")).lstrip("/\\")
