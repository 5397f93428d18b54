import signal
import socket

import psutil
import pytest

import schedlab as api
from schedlab._up import layout, local_nats
from schedlab_core.errors import SchedlabError
from schedlab_core.policies.registry import BUILT_IN
from tests.support.platform import http_get, local_digests, small_experiment
from tests.support.programs import make_certificate
from tests.support.servers import wait_until
from tests.support.up import Up, schedlab
from tests.support.web import Pages

TOKEN = "secret-of-ann-0123456789"


def survivors(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(lives, processes))


def services(up):
    """Without the processes that they start for their trials."""
    return psutil.Process(up.pid).children()


@pytest.fixture
def idle():
    """Not started."""
    up = Up()
    yield up
    up.close()


def test_it_serves_every_policy_mends_itself_stops_on_a_signal_and_keeps_its_runs():
    experiment = small_experiment()
    with Up("--schedulers", 2) as up, api.Client(up.address) as client:
        assert f"schedlab is ready: gateway {up.address}" in up.log()
        every_policy = dict.fromkeys(BUILT_IN, 2)
        wait_until(lambda: client.policies() == every_policy, "both replicas to answer in time")
        wait_until(lambda: client.schedulers()["basic"] == 2, "both to say that they host basic")
        assert http_get(up.metrics_port, "/metrics")[0] == 200
        second = schedlab("up", *_other_ports(), "--data", up.data, status=2)
        assert f"another `schedlab up` is using {up.data}" in second.err

        next(each for each in services(up) if "simulator" in each.cmdline()[-1]).kill()
        run_id = client.wait(client.submit(experiment)).id
        assert "simulator-1 ended with signal 9; starting it again" in up.log()
        assert f"In a browser: {Pages(up.web_port).url}\n" in up.log()
        (web,) = (each for each in services(up) if "web" in each.cmdline())
        assert [name for name in web.environ() if "NATS" in name or "DATABASE" in name] == []
        web.kill()
        wait_until(lambda: "web ended with signal 9" in up.log(), "it to notice")
        assert run_id in Pages(up.web_port).get("/").text

        for number in (signal.SIGINT, signal.SIGTERM):
            if not up.running:
                up.start()
            assert client.summary(run_id)["digest"].to_pylist() == local_digests(experiment)
            processes = up.processes()
            assert len(services(up)) == 7
            up.process.send_signal(number)
            assert up.process.wait(60) == 0
            wait_until(lambda left=processes: not survivors(left), "the fork servers to end")


def _other_ports():
    other = Up()
    other.close()
    return other.arguments()[1:9]


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux tells a child that its parent has died")
def test_even_a_sigkill_leaves_nothing_behind():
    with Up("--simulators", 0, "--schedulers", 0) as up:
        processes = up.processes()
        assert len(services(up)) == 4
        up.process.kill()
        wait_until(lambda: not survivors(processes), "the services to end")


@pytest.mark.long
def test_a_store_that_is_removed_under_nats_is_made_again_and_a_lost_folder_ends_it():
    with Up("--simulators", 0, "--schedulers", 0) as up:
        (up.data / "jetstream").rename(up.folder / "gone")
        wait_until(lambda: "NATS's store was removed" in up.log(), "it to notice")
        wait_until(lambda: list(up.data.glob("jetstream/*/streams/SCHEDLAB_BLOBS")), "a new store")
        assert (up.data / "jetstream").stat().st_mode & 0o077 == 0

        up.data.rename(up.folder / "elsewhere")
        assert up.process.wait(60) == 1
        assert f"the data folder {up.data} was removed" in up.log()


def test_it_takes_tokens_and_tls_from_the_environment_and_so_do_clients(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    make_certificate(tmp_path)
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    (tmp_path / "tokens").write_text(f"ann {TOKEN}\n")
    files = {"TOKENS_FILE": "tokens", "TLS_CERT": "cert.pem", "TLS_KEY": "key.pem"}
    for name, file in files.items():
        monkeypatch.setenv(f"SCHEDLAB_{name}", str(tmp_path / file))
    monkeypatch.setenv("SCHEDLAB_NATS_TOKEN", "secret-of-nats")

    with Up("--simulators", 0, "--schedulers", 0) as up:
        with socket.create_connection(("127.0.0.1", up.nats_port)) as connection:
            assert b'"auth_required":true' in connection.recv(4096)
        assert "add --tls or --ca-file" in up.command("runs", "list", status=1).err
        assert "is not trusted" in up.command("runs", "list", "--tls", status=1).err
        monkeypatch.setenv("SCHEDLAB_CA_FILE", "cert.pem")
        assert "needs a token" in up.command("runs", "list", status=2).err
        assert up.runs("list", "--token-file", "token") == []
        monkeypatch.setenv("SCHEDLAB_TOKEN", "wrong")
        assert "does not know this token" in up.command("runs", "list", status=2).err
        with api.Client(up.address, token=TOKEN, user="claimed") as client:
            assert client.get(client.submit(small_experiment())).user == "ann"
        assert [Pages(up.web_port).get("/", each).status for each in (None, TOKEN)] == [401, 200]
        assert "secret" not in str([process.cmdline() for process in up.processes()])


def test_it_looks_where_debian_installs_nats_server_or_says_how_to_install_it(
    monkeypatch, tmp_path
):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(local_nats, "_DEBIAN_FOLDER", str(tmp_path))
    with pytest.raises(SchedlabError, match="apt install nats-server"):
        local_nats.find_nats_server()
    (tmp_path / "nats-server").touch(0o755)
    assert local_nats.find_nats_server() == str(tmp_path / "nats-server")


def test_a_port_in_use_is_named(idle):
    with socket.create_server(("127.0.0.1", idle.metrics_port)):
        error = schedlab(*idle.arguments(), status=2).err
    assert f"port {idle.metrics_port} is in use" in error
    assert "--metrics-port" in error
    assert not idle.data.exists()


def test_the_pages_take_another_port_than_the_usual_one_unless_one_is_named(idle, monkeypatch):
    with socket.create_server(("127.0.0.1", idle.web_port)):
        assert "choose another with --web-port" in schedlab(*idle.arguments(), status=2).err
    monkeypatch.setattr(layout, "_USUAL_WEB_PORT", idle.web_port)
    unnamed = layout.Layout(idle.data, idle.port, idle.metrics_port, None, None, 1, 1, [], None)
    with unnamed.listen_for_pages() as first, unnamed.listen_for_pages() as second:
        assert first.getsockname()[1] == idle.web_port != second.getsockname()[1]


def test_a_missing_plugin_is_named(idle):
    error = schedlab(*idle.arguments(), "--plugin", "nowhere.py", status=2).err
    assert "no such file: nowhere.py" in error


def test_a_broken_plugin_stops_the_start_with_its_own_line(idle, tmp_path):
    (plugin := tmp_path / "broken.py").write_text("import schedlab\nratio = 1 / 0\n")
    error = schedlab(*idle.arguments(), "--simulators", 0, "--plugin", plugin, status=2).err
    assert "ZeroDivisionError" in error
    assert "ratio = 1 / 0" in error
    with socket.create_server(("127.0.0.1", idle.nats_port)):
        pass  # so its nats-server has ended
