"""The pages in Chromium, against a real platform."""

import json
import re
import zipfile

import pytest

import schedlab
from schedlab_common.stages import STAGES
from schedlab_core.experiment.builtin import example_text
from tests.support.command import invoke
from tests.support.platform import gated, local_digests, small_experiment
from tests.support.programs import ROOT
from tests.support.servers import wait_until

pytestmark = pytest.mark.long

OFF_THE_SCREEN = """() => [
  ...(document.documentElement.scrollWidth > innerWidth ? ["the page"] : []),
  ...[...document.querySelectorAll("main :is(a, button, input, select, textarea)")]
    .filter((each) => each.getBoundingClientRect().right > innerWidth)
    .map((each) => each.outerHTML),
]"""
UNNAMED = """() => [...document.querySelectorAll("input:not([type=hidden]), select, textarea")]
  .filter((each) => !each.labels.length).map((each) => each.outerHTML)"""
FROM_A_FILE = """name: from-a-file
cluster: {pools: [{count: 2, cpu: 8}]}
workload: {file: data/tasks.csv}
policies: [lrpp]
"""
TASKS = "task,submit_s,duration_s,cpu,memory_mib\na,0,10,4,0\nb,1,20,8,0\nc,2,5,8,0\n"


def see(page, selector, text=""):
    page.locator(selector).filter(has_text=text).first.wait_for()


def check_layout(page):
    for width in 400, 1280:
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate(OFF_THE_SCREEN) == [], (page.url, width)
    assert page.evaluate(UNNAMED) == []


def press(page, text):
    """By keyboard alone."""
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.innerText") == text:
            return page.keyboard.press("Enter")
    raise AssertionError(f"the keyboard does not reach {text!r}")


def mark(page):
    page.evaluate("window.marked = true")


def was_reloaded(page):
    return not page.evaluate("window.marked")


def test_an_example_by_keyboard_from_its_form_to_its_report_and_its_folder(
    page, web, platform, tmp_path
):
    platform.simulators[0].stop()  # so that the page opens before the run begins
    page.goto(web.url)
    see(page, "main", "No runs yet")
    press(page, "New run")
    see(page, "h1", "New run")
    check_layout(page)
    press(page, "Submit the run")
    see(page, "#status", "30 queued")
    mark(page)
    check_layout(page)
    platform.simulators[0].start()
    see(page, "#status", "30 succeeded")
    see(page, "#answer", "rccs leads")
    assert not was_reloaded(page)
    assert page.title().startswith("quickstart: succeeded")
    timings = page.locator("#trial-29 td").all_inner_texts()[-len(STAGES) :]
    assert all(re.fullmatch(r"[\d.,]+ (ms|s|min)", each) for each in timings), timings
    check_layout(page)
    on_the_page = page.inner_text("#answer"), page.inner_text("#ranking table").split()

    with page.expect_download() as download:
        press(page, "Download the results")
    with zipfile.ZipFile(download.value.path()) as archive:
        archive.extractall(tmp_path)
    results = schedlab.Results(tmp_path / download.value.suggested_filename.removesuffix(".zip"))
    assert results.summary["digest"].to_pylist() == local_digests(example_text("quickstart"))
    assert len(results.table("tasks", 29)) == 4000

    run_url = page.url
    page.goto(run_url)
    press(page, "Open the report")
    see(page, "#reproduce")
    assert (page.inner_text("#answer"), page.inner_text("table >> nth=0").split()) == on_the_page
    page.set_viewport_size({"width": 400, "height": 900})
    assert page.evaluate("document.documentElement.scrollWidth") == 400
    figure = page.request.get(page.locator("text=SVG").first.evaluate("link => link.href"))
    assert (figure.status, figure.headers["content-type"]) == (200, "image/svg+xml")

    for url in web.url, f"{web.url}/platform", f"{run_url}/delete":
        page.goto(url)
        check_layout(page)
    assert page.problems == []


def test_a_run_is_followed_cancelled_retried_and_deleted(page, web, platform, tmp_path):
    run_id = platform.submit(small_experiment(["lrp", "bra", gated(gate := tmp_path / "gate")]))
    page.goto(f"{web.url}/runs/{run_id}")
    see(page, "#comparison", "So far: 2 of 3 trials")
    assert page.locator("#ranking tbody tr").count() == 2
    assert page.locator("#answer, #report").count() == 0
    assert web.get(f"/runs/{run_id}/results.zip").status == 409

    press(page, "Cancel")
    see(page, "#status", "1 cancelled")
    see(page, "#caveats", "1 of 3 trials gave no result")
    press(page, "Retry")
    see(page, "#trial-2", "running")
    page.fill("[name=start]", "1")
    gate.touch()
    see(page, "#status", "3 succeeded")
    see(page, "#answer")
    assert page.evaluate("[document.activeElement.name, document.activeElement.value]") == [
        "start",
        "1",
    ]

    watcher = page.context.new_page()
    watcher.goto(page.url)
    page.click("#delete")
    press(page, "Keep it")
    page.click("#delete")
    assert platform.run(run_id).run_id == run_id
    see(page, "h1", "Delete small?")
    press(page, "Delete the run")
    see(page, "h1", "Runs")
    assert run_id not in page.inner_text("main")
    see(watcher, "#problem", "there is no run")
    assert page.problems == []


def test_the_list_is_live_keeps_the_focus_and_filters(page, web, platform, tmp_path):
    first = platform.submit(small_experiment([gated(tmp_path / "gate")]), user="zoë & co")
    page.goto(web.url)
    mark(page)
    page.focus(f"#{first} a")
    second = platform.submit(small_experiment(), user="yan")
    see(page, f"#{second}", "1 of 1")
    assert page.evaluate("document.activeElement.closest('tr').id") == first
    assert not was_reloaded(page)

    def listed():
        return page.locator("tbody tr").evaluate_all("rows => rows.map(row => row.id)")

    assert listed()[:2] == [second, first]
    page.select_option("[name=state]", "running")
    with page.expect_navigation():
        press(page, "Filter")
    assert listed() == [first]
    (tmp_path / "gate").touch()
    see(page, "main", "No run matches")
    page.goto(web.url)
    with page.expect_navigation():
        page.click("text=zoë & co")
    assert listed() == [first]
    assert page.problems == []


def test_an_error_is_at_its_line_and_loses_neither_text_nor_files(page, web, platform, tmp_path):
    (tasks := tmp_path / "tasks.csv").write_text(TASKS)
    (spare := tmp_path / "spare.csv").write_text(TASKS)
    (large := tmp_path / "large.csv").write_bytes(bytes(2**20 + 1))
    page.goto(f"{web.url}/new?example=capacity")
    assert page.input_value("#experiment") == example_text("capacity")

    def refused(text, problem):
        page.fill("#experiment", text)
        page.click("#submit")
        see(page, "#problem", problem)
        assert page.input_value("#experiment") == text

    refused(FROM_A_FILE, "Line 4: policies")
    assert page.evaluate("document.activeElement.selectionStart") == FROM_A_FILE.index("policies")
    assert page.inner_text("#problem pre") == "policies: [lrpp]"
    mended = FROM_A_FILE.replace("lrpp", "lrp")
    refused(mended, "Line 3: workload.file: the platform has no 'data/tasks.csv'; attach tasks.csv")
    for file in tasks, spare, large:
        page.set_input_files("#files", file)
    refused(mended, "over the limit of 1 MiB")
    page.get_by_label("Remove large.csv").click()
    refused(mended, "'spare.csv' is attached, but the experiment names no such file")
    page.get_by_label("Remove spare.csv").click()
    refused(f"\n{mended}\t<b>x</b>: 1", "Line 6: not valid YAML")
    check_layout(page)
    page.fill("#experiment", mended)
    page.click("#submit")
    see(page, "#status", "1 succeeded")
    first = page.url.rpartition("/")[2]
    assert platform.digests(first) == local_digests(mended, {"data/tasks.csv": tasks})

    press(page, "Edit as a new run")
    see(page, "#editor", "data/tasks.csv")
    page.fill("#experiment", page.input_value("#experiment") + "seeds: 2\n")
    page.click("#submit")
    see(page, "#status", "2 succeeded")
    assert page.problems == []


def test_the_answer_on_a_recorded_slurm_is_the_reports(page, web, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site = ROOT / "examples/slurm/site"
    assert invoke("init", site).status == 0
    text = re.sub(r"(?m)^seeds:.*", "seeds: 2", (tmp_path / "experiment.yaml").read_text())
    files = [(path.name, path.read_bytes()) for path in site.iterdir()]
    page.goto(f"{web.url}/runs/{web.start_run(text, files=files)}")
    see(page, "#answer")
    parts = "#trust strong", "#answer p >> nth=0", "#caveats"
    said = list(map(page.inner_text, parts))
    page.click("#report")
    see(page, "#reproduce")
    assert list(map(page.inner_text, parts)) == said
    assert ("record" in said[0], "are not modelled" in said[2]) == (True, True)


def test_a_sweep_under_way_says_which_of_its_points_has_results(web, platform, tmp_path):
    gates = [str(tmp_path), str(tmp_path / "shut")]
    sweep = {"policies.0.params.gate": gates}
    run_id = platform.submit(small_experiment([gated(tmp_path)], sweep=sweep))
    said = f"Only policies.0.params.gate = {tmp_path}"[:40]
    wait_until(lambda: said in web.get(f"/runs/{run_id}").text, "the comparison so far", 240)
    web.post(f"/runs/{run_id}/cancel")


def test_more_pages_than_a_browser_has_connections_are_all_live(page, web, platform):
    pages = [page, *(page.context.new_page() for _ in range(7))]
    for each in pages:
        each.goto(web.url)
    run_id = platform.submit(small_experiment())
    for each in pages:
        see(each, f"#{run_id}", "1 of 1")
    assert page.problems == []


def test_users_text_stays_text(page, web, platform):
    odd = "<script>alert(1)</script><img src=x onerror=alert(2)>\"'</textarea></title>{{7*7}}"
    failing = {"name": "gated", "label": f"{odd}!", "params": {"gate": [odd]}}
    experiment = small_experiment([{"name": "lrp", "label": odd}, "bra", failing])
    experiment |= {"name": odd, "description": odd, "scenarios": {odd: {}}}
    page.goto(web.url)
    own = f"/runs/{platform.submit(experiment, user=odd)}"
    see(page, "tbody tr", "1 failed")  # so it came as an event
    assert odd[:30] in page.inner_text("tbody tr >> nth=0")
    for path, part in [
        (own, "#answer"),
        (f"{own}/delete", "h1"),
        (f"{own}/report.html", "h1"),
        (f"/new?run={own[6:]}", "aside"),
    ]:
        page.goto(web.url + path)
        see(page, part)
        assert odd[:25] in page.inner_text("body"), path
        assert page.locator("body script, img").count() == 0, path
    assert json.dumps(odd)[1:26] in page.input_value("#experiment")
    page.goto(web.url + own)
    assert "TypeError" in page.inner_text("#error-2")
    check_layout(page)
    assert page.problems == []


def test_a_form_on_another_site_does_nothing(page, web, platform):
    run_id = platform.submit(small_experiment())
    form = f"<form method=post action={web.url}/runs/{run_id}/delete><button>Win</button></form>"
    for site in "http://elsewhere.test", "http://127.0.0.1:1234":  # both answered from here
        page.route(f"{site}/", lambda route: route.fulfill(content_type="text/html", body=form))
        page.goto(site)
        with page.expect_response(f"{web.url}/**") as answer:
            page.click("button")
        assert answer.value.status == 403
        see(page, "body", "not from schedlab's own pages")
    assert platform.run(run_id).run_id == run_id


def test_the_platforms_page_follows_replicas_and_the_backlog(page, web, platform):
    def figure(name):
        return page.locator("#backlog dl div").filter(has_text=name).locator("dd")

    platform.finish(platform.submit(small_experiment()))
    page.goto(f"{web.url}/platform")
    assert page.locator("#stages tbody td:first-child").all_inner_texts() == list(STAGES)
    see(page, "#policy-replicas tr", re.compile(r"^gated plugin\s*1"))
    see(page, "#scheduler-replicas tr", re.compile(r"^slurm\s*1"))
    platform.simulators[0].stop()
    run_id = platform.submit(small_experiment(seeds=7))
    see(page, "#no-simulator")
    figure("Waiting for a simulator").filter(has_text="7").wait_for()
    assert figure("Unfinished runs").inner_text() == "1"
    platform.simulators[0].start()
    platform.finish(run_id)
    figure("Unfinished runs").filter(has_text="0").wait_for()
    assert page.problems == []


@pytest.mark.parametrize(("away", "back"), [("kill", "start"), ("freeze", "thaw")])
def test_with_the_gateway_away_each_page_says_so_and_recovers(page, web, platform, away, back):
    editor, late = page.context.new_page(), page.context.new_page()
    page.goto(web.url)
    mark(page)
    editor.goto(f"{web.url}/new")
    editor.fill("#experiment", text := json.dumps(small_experiment(name=f"after-{away}")))
    getattr(platform.gateway, away)()
    try:
        assert late.goto(f"{web.url}/platform").status == 503
        see(late, "#problem", f"cannot reach the gateway at {platform.gateway.address}")
        see(page, "#notice", "cannot reach the gateway")
        editor.click("#submit")
        see(editor, "#problem", "cannot reach the gateway")
        assert editor.input_value("#experiment") == text
        assert web.get("/ready").status == 503
        assert "may not have been done" in web.post("/runs/any/cancel").text
    finally:
        getattr(platform.gateway, back)()
    see(late, "h1", "Platform")
    page.wait_for_selector("#notice:empty", state="attached")
    editor.click("#submit")
    see(page, "tbody tr", f"after-{away}")
    assert not was_reloaded(page)
    assert page.problems == []


def test_an_open_page_outlives_a_restart_of_the_pages(page, web, platform):
    page.goto(f"{web.url}/runs/{platform.submit(small_experiment())}")
    see(page, "#answer")
    web.stop()
    assert (web.process.returncode, list(web.scratch.glob("schedlab-*"))) == (0, [])
    see(page, "#notice", "schedlab web does not answer")
    web.start()
    page.wait_for_selector("#notice:empty", state="attached")
