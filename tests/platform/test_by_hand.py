"""A gateway and a metrics service that are started by hand, on SQLite."""

import contextlib

from tests.support.platform import Platform, http_get
from tests.support.servers import wait_until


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
