"""Who may do what through the pages, and what they refuse."""

import html
import http.client
import re
import socket
import ssl

import psutil
import pytest

import schedlab
from tests.support.command import invoke
from tests.support.platform import Platform, small_experiment, stored_subjects
from tests.support.programs import make_certificate
from tests.support.web import Web, form_of

ANN, BOB, OPS = (f"secret-of-{name}-0123456789" for name in ("ann", "bob", "ops"))
FROM_A_FILE = "cluster: {pools: [{count: 1, cpu: 8}]}\nworkload: {file: tasks.csv}\n"
BROWSER = {"accept": "text/html"}


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    """With tokens. Its runs stay queued."""
    tokens = tmp_path_factory.mktemp("tokens") / "tokens"
    tokens.write_text(f"ann {ANN}\nbob {BOB}\nops {OPS} admin\n")
    platform = Platform(
        simulators=0, schedulers=0, gateway={"tokens_file": tokens, "max_upload_mib": 1}
    )
    platform.services.remove(platform.metrics)
    with platform:
        yield platform
    platform.metrics.close()


@pytest.fixture(scope="module")
def web(platform):
    """Started by an admin, whose token must be of no use to visitors."""
    with Web(platform.gateway.address, "--url", "https://Hub.example/", SCHEDLAB_TOKEN=OPS) as web:
        yield web
        assert "Traceback" not in web.log()
        assert "secret-of" not in web.log()


@pytest.fixture
def client(platform):
    with schedlab.Client(platform.gateway.address, token=ANN) as client:
        yield client


@pytest.fixture
def run_id(web):
    return web.start_run(small_experiment(), ANN, user="bob")


def sign_in(web, token):
    return web.post("/sign-in", fields={"token": token}).headers["set-cookie"].partition(";")[0]


def test_it_listens_on_loopback_and_holds_no_connection_to_nats(web, platform):
    assert web.get("/platform", ANN).status == 200
    sockets = psutil.Process(web.pid).net_connections()
    listening = [tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", web.port)]
    assert platform.nats.port not in [each.raddr.port for each in sockets if each.raddr]


@pytest.mark.parametrize("token", [None, "secret-of-nobody-0123456789", "not a token"])
def test_a_stranger_sees_nothing_and_changes_nothing(web, client, run_id, token):
    before = client.runs()
    own = ["", "/delete", "/experiment.yaml", "/report.html", "/results.zip", "/figures/cdf.svg"]
    for path in "/", "/new", "/platform", "/nowhere", *(f"/runs/{run_id}{each}" for each in own):
        answer = web.get(path, token)
        assert (answer.status, "small" in answer.text) == (401, False), path
    for path in "/new", *(f"/runs/{run_id}/{each}" for each in ("cancel", "retry", "delete")):
        assert web.post(path, token, {"experiment": FROM_A_FILE}).status == 401
    with socket.create_connection(("127.0.0.1", web.port), 60) as stream:
        stream.sendall(b"GET / HTTP/1.0\r\nHost: localhost\r\nAccept: text/event-stream\r\n\r\n")
        first = next(line for line in stream.makefile() if line.startswith("data:"))
    assert ('"kind": "sign-in"' in first, run_id in first) == (True, False)
    assert client.runs() == before


def test_only_its_owner_or_an_admin_changes_a_run(web, client, run_id):
    assert client.get(run_id).user == "ann"
    page = web.get(f"/runs/{run_id}", cookie=(bobs := sign_in(web, BOB))).text
    assert ("bob Sign out" in page, "Cancel" in page, "Delete" in page) == (True, False, False)
    for action in "cancel", "retry", "delete":
        answer = web.post(f"/runs/{run_id}/{action}", cookie=bobs)
        assert (answer.status, "belongs to 'ann'" in answer.text) == (403, True)
    assert client.get(run_id).state == "queued"
    assert web.post(f"/runs/{run_id}/cancel", cookie=sign_in(web, ANN)).status == 303
    assert client.get(run_id).state == "cancelled"
    assert web.post(f"/runs/{run_id}/delete", cookie=sign_in(web, OPS)).status == 303
    assert web.get(f"/runs/{run_id}", ANN).status == 404


def test_signing_in_gives_a_key_that_signing_out_ends(web):
    asked = web.get("/platform?x=1", **BROWSER).headers["location"]
    then = html.unescape(re.search('name="then" value="(.*?)"', web.get(asked).body.decode())[1])
    wrong = web.post("/sign-in", fields={"token": "wrong", "then": then})
    assert (wrong.status, wrong.headers["set-cookie"]) == (401, None)
    answer = web.post("/sign-in", fields={"token": f" {ANN}\n", "then": then})
    assert answer.headers["location"] == "/platform?x=1"
    cookie = answer.headers["set-cookie"]
    assert ("HttpOnly" in cookie, "SameSite=lax" in cookie, ANN in cookie) == (True, True, False)
    assert web.get("/", cookie=cookie).status == 200
    web.post("/sign-out", cookie=cookie)
    assert web.get("/", cookie=cookie).status == 401
    behind_a_proxy = web.post("/sign-in", fields={"token": ANN}, origin="https://hub.example")
    assert "Secure" in behind_a_proxy.headers["set-cookie"]


@pytest.mark.parametrize("then", ["//other.test", "/\\other.test", "http://other.test", "/\t/x"])
def test_signing_in_leads_to_no_other_site(web, then):
    assert web.post("/sign-in", fields={"token": ANN, "then": then}).headers["location"] == "/"


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost:9000", "[::1]:8080", "HUB.example")),
        *((host, 400) for host in ("other.test", "127.0.0.1.other.test", "other.test@localhost")),
        *((host, 400) for host in ("localhost/x", "localhost:x", "[::1", "203.0.113.9")),
    ],
)
def test_a_foreign_host_is_refused(web, host, status):
    assert {web.get(path, ANN, host=host).status for path in ("/", "/ready")} == {status}


@pytest.mark.parametrize(
    "headers",
    [
        *({"origin": each} for each in ("http://other.test", "http://127.0.0.1:1", "null", None)),
        {"origin": "http://hub.example"},
        {"sec_fetch_site": "cross-site"},
    ],
)
def test_a_forged_form_is_refused(web, client, run_id, headers):
    before, cookie = client.runs(), sign_in(web, ANN)
    for path in "/new", "/sign-in", "/sign-out", f"/runs/{run_id}/cancel", f"/runs/{run_id}/delete":
        assert web.post(path, fields={"token": BOB}, cookie=cookie, **headers).status == 403
    assert client.runs() == before


def test_another_site_may_link_to_a_page_but_not_read_or_frame_it(web, client, run_id):
    def status(destination, **headers):
        return web.get(
            "/", ANN, sec_fetch_site="cross-site", sec_fetch_dest=destination, **headers
        ).status

    assert [status(each) for each in ("document", "iframe", "script", "empty")] == [200, *[403] * 3]
    assert web.get("/", ANN, origin="http://other.test").status == 403
    assert "frame-ancestors 'none'" in web.get("/", ANN).headers["content-security-policy"]
    for action in "cancel", "delete":  # a link changes nothing
        web.get(f"/runs/{run_id}/{action}", ANN)
    assert client.get(run_id).state == "queued"


def test_an_upload_past_the_limit_is_refused_and_leaves_nothing(web, client, platform):
    def state():
        left = [path for path in web.scratch.rglob("*") if path.is_file()]
        return client.runs(), stored_subjects(platform.nats.url), left

    def form(size):
        return form_of({"experiment": FROM_A_FILE}, [("tasks.csv", b"x" * size)])

    before = state()
    for answer in (
        web.post("/new", ANN, body=form(2**20 + 1)),
        web.post("/new", ANN, body=iter([form(3 * 2**20)])),  # in chunks, so of no known length
        web.post("/new", ANN, body=b"", content_length=str(2**40)),  # before any of it is sent
    ):
        assert (answer.status, "over the limit of 1 MiB" in answer.text) == (413, True)
    assert web.post("/sign-in", body=b"", content_length=str(2**21)).status == 413
    assert web.post("/new", ANN, body=b"not a form").status == 400
    assert state() == before


def test_a_name_in_an_experiment_opens_no_file_of_the_server(web, client, tmp_path):
    (tasks := tmp_path / "tasks.csv").write_text(
        "task,submit_s,duration_s,cpu,memory_mib\na,0,10,4,1\n"
    )
    answer = web.submit(FROM_A_FILE.replace("tasks.csv", str(tasks)), ANN)
    assert (answer.status, "Line 2: workload.file: the platform has no" in answer.text) == (
        400,
        True,
    )

    (nodes := tmp_path / "nodes.conf").write_text("NodeName=n1 CPUs=4\n")
    files = [("slurm.conf", f"ClusterName=x\nInclude {nodes}\n".encode())]
    files.append(("../../tasks.csv", tasks.read_bytes()))
    experiment = "cluster: {file: slurm.conf}\nworkload: {file: tasks.csv}"
    assert "lists no nodes" in web.submit(experiment, ANN, files).text
    assert web.submit(experiment, ANN, [*files, ("nodes.conf", nodes.read_bytes())]).status == 303
    assert list(web.folder.rglob("*.csv")) == []


def test_a_form_that_is_sent_twice_makes_one_run(web):
    same = [web.start_run(small_experiment(), ANN, form="one") for _ in range(2)]
    changed = web.start_run(small_experiment(seeds=2), ANN, form="one")
    assert len({*same, changed, web.start_run(small_experiment(), ANN, form="two")}) == 3


def test_without_scripts_the_form_comes_back_with_its_text(web):
    text = "\nname: </textarea>&amp;\nseeds: [\n"
    page = web.submit(text.replace("\n", "\r\n"), ANN).body.decode()
    assert html.unescape(re.search("<textarea.*?>\n(.*)</textarea>", page, re.S)[1]) == text


@pytest.mark.parametrize(
    ("path", "status", "text"),
    [
        ("/?state=lost", 400, "no run is ever 'lost'"),
        ("/?start=x", 400, "page_token"),
        ("/new?example=../quickstart", 400, "no example is called"),
        ("/new?run=%3Cb%3E", 404, "there is no run '<b>'"),
        ("/runs/%00%ff", 404, "there is no run"),
        ("/runs/{}?start=-1", 400, "a trial's number"),
        ("/runs/{}/report.html", 409, "still queued"),
        ("/runs/{}/figures/../../../x", 404, "no such page"),
    ],
)
def test_a_bad_address_says_why(web, run_id, path, status, text):
    answer = web.get(path.format(run_id), ANN)
    assert (answer.status, text in answer.text) == (status, True), answer.text


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        (["--url", "hub.example"], "--url: write a scheme"),
        (["--url", "https://hub.example/schedlab"], "with no path"),
        (["--tls-cert", "cert.pem"], "go together"),
        (["--tls-cert", "cert.pem", "--tls-key", "key.pem"], "not a PEM certificate"),
        (["--gateway", "a b"], "cannot read the gateway's address"),
        ([], "choose another --host or --port"),
    ],
)
def test_bad_flags_are_named(web, flags, text):
    ended = invoke("web", "--port", web.port, *flags)
    assert (ended.status, text in ended.err) == (2, True), ended.err


@pytest.mark.long
def test_a_browser_signs_in_and_keeps_its_text_when_it_is_signed_out(page, web):
    page.goto(f"{web.url}/new")
    for token in "wrong", ANN:
        page.fill("[name=token]", token)
        with page.expect_navigation():
            page.keyboard.press("Enter")
    assert page.url == f"{web.url}/new"
    page.fill("#experiment", "name: mine")
    assert page.problems == []
    other = page.context.new_page()
    other.goto(web.url)
    other.click("text=Sign out")
    page.wait_for_selector("#notice >> text=not signed in")
    page.click("#submit")
    page.wait_for_selector("#problem >> text=not signed in")
    other.fill("[name=token]", BOB)
    other.keyboard.press("Enter")
    page.wait_for_selector("#notice >> text=now signed in as bob")
    assert page.input_value("#experiment") == "name: mine"


@pytest.mark.long
def test_it_opens_a_gateway_without_tokens_to_others_only_when_told():
    with Platform(simulators=0, schedulers=0) as platform:
        for flags, status in ([], 403), (["--allow-anonymous"], 200):
            with Web(platform.gateway.address, "--url", "https://hub.example", *flags) as web:
                assert web.get("/").status == status
                assert web.submit(small_experiment()).status == {200: 303}.get(status, status)


@pytest.mark.long
def test_it_serves_https(platform, tmp_path):
    make_certificate(tmp_path)
    flags = ["--tls-cert", tmp_path / "cert.pem", "--tls-key", tmp_path / "key.pem"]
    with Web(platform.gateway.address, *flags) as web:
        assert f"ready: https://127.0.0.1:{web.port}" in web.log()
        trusting = ssl.create_default_context(cafile=tmp_path / "cert.pem")
        server = http.client.HTTPSConnection("127.0.0.1", web.port, context=trusting)
        server.request("GET", "/", headers={"Authorization": f"Bearer {ANN}"})
        assert server.getresponse().status == 200
        server.close()
