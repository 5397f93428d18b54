"""A platform with tokens and TLS, on a NATS with a password and TLS."""

import json

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from schedlab_common.wire import gateway_pb2 as wire
from tests.support.platform import METHODS, Platform, refused, small_experiment
from tests.support.programs import make_certificate
from tests.support.servers import NatsServer, wait_until

TOKENS = {name: f"secret-of-{name}-0123456789" for name in ("team-a", "team-b", "ops")}
NATS_PASSWORD, DATABASE_PASSWORD = "secret-of-nats", "secret-of-postgres"


def by(user):
    return {"metadata": [("authorization", f"Bearer {TOKENS[user]}")], "timeout": 120}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    make_certificate(folder)
    lines = (f"{name} {token} {'admin' * (name == 'ops')}\n" for name, token in TOKENS.items())
    (folder / "tokens").write_text("".join(lines))
    return folder


@pytest.fixture(scope="module")
def trust(keys):
    return grpc.ssl_channel_credentials((keys / "cert.pem").read_bytes())


@pytest.fixture(scope="module")
def platform(keys, trust, postgres_server):
    cert, key = keys / "cert.pem", keys / "key.pem"
    config = f"""
        authorization {{ user: schedlab, password: "{NATS_PASSWORD}", timeout: 30 }}
        tls {{
            cert_file: "{cert}", key_file: "{key}", ca_file: "{cert}", verify: true, timeout: 30
        }}
    """
    common = {"nats_user": "schedlab", "nats_password": NATS_PASSWORD, "log_level": "debug"}
    common |= {"nats_ca": cert, "nats_cert": cert, "nats_key": key}
    with (
        NatsServer(config=config) as nats,
        Platform(
            nats=nats,
            database_url=postgres_server.create_database().replace("@", f":{DATABASE_PASSWORD}@"),
            common=common,
            gateway={"tokens_file": keys / "tokens", "tls_cert": cert, "tls_key": key},
            metrics={"tokens_file": keys / "tokens"},
            schedulers=[{"policy": "lrp"}],
        ) as platform,
    ):
        platform.stub = platform.connect(platform.gateway, trust)
        yield platform


def submit(platform, user):
    request = wire.SubmitRunRequest(experiment_yaml=json.dumps(small_experiment()), user="claimed")
    return platform.stub.SubmitRun(request, **by(user)).run


def test_a_run_goes_through_and_belongs_to_its_token(platform, trust):
    run = submit(platform, "team-a")
    *_, last = platform.stub.WatchRun(wire.WatchRunRequest(run_id=run.run_id), **by("team-b"))
    assert (last.run.state, last.run.user) == (wire.RUN_STATE_SUCCEEDED, "team-a")
    with grpc.secure_channel(platform.gateway.address, trust) as channel:
        check = health_pb2_grpc.HealthStub(channel).Check
        request, serving = health_pb2.HealthCheckRequest(), health_pb2.HealthCheckResponse.SERVING
        wait_until(lambda: check(request, **by("ops")).status == serving, "good health")


@pytest.mark.parametrize(
    "authorization", [None, "Bearer ", "Bearer secret-of-nobody", TOKENS["ops"]]
)
def test_every_call_without_a_valid_token_is_refused(platform, trust, authorization):
    metadata = [("authorization", authorization)] if authorization else []
    with grpc.secure_channel(platform.gateway.address, trust) as channel:
        for method in METHODS:
            with refused("UNAUTHENTICATED", "token"):
                list(channel.stream_stream(method)(iter([b""]), metadata=metadata, timeout=120))


def test_a_client_without_tls_gets_nothing(platform):
    with refused("UNAVAILABLE"):
        platform.connect(platform.gateway).ListRuns(wire.ListRunsRequest(), **by("ops"))


def test_only_the_owner_or_an_admin_changes_a_run(platform):
    for allowed in ("team-a", "ops"):
        run_id = submit(platform, "team-a").run_id
        for name in ("CancelRun", "RetryRun", "DeleteRun"):
            call, request = (
                getattr(platform.stub, name),
                getattr(wire, f"{name}Request")(run_id=run_id),
            )
            with refused("PERMISSION_DENIED", "belongs to 'team-a'"):
                call(request, **by("team-b"))
            call(request, **by(allowed))


def test_no_secret_is_in_a_log_or_the_process_list(platform, nats_server):
    wrong_password = platform.add("scheduler", policy="lrp", nats_password="secret-of-nobody")
    # A service that was told to use TLS must not send its password to a server without it.
    no_tls = platform.add("scheduler", policy="lrp", nats_url=nats_server.url)
    for service, cause in ((wrong_password, "Authorization Violation"), (no_tls, "secure")):
        service.start(wait=False)
        wait_until(lambda s=service, c=cause: c in s.log(), f"{cause!r} in the log", 120)
        assert service.readiness()[0] == 503
    for service in platform.services:
        assert "secret-of" not in service.log() + " ".join(psutil.Process(service.pid).cmdline())
        assert len(service.records()) == len(service.log().splitlines()), "every line is JSON"
