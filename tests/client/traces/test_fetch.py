"""`schedlab fetch`, always from a server that the test starts."""

import hashlib
import socket
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from schedlab_core.traces.datasets import DATASETS
from tests.support.command import invoke
from tests.support.traces import sample

FILES = {"nodes.csv": sample("openb-nodes.csv"), "pods.csv": sample("openb-tasks.csv")}


@contextmanager
def serving(folder):
    """Gives the server's URL, and the list of paths that it is asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

        def log_request(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SCHEDLAB_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache/datasets/openb"


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder of two files, which stand for the dataset."""
    (tmp_path / "site").mkdir()
    for name, text in FILES.items():
        (tmp_path / "site" / name).write_text(text)
    sums = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in FILES.items()}
    monkeypatch.setitem(DATASETS, "openb", replace(DATASETS["openb"], sha256=sums, url=""))
    return tmp_path / "site"


def held(cache):
    return {path.name: path.read_text() for path in cache.iterdir()}


def test_the_real_files_have_our_hashes_and_examples_find_them(test_data, cache):
    before = invoke("validate", "fgd")
    assert before.status == 2
    assert "run `schedlab fetch openb`" in before.err
    with serving(test_data) as (url, asked):
        ended = invoke("fetch", "openb", "--mirror", f"{url}/openb/")
    assert (ended.status, len(asked)) == (0, 19)
    assert "for research and study" in ended.out
    assert held(cache) == held(test_data / "openb")
    assert invoke("validate", "fgd").status == 0
    assert "1,213 nodes" in invoke("inspect", "openb/openb_node_list_gpu_node.csv").out


def test_by_default_it_downloads_from_a_fixed_commit(site, cache, monkeypatch):
    with serving(site) as (url, _):
        monkeypatch.setitem(DATASETS, "openb", replace(DATASETS["openb"], url=f"{url}/"))
        assert invoke("fetch", "openb").status == 0
    assert held(cache) == FILES
    monkeypatch.undo()
    assert "/clusterdata/7a6c496e4f4b6ce6150be8f881cb051bf2abff42/" in DATASETS["openb"].url


def test_only_what_is_missing_or_damaged_is_downloaded_again(site, cache):
    with serving(site) as (url, asked):
        invoke("fetch", "openb", "--mirror", url)
        (cache / "pods.csv").write_text("damaged")
        ended = invoke("fetch", "openb", "--mirror", url)
    assert asked == ["/nodes.csv", "/pods.csv", "/pods.csv"]
    assert "openb/nodes.csv  (already here)" in ended.out
    assert held(cache) == FILES


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: path.write_text("changed"), "does not have the expected SHA-256"),
        (lambda path: path.unlink(), "404"),
    ],
)
def test_a_bad_download_is_named_and_not_kept(site, cache, harm, message):
    harm(site / "pods.csv")
    with serving(site) as (url, _):
        ended = invoke("fetch", "openb", "--mirror", url)
    assert ended.status == 1
    assert f"{url}/pods.csv" in ended.err
    assert message in ended.err
    assert list(held(cache)) == ["nodes.csv"]


def test_a_server_that_is_down(site, cache):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        ended = invoke("fetch", "openb", "--mirror", f"http://127.0.0.1:{unheard.getsockname()[1]}")
    assert (ended.status, held(cache)) == (1, {})
    assert "nodes.csv: Connection refused." in ended.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fetch opneb", "did you mean 'openb'?"),
        ("fetch openb --mirror site", "expected a URL"),
        ("inspect openb/node.csv", "did you mean 'nodes.csv'?"),
        ("inspect openb/nodes.csv", "run `schedlab fetch openb`"),
    ],
)
def test_bad_input(site, arguments, message):
    ended = invoke(*arguments.split())
    assert ended.status == 2
    assert message in ended.err
