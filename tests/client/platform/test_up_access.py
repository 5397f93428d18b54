"""What `schedlab up` shows to those who have no token, and to other users of the machine."""

import asyncio
import contextlib
import http.client
import json
import os
import shutil
import socket
import sqlite3
import stat
import subprocess
import sys
from pathlib import Path

import grpc
import psutil
import pytest

import schedlab as api
from schedlab._up import local_nats
from schedlab._up.data_folder import DataFolder
from schedlab_common import bus
from schedlab_common.settings import ServiceSettings
from tests.support.platform import METHODS, local_digests, small_experiment
from tests.support.servers import NatsServer, PrometheusServer, wait_until
from tests.support.standalone import standalone_scheduler
from tests.support.up import Up, schedlab

TOKEN, WRONG = "secret-of-ann-\"$#'\\:{}", "secret-of-nobody-0123456789"
CALLS = [*METHODS, "/no.such.Service/Method"]
PATHS = ["/metrics", "/telemetry", "/metrics?x=/ready", "/ready/../metrics", "/", "/no-such-page"]


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    """With tokens, under the loosest umask, and in a folder that was open to all."""
    tokens = tmp_path_factory.mktemp("tokens") / "tokens"
    tokens.write_text(f"ann {TOKEN}\n")
    up = Up("--tokens-file", tokens, "--schedulers", 0)
    up.data = up.folder / "ann's $data"
    up.data.mkdir()
    up.data.chmod(0o777)
    up.process_options = {"umask": 0, "env": os.environ | {"SCHEDLAB_NATS_REPLICAS": "3"}}
    with up:
        yield up


@pytest.fixture(scope="module")
def as_told(up):
    """The environment of a shell that has run the line which `up` printed."""
    line = next(line for line in up.log().splitlines() if line.strip().startswith("export "))
    variables = subprocess.check_output(["sh", "-c", f"{line} && env -0"], text=True)
    return dict(entry.split("=", 1) for entry in variables.split("\0") if entry)


@pytest.fixture(scope="module")
def client(up):
    with api.Client(up.address, token=TOKEN) as client:
        yield client


@pytest.fixture(scope="module")
def run_id(client, as_told, tmp_path_factory):
    """A run that two schedulers of the user's have served. They stay for the module's tests."""
    command = [Path(sys.executable).with_name("schedlab-scheduler"), "--policy", "lrp"]
    with (
        subprocess.Popen(command, env=as_told) as scheduler,
        standalone_scheduler(tmp_path_factory.mktemp("standalone"), environment=as_told),
    ):
        try:
            wait_until(lambda: has_both_schedulers(client), "both to join", 240)
            experiment = small_experiment(["lrp", "standalone"], telemetry={})
            yield client.wait(client.submit(experiment)).id
        finally:
            scheduler.kill()


def has_both_schedulers(client):
    return all(client.policies().get(policy) for policy in ("lrp", "standalone"))


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_the_users_schedulers_join_as_it_says(client, run_id):
    assert client.summary(run_id)["digest"].to_pylist() == local_digests(small_experiment()) * 2


def ask_nats(address, token):
    """Returns whether the server admits a client with this token."""
    with socket.create_connection(address, 60) as connection, connection.makefile("rb") as lines:
        assert lines.readline().startswith(b"INFO ")
        greeting = json.dumps({"verbose": False} | ({"auth_token": token} if token else {}))
        connection.sendall(f"CONNECT {greeting}\r\nPING\r\n".encode())
        return {b"PONG": True, b"-ERR 'Authorization Violation'": False}[lines.readline().strip()]


def ask_http(address, token, path):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with contextlib.closing(http.client.HTTPConnection(*address, timeout=60)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def ask_grpc(address, token, method):
    metadata = [("authorization", f"Bearer {token}")] if token else []
    with grpc.insecure_channel(
        "{}:{}".format(*address), [("grpc.enable_http_proxy", 0)]
    ) as channel:
        call = channel.stream_stream(method)(iter([b""]), metadata=metadata, timeout=60)
        with contextlib.suppress(grpc.RpcError):
            list(call)
        return call.code().name


def protocol_of(address):
    with socket.create_connection(address, 60) as connection:
        connection.sendall(b"GET /ready HTTP/1.0\r\n\r\n")
        first = connection.recv(4)
    # An HTTP/2 server starts with a frame, whose length starts with a zero.
    return "grpc" if first[:1] == b"\0" else {b"INFO": "nats", b"HTTP": "http"}[first]


def test_every_port_refuses_a_client_without_a_token_but_for_readiness(up, run_id, as_told):
    family = [psutil.Process(up.pid), *up.processes()]
    sockets = []
    for process in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            sockets += process.net_connections("inet")
    assert [each for each in sockets if each.type != socket.SOCK_STREAM] == []
    listening = [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]
    ours = {up.port, up.metrics_port, up.nats_port, up.web_port}
    assert ours <= {address.port for address in listening}

    for address in listening:
        assert address.ip.removeprefix("::ffff:") == "127.0.0.1"
        address = ("127.0.0.1", address.port)
        match protocol_of(address):
            case "nats":
                assert not any(ask_nats(address, token) for token in (None, WRONG, TOKEN))
                assert ask_nats(address, as_told["SCHEDLAB_NATS_TOKEN"])
            case "grpc":
                codes = {ask_grpc(address, t, method) for t in (None, WRONG) for method in CALLS}
                assert codes == {"UNAUTHENTICATED"}
                assert ask_grpc(address, TOKEN, "/schedlab.v1.Gateway/ListRuns") == "OK"
                assert ask_grpc(address, TOKEN, CALLS[-1]) == "UNIMPLEMENTED"
            case "http":
                answers = {ask_http(address, t, path) for t in (None, WRONG) for path in PATHS}
                assert [status for status, _ in answers] == [401]
                assert ask_http(address, None, "/ready") == (200, "ready\n")
                path = "/" if address[1] == up.web_port else "/metrics"
                assert run_id in ask_http(address, TOKEN, path)[1]


@pytest.mark.long
def test_prometheus_sends_a_token(up, run_id, tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    bearer = {"authorization": {"credentials_file": str(tmp_path / "token")}}
    target = {"static_configs": [{"targets": [f"127.0.0.1:{up.metrics_port}"]}]}
    jobs = [
        {"job_name": "schedlab", **target, **bearer},
        {"job_name": "telemetry", "metrics_path": "/telemetry", **target, **bearer},
        {"job_name": "stranger", **target},
    ]
    config = {"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}
    with PrometheusServer(config=config) as prometheus:

        def reached():
            return {row["metric"]["job"]: row["value"][1] for row in prometheus.query("up")}

        expected = {"schedlab": "1", "telemetry": "1", "stranger": "0"}
        wait_until(lambda: reached() == expected, "a scrape of each job", 120)
        for series in ('pf_metric_job_time{userName="ann"}', "DCGM_FI_DEV_GPU_UTIL"):
            wait_until(lambda series=series: prometheus.query(series), series)


def test_no_secret_shows_and_no_file_is_open_to_others(up, run_id, as_told):
    shown = up.log() + "".join(log.read_text() for log in (up.data / "logs").iterdir())
    for process in (psutil.Process(up.pid), *up.processes()):
        with contextlib.suppress(psutil.NoSuchProcess):
            shown += " ".join(process.cmdline())
    assert "secret-of" not in shown
    assert as_told["SCHEDLAB_NATS_TOKEN"] not in shown
    paths = [up.data, *up.data.iterdir(), *(up.data / "logs").iterdir()]
    assert up.data / "schedlab.db-wal" in paths
    assert [path for path in paths if mode(path) & 0o077] == []


@pytest.mark.long
def test_a_stop_leaves_one_whole_file_and_a_start_keeps_the_token(up, client, run_id, tmp_path):
    up.stop()
    assert [path.name for path in up.data.glob("schedlab.db*")] == ["schedlab.db"]
    with contextlib.closing(sqlite3.connect(shutil.copy(up.data / "schedlab.db", tmp_path))) as db:
        assert (
            db.execute("SELECT count(*) FROM trials WHERE run_id = ?", [run_id]).fetchone()[0] == 2
        )
    up.start()
    wait_until(lambda: has_both_schedulers(client), "the user's schedulers to rejoin")


@pytest.mark.parametrize("foreign", [None, "notes.txt", "logs/mine.log", "home"])
def test_an_older_folder_becomes_private_and_a_shared_one_only_in_our_parts(
    tmp_path, monkeypatch, foreign
):
    folders = [tmp_path, tmp_path / "logs", tmp_path / "jetstream"]
    names = ("schedlab.db", "up.lock", "logs/web.log", "logs/simulator-7.log.old")
    files = [tmp_path / name for name in names]
    theirs = [tmp_path / foreign] if foreign not in (None, "home") else []
    for folder in folders:
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755)
    for file in files + theirs:
        file.touch()
        file.chmod(0o644)
    if foreign == "home":
        monkeypatch.setenv("HOME", str(tmp_path))
    with DataFolder(tmp_path).in_use():
        still_open = {path for path in folders + files + theirs if mode(path) & 0o077}
    shared = {tmp_path, *theirs, *(file.parent for file in theirs)} if foreign else set()
    assert still_open == shared


@pytest.mark.parametrize(
    "credentials",
    [
        {"token": "1234-abcd"},
        {"token": "$HOME"},
        {"user": "zoë \\", "password": " \"'\\n\n\t\b\x01\x7f#//{}$x€😀\u2028\\"},
    ],
)
def test_a_nats_secret_may_hold_any_character(tmp_path, credentials):
    variables = {f"SCHEDLAB_NATS_{key.upper()}": value for key, value in credentials.items()}
    data, server = DataFolder(tmp_path), NatsServer()
    local_nats.write_config(data, server.port, local_nats.given_credentials(variables))
    server.arguments = lambda: ["--config", data.nats_config]
    fields = {f"nats_{key}": value for key, value in credentials.items()}

    async def join():
        connecting = bus.connect(ServiceSettings(nats_url=server.url, **fields), "test")
        await (await asyncio.wait_for(connecting, 60)).close()

    with server:
        asyncio.run(join())
        assert not ask_nats(("127.0.0.1", server.port), None)


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        (
            "NATS_PASSWORD",
            "secret-of-nats",
            "SCHEDLAB_NATS_USER and SCHEDLAB_NATS_PASSWORD together",
        ),
        ("NATS_USER", "secret-of-nats", "SCHEDLAB_NATS_USER and SCHEDLAB_NATS_PASSWORD together"),
        ("NATS_TOKEN", "$2a$11$secret-of-nats", "SCHEDLAB_NATS_TOKEN is a bcrypt hash"),
        ("NATS_TOKEN", "secret-of-\udcff", "SCHEDLAB_NATS_TOKEN is not UTF-8"),
        ("tokens_file", "nowhere", "nowhere: No such file"),
    ],
)
def test_credentials_that_cannot_work_are_refused_at_once(monkeypatch, variable, value, cause):
    monkeypatch.setenv(f"SCHEDLAB_{variable}", value)
    with contextlib.closing(Up()) as idle:
        error = schedlab(*idle.arguments(), status=2).err
        assert not idle.data.exists()
    assert cause in error
    assert "secret-of" not in error
