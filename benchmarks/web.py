"""The pages with 10,000 trials and 5,000 runs: their size, and their time while a report builds."""

import csv
import io
import statistics
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

import schedlab
from benchmarks.commands import platform
from benchmarks.harness import DifferentWork, Options, note, require_same
from tests.support.platform import small_experiment
from tests.support.web import Pages, Web

_LOOKS = 100


def run(options: Options) -> None:
    loads = [round(0.3 + step / 100, 2) for step in range(options.scaled(100))]
    policies, sweep = ["lrp", "bra", "best-fit", "fgd"], {"workload.offered_load": loads}
    large = small_experiment(policies, tasks=20, seeds=25, sweep=sweep)
    with platform(options) as gateway, schedlab.Client(gateway) as client, Web(gateway) as web:
        small = [client.submit(small_experiment(tasks=5)) for _ in range(options.scaled(5000))]
        client.wait(small[-1])
        ended = client.wait(client.submit(large))
        note(f"{len(small):,} runs, and one of {ended.succeeded:,} trials")
        own = f"/runs/{ended.id}"
        while "Difference from" not in web.get(own).text:
            time.sleep(1)
        alone_s = _look(web, ["/", own, "/new"])
        with ThreadPoolExecutor(1) as pool:
            began, report = time.perf_counter(), pool.submit(web.get, f"{own}/report.html")
            time.sleep(1)
            beside_s = []
            while not report.done():
                beside_s += _look(web, ["/", own, "/new"], 3)
        options.show("building its report and its folder", time.perf_counter() - began, "s")
        if not beside_s:
            raise DifferentWork("the report was built before any page was asked for")
        options.show("a page alone, at the median", 1000 * statistics.median(alone_s), "ms")
        for name, of in ("median", statistics.median), ("longest", max):
            options.show(f"  beside the build ÷ alone, the {name}", of(beside_s) / of(alone_s), "×")
        for path in "/", "/new", "/platform", own, f"{own}/report.html":
            size = len(web.get(path).body) / 1000
            options.show(path.replace(ended.id, "RUN"), size, "kB", at_most=1000)
        archive = zipfile.ZipFile(io.BytesIO(web.get(f"{own}/results.zip").body))
    rows = csv.DictReader(archive.read(f"{ended.id}/summary.csv").decode().splitlines())
    local = schedlab.run(large, out=options.scratch / "local", report=False)
    require_same("digests", [row["digest"] for row in rows], local.summary["digest"].to_pylist())


def _look(web: Pages, paths: list[str], times: int = _LOOKS) -> list[float]:
    seconds = []
    for path in islice(cycle(paths), times):
        began = time.perf_counter()
        require_same("statuses", web.get(path).status, 200)
        seconds.append(time.perf_counter() - began)
    return seconds
