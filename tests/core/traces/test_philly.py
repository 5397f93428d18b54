"""Philly's job log and machine list."""

import json
import tracemalloc
from datetime import datetime

import pytest

import schedlab
from schedlab_core.files import limits
from schedlab_core.memory import local_limit
from schedlab_core.traces.formats import bounds
from tests.support.traces import SAMPLES, column, counts, noted, rows, sample

LOG, MACHINES = sample("philly-jobs"), sample("philly-machines.csv")
JOBS = json.loads(LOG)


def changed(old, new):
    assert LOG.count(old) == 1
    return LOG.replace(old, new)


def test_a_job_runs_for_the_sum_of_its_attempts_with_a_worker_a_gpu(read):
    trace = read(LOG)
    assert rows(trace, "task submit_s recorded_wait_s duration_s workers still_running") == [
        ("retried", 3600, 30, 600 + 3600, 2, False),
        ("uneven", 0, 300, 7200, 6, False),
        ("running", 7200, 0, 60 + 3600, 1, True),
        ("untimed", 9000, None, None, 1, False),
        ("gappy", 10800, 120, 1800, 4, False),
    ]
    assert set(rows(trace, "gpu_milli cpu_milli spread")) == {(1000, 0, False)}
    assert rows(trace, "queue user")[:2] == [("a1b2c3", "0f0f0f"), ("d4e5f6", "123456")]
    assert trace.origin == datetime(2017, 10, 2, 8)


def test_what_is_left_out_is_counted(read):
    trace = read(changed('"2017-10-02 08:00:00"', '"None"'))
    assert counts(trace.skipped) == {
        "never started": 1,
        "unknown number of GPUs": 1,
        "unknown submission time": 1,
    }
    assert counts(trace.never_ran) == {"unknown run time": 1}
    assert noted(trace, "adds no run time (1 job)")


def test_times_that_go_back_with_the_clocks_are_unknown_and_no_error(read):
    trace = read(changed("09:10:30", "08:10:30").replace("08:05:00", "07:05:00"))
    assert rows(trace, "recorded_wait_s duration_s")[:2] == [(30, 3600), (None, 10800)]
    assert noted(trace, "adds no run time (2 jobs)")
    assert noted(trace, "no recorded wait (1 job)")


def test_attempts_of_different_sizes(read):
    first, second = JOBS[0]["attempts"][0], JOBS[1]["attempts"][0]
    trace = read(json.dumps([JOBS[0] | {"attempts": [first, second]}]))
    assert column(trace, "workers") == [2]
    assert noted(trace, "the size of the first (1 job)")


def test_status_can_be_the_queue(read):
    assert column(read(LOG, queue_column="status"), "queue")[:2] == ["Pass", "Killed"]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(JOBS, indent=4, sort_keys=True),
        json.dumps(JOBS) + " " * limits.MAX_LINE_BYTES,
        "\n".join(map(json.dumps, JOBS)),
        LOG.replace("null", '""').replace('"None"', "null").replace("[]", "null"),
        LOG.replace('"123456"', "123456"),
    ],
    ids=["indented", "one long line", "a job a line", "other blanks", "a hash as a number"],
)
def test_other_spellings(read, text):
    assert read(text) == read(LOG)


UNEVEN = "line 3, item 2 (job 'uneven')"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("10:05:00", "soon", f"{UNEVEN}, attempt 1, column end_time: '2017-10-02 soon' is not a"),
        ("09:15:00", "25:00:00", "line 2, item 1 (job 'retried'), attempt 2, column start_time"),
        ("2017-10-02 08:00:00", "02/10/2017", f"{UNEVEN}, column submitted_time"),
        ('"uneven"', '""', "line 3, item 2, column jobid: a blank where a name is needed"),
        ('"uneven"', '"\\ud800"', "line 3, item 2: its `jobid` is not text"),
        ('"uneven", "attempts"', '"uneven", "tries"', f"{UNEVEN}: `attempts` is missing"),
        ('"m3", "gpus": ["gpu0"]', '"m3", "gpus": 1', f"{UNEVEN}: its `gpus` is not a list"),
    ],
)
def test_a_bad_job_is_named_or_else_skipped(read, refusal, old, new, message):
    assert message in refusal(changed(old, new))
    trace = read(changed(old, new), skip_bad_rows=True)
    assert (trace.skipped["bad value"].rows, trace.table.num_rows) == (1, 4)
    assert noted(trace, message)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LOG[: LOG.index("queued")], "line 4, character"),
        (LOG.rstrip("]\n"), "ends before its `]`"),
        (LOG + LOG, "line 10, character 1: not a JSON array of jobs"),
        (changed('"uneven"', "[" * 100_000), "line 3: nested deeper than the limit"),
        (json.dumps([JOBS[2]]), "every row was skipped (never started: 1)"),
        ("[]", "lists no tasks"),
    ],
    ids=["cut", "unclosed", "twice", "deep", "none ran", "empty"],
)
def test_a_broken_log(refusal, text, message):
    assert message in refusal(text, format="philly")


def test_document_size(refusal, monkeypatch):
    monkeypatch.setattr(bounds, "MAX_DOCUMENT_BYTES", 100)
    assert "for JSON and YAML" in refusal(LOG)


@pytest.mark.parametrize(
    "jobs", [JOBS * 500, [JOBS[0] | {"more": [[]] * 300_000}]], ids=["many", "one large"]
)
def test_reading_takes_no_more_memory_than_is_counted(read, jobs):
    text = json.dumps(jobs, separators=(",", ":")).encode()
    read(LOG)  # for what it imports
    tracemalloc.start()
    try:
        with limits.metered(local_limit(), 0) as meter:
            read(text)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < meter.needed < 4 * peak


@pytest.mark.parametrize("format", [None, "philly"])
@pytest.mark.parametrize("text", [MACHINES, MACHINES.partition("\n")[2]], ids=["header", "none"])
def test_machines(read, text, format):
    assert rows(read(text, format=format), "node gpus gpu_model memory_mib") == [
        ("m1", 8, "24GB", None),
        ("m2", 2, "12GB", None),
        ("m3", 2, "12GB", None),
    ]


def test_the_log_replays_on_its_machines():
    results = schedlab.run(
        {"policies": ["best-fit"]},
        nodes=SAMPLES / "philly-machines.csv",
        tasks=SAMPLES / "philly-jobs",
        jobs=1,
    )
    tasks = results.table("tasks").to_pydict()
    assert tasks["task"] == ["uneven", "retried", "running", "gappy"]
    assert tasks["finish_s"] == [7200, 7800, 10860, 12600]
