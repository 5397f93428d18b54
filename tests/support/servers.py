"""Private copies of the real servers, on free loopback ports, that a test may kill or freeze.

Each is a context manager: it starts on entry, and on exit ends and removes its data. Its port and
data outlive `stop` and `kill`, so that `start` brings back the same server.
"""

import abc
import contextlib
import itertools
import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from functools import partial
from pathlib import Path

import psutil

from schedlab_common.streams import BLOBS
from tests.support.programs import UNPACKED, nats_for_clusters, nats_version, program

# Starting a server as another user forks, and gRPC's fork handlers can crash the child.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

# Below the range from which systems number outgoing connections, so that none can take the port of
# a server that is down. Each test process draws from a block of its own.
_FIRST_PORT, _BLOCKS, _BLOCK_SIZE = 12_000, 40, 500
_reservation = socket.socket()
_ports = None
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    """Return a loopback port that is free now, and that no other test process will be given."""
    global _ports
    if _ports is None:
        starts = range(_FIRST_PORT, _FIRST_PORT + _BLOCKS * _BLOCK_SIZE, _BLOCK_SIZE)
        start = next(port for port in starts if _binds(_reservation, port))
        _ports = itertools.cycle(range(start + 1, start + _BLOCK_SIZE))
    for port in itertools.islice(_ports, _BLOCK_SIZE):
        with socket.socket() as probe:
            if _binds(probe, port):
                return port
    raise RuntimeError("no free port")


def _binds(sock, port):
    try:
        sock.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True


def wait_until(condition, what, timeout=60.0, interval=0.05):
    """Poll `condition` until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(interval)
    return value


class Server(abc.ABC):
    """A server process with a port, a data folder and a log."""

    stop_signal = signal.SIGTERM

    def __init__(self, executable):
        self.executable = executable
        self.port = free_port()
        # Not pytest's tmp_path: PostgreSQL's user must be able to reach it.
        self.folder = Path(tempfile.mkdtemp(prefix=f"schedlab-{executable.name}-"))
        self.process = None
        self.process_options = {}

    @abc.abstractmethod
    def arguments(self): ...

    @abc.abstractmethod
    def answers(self): ...

    @property
    def pid(self):
        return self.process.pid

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def start(self):
        """Start the server, and wait until it answers."""
        assert not self.running
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [self.executable, *self.arguments()],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.process_options,
            )
        wait_until(self._is_ready, f"{self.executable.name} to answer")

    def _is_ready(self):
        if not self.running:
            raise RuntimeError(f"{self.executable.name} ended as it started:\n{self.log()}")
        try:
            return self.answers()
        except OSError:
            return False

    def stop(self):
        """End the server cleanly."""
        if self.running:
            self.thaw()
            self.process.send_signal(self.stop_signal)
            self.process.wait(60)

    def kill(self):
        """End the server and its children at once, as a crash would."""
        if self.running:
            killed = self._signal_all(signal.SIGKILL)
            self.process.wait(60)
            # The shared memory of a PostgreSQL child would keep a new server from starting.
            wait_until(lambda: all(map(has_ended, killed)), "the killed processes to end")

    def restart(self):
        self.stop()
        self.start()

    def freeze(self):
        self._signal_all(signal.SIGSTOP)

    def thaw(self):
        self._signal_all(signal.SIGCONT)

    def _signal_all(self, number):
        # PostgreSQL's children each lead a process group. Paused, the parent forks no more of them.
        parent = psutil.Process(self.pid)
        parent.suspend()
        family = [*parent.children(recursive=True), parent]
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        return family

    def close(self):
        try:
            self.stop()
        finally:
            self.kill()
            shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class NatsServer(Server):
    """nats-server with JetStream. `config`, a config file's text, adds to its set-up."""

    def __init__(self, config="", executable=None):
        super().__init__(executable or program("nats-server"))
        self.url = f"nats://127.0.0.1:{self.port}"
        (self.folder / "nats.conf").write_text(f"listen: 127.0.0.1:{self.port}\n{config}\n")

    def arguments(self):
        return ["--config", "nats.conf", "--jetstream", "--store_dir", self.folder]

    def answers(self):
        with socket.create_connection(("127.0.0.1", self.port), timeout=5) as connection:
            return connection.recv(4) == b"INFO"

    def lose_disk(self):
        """Kill the server and delete its store, so that `start` brings back an empty one."""
        self.kill()
        shutil.rmtree(self.folder / "jetstream")


class NatsMember(NatsServer):
    """One server of a cluster, set up as docs/operations.md says."""

    def __init__(self, name, route_port, route_ports, executable):
        self.name, self.http_port = name, free_port()
        routes = ", ".join(f"nats://127.0.0.1:{port}" for port in route_ports)
        too_old = nats_version(executable) < (2, 10, 10)
        pings = "" if too_old else "ping_interval: 1s, ping_max: 3"
        config = f"""
            server_name: {name}
            http: 127.0.0.1:{self.http_port}
            cluster {{
                name: schedlab, listen: 127.0.0.1:{route_port}, routes: [{routes}]
                {pings}
            }}
        """
        super().__init__(config=config, executable=executable)

    def ask(self, path):
        """Return the JSON of a monitoring page, or None while it is away or gives an error."""
        try:
            with _DIRECT.open(f"http://127.0.0.1:{self.http_port}{path}", timeout=5) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            return error.close()
        except OSError:
            return None

    def streams(self):
        """What this server itself holds and believes, by stream."""
        accounts = (self.ask("/jsz?consumers=true&config=true") or {}).get("account_details", [])
        return {each["name"]: each for one in accounts for each in one.get("stream_detail", [])}


class NatsCluster(contextlib.AbstractContextManager):
    """Three `servers` that form one JetStream. `url` names them all."""

    def __init__(self, executable=None):
        executable = executable or nats_for_clusters()
        ports = [free_port() for _ in range(3)]
        self.servers = [
            NatsMember(f"nats-{number}", port, ports, executable)
            for number, port in enumerate(ports, 1)
        ]
        self.url = ",".join(server.url for server in self.servers)

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            for server in self.servers:
                stack.enter_context(server)
            self._wait_until_formed()
            self._stack = stack.pop_all()
        return self

    def _wait_until_formed(self):
        """About one in forty new clusters of 2.10.27 leaves a server out until it restarts."""

        def left_out():
            for server in self.servers:
                meta = (server.ask("/jsz") or {}).get("meta_cluster", {})
                if meta.get("leader") == server.name:
                    names = {server.name, *(each["name"] for each in meta.get("replicas", []))}
                    return [each for each in self.servers if each.name not in names]
            return self.servers

        for _ in range(5):
            try:
                wait_until(lambda: not left_out(), "the cluster to form", 10)
                return self.wait_until_caught_up()
            except TimeoutError:
                for server in left_out():
                    server.restart()
        raise TimeoutError(f"the cluster did not form:\n{self.servers[0].log()}")

    def __exit__(self, *_):
        self._stack.close()

    def leader(self, stream):
        def find():
            for server in self.servers:
                cluster = server.streams().get(stream, {}).get("cluster", {})
                # One that has not rejoined yet names itself, and no followers.
                if cluster.get("leader") == server.name and cluster.get("replicas"):
                    return server
            return None

        return wait_until(find, f"{stream} to have a leader")

    def wait_until_caught_up(self):
        """By the sign that docs/operations.md gives operators."""
        goal = max(map(_last_sequence, self.servers))

        def is_current(server):
            return server.ask("/healthz") and _last_sequence(server) >= goal

        for server in self.servers:
            wait_until(partial(is_current, server), f"{server.name} to catch up", 120, 0.1)


def _last_sequence(server):
    return server.streams().get(BLOBS, {}).get("state", {}).get("last_seq", 0)


class PostgresServer(Server):
    """PostgreSQL that trusts local connections. `url` names its first, empty database."""

    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave.

    def __init__(self):
        super().__init__(program("initdb").resolve().with_name("postgres"))
        self.url = self._url("postgres")
        self._databases = itertools.count(1)
        if self.executable.is_relative_to(UNPACKED):
            self._use_unpacked_copy()
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.process_options |= {"user": nobody.pw_uid, "group": nobody.pw_gid}
        options = ["--username=schedlab", "--auth=trust", "--no-sync", "--no-locale", "-EUTF8"]
        subprocess.run(
            [self.executable.with_name("initdb"), *options, "data"],
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            check=True,
            **self.process_options,
        )

    def _use_unpacked_copy(self):
        root = UNPACKED
        if os.geteuid() == 0:  # The checkout may lie under /root, where no other user can go.
            root = self.folder / "programs"
            for part in "usr/lib", "usr/share/postgresql":
                shutil.copytree(UNPACKED / part, root / part, symlinks=True)
            self.executable = root / self.executable.relative_to(UNPACKED)
        libraries = os.pathsep.join(map(str, root.glob("usr/lib/*-linux-*")))
        self.process_options["env"] = os.environ | {"LD_LIBRARY_PATH": libraries}

    def _url(self, database):
        return f"postgresql://schedlab@127.0.0.1:{self.port}/{database}"

    def arguments(self):
        # Tests kill processes and not the machine, so nothing is lost without fsync.
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off"]
        settings += ["max_connections=300", "jit=off"]
        return ["-D", "data", "-p", str(self.port), *(f"--{setting}" for setting in settings)]

    def answers(self):
        import psycopg

        try:
            psycopg.connect(self.url, connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True

    def create_database(self):
        """Make another empty database, and return its URL."""
        import psycopg

        name = f"test_{next(self._databases)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)


class PrometheusServer(Server):
    """Prometheus scraping `targets` (host:port) every second, or set up by a whole `config`."""

    def __init__(self, *targets, config=None):
        super().__init__(program("prometheus"))
        self.url = f"http://127.0.0.1:{self.port}"
        self.data = self.folder / "data"
        job = {"job_name": "schedlab", "static_configs": [{"targets": list(targets)}]}
        config = config or {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
        (self.folder / "prometheus.yml").write_text(json.dumps(config))  # JSON is YAML.

    def arguments(self):
        return [
            "--config.file=prometheus.yml",
            f"--storage.tsdb.path={self.data}",
            f"--web.listen-address=127.0.0.1:{self.port}",
        ]

    def answers(self):
        with urllib.request.urlopen(f"{self.url}/-/ready", timeout=5):
            return True

    def query(self, expression, **parameters):
        return query_prometheus(self.url, expression, **parameters)


def query_prometheus(url, expression, **parameters):
    """Evaluate PromQL, and return the API's list of {"metric": labels, "value": [time, text]}."""
    query = urllib.parse.urlencode({"query": expression, **parameters})
    with urllib.request.urlopen(f"{url}/api/v1/query?{query}", timeout=30) as response:
        return json.load(response)["data"]["result"]
