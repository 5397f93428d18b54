"""What a view is given, and what it gives."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import Response

from schedlab._remote.gateway import Gateway
from schedlab._remote.run_status import Run
from schedlab._web.access import Access
from schedlab._web.jobs import Jobs
from schedlab_common.wire.gateway_pb2 import GetCallerResponse


@dataclass(frozen=True)
class Visit:
    """One request, of a user whom the gateway has taken."""

    request: Request
    form: FormData
    access: Access
    gateway: Gateway
    caller: GetCallerResponse
    comparisons: Jobs
    results: Jobs

    @property
    def run_id(self) -> str:
        return str(self.request.path_params["run"])

    def query(self, name: str) -> str:
        return self.request.query_params.get(name, "").strip()

    def field(self, name: str) -> str:
        return value if isinstance(value := self.form.get(name), str) else ""

    def may_change(self, run: Run) -> bool:
        """Whether to offer the buttons that change a run. The gateway enforces it."""
        return self.caller.admin or self.caller.user == run.user


@dataclass(frozen=True)
class Page:
    template: str
    values: dict[str, Any] = field(default_factory=dict)
    status: int = 200
    is_live: bool = False
    """Whether it changes in the browser as it does here."""
    awaits: Future[Any] | None = None
    """A job, after which it would say more."""
    wait_s: float = 0
    """How long a request waits for that."""


View: TypeAlias = Callable[[Visit], Page | Response]


def is_a_browser(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def wants_events(request: Request) -> bool:
    return request.method == "GET" and "text/event-stream" in request.headers.get("accept", "")


def form_status(request: Request, status: int) -> int:
    """A browser logs any status but 200 as a fault of the page, and a typing error is none."""
    return 200 if is_a_browser(request) else status
