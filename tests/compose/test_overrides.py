"""A small stack that has stored a run, and then takes on three NATS servers and tokens."""

import base64
import json
import time
import urllib.parse
import urllib.request

import pytest
import yaml

from tests.compose.experiments import SMALL, digests_in_process
from tests.compose.stack import eventually, output_of
from tests.support.platform import http_get, refused
from tests.support.web import Pages

pytestmark = [pytest.mark.compose, pytest.mark.timeout(1800)]

SERVICES = ["gateway", "web", "metrics", "simulator", "scheduler-lrp", "prometheus"]
SERVERS = ["nats-1", "nats-2", "nats-3"]
EXPERIMENT = SMALL | {"policies": ["lrp"], "seeds": 3}
TOKEN, PROMETHEUS_TOKEN = "secret-of-ann-0123456789", "secret-of-prometheus-$x'\"\\#:"
NATS_TOKEN = '1234-secret-of "nats" \\ $HOME é@/'
AS_A_STRANGER = """
import socket, sys
for host in sys.argv[1:]:
    bus = socket.create_connection((host, 4222)).makefile("rw")
    print("CONNECT {}", end="\\r\\n", file=bus, flush=True)
    print(list(zip(range(2), bus))[1][1].strip(), socket.socket().connect_ex((host, 8222)) != 0)
"""


def tables(stack, run_id):
    parts = stack.ask("ReadTable", run_id=run_id, table="placements")
    assert len({part.trial for part in parts if part.data}) == EXPERIMENT["seeds"]
    return parts


def jetstream_of(stack, server):
    (container,) = stack.containers(server)
    command = ["wget", "-Y", "off", "-qO-", "http://127.0.0.1:8222/jsz?streams=true"]
    return json.loads(output_of("docker", "exec", container["Id"], *command))


def are_healthy(stack, *services):
    states = [each["State"] for name in services for each in stack.containers(name)]
    return {state["Health"]["Status"] for state in states} == {"healthy"}


def form_cluster(stack):
    """Now and then, a new cluster of 2.10.27 leaves a server out until that one restarts."""

    def seen_by_the_leader():
        (first,) = stack.containers(SERVERS[0])
        if first["State"]["Health"]["Status"] != "healthy":
            return None
        leader = jetstream_of(stack, SERVERS[0])["meta_cluster"].get("leader")
        followers = leader and jetstream_of(stack, leader)["meta_cluster"].get("replicas")
        return followers and {leader, *(follower["name"] for follower in followers)}

    stack.compose("up", "--detach", *SERVERS)
    for server in set(SERVERS) - eventually(seen_by_the_leader, "the servers to elect a leader"):
        stack.compose("restart", server)


@pytest.fixture(scope="module")
def stack(new_stack):
    with new_stack() as stack:
        stack.variables["POSTGRES_PASSWORD"] = "secret-of-postgres"
        yield stack


@pytest.fixture(scope="module")
def first_run(stack, tmp_path_factory):
    """The id and tables of the run from before the overrides, which now apply."""
    stack.compose("up", "--detach", *SERVICES)
    run_id = stack.submit(EXPERIMENT)
    stack.digests(run_id)
    stored = tables(stack, run_id)

    tokens = tmp_path_factory.mktemp("tokens") / "tokens"
    tokens.touch(0o600)
    tokens.write_text(f"\ufeffprometheus {PROMETHEUS_TOKEN}\r\nann {TOKEN}\r\n")
    stack.variables |= {"TOKENS_FILE": str(tokens), "NATS_TOKEN": NATS_TOKEN}
    stack.variables["SCHEDLAB_TOKEN"] = TOKEN
    stack.files += ["docker-compose.replicated.yml", "docker-compose.tokens.yml"]
    form_cluster(stack)
    stack.compose("up", "--detach", *SERVICES)
    stack.run(run_id)  # waits for the gateway
    return run_id, stored


def test_the_switch_keeps_the_stored_tables(stack, first_run):
    run_id, stored = first_run
    assert tables(stack, run_id) == stored


def test_the_client_and_prometheus_have_tokens(stack, first_run):
    listed = stack.compose("run", "--rm", "--no-deps", "client", "schedlab", "runs", "list")
    assert first_run[0] in listed

    # Prometheus is asked with the password that Grafana is given, in which $$ stands for $.
    file = "/etc/schedlab/grafana/provisioning/datasources/prometheus.yml"
    (source,) = yaml.safe_load(stack.compose("exec", "-T", "prometheus", "cat", file))[
        "datasources"
    ]
    password = source["secureJsonData"]["basicAuthPassword"].replace("$$", "$")
    assert (source["basicAuth"], password) == (True, PROMETHEUS_TOKEN)
    login = base64.b64encode(f"{source['basicAuthUser']}:{password}".encode()).decode()
    query = urllib.parse.quote(f"up and timestamp(up) > {time.time()}")
    url = f"http://127.0.0.1:{stack.ports['PROMETHEUS']}/api/v1/query?query={query}"
    request = urllib.request.Request(url, headers={"Authorization": f"Basic {login}"})

    def scraped():
        with urllib.request.urlopen(request, timeout=30) as response:
            rows = json.load(response)["data"]["result"]
        return {row["metric"]["job"] for row in rows if row["value"][1] == "1"}

    eventually(lambda: scraped() == {"schedlab", "telemetry"}, "both targets")


def test_nothing_is_readable_without_a_token(stack, first_run, monkeypatch):
    command = ["python", "-c", AS_A_STRANGER, "nats", *SERVERS]
    answers = stack.compose("run", "--rm", "--no-deps", "client", *command).splitlines()
    assert answers == ["-ERR 'Authorization Violation' True"] * 4
    for name, path in ("METRICS", "/metrics"), ("METRICS", "/telemetry"), ("PROMETHEUS", "/graph"):
        assert http_get(stack.ports[name], path)[0] == 401
    pages = Pages(stack.ports["WEB"])
    eventually(lambda: are_healthy(stack, "web"), "the pages")
    assert pages.get("/").status == 401
    assert first_run[0] in pages.get("/", TOKEN).text
    monkeypatch.delitem(stack.variables, "SCHEDLAB_TOKEN")
    with refused("UNAUTHENTICATED"):
        stack.ask("ListRuns")

    shown = stack.compose("logs", "--no-color") + stack.compose("top")
    assert "secret-of" not in shown
    assert b"secret-of".hex() not in shown


def test_work_goes_on_without_a_server_and_its_volume_and_the_server_rejoins(stack, first_run):
    def files_on(server):
        accounts = jetstream_of(stack, server).get("account_details", [])
        streams = [stream for account in accounts for stream in account.get("stream_detail", [])]
        return next((stream for stream in streams if stream["name"] == "SCHEDLAB_BLOBS"), None)

    # Not the three: until it restarts, a 2.10 server that took in the copy calls itself unhealthy.
    eventually(lambda: are_healthy(stack, *SERVICES), "every service to be healthy")
    leader = files_on("nats-1")["cluster"]["leader"]
    (container,) = stack.containers(leader)
    output_of("docker", "rm", "--force", container["Id"])
    output_of("docker", "volume", "rm", f"{stack.project}_{leader}")

    assert stack.digests(stack.submit(EXPERIMENT)) == digests_in_process(EXPERIMENT)
    run_id, stored = first_run
    assert tables(stack, run_id) == stored

    stack.compose("up", "--detach", *SERVICES)
    eventually(lambda: are_healthy(stack, leader, *SERVICES), "the new server to be healthy")

    def copies():
        return {found and found["state"]["messages"] for found in map(files_on, SERVERS)}

    eventually(lambda: len(copies()) == 1, "the new server to hold every file")
    assert copies().pop() > 2 * EXPERIMENT["seeds"]
    assert tables(stack, run_id) == stored
