"""Large runs, many runs, and reports that take long."""

import contextlib
import re
import shutil
import signal
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import pytest

from schedlab_common.wire import gateway_pb2 as wire
from schedlab_core.policies.registry import BUILT_IN
from tests.support.platform import small_experiment
from tests.support.servers import wait_until
from tests.support.web import Web

pytestmark = pytest.mark.long

MOST_BYTES = 1_000_000
WIDEST = '"'
"""No character takes more bytes in a page, or in an event."""


def database_of(platform):
    return contextlib.closing(sqlite3.connect(platform.folder / "schedlab.db", timeout=60))


def pages_from(web, path):
    """It, and each that follows it."""
    while path:
        answer = web.get(path)
        assert (answer.status, len(answer.body) < MOST_BYTES) == (200, True)
        yield (page := answer.body.decode())
        following = re.search('rel="next" href="(.*?)[#"]', page)
        path = following and path.partition("?")[0] + following[1].replace("&amp;", "&")


def test_every_one_of_10000_trials_is_on_a_small_page_whatever_its_text(web, platform):
    policies = [{"name": "lrp", "label": WIDEST * 120 + str(number)} for number in range(4)]
    experiment = small_experiment(policies, tasks=5, seeds=2500, description=WIDEST * 100_000)
    run_id = platform.submit(experiment | {"name": WIDEST * 128, "scenarios": {WIDEST * 128: {}}})
    platform.wait_for(run_id, lambda run: run.trials.succeeded >= 40)
    platform.stub.CancelRun(wire.CancelRunRequest(run_id=run_id))
    with database_of(platform) as db, db:  # to fail so many for real would take minutes
        failed = "UPDATE trials SET state = 'failed', error = ? WHERE state = 'cancelled'"
        db.execute(failed, [WIDEST * 4000])
    wait_until(lambda: "Difference from" in web.get(f"/runs/{run_id}").text, "the comparison", 240)
    pages = pages_from(web, f"/runs/{run_id}")
    numbers = [int(each) for page in pages for each in re.findall(r'id="trial-(\d+)"', page)]
    assert numbers == list(range(10_000))
    assert 'id="trial-9990"' in next(pages_from(web, f"/runs/{run_id}?state=failed&start=9990"))
    assert len(list(pages_from(web, f"/runs/{run_id}/report.html"))) == 1


def test_every_one_of_5000_runs_is_on_a_small_page(web, platform):
    platform.finish(run_id := platform.submit(small_experiment(name=WIDEST * 128), user="many"))
    with database_of(platform) as db, db:
        for table, new in ("runs", "number = NULL, run_id = ?"), ("trials", "run_id = ?"):
            db.execute(
                f"CREATE TEMP TABLE copy AS SELECT * FROM {table} WHERE run_id = ?", [run_id]
            )
            for number in range(4999):
                db.execute(f"UPDATE copy SET {new}", [f"run-{number:012}"])
                db.execute(f"INSERT INTO {table} SELECT * FROM copy")
            db.execute("DROP TABLE copy")
    pages = pages_from(web, "/?user=many&state=succeeded")
    listed = [each for page in pages for each in re.findall('<tr id="(.*?)"', page)]
    assert listed == [*(f"run-{number:012}" for number in reversed(range(4999))), run_id]
    assert len([*pages_from(web, "/new"), *pages_from(web, "/platform")]) == 2


def test_a_large_report_fetches_its_figures_and_the_folders_has_them_all(page, web, platform):
    experiment = small_experiment(BUILT_IN, 200, schedulers=["basic", "srtf", "tiresias"], seeds=2)
    mix = experiment["workload"]["mix"]
    mix[:] = [each | {"queue": f"team-{number}"} for number in range(25) for each in mix]
    platform.finish(run_id := platform.submit(experiment))
    archive = zipfile.ZipFile(BytesIO(web.get(f"/runs/{run_id}/results.zip").body))
    whole = archive.read(f"{run_id}/report.html")
    served = page.goto(f"{web.url}/runs/{run_id}/report.html").body()
    assert len(served) < MOST_BYTES < len(whole)
    assert served.count(b"<tr>") == whole.count(b"<tr>")
    figures = page.locator("figure img").all()
    assert len(figures) == whole.count(b"<figure") > 5
    for figure in figures:
        figure.scroll_into_view_if_needed()
        assert figure.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
    assert page.problems == []


def held_job(web):
    """The next job's process, stopped in its work."""
    (job,) = wait_until(web.jobs, "a job to start", interval=0.005)
    job.send_signal(signal.SIGSTOP)
    return job


def test_a_report_that_takes_for_ever_holds_up_no_other_page_and_opens_by_itself(
    page, web, platform
):
    slow, other = (platform.submit(small_experiment(["lrp", "bra"])) for _ in range(2))
    platform.finish(slow), platform.finish(other)
    with ThreadPoolExecutor(100) as pool:
        waiting = [pool.submit(web.get, f"/runs/{slow}/results.zip") for _ in range(100)]
        job = held_job(web)
        try:
            assert [web.get(path).status for path in ("/", "/new", "/platform")] == [200] * 3
            wait_until(lambda: "Difference from" in web.get(f"/runs/{slow}").text, "a comparison")
            assert "Building the report" in web.get(f"/runs/{slow}").text
            assert "Reproduce" in web.get(f"/runs/{other}/report.html").text
            assert page.goto(f"{web.url}/runs/{slow}/report.html").status == 202
            assert not any(each.done() for each in waiting)
        finally:
            job.send_signal(signal.SIGCONT)
        (body,) = {each.result().body for each in waiting}
    assert f"{slow}/manifest.json" in zipfile.ZipFile(BytesIO(body)).namelist()
    page.wait_for_selector("#reproduce")
    assert page.problems == []

    kept = len(list(web.scratch.rglob("results.zip")))
    web.post(f"/runs/{slow}/delete")
    assert len(list(web.scratch.rglob("results.zip"))) == kept - 1
    assert web.get(f"/runs/{slow}/results.zip").status == 404


def test_a_build_that_is_killed_says_so_and_the_next_request_builds_again(web, platform):
    platform.finish(run_id := platform.submit(small_experiment()))
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(web.get, f"/runs/{run_id}/results.zip")
        held_job(web).kill()
    assert (first.result().status, "was killed" in first.result().text) == (502, True)
    assert web.get(f"/runs/{run_id}/results.zip").status == 200


def test_a_comparison_that_is_killed_is_made_again_and_a_cleaned_folder_stops_none(web, platform):
    first, second = (platform.submit(small_experiment(["lrp", "bra"])) for _ in range(2))
    platform.finish(first), platform.finish(second)
    wait_until(lambda: not web.jobs(), "earlier jobs to end")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(web.get, f"/runs/{first}")
        held_job(web).kill()
    for text in "was killed", "Difference from":
        wait_until(lambda text=text: text in web.get(f"/runs/{first}").text, text, 240, 0.5)
    for folder in web.scratch.iterdir():
        shutil.rmtree(folder)
    wait_until(lambda: "Difference from" in web.get(f"/runs/{second}").text, "a comparison", 240)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_stop_fails_a_download_that_waits_and_leaves_nothing(platform, number):
    platform.finish(run_id := platform.submit(small_experiment()))
    with Web(platform.gateway.address) as web, ThreadPoolExecutor(1) as pool:
        download = pool.submit(web.get, f"/runs/{run_id}/results.zip")
        job = held_job(web)
        web.process.send_signal(number)
        assert (download.result().status, web.process.wait(60)) == (503, 0)
        assert (job.is_running(), web.log().splitlines()[1:]) == (False, [])
        wait_until(lambda: not list(web.scratch.iterdir()), "its temporary files to go")
