"""Real runs' reports, as Chromium shows them."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

import schedlab
from schedlab._report.style import BUILT_IN_STYLES
from tests.support.command import invoke, read_rows

NAMES = ["<script>alert(1)</script>", "$x$", "=1+1", "$\\frac{", "_first", "{{7*7}}"]
MINUTE = {"exponential": 60}
SMALL = {
    "cluster": {"pools": [{"count": 6, "cpu": 16, "memory_mib": 4096, "gpus": 2}]},
    "workload": {
        "arrivals": "poisson",
        "offered_load": 0.9,
        "tasks": 200,
        "mix": [
            {"weight": 3, "cpu": 1, "memory_mib": 64, "gpus": 0.5, "duration_s": MINUTE},
            {"weight": 1, "cpu": 4, "memory_mib": 512, "gpus": 2, "duration_s": MINUTE},
        ],
    },
    "policies": ["lrp", "bra"],
    "seeds": 3,
}
BROKEN_POLICY = """
import schedlab

@schedlab.policy
def broken_for_the_report(nodes, task):
    raise ValueError("<b>no</b> node suits me")
"""


@pytest.fixture
def run(tmp_path):
    def run_into_folder(experiment, **options):
        return schedlab.run(experiment, out=tmp_path / "out", **options)

    return run_into_folder


@pytest.fixture
def example(run, test_data, monkeypatch):
    monkeypatch.chdir(test_data)

    def run_example(name, overrides=None):
        trace = {"workload.file": "swf/KTH-SP2.swf.gz"} if name == "kth-backfill" else {}
        return run(name, overrides=trace | (overrides or {}))

    return run_example


def text_of(page, selector):
    return page.inner_text(selector).replace("\xa0", " ")


def rows_of(table):
    cells = table.evaluate("table => [...table.rows].map(r => [...r.cells].map(c => c.innerText))")
    head, *rows = ([text.replace("\xa0", " ").strip() for text in row] for row in cells)
    return [dict(zip(head, row, strict=True)) for row in rows]


def figures_of(page, folder):
    """Their names. Each is a file of both kinds, and there is no other."""
    names = page.eval_on_selector_all("figure", "all => all.map(figure => figure.id)")
    files = {path.name for path in (folder / "figures").iterdir()}
    assert files == {f"{name}.{kind}" for name in names for kind in ("svg", "pdf")}
    for name in names:
        ElementTree.parse(folder / "figures" / f"{name}.svg")
        pdf = (folder / "figures" / f"{name}.pdf").read_bytes()
        assert b"/FontFile2" in pdf
        assert b"/Type3" not in pdf
    return set(names)


def number(text):
    return [float(part.replace("−", "-")) for part in re.findall(r"[−+]?[\d.]+", text)]


LONG = pytest.mark.long


@pytest.mark.parametrize(
    ("name", "overrides", "figures"),
    [
        ("edge-inference", {}, "sweep pareto cdf rejections"),
        ("shared-cluster", {}, "queues cdf"),
        ("fgd", {"cluster.sample": 100, "seeds": 2}, "allocation pareto rejections"),
        pytest.param("fgd", {}, "allocation pareto rejections", marks=LONG),
        pytest.param("quickstart", {}, "pareto cdf", marks=LONG),
        pytest.param("capacity", {}, "pareto cdf", marks=LONG),
        pytest.param("checkpoints", {}, "sweep faults interruptions", marks=LONG),
    ],
)
def test_an_example_shows_what_it_has_and_no_more(example, read, name, overrides, figures):
    folder = example(name, overrides).path
    expected = {"ranking", "timeline", "occupancy", *figures.split()}
    assert figures_of(read(folder), folder) == expected


def test_the_checks_of_the_page_can_fail(inspect, tmp_path):
    (tmp_path / "report.html").write_text(
        """<script>console.error("oh")</script><img src="missing.png">
        <figure id="f"><svg viewBox="0 0 100 50" width="100">
        <text x="5" y="20">one</text><text x="9" y="22">two</text><text x="95" y="45">edge</text>
        <text x="5" y="45" font-size="5">tiny</text></svg></figure><p style="width: 900px">wide"""
    )
    problems = "\n".join(inspect(tmp_path)[1])
    for expected in (
        "console: oh",
        "missing.png",
        'overlap: f "one" and f "two"',
        'clipped: f "edge"',
        'too small: f "tiny"',
        "800 px: the page scrolls sideways",
    ):
        assert expected in problems


def test_the_ranking_has_scipys_intervals_and_a_twin_has_no_difference(run, read):
    policies = ["lrp", "best-fit", {"name": "lrp", "label": "twin"}]
    folder = run(SMALL | {"policies": policies, "seeds": 8}, report=False).path
    assert invoke("report", folder, "--measure", "gpu_util").status == 0
    page = read(folder)
    rows = {row["Policy"]: row for row in rows_of(page.locator("table").first)}
    summary = read_rows(folder / "summary.csv")
    lrp, best_fit = (
        np.array([100 * float(row["gpu_util"]) for row in summary if row["policy"] == policy])
        for policy in ("lrp", "best-fit")
    )
    for text, test in (
        (rows["lrp"]["GPU utilisation"], stats.ttest_1samp(lrp, 0)),
        (rows["best-fit"]["Difference from lrp"], stats.ttest_rel(best_fit, lrp)),
    ):
        low, high = test.confidence_interval()
        decimals = len(text.split()[0].partition(".")[2])
        assert number(text) == [round((high + sign * low) / 2, decimals) for sign in (1, -1)]
    assert rows["twin"]["Difference from lrp"] == "no difference"
    assert "lrp and twin placed every task alike" in text_of(page, "#caveats")
    for figure in page.locator("figure:not(#occupancy)").all():
        assert BUILT_IN_STYLES["best-fit"].colour.lower() in figure.inner_html()


@pytest.mark.parametrize("loads", [[0.7, 0.9], [0.3, 0.6, 30]])
def test_a_figure_and_its_table_use_one_unit(run, read, loads):
    sweep = {"workload.offered_load": loads}
    folder = run(SMALL | {"policies": ["lrp"], "sweep": sweep}, report=False).path
    assert invoke("report", folder, "--measure", "mean_wait_s").status == 0
    page = read(folder)
    rows = rows_of(page.locator("table").first)
    (unit,) = {row["Mean wait"].split()[-1] for row in rows}
    (gap_unit,) = {re.findall("[a-z]+", row[f"Difference from {loads[0]}"])[0] for row in rows[1:]}
    for figure in "ranking", "sweep":
        labels = " ".join(page.locator(f"#{figure} text").all_text_contents())
        assert re.search(rf"Mean wait \({unit}[,)]", labels)
    assert re.search(rf"Difference from [^(]*\({gap_unit}\)", page.text_content("#ranking"))


def test_the_distribution_of_waits_counts_time_after_a_preemption(run, read):
    tasks = {"task": ["low", "high"], "submit_s": [0, 1], "duration_s": [100, 10_000]}
    tasks |= {"cpu": [1, 1], "memory_mib": [1, 1], "priority": [0, 1]}
    experiment = {"cluster": {"pools": [{"count": 1, "cpu": 1}]}, "policies": ["lrp"]}
    page = read(run(experiment | {"scheduling": {"preemption": "priority"}}, tasks=tasks).path)
    assert text_of(page, "#cdf h3") == "Completion time and wait"
    assert "No task waited" not in text_of(page, "main")
    rows = {row["Measure"]: row["lrp"] for row in rows_of(page.locator("table").first)}
    assert (rows["Mean wait"], rows["CPU utilisation"]) == ("1.39 h", "100%")


def test_recorded_waits_stand_beside_simulated_ones(example, read):
    results = example("kth-backfill")
    page = read(results.path)
    _, row, _ = rows_of(page.locator("section:has(#recorded-waits) table").first)
    assert row["Scenario"] == "easy as written"
    tasks = results.table("tasks", 1).to_pandas()
    assert row["Simulated mean wait"] == f"{(tasks.start_s - tasks.submit_s).mean() / 3600:.2f} h"
    assert row["Recorded mean wait"] == f"{tasks.recorded_wait_s.mean() / 3600:.2f} h"
    assert "recorded in the trace" in page.text_content("#recorded-waits")


@LONG
def test_two_hundred_queues_stand_beside_the_record_and_their_names_stay_text(run, read):
    queues = [*NAMES * 3, "a-name-that-goes-on-" * 3, *(f"team-{n}" for n in range(193))]
    tasks = [
        {"queue": queue, "submit_s": n, "duration_s": 9, "cpu": 1 + n % 4, "recorded_wait_s": n}
        | {"task": str(n), "memory_mib": 1}
        for n, queue in enumerate(queues * 2)
    ]
    experiment = {"cluster": {"pools": [{"count": 2, "cpu": 8}]}, "policies": ["lrp"]}
    page = read(run(experiment, tasks=tasks).path)
    assert page.locator("script").count() == 0
    assert set(page.locator("#recorded-by-queue text").all_text_contents()) >= set(NAMES)
    _, largest, others, sizes = page.locator("section:has(#recorded-waits) table").all()
    assert len(rows_of(largest)) == 30
    assert {row["Queue"] for row in rows_of(largest) + rows_of(others)} == set(queues)
    assert [row["Size"] for row in rows_of(sizes)] == ["1 core", "2 cores", "3 to 4 cores"]


def test_faults_that_stopped_a_task_are_listed(example, read):
    results = example("checkpoints", {"seeds": 2})
    section = read(results.path).locator("section:has(#faults)")
    trial = int(re.search(r"in trial (\d+)", section.inner_text())[1])
    faults = results.table("fatal", trial).to_pylist()[:25]
    assert any(fault["GPU_TEMP"] for fault in faults)
    assert [(row["Node"], row["GPU temp. (°C)"]) for row in rows_of(section.locator("table"))] == [
        (fault["node"], f"{fault['GPU_TEMP']:.0f}" if fault["GPU_TEMP"] else "–")
        for fault in faults
    ]
    assert "modelled" in section.inner_text()


def test_names_stay_text(run, read):
    long = "a-name-that-goes-on-" * 3
    tasks = [
        {"task": f"{name}{n}", "queue": name, "submit_s": n, "duration_s": 40 + n, "gpus": 1}
        | {"cpu": 1, "memory_mib": 1}
        for n, name in enumerate(NAMES * 5)
    ]
    nodes = [{"node": name, "cpu": 8, "memory_mib": 64, "gpus": 1} for name in NAMES]
    experiment = {
        "name": NAMES[0],
        "description": "</p><img src=x.png>",
        "policies": [{"name": "random", "label": name} for name in [*NAMES, long, "調度"]],
        "faults": {
            "repair_s": 5,
            "events": [{"time_s": 20, "kind": "xid_79", "node": name} for name in NAMES],
        },
    }
    folder = run(experiment, nodes=nodes, tasks=tasks).path
    page = read(folder)
    assert page.locator("script, img").count() == 0
    assert text_of(page, "h1") == NAMES[0]
    figures_of(page, folder)
    fatal = rows_of(page.locator("section:has(#faults) table"))
    assert [row["Node"] for row in fatal] == NAMES
    assert {row["Tasks hit"] for row in fatal} == {f"{name}{n}" for n, name in enumerate(NAMES)}
    for figure in "ranking", "cdf", "queues":
        assert set(page.locator(f"#{figure} text").all_text_contents()) >= set(NAMES)


@LONG
def test_schedulers_have_a_colour_and_policies_a_marker_and_their_names_stay_text(run, read):
    orders = dict(zip(NAMES, ["fifo", "sjf"], strict=False))
    schedulers = [{"label": name, "params": {"order": order}} for name, order in orders.items()]
    page = read(run(SMALL | {"schedulers": schedulers}).path)
    assert page.locator("script").count() == 0
    labels = {f"{scheduler} / {policy}" for scheduler in orders for policy in SMALL["policies"]}
    assert set(page.locator("#cdf text").all_text_contents()) >= labels
    colours, shapes = set(), set()
    for cell in page.locator("#section-1 td:has(polygon)").all():
        scheduler, policy = cell.inner_text().strip().split(" / ")
        colours.add((scheduler, cell.locator("polygon").get_attribute("fill")))
        shapes.add((policy, cell.locator("polygon").get_attribute("points")))
    for pairs in colours, shapes:
        assert len(pairs) == len({look for _, look in pairs}) == 2


@pytest.mark.parametrize("others", [["lrp", "bra"], []])
def test_failed_trials_leave_a_report_that_names_them(run, read, tmp_path, others):
    plugin = tmp_path / "broken.py"
    plugin.write_text(BROKEN_POLICY)
    experiment = SMALL | {"policies": ["broken_for_the_report", *others]}
    page = read(run(experiment, plugins=[plugin], check=False).path)
    assert "broken_for_the_report, in trials 0, " in text_of(page, "#failures")
    assert "<b>no</b> node suits me" in text_of(page, "#failures")
    assert "--plugin broken.py" in text_of(page, "#reproduce")
    if others:
        assert "3 of 9 trials gave no result" in text_of(page, "#caveats")
        assert {row["Policy"] for row in rows_of(page.locator("table").first)} == set(others)
    else:
        assert text_of(page, "#answer").strip() == "No trial gave a result."


@LONG
def test_a_thousand_trials_give_a_small_and_readable_page(run, read):
    policies = list(BUILT_IN_STYLES)[:10]
    sweep = {
        "workload.offered_load": [0.6, 0.7, 0.8, 0.9, 1],
        "cluster.pools.0.count": [2, 4, 8, 16],
    }
    results = run(
        SMALL | {"policies": policies, "sweep": sweep, "seeds": 5}, overrides={"workload.tasks": 60}
    )
    assert len(results.summary) == 1000
    assert (results.path / "report.html").stat().st_size < 10e6
    assert {"sweep", "sweep-2", "decision-time"} <= figures_of(read(results.path), results.path)
