"""The real services as processes, around a private nats-server, for tests to use and to break.

    with Platform(simulators=2, gateway={"lease_s": 3}) as platform:
        run_id = platform.submit(EXPERIMENT)
        platform.simulators[0].kill()
        assert platform.finish(run_id).state == RUN_STATE_SUCCEEDED

Each service is a `servers.Server`, with start, stop, kill, restart, freeze, thaw and log.
"""

import asyncio
import contextlib
import json
import os
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

import grpc
import nats
import psutil
import sqlalchemy
from prometheus_client.parser import text_string_to_metric_families

from schedlab_common.streams import BLOBS, DATABASE_ID
from schedlab_common.wire import gateway_pb2 as wire
from schedlab_common.wire.gateway_pb2_grpc import GatewayStub
from tests.support.servers import NatsServer, Server, free_port, wait_until

BASELINES = ("bra", "dics", "kcss", "lrp", "odcs", "rccs")
"""The policies of ScheduleSimPy, which the default example compares."""
PATIENCE_S = 240
"""Enough for a loaded machine that has kernels to compile."""
_CHANNEL_OPTIONS = [
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.enable_http_proxy", 0),
]
_GATEWAY = wire.DESCRIPTOR.services_by_name["Gateway"]
METHODS = [f"/{_GATEWAY.full_name}/{method.name}" for method in _GATEWAY.methods] + [
    "/grpc.health.v1.Health/Check",
    "/grpc.health.v1.Health/Watch",
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
]
"""Every call that a gateway serves."""
_HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def http_get(port, path):
    """Return the status and the text."""
    try:
        with _HTTP.open(f"http://127.0.0.1:{port}{path}", timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()


class ServiceProcess(Server):
    """`schedlab-NAME`, with `settings` as its SCHEDLAB_* variables, read at each start.

    `port` is the gateway's or the metrics service's own.
    """

    def __init__(self, name, **settings):
        super().__init__(Path(sys.executable).with_name(f"schedlab-{name}"))
        self.name = name
        self.health_port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.settings = {"port": self.port, "health_port": self.health_port, **settings}
        self._wait = True

    def arguments(self):
        return []

    def start(self, wait=True):
        """With `wait`, until it is ready, which it is not while a dependency is away."""
        variables = {
            f"SCHEDLAB_{name.upper()}": ",".join(map(str, value))
            if isinstance(value, list | tuple)
            else str(value)
            for name, value in self.settings.items()
        }
        self.process_options["env"] = os.environ | variables | {"TMPDIR": str(self.folder)}
        self._wait = False
        super().start()
        self._wait = True
        if wait:
            self.wait_until_ready()

    def wait_until_ready(self):
        wait_until(self._is_ready, f"the {self.name} to be ready", PATIENCE_S)

    def answers(self):
        return not self._wait or self.readiness()[0] == 200

    def readiness(self):
        return http_get(self.health_port, "/ready")

    def records(self):
        """Its log, as dicts."""
        return [json.loads(line) for line in self.log().splitlines() if line.endswith("}")]

    @property
    def memory_mib(self):
        return psutil.Process(self.pid).memory_info().rss / 2**20


class Platform:
    """A gateway, a metrics service, simulators and schedulers, on SQLite unless given a URL.

    `schedulers` is a count of replicas that host every built-in policy, or a dict of settings for
    each. `gateway`, `simulator` and `metrics` are those services' settings, and `common` all
    services'. `nats` is a server of the caller's own, already started.
    """

    def __init__(
        self,
        *,
        simulators=1,
        schedulers=1,
        database_url=None,
        nats=None,
        gateway=None,
        simulator=None,
        metrics=None,
        common=None,
    ):
        self._stack = contextlib.ExitStack()
        self.folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory()))
        self.nats = nats or self._stack.enter_context(NatsServer())
        self.database_url = database_url or f"sqlite:///{self.folder}/schedlab.db"
        store = {"database_url": self.database_url}
        self._common = {"nats_url": self.nats.url, **(common or {})}
        self._defaults = {
            "gateway": store | (gateway or {}),
            "metrics": store | (metrics or {}),
            "simulator": simulator or {},
            "scheduler": {},
        }
        self.services = []
        self.gateway, self.metrics = self.add("gateway"), self.add("metrics")
        self.simulators = [self.add("simulator") for _ in range(simulators)]
        each = [{}] * schedulers if isinstance(schedulers, int) else schedulers
        self.schedulers = [self.add("scheduler", **settings) for settings in each]
        self.stub = self.connect(self.gateway)

    def add(self, name, **settings):
        """Another replica, not yet started. It ends with the platform, or with its own `with`."""
        service = ServiceProcess(name, **(self._common | self._defaults[name] | settings))
        self.services.append(service)
        return service

    def connect(self, gateway, credentials=None):
        if credentials:
            channel = grpc.secure_channel(gateway.address, credentials, _CHANNEL_OPTIONS)
        else:
            channel = grpc.insecure_channel(gateway.address, _CHANNEL_OPTIONS)
        return GatewayStub(self._stack.enter_context(channel))

    def start(self, *services):
        """Start these at once, or else all that are not running, and wait until they are ready."""
        services = services or [service for service in self.services if not service.running]
        for service in services:
            service.start(wait=False)
        for service in services:
            service.wait_until_ready()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        with self._stack:
            for service in self.services:
                service.kill()
                service.close()

    def upload(self, data, stub=None, **options):
        """Return the hash of these bytes, or of this file's."""
        data = data if isinstance(data, bytes) else Path(data).read_bytes()
        parts = (
            wire.UploadInputRequest(data=data[start : start + 2**19])
            for start in range(0, len(data), 2**19)
        )
        return (stub or self.stub).UploadInput(parts, wait_for_ready=True, **options).sha256

    def submit(self, experiment, files=None, **fields):
        """Submit text or a dict, with its files (name: bytes or path), and return the run's id."""
        request = wire.SubmitRunRequest(
            experiment_yaml=experiment if isinstance(experiment, str) else json.dumps(experiment),
            inputs={name: self.upload(data) for name, data in (files or {}).items()},
            **fields,
        )
        return self.stub.SubmitRun(request, timeout=PATIENCE_S, wait_for_ready=True).run.run_id

    def run(self, run_id):
        return _through_outages(self.stub.GetRun, wire.GetRunRequest(run_id=run_id)).run

    def wait_for(self, run_id, condition, timeout=PATIENCE_S):
        """Watch, through any outage, until the run meets `condition`. Return it."""

        def watch(request, **options):
            stream = self.stub.WatchRun(request, **options)
            for response in stream:
                if condition(response.run):
                    stream.cancel()
                    return response.run
            raise AssertionError(f"the run ended first:\n{response.run}")

        return _through_outages(watch, wire.WatchRunRequest(run_id=run_id), timeout)

    def finish(self, run_id, timeout=PATIENCE_S):
        """Return the run once it has ended, however it ends."""
        return self.wait_for(run_id, lambda run: run.times.ended_us, timeout)

    def trials(self, run_id):
        request, trials = wire.ListTrialsRequest(run_id=run_id, page_size=1000), []
        while True:
            page = _through_outages(self.stub.ListTrials, request)
            trials += page.trials
            if not page.next_page_token:
                return trials
            request.page_token = page.next_page_token

    def digests(self, run_id):
        """Wait for the run, which must succeed, and return its trials' digests in order."""
        run = self.finish(run_id)
        assert run.state == wire.RUN_STATE_SUCCEEDED, run
        return [trial.summary.digest for trial in self.trials(run_id)]

    def table(self, run_id, name, **fields):
        """Return the bytes of each trial's table, by trial."""
        files = {}
        request = wire.ReadTableRequest(run_id=run_id, table=name, **fields)
        for part in self.stub.ReadTable(request, wait_for_ready=True):
            files.setdefault(part.trial, bytearray()).extend(part.data)
        return {trial: bytes(data) for trial, data in files.items()}

    def scrape(self, path="/metrics"):
        status, text = http_get(self.metrics.port, path)
        assert status == 200, text
        return text

    def sql(self, statement, **parameters):
        """Return the rows of a query on the platform's database."""
        url = self.database_url.replace("postgresql:", "postgresql+psycopg:")
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        with engine.connect() as connection:
            return connection.execute(sqlalchemy.text(statement), parameters).all()


def _through_outages(call, request, timeout=PATIENCE_S):
    deadline = time.monotonic() + timeout
    while True:
        try:
            return call(request, timeout=deadline - time.monotonic(), wait_for_ready=True)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise
        time.sleep(0.1)


def local_digests(experiment, files=None):
    """The digests of the same trials in this process. `files` maps names to paths."""
    from schedlab_core.experiment.inputs import InputBuilder
    from schedlab_core.experiment.plan import read_plan
    from schedlab_core.trial import run_trial

    builder = InputBuilder(files or {})
    return [run_trial(builder.build(spec)).summary["digest"] for spec in read_plan(experiment)]


def small_experiment(policies=("lrp",), tasks=50, **sections):
    """Busy enough for tasks to wait. With the defaults, a trial takes some milliseconds."""
    mix = [
        {"weight": 3, "cpu": 2, "memory_mib": 4096, "gpus": 1, "duration_s": {"exponential": 60}},
        {"weight": 1, "cpu": 8, "memory_mib": 8192, "gpus": 4, "duration_s": {"exponential": 90}},
    ]
    return {
        "name": "small",
        "cluster": {"pools": [{"count": 4, "cpu": 32, "memory_mib": 65536, "gpus": 4}]},
        "workload": {"arrivals": "poisson", "offered_load": 0.9, "tasks": tasks, "mix": mix},
        "policies": list(policies),
        **sections,
    }


GATED_PLUGIN = Path(__file__).with_name("gated_policy.py")


def gated(path):
    """A policy of GATED_PLUGIN, whose trials run for as long as no file is at `path`."""
    return {"name": "gated", "params": {"gate": str(path)}}


@contextlib.contextmanager
def refused(code, text=""):
    """Expects a gRPC error with this status, and with this text in its message."""
    try:
        yield
    except grpc.RpcError as error:
        assert (error.code().name, text in error.details()) == (code, True), error.details()
    else:
        raise AssertionError(f"expected {code}")


def stored_subjects(nats_url):
    """The subjects of the inputs and tables that NATS holds."""

    async def ask():
        async with await nats.connect(nats_url) as nc:
            info = await nc.jetstream().stream_info(BLOBS, subjects_filter=">")
            return set(info.state.subjects or ()) - {DATABASE_ID}

    return asyncio.run(ask())


def samples(text, name):
    """A family's (labels, value) pairs, as prometheus-client's parser reads them."""
    return [
        (sample.labels, sample.value)
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == name
    ]
