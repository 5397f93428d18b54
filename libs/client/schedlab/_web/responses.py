"""Pages, and errors, as responses."""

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


def problem_page(error: SchedlabError) -> Page:
    if isinstance(error, Unavailable):
        return Page("away", {"problem": f"The platform is unavailable: {error}."}, 503)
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
    return HTMLResponse(html_of(page, request), page.status, headers)


def html_of(page: Page, request: Request) -> str:
    values = {"caller": None, "kind": page.template, "here": _here(request), **page.values}
    return render(page.template, **values)


def _here(request: Request) -> str:
    """The page's address, or where to go back to after a form."""
    # With one slash first, since two would name a host.
    path = "/" + str(request.scope["raw_path"].decode("latin-1")).lstrip("/\\")
    if request.method == "POST":
        return path.rpartition("/")[0] or "/"
    query = request.scope["query_string"].decode("latin-1")
    return f"{path}?{query}" if query else path
