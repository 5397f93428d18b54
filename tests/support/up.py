"""`schedlab up` as a server for tests, and the commands that talk to it."""

import json
import sys
from pathlib import Path

import psutil

from tests.support.command import invoke
from tests.support.servers import Server, free_port

SCHEDLAB = Path(sys.executable).with_name("schedlab")


def schedlab(*arguments, status=0):
    """Run the command in this process. It must end with this status."""
    ended = invoke(*arguments)
    assert ended.status == status, ended
    return ended


class Up(Server):
    def __init__(self, *flags, executable=SCHEDLAB):
        super().__init__(executable)
        self.address = f"127.0.0.1:{self.port}"
        self.metrics_port, self.nats_port, self.web_port = (free_port() for _ in range(3))
        self.nats_url = f"nats://127.0.0.1:{self.nats_port}"
        self.data = self.folder / "data"
        self._flags = flags
        self._starts = 0

    def arguments(self):
        ports = ["--port", self.port, "--metrics-port", self.metrics_port]
        ports += ["--nats-port", self.nats_port, "--web-port", self.web_port]
        return [str(each) for each in ("up", *ports, "--data", self.data, *self._flags)]

    def start(self):
        self._starts += 1
        super().start()

    def answers(self):
        return self.log().count("schedlab is ready") >= self._starts

    def processes(self):
        return psutil.Process(self.pid).children(recursive=True)

    def command(self, *arguments, **options):
        return schedlab(*arguments, "--gateway", self.address, **options)

    def runs(self, *arguments, **options):
        """What `schedlab runs … --json` prints last."""
        printed = self.command("runs", *arguments, "--json", **options).out
        return json.loads(printed.splitlines()[-1])
