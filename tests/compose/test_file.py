"""What can be checked of docker-compose.yml without an engine."""

import os

import pytest
import yaml

from schedlab_core.policies.registry import BUILT_IN
from tests.compose.stack import compose_commands, output_of
from tests.support.programs import ROOT, program, unavailable

pytestmark = pytest.mark.compose

FILE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
SERVICES = FILE["services"]


def test_every_installed_compose_accepts_the_file():
    tools = compose_commands()
    if not tools:
        unavailable("Compose is not installed, so the file was only read as YAML")
    for tool in tools:
        listed = output_of(*tool, "--profile=grafana", "--profile=plugin", "config", "--services")
        assert set(listed.split()) == set(SERVICES)


def test_every_installed_compose_accepts_the_overrides_and_no_service_is_left_behind():
    files = [f"--file=docker-compose{kind}.yml" for kind in ("", ".replicated", ".tokens")]
    secrets = os.environ | {"NATS_TOKEN": "for-nats", "POSTGRES_PASSWORD": "for-postgres"}
    tools = compose_commands()
    if not tools:
        unavailable("Compose is not installed, so the overrides were not read")
    for tool in tools:
        merged = output_of(*tool, *files, "--profile=plugin", "config", env=secrets)
        services = yaml.safe_load(merged)["services"]
        del services["migrate"]  # It uses no NATS.
        settings = [service.get("environment", {}) for service in services.values()]
        assert {
            (each["SCHEDLAB_NATS_URL"], each["SCHEDLAB_NATS_TOKEN"])
            for each in settings
            if "SCHEDLAB_NATS_URL" in each
        } == {("nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222", "for-nats")}
        assert services["nats-1"]["image"] == services["nats"]["image"]


def test_every_built_in_policy_has_a_service_that_the_client_waits_for():
    for policy in BUILT_IN:
        service = f"scheduler-{policy}"
        assert SERVICES[service]["command"] == ["schedlab-scheduler", "--policy", policy]
        assert service in SERVICES["client"]["depends_on"]


def test_ports_are_published_on_loopback_alone():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


def test_every_service_that_stays_has_a_health_check():
    unchecked = {name for name, service in SERVICES.items() if "healthcheck" not in service}
    assert unchecked == {"migrate", "configure", "client"}


def test_mounted_folders_exist_and_volumes_are_named():
    mounts = [mount for service in SERVICES.values() for mount in service.get("volumes", [])]
    sources = {mount.split(":")[0] for mount in mounts if isinstance(mount, str)}
    assert {source for source in sources if not (ROOT / source).exists()} == set(FILE["volumes"])


def test_prometheus_accepts_its_configuration_and_rules():
    report = output_of(program("promtool"), "check", "config", "deploy/prometheus.yml")
    assert "1 rule files found" in report
