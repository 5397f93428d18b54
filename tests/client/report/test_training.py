"""The report of schedulers that share a cluster out over time, and figures for a paper."""

import re
import shutil

import numpy as np
import pytest
from matplotlib.colors import to_rgb

import schedlab
from schedlab._report.figures import draw_figures
from schedlab._report.figures.comparisons import fault_cost
from schedlab._report.figures.holders import COLOURS, holders
from schedlab._report.figures.sweeps import sweep
from schedlab._report.figures.view import View
from schedlab._report.width import inches_of
from schedlab._run.terminal import show_comparison
from schedlab_core.analysis.holders import BAR, STOPS, holders_of, stretch_around, within
from schedlab_core.analysis.study import Study
from schedlab_core.records import NONE
from schedlab_core.results.folder import ResultsFolder
from tests.client.report.test_page import SMALL, figures_of, rows_of, text_of
from tests.support.answers import answer_in_words
from tests.support.command import invoke

HOUR = {"exponential": 3600}
TRAINING = {
    "cluster": {"pools": [{"name": "n", "count": 2, "cpu": 8, "gpus": 4, "gpu_model": "T4"}]},
    "workload": {
        "arrivals": "poisson",
        "offered_load": 1.5,
        "tasks": 30,
        "mix": [
            {"kind": "$small$", "cpu": 1, "gpus": 1, "duration_s": HOUR},
            {"kind": "<large>", "cpu": 1, "gpus": 1, "workers": 4, "duration_s": HOUR},
        ],
    },
    "schedulers": ["basic", "srtf", "tiresias"],
    "seeds": 2,
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    out = tmp_path_factory.mktemp("training") / "out"
    return schedlab.run(TRAINING, out=out, jobs=1, report=False)


def replayed(tmp_path, pools, tasks):
    """Under `srtf`. A task is its submission, duration, workers and GPUs a worker."""
    rows = "".join(f"t{n},0,0,{','.join(map(str, task))}\n" for n, task in enumerate(tasks))
    (path := tmp_path / "tasks.csv").write_text(
        f"task,cpu,memory_mib,submit_s,duration_s,workers,gpus\n{rows}"
    )
    experiment = {
        "cluster": {"pools": [{"cpu": 8} | pool for pool in pools]},
        "workload": {"file": str(path)},
        "schedulers": ["srtf"],
    }
    return ResultsFolder(schedlab.run(experiment, out=tmp_path / "out", report=False).path)


def test_the_terminal_leads_with_completion_time_and_fairness(results, capsys):
    show_comparison(ResultsFolder(results.path))
    assert re.search("mean JCT +worst fairness +mean fairness", capsys.readouterr().out)
    assert "mean completion time" in answer_in_words(results.path)[0]


def test_fairness_is_no_headline_where_only_policies_vary(tmp_path):
    folder = schedlab.run(SMALL | {"seeds": 1}, out=tmp_path / "out", jobs=1, report=False).path
    assert not Study(ResultsFolder(folder)).weighs_fairness
    assert "fairness" not in " ".join(answer_in_words(folder))
    ranked = Study(ResultsFolder(folder), measure="max_finish_time_fairness").measure
    assert (ranked.name, ranked.better) == ("worst finish-time fairness", "lower")


@pytest.mark.parametrize(
    ("width", "points"), [("85mm", 240.945), pytest.param(None, 504, marks=pytest.mark.long)]
)
def test_every_figure_is_laid_out_at_the_width(results, read, width, points):
    page = read(results.report(width=width).parent)
    names = figures_of(page, results.path)
    assert {"holders", "fairness"} <= names
    for name in names:
        pdf = (results.path / f"figures/{name}.pdf").read_bytes()
        left, right = re.search(rb"/MediaBox \[ (\S+) \S+ (\S+)", pdf).groups()
        assert float(right) - float(left) == pytest.approx(points, abs=0.001)
        svg = (results.path / f"figures/{name}.svg").read_text()
        assert {*re.findall(r"font-size: ([\d.]+)px", svg)} == {"8"}
        assert "…" not in svg
    labels = page.locator("#holders text").all_text_contents()
    assert {*TRAINING["schedulers"], "$small$", "<large>", "suspended", "T4", "n-0"} <= {*labels}
    assert page.locator("#fairness text").all_text_contents().count("srtf") == 3
    assert "Seed 1 alone" in text_of(page, "#holders figcaption")
    rows = {row["Scheduler"]: row for row in rows_of(page.locator("table").nth(1))}
    assert rows["basic"]["Suspensions"] == "0" != rows["srtf"]["Suspensions"]


def test_in_print_colour_alone_tells_nothing_apart(tmp_path):
    both = TRAINING | {"policies": ["lrp", "bra"], "seeds": 1}
    folder = schedlab.run(both, out=tmp_path / "out", jobs=1, report=False).path
    view = View(Study(ResultsFolder(folder)), 3.33)
    assert len({view.style(cell).marker for cell in view.shown}) == 6
    greys = sorted(np.dot(to_rgb(colour), [0.299, 0.587, 0.114]) for colour in COLOURS)
    assert np.diff(greys).min() > 0.06


@pytest.mark.parametrize(
    ("text", "inches"),
    [("Column", 3.33), ("page", 7), ("8.89 cm", 3.5), ("3.3in", 3.3), ("252.945pt", 3.5)],
)
def test_widths(text, inches):
    assert inches_of(text) == pytest.approx(inches)


@pytest.mark.parametrize(
    ("text", "said"),
    [("85", "with its unit"), ("-3in", "cannot read"), ("8.5mm", "from 63.5mm to 355.6mm")],
)
def test_a_bad_width_is_refused_before_anything_is_written(results, tmp_path, text, said):
    ignored = shutil.ignore_patterns("report.html")
    folder = shutil.copytree(results.path, tmp_path / "copy", ignore=ignored)
    status, _, message = invoke("report", folder, f"--width={text}")
    assert (status, said in message, (folder / "report.html").exists()) == (2, True, False)


def test_a_bar_is_a_segment_on_neighbouring_gpus(tmp_path):
    folder = replayed(tmp_path, [{"count": 2, "gpus": 2}], [(0, 100, 4, 1), (10, 5, 1, 2)])
    ((lanes, bars, gpus),) = holders_of(folder, [0])
    assert (len(lanes), gpus) == (4, 4)
    assert bars.tolist() == [
        (0, STOPS.index("suspended"), 0, 10, 0, 4),
        (1, NONE, 10, 15, 0, 2),
        (0, NONE, 15, 105, 0, 4),
    ]


def test_a_large_cluster_shows_its_busiest_nodes_of_each_model(tmp_path):
    pools = [
        {"name": "big", "count": 100, "gpus": 8, "gpu_model": "A100"},
        {"name": "small", "count": 1, "gpus": 2, "gpu_model": "T4"},
    ]
    folder = replayed(tmp_path, pools, [(0, 10 + n, 1, 8) for n in range(100)])
    ((lanes, bars, gpus),) = holders_of(folder, [0])
    assert (len(lanes), gpus, lanes[-1].model) == (122, 802, "T4")
    assert sorted(bars["task"]) == list(range(85, 100))
    caption = schedlab.Results(folder.path).report().read_text()
    assert "busiest nodes of each model alone: 122 of 802 GPUs" in caption


def test_a_long_trial_shows_a_stretch_with_a_bounded_number_of_bars():
    bars = np.array([(n, 0 if n % 10 else NONE, n, n + 1, 0, 1) for n in range(10_000)], BAR)
    assert stretch_around(5000, [bars[:10]], 100, 100) == (-np.inf, np.inf)
    for most_bars, most_stops in (100, 1000), (1000, 90):
        span = stretch_around(5000.5, [bars[:10], bars], most_bars, most_stops)
        shown = within(bars, *span, 10_000)
        assert 98 <= len(shown) <= 102
        assert (shown["start"].min(), shown["end"].max()) == span


def test_shares_of_a_gpu_lie_side_by_side():
    shares = [(0, 9, 0.25), (1, 4, 0.5), (2, 9, 0.25), (4, 9, 0.5)]
    bars = np.array([(0, NONE, start, end, 3, 3 + share) for start, end, share in shares], BAR)
    assert within(bars, 0, 9, 10)["low"].tolist() == [3, 3.25, 3.75, 3.25]


def test_stops_that_keep_the_work_are_not_called_losses(results):
    assert fault_cost(View(Study(ResultsFolder(results.path)))).title.startswith("What stopping")


def test_five_panels_of_holders_leave_room_in_a_column(tmp_path):
    pool = {"count": 8, "cpu": 8, "gpus": 8}
    schedulers = [{"name": "srtf", "label": label} for label in "abcde"]
    experiment = TRAINING | {"cluster": {"pools": [pool]}, "schedulers": schedulers, "seeds": 1}
    folder = schedlab.run(experiment, out=tmp_path / "out", jobs=1, report=False).path
    view = View(Study(ResultsFolder(folder)), 3.33)
    pdf = draw_figures(view, {"holders": holders})["holders"].pdf
    low, high = re.search(rb"/MediaBox \[ \S+ (\S+) \S+ (\S+)", pdf).groups()
    assert float(high) - float(low) < 6 * 72


def test_a_short_stretch_late_in_a_trial_is_told_in_hours(tmp_path):
    folder = replayed(tmp_path, [{"count": 1, "gpus": 1}], [(1_000_000, 3600, 1, 1)])
    assert "Simulated time (h)" in draw_figures(View(Study(folder)), {"": holders})[""].svg


def test_who_loses_is_told_by_completion_time_and_not_by_waits():
    """Under `optimus` the wide task never waits, and ends later for having had too few GPUs."""
    tasks = [
        {"task": "wide", "submit_s": 0, "duration_s": 600, "workers": 4, "min_workers": 1},
        *({"task": f"t{n}", "submit_s": 0, "duration_s": 600, "workers": 1} for n in range(3)),
    ]
    tasks = [{"cpu": 0, "memory_mib": 0, "gpus": 1} | task for task in tasks]
    pools = [{"count": 1, "cpu": 8, "gpus": 4}]
    experiment = {"cluster": {"pools": pools}, "schedulers": ["basic", "optimus"]}
    results = schedlab.run(experiment, tasks=tasks, jobs=1)
    said = " ".join(" ".join(answer_in_words(results.path)).split())
    assert "For tasks of 4 GPUs, the mean completion time is 17.5 min against 10 min" in said


def test_a_scheduler_s_times_with_units_are_swept_as_numbers():
    rounds = {"schedulers.srtf.params.round_s": ["1m", "10m", "1h"]}
    experiment = TRAINING | {"schedulers": ["srtf"], "sweep": rounds, "seeds": 1}
    results = schedlab.run(experiment, jobs=1)
    study = Study(ResultsFolder(results.path), baseline="10m")
    assert (study.numbers(study.axis), study.baseline) == ([60, 600, 3600], "10 min")
    assert sweep(View(study), 0)
