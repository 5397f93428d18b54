"""Drives docker-compose.yml as a project of its own, on free ports."""

import json
import os
import secrets
import shlex
import shutil
import subprocess
from pathlib import Path

import grpc

from schedlab_common.wire import gateway_pb2 as api
from schedlab_common.wire.gateway_pb2_grpc import GatewayStub
from tests.support.programs import ROOT, TOOLS
from tests.support.servers import free_port, wait_until

IMAGE = "schedlab:test"
PATIENCE_S = 300


def succeeds(*command):
    found = shutil.which(command[0])
    return bool(found) and subprocess.run(command, capture_output=True).returncode == 0


def compose_commands():
    """Every Compose tool on this machine, newest kind first, or the one that COMPOSE names."""
    if named := os.environ.get("COMPOSE"):
        return [shlex.split(named)]
    tools = [["docker", "compose"], [str(TOOLS / "conda/bin/docker-compose")], ["docker-compose"]]
    return [tool for tool in tools if succeeds(*tool, "version")]


def output_of(*command, cwd=ROOT, **options):
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, **options)
    assert done.returncode == 0, f"{shlex.join(map(str, command))}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def private_clone(folder):
    """Copies what Compose uses, with the modes that a clone under umask 077 has."""
    for name in ("libs", "services", "deploy"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ROOT.iterdir():
        if file.is_file() and file.name not in (".env", "tokens"):
            shutil.copy(file, folder)
    for path in (folder, *folder.rglob("*")):
        path.chmod(path.stat().st_mode & 0o700)
    return folder


def behind_a_dead_proxy(folder):
    """Makes `folder` this user's DOCKER_CONFIG, but for a proxy at which nothing listens."""
    usual = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")
    config = {}
    for entry in usual.glob("*"):
        if entry.name == "config.json":
            config = json.loads(entry.read_text())
        else:
            (folder / entry.name).symlink_to(entry)
    proxy = f"http://127.0.0.1:{free_port()}"
    config["proxies"] = {"default": {"httpProxy": proxy, "httpsProxy": proxy}}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


class Stack:
    """As a context manager, it removes its containers and volumes at the end."""

    def __init__(self, tool, clone, variables):
        self.project = f"schedlab-test-{secrets.token_hex(3)}"
        self.network = f"{self.project}_default"
        published = ("GATEWAY", "WEB", "METRICS", "PROMETHEUS", "GRAFANA")
        self.ports = {name: free_port() for name in published}
        self.clone = clone
        self.files = ["docker-compose.yml"]
        self.variables = {f"{name}_PORT": str(port) for name, port in self.ports.items()}
        self.variables |= {"SCHEDLAB_IMAGE": IMAGE, "COMPOSE_HTTP_TIMEOUT": "300", **variables}
        self._tool = tool

    def __enter__(self):
        return self

    def __exit__(self, *_):
        # pytest shows this beside a failure.
        print(self.compose("logs", "--no-color", "--tail=30"))
        self.down("--volumes", "--remove-orphans", profiles=["plugin", "grafana"])

    def compose(self, *arguments):
        files = [f"--file={file}" for file in self.files]
        command = [*self._tool, f"--project-name={self.project}", *files, *arguments]
        environment = os.environ | self.variables
        return output_of(*command, cwd=self.clone, env=environment, stdin=subprocess.DEVNULL)

    def down(self, *options, profiles=()):
        """Removes the containers, and the network if the engine lets it.

        Docker 20.10 can miscount a network's endpoints when many containers join or leave at once.
        It then keeps the empty network until it restarts (moby/moby#42119), and `up` uses it again.
        """
        try:
            self.compose(*(f"--profile={name}" for name in profiles), "down", *options)
        except AssertionError as failure:
            if "has active endpoints" not in str(failure):
                raise
            (network,) = json.loads(output_of("docker", "network", "inspect", self.network))
            assert network["Containers"] == {}
        assert self.containers() == []

    def containers(self, service=None):
        """What `docker inspect` says of the containers of one service, or of all."""
        filters = [f"--filter=label=com.docker.compose.project={self.project}"]
        if service:
            filters.append(f"--filter=label=com.docker.compose.service={service}")
        ids = output_of("docker", "ps", "--all", "--quiet", *filters).split()
        return json.loads(output_of("docker", "inspect", *ids)) if ids else []

    def wait_for_client(self):
        """Wait for the one-shot client to succeed, and return what it printed."""
        (client,) = self.containers("client")
        status = output_of("docker", "wait", client["Id"], timeout=2 * PATIENCE_S).strip()
        printed = self.compose("logs", "--no-color", "client")
        assert status == "0", printed
        return printed

    def scale(self, service, count):
        options = ["--detach", "--no-deps", "--no-recreate", f"--scale={service}={count}"]
        self.compose("up", *options, service)

    def ask(self, method, **fields):
        """One call to the gateway, from outside, through its published port."""
        address = f"127.0.0.1:{self.ports['GATEWAY']}"
        with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            request = getattr(api, f"{method}Request")(**fields)
            call = getattr(GatewayStub(channel), method)
            token = self.variables.get("SCHEDLAB_TOKEN")
            metadata = [("authorization", f"Bearer {token}")] if token else []
            answer = call(request, timeout=PATIENCE_S, wait_for_ready=True, metadata=metadata)
            return list(answer) if isinstance(answer, grpc.Call) else answer

    def submit(self, experiment):
        return self.ask("SubmitRun", experiment_yaml=json.dumps(experiment)).run.run_id

    def run(self, run_id):
        return self.ask("GetRun", run_id=run_id).run

    def trials(self, run_id):
        return self.ask("ListTrials", run_id=run_id, page_size=1000).trials

    def replicas(self, policy):
        return sum(p.replicas for p in self.ask("ListPolicies").policies if p.name == policy)

    def digests(self, run_id):
        """Wait for the run to succeed, and return its trials' digests."""
        run = self.run(run_id)
        while run.state in (api.RUN_STATE_QUEUED, api.RUN_STATE_RUNNING):
            eventually(lambda before=run: self.run(run_id) != before, "the run to move on")
            run = self.run(run_id)
        assert run.state == api.RUN_STATE_SUCCEEDED, run.error
        return [trial.summary.digest for trial in self.trials(run_id)]


def eventually(condition, what):
    return wait_until(condition, what, timeout=PATIENCE_S, interval=0.5)
