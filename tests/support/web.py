"""`schedlab web` as a server for tests, and requests to it without a browser."""

import contextlib
import html
import http.client
import json
import os
import re
from typing import NamedTuple

import psutil

from tests.support.servers import Server
from tests.support.up import SCHEDLAB

_BOUNDARY = "--part-of-a-form"


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        """What a reader sees."""
        return " ".join(html.unescape(re.sub("<[^>]*>", "", self.body.decode())).split())


def form_of(fields, files=()):
    """The body of a form. `files` are pairs of a name and bytes."""
    parts = [(f'name="{name}"', value.encode()) for name, value in fields.items()]
    parts += [(f'name="files"; filename="{name}"', data) for name, data in files]
    heading = f"--{_BOUNDARY}\r\nContent-Disposition: form-data; {{}}\r\n\r\n"
    body = b"".join(heading.format(what).encode() + data + b"\r\n" for what, data in parts)
    return body + f"--{_BOUNDARY}--\r\n".encode()


class Pages:
    """The pages at a port of this machine."""

    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"

    def get(self, path, token=None, **headers):
        return self.ask("GET", path, None, token, **headers)

    def post(self, path, token=None, fields=None, files=(), body=None, **headers):
        """As a form of the pages' own does, unless `headers` say otherwise."""
        usual = {"origin": self.url, "content_type": f"multipart/form-data; boundary={_BOUNDARY}"}
        body = form_of(fields or {}, files) if body is None else body
        return self.ask("POST", path, body, token, **usual | headers)

    def submit(self, experiment, token=None, files=(), **fields):
        text = experiment if isinstance(experiment, str) else json.dumps(experiment, indent=1)
        return self.post("/new", token, {"experiment": text, **fields}, files)

    def start_run(self, *arguments, **fields):
        """Return the run's id."""
        answer = self.submit(*arguments, **fields)
        assert answer.status == 303, answer.text
        return answer.headers["location"].removeprefix("/runs/")

    def ask(self, method, path, body, token, **headers):
        """A header that is None is left out."""
        headers["authorization"] = token and f"Bearer {token}"
        headers = {name.replace("_", "-"): value for name, value in headers.items() if value}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 900)) as server:
            server.request(method, path, body, headers)
            response = server.getresponse()
            return Answer(response.status, response.headers, response.read())


class Web(Server, Pages):
    """Its temporary files go into `scratch`."""

    def __init__(self, gateway, *flags, **variables):
        Server.__init__(self, SCHEDLAB)
        Pages.__init__(self, self.port)
        self.scratch = self.folder / "tmp"
        self.scratch.mkdir()
        self.process_options["env"] = os.environ | variables | {"TMPDIR": str(self.scratch)}
        self._flags, self._starts = ("--gateway", gateway, *flags), 0

    def arguments(self):
        return [str(each) for each in ("web", "--port", self.port, *self._flags)]

    def start(self):
        self._starts += 1
        super().start()

    def answers(self):
        return self.log().count("ready: ") >= self._starts

    def jobs(self):
        """The processes that make a comparison or a report just now."""
        return [job for server in psutil.Process(self.pid).children() for job in server.children()]
