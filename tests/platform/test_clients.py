"""Clients that know nothing of schedlab's code, as docs/gateway.md shows them, and what lasts."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from schedlab_common.wire import gateway_pb2 as wire
from schedlab_core.experiment.builtin import example_text
from schedlab_core.experiment.plan import read_plan
from tests.support.platform import Platform, local_digests, small_experiment
from tests.support.programs import ROOT, program
from tests.support.servers import PostgresServer

SHOWN_ADDRESS = "127.0.0.1:50051"
SHOWN_OVERRIDES = ["policies=[lrp, bra]", "seeds=1"]
RUN_ID, DIGEST = re.compile(r"run-[0-9a-f]{12}"), re.compile(r"[0-9a-f]{64}")


@pytest.fixture(scope="module")
def postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="module")
def platform(postgres):
    with Platform(database_url=postgres.url, schedulers=[{"policy": ["lrp", "bra"]}]) as platform:
        yield platform


@pytest.fixture(scope="module")
def shown_digests():
    return local_digests(read_plan(example_text("quickstart"), SHOWN_OVERRIDES).text)


def shown(language):
    page = (ROOT / "docs/gateway.md").read_text()
    (block,) = re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    return block


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_client_with_only_generated_stubs_submits_watches_and_reads(
    platform, shown_digests, tmp_path
):
    outputs = [f"--python_out={tmp_path}", f"--grpc_python_out={tmp_path}"]
    protos = ["schedlab/v1/gateway.proto", "schedlab/v1/results.proto"]
    run(sys.executable, "-m", "grpc_tools.protoc", "-I.", *outputs, *protos, cwd=ROOT / "protos")
    (tmp_path / "google").mkdir()
    for name in ("grpc", "google.protobuf", "typing_extensions"):
        origin = Path(find_spec(name).origin)
        source = origin.parent if origin.name == "__init__.py" else origin
        tmp_path.joinpath(*name.split(".")[:-1], source.name).symlink_to(source)
    (tmp_path / "client.py").write_text(
        shown("python").replace(SHOWN_ADDRESS, platform.gateway.address)
    )

    # With -S and -E, nothing but its own folder and the standard library can be imported.
    printed = run(sys.executable, "-S", "-E", "client.py", cwd=tmp_path)
    assert "RUN_STATE_SUCCEEDED" in printed
    assert DIGEST.findall(printed) == shown_digests
    (run_id,) = set(RUN_ID.findall(printed))
    rows = sum(trial.summary.tasks for trial in platform.trials(run_id))
    assert len((tmp_path / "tasks.csv").read_text().splitlines()) == 1 + rows


@pytest.mark.long  # `make test` does not get grpcurl
def test_grpcurl_prints_the_transcript_in_the_docs(platform, shown_digests):
    def masked(text):
        return DIGEST.sub("DIGEST", RUN_ID.sub("RUN", text))

    path = os.pathsep.join([str(program("grpcurl").parent), os.defpath])
    steps = re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:[^$].*\n)*)", shown("console"), re.MULTILINE)
    transcript = ""
    for command, expected in steps:
        command = command.replace(SHOWN_ADDRESS, platform.gateway.address)
        if accepted := RUN_ID.search(transcript):
            command = RUN_ID.sub(accepted[0], command)
        printed = run("bash", "-o", "pipefail", "-c", command, env={"PATH": path})
        assert masked(printed) == masked(expected), command
        transcript += printed
    assert DIGEST.findall(transcript) == shown_digests


def restart_around(platform, outage):
    for service in platform.services:
        service.process.terminate()
    assert [service.process.wait(60) for service in platform.services] == [0] * 4
    platform.nats.stop()
    outage()
    platform.nats.start()
    platform.start()


def test_results_outlast_a_restart_of_every_part(platform, postgres):
    def results():
        described = platform.stub.GetRun(wire.GetRunRequest(run_id=run_id), wait_for_ready=True)
        return described, platform.trials(run_id), platform.table(run_id, "placements")

    run_id = platform.submit(small_experiment(["lrp", "bra"]))
    platform.digests(run_id)
    before = results()
    restart_around(platform, postgres.restart)
    assert results() == before


@pytest.mark.long
def test_a_back_up_from_the_middle_of_a_run_restores_and_the_run_finishes(
    platform, postgres, tmp_path
):
    """By the steps in docs/operations.md."""
    store, tools = platform.nats.folder / "jetstream", postgres.executable.parent
    database = {"env": postgres.process_options.get("env")}
    experiment = small_experiment(["lrp", "bra"], seeds=40)
    run_id = platform.submit(experiment)
    platform.wait_for(run_id, lambda run: run.trials.succeeded)
    platform.simulators[0].freeze()
    assert not platform.run(run_id).times.ended_us
    run(tools / "pg_dump", "--clean", "--file", tmp_path / "db.sql", postgres.url, **database)
    platform.simulators[0].thaw()
    digests = platform.digests(run_id)
    platform.nats.stop()
    shutil.copytree(store, tmp_path / "jetstream")
    platform.nats.start()
    platform.stub.DeleteRun(wire.DeleteRunRequest(run_id=run_id))

    def restore():
        shutil.rmtree(store)
        shutil.copytree(tmp_path / "jetstream", store)
        run(tools / "psql", "--file", tmp_path / "db.sql", postgres.url, **database)

    platform.gateway.settings["lease_s"] = 3
    restart_around(platform, restore)
    assert platform.digests(run_id) == digests
    assert len(platform.table(run_id, "tasks")) == len(digests)
