import os
import signal
from collections import Counter
from pathlib import Path

import pytest

from tests.support.programs import ROOT, search_path, unavailable
from tests.support.servers import NatsServer, PostgresServer

# So that `schedlab up`, started by a test, finds the nats-server that `make test` unpacked.
os.environ["PATH"] = search_path()
# A background job ignores SIGINT, and one under nohup SIGHUP. So would what the tests send them to.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

FEW_BUT_SLOW = {
    ROOT / "tests/core/traces/test_properties.py",
    ROOT / "tests/packaging/test_installs.py",
    ROOT / "tests/platform/test_scale.py",
}


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Workers take whole files. The slowest go first, so that none is left to work alone."""
    if hasattr(config, "workerinput"):
        tests_in = Counter(item.path for item in items)
        items.sort(key=lambda item: (item.path not in FEW_BUT_SLOW, -tests_in[item.path]))


@pytest.fixture(scope="session")
def test_data():
    """The folder of public traces and published results, which the repository does not hold."""
    folder = Path(os.environ.get("SCHEDLAB_TEST_DATA") or ROOT.parent / "shared/data").resolve()
    if not folder.is_dir():
        unavailable(f"no test data in {folder}; set SCHEDLAB_TEST_DATA (see docs/development.md)")
    return folder


@pytest.fixture(scope="module")
def nats_server():
    with NatsServer() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    """Shared by many tests: one that stops or kills PostgreSQL starts its own."""
    with PostgresServer() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    """The URL of an empty database."""
    return postgres_server.create_database()
