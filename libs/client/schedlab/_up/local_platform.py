"""The platform as local processes: started together, restarted when they die, stopped in order."""

import os
import shlex
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from schedlab._up import local_nats
from schedlab._up.child import Child
from schedlab._up.data_folder import DataFolder
from schedlab._up.layout import Layout, free_port
from schedlab_common.listening import host_and_port, local_host
from schedlab_common.tokens import TokensFile
from schedlab_core.errors import InputError, SchedlabError

_MAX_FAILED_STARTS = 3
_STOP_GRACE_S = 2
_KILL_AFTER_S = 6
# These describe some other deployment. The rest, such as SCHEDLAB_TLS_CERT, pass through.
_NOT_INHERITED = (
    "POLICY PLUGIN HEALTH_PORT LOCAL_PORT LOG_LEVEL "
    "NATS_CA NATS_CERT NATS_KEY NATS_REPLICAS DATABASE_PASSWORD"
)


class LocalPlatform:
    def __init__(self, layout: Layout, say: Callable[[str], None]) -> None:
        self._layout = layout
        self._say = say
        self._data = DataFolder(layout.data)
        self._signals = 0
        self._children: list[Child] = []
        # Services read their variables in any case, so we must see what they would.
        self._environment = {
            name.upper() if name.upper().startswith("SCHEDLAB_") else name: value
            for name, value in os.environ.items()
        }
        if layout.tokens_file:
            self._environment["SCHEDLAB_TOKENS_FILE"] = str(layout.tokens_file)
        self._tokens_file = self._environment.get("SCHEDLAB_TOKENS_FILE")
        self._host = local_host(self._environment.get("SCHEDLAB_HOST") or "127.0.0.1")
        for name in _NOT_INHERITED.split():
            self._environment.pop(f"SCHEDLAB_{name}", None)

    def run(self) -> None:
        """Returns once SIGINT, SIGTERM or SIGHUP has stopped everything."""
        server = local_nats.find_nats_server()
        self._check_plugins()
        self._layout.check_ports()
        if self._tokens_file:
            TokensFile(Path(self._tokens_file))  # refuses a bad one before anything starts
        credentials = local_nats.given_credentials(self._environment)
        with (
            self._counting_signals(),
            self._data.in_use(),
            self._layout.listen_for_pages() as pages,
        ):
            try:
                self._start(server, credentials, pages)
                while not self._signals:
                    self._tend_until_the_store_is_gone()
            finally:
                self._stop()

    def _start(self, server: str, given: dict[str, str], pages: socket.socket) -> None:
        layout = self._layout
        nats_port = layout.choose_nats_port()
        nats_url = f"nats://127.0.0.1:{nats_port}"
        credentials = given
        if self._tokens_file and not given:
            credentials = {"token": local_nats.kept_token(self._data)}
            self._environment["SCHEDLAB_NATS_TOKEN"] = credentials["token"]
        local_nats.write_config(self._data, nats_port, credentials)
        self._environment["SCHEDLAB_NATS_URL"] = nats_url
        self._environment["SCHEDLAB_DATABASE_URL"] = f"sqlite:///{self._data.database}"
        self._environment.setdefault("SCHEDLAB_STOP_GRACE_S", str(_STOP_GRACE_S))
        # With spare threads, nats-server spends a third of its time on waking them.
        self._environment.setdefault("GOMAXPROCS", str((layout.simulators + 1) // 2 or 1))

        command = [server, "--config", str(self._data.nats_config)]
        self._add(Child("nats", command, self._environment, self._data.logs, local_nats.READY_MARK))
        self._add_gateway_and_pages(pages)
        self._add_service("metrics", "metrics", "--port", str(layout.metrics_port))
        self._compile()
        if self._signals:
            return
        for number in range(1, layout.simulators + 1):
            self._add_service(f"simulator-{number}", "simulator")
        plugins = [f"--plugin={path.resolve()}" for path in layout.plugins]
        for number in range(1, layout.schedulers + 1):
            self._add_service(f"scheduler-{number}", "scheduler", "--all-policies", *plugins)
        while not all(child.ready for child in self._children):
            if self._signals:
                return
            time.sleep(0.05)
            self._tend(restart=False)

        self._say("\n".join(self._greeting(nats_url, given, pages.getsockname()[1])))

    def _greeting(self, nats_url: str, given: dict[str, str], web_port: int) -> Iterator[str]:
        gateway = host_and_port(self._host, self._layout.port)
        metrics = host_and_port(self._host, self._layout.metrics_port)
        yield (
            f"schedlab is ready: gateway {gateway}, "
            f"metrics http://{metrics}/metrics, NATS {nats_url}"
        )
        yield f"In a browser: http://127.0.0.1:{web_port}"
        yield f"Data and logs are in {self._data.path}. Ctrl-C stops it."
        if self._tokens_file:
            yield (
                "Browsers, clients (SCHEDLAB_TOKEN) and Prometheus need a token from "
                f"{self._tokens_file}."
            )
        if given:
            variables = " and ".join(f"SCHEDLAB_NATS_{key.upper()}" for key in given)
            yield f"A scheduler of your own needs the same {variables}, and:"
            yield f"  export SCHEDLAB_NATS_URL={nats_url}"
        elif self._tokens_file:
            token = f'"$(cat {shlex.quote(str(self._data.nats_token))})"'
            yield "A scheduler of your own joins after:"
            yield f"  export SCHEDLAB_NATS_URL={nats_url} SCHEDLAB_NATS_TOKEN={token}"
        yield f"Try: schedlab run quickstart --gateway {gateway}"

    def _compile(self) -> None:
        """In a process that ends, so that no replica keeps the compiler in its memory."""
        from schedlab_core.warm_up import EVERYTHING, is_compiled

        if is_compiled(EVERYTHING):
            return
        self._say("Compiling the simulation kernels. This happens once.")
        command = [sys.executable, "-P", "-m", "schedlab_core.warm_up"]
        compiler = Child("compile", command, self._environment, self._data.logs)
        compiler.start()
        try:
            while compiler.status is None and not self._signals:
                self._tend(restart=False)
                time.sleep(0.1)
        finally:
            compiler.kill_with_its_children()

    def _add_gateway_and_pages(self, pages: socket.socket) -> None:
        flags = ["--port", str(self._layout.port)]
        address = host_and_port(self._host, self._layout.port)
        if self._environment.get("SCHEDLAB_TLS_CERT"):  # which need not name this address
            flags += ["--local-port", str(port := free_port(0))]
            address = f"127.0.0.1:{port}"
        self._add_service("gateway", "gateway", *flags)
        command = [sys.executable, "-P", "-m", "schedlab", "web", "--gateway", address]
        command += ["--listener-fd", str(pages.fileno())]
        environment = {
            name: value
            for name, value in self._environment.items()
            if name == "SCHEDLAB_CACHE_DIR" or not name.startswith("SCHEDLAB_")
        }
        environment["no_grpc_proxy"] = self._host
        self._add(Child("web", command, environment, self._data.logs, "ready: ", [pages.fileno()]))

    def _add_service(self, name: str, service: str, *flags: str) -> None:
        command = [sys.executable, "-P", "-m", f"schedlab_{service}.main", *flags]
        self._add(Child(name, command, self._environment, self._data.logs))

    def _add(self, child: Child) -> None:
        self._children.append(child)
        child.start()

    def _tend_until_the_store_is_gone(self) -> None:
        """A nats-server whose store was removed or replaced fails every call until it restarts."""
        store = self._data.nats_store
        store.mkdir(mode=0o700, exist_ok=True)
        held = os.open(store, os.O_RDONLY)  # While it is open, no new folder can get its inode.
        try:
            os.fchmod(held, 0o700)  # NATS may have made it.
            while not self._signals and _is_at(held, store):
                self._tend(restart=True)
                time.sleep(0.2)
        finally:
            os.close(held)
        if self._signals:
            return
        self._children[0].kill()  # so that it writes nothing into a store that was just put back
        if not (self._data.logs.exists() and self._data.nats_config.exists()):
            raise SchedlabError(f"the data folder {self._data.path} was removed")
        self._say("NATS's store was removed or replaced; `schedlab runs list` shows what is lost")

    def _tend(self, *, restart: bool) -> None:
        for child in self._children:
            status = child.status
            for error in child.read_log():
                if restart:
                    self._say(f"{child.name}: {error}")
            if status is None or self._signals:
                continue
            child.failed_starts += not child.ready
            if not restart or child.failed_starts >= _MAX_FAILED_STARTS:
                kind = InputError if status == 2 and not restart else SchedlabError
                raise kind(f"{child.name} cannot start: {child.last_line} (see {child.log})")
            how = f"signal {-status}" if status < 0 else f"status {status}"
            self._say(f"{child.name} ended with {how}; starting it again (see {child.log})")
            child.start()

    def _stop(self) -> None:
        """Simulators first, so that what they finish is stored. A second signal cuts this short."""
        for kinds in (("simulator", "web"), ("scheduler", "gateway", "metrics"), ("nats",)):
            group = [child for child in self._children if child.name.startswith(kinds)]
            for child in group:
                child.terminate()
            deadline = time.monotonic() + _KILL_AFTER_S
            while self._signals < 2 and time.monotonic() < deadline:
                if all(child.status is not None for child in group):
                    break
                time.sleep(0.02)
            for child in group:
                child.kill()

    def _check_plugins(self) -> None:
        """What needs no import. The schedulers find the rest, and say so."""
        for path in self._layout.plugins:
            if not path.is_file():
                raise InputError(f"--plugin: no such file: {path}")
            if not self._layout.schedulers:
                raise InputError("--plugin needs a scheduler to host it; leave out --schedulers 0")

    @contextmanager
    def _counting_signals(self) -> Iterator[None]:
        def count(*_: object) -> None:
            self._signals += 1

        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            numbers.append(signal.SIGHUP)
        before = {number: signal.signal(number, count) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False
