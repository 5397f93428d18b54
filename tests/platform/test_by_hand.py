"""A gateway and a metrics service that are started by hand, on SQLite."""

import contextlib
import shutil
import sqlite3
import stat

import pytest

from tests.support.platform import Platform, http_get, small_experiment
from tests.support.servers import wait_until

pytestmark = pytest.mark.long


def test_metrics_without_a_tokens_file_are_open_only_while_no_gateway_has_one(tmp_path):
    (tokens := tmp_path / "tokens").write_text("ann secret-of-ann-0123456789\n")
    with contextlib.closing(Platform(simulators=0, schedulers=0)) as platform:

        def status(path="/metrics"):
            return http_get(platform.metrics.port, path)[0]

        platform.start(platform.metrics)
        assert (status(), status("/ready")) == (503, 200)
        platform.start(platform.gateway)
        assert status() == 200
        platform.gateway.stop()
        assert status() == 200, "an outage of the gateways is when metrics are needed"

        platform.gateway.settings["tokens_file"] = tokens
        platform.gateway.start()
        wait_until(lambda: "--tokens-file" in platform.metrics.log(), "it to say what to do")
        assert (status(), status("/telemetry"), status("/ready")) == (403, 403, 200)


def test_the_database_is_private_and_a_clean_stop_leaves_it_in_one_file(tmp_path):
    platform = Platform(simulators=0, schedulers=0)
    for service in platform.services:
        service.process_options["umask"] = 0

    def files():
        return {p.name: stat.S_IMODE(p.stat().st_mode) for p in platform.folder.glob("*.db*")}

    with platform:
        run_id = platform.submit(small_experiment())
        assert files() == {f"schedlab.db{suffix}": 0o600 for suffix in ("", "-wal", "-shm")}
        for service in platform.services:
            service.process.terminate()
        assert [service.process.wait(60) for service in platform.services] == [0, 0]
        assert list(files()) == ["schedlab.db"]
        copy = shutil.copy(platform.folder / "schedlab.db", tmp_path)
    with contextlib.closing(sqlite3.connect(copy)) as db:
        assert db.execute("SELECT run_id FROM trials").fetchall() == [(run_id,)]
