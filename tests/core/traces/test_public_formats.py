"""The traps of openb, spot, Acme, Helios and SWF."""

import gzip
from datetime import UTC, datetime

import pytest

from tests.support.traces import SAMPLE_NAMES, column, counts, noted, rows, sample

FORMATS = {"own": "schedlab", "dated": "schedlab", "log": "swf", "slurm": "slurm.conf"}


@pytest.mark.parametrize("name", SAMPLE_NAMES)
def test_the_format_is_found_from_the_content_even_under_gzip(read, name):
    stem = name.partition(".")[0].partition("-")[0]
    trace = read(sample(name))
    assert trace.format == FORMATS.get(stem, stem)
    assert trace.rows_read == trace.table.num_rows + sum(counts(trace.skipped).values())
    assert read(gzip.compress(sample(name).encode())) == trace
    assert read(sample(name), format=trace.format) == trace


def test_format_overrides_what_is_found(read, refusal):
    assert read(sample("helios.csv"), format="acme").format == "acme"
    assert "lacks the columns" in refusal(sample("helios.csv"), format="spot")


def test_openb_gpu_milli_is_a_share_only_of_one_gpu(read):
    assert column(read(sample("openb-tasks.csv")), "gpu_milli") == [1000, 270, 8000, 470, 0]


def test_openb_runs_from_scheduling_to_deletion(read):
    trace = read(sample("openb-tasks.csv"))
    assert rows(trace, "task submit_s recorded_wait_s duration_s") == [
        ("whole", 0, 0, 5000),
        ("share", 100, 300, 1500),
        ("eight", 2500, 100, 6400),
        ("pending", 3000, None, None),
        ("instant", 4000, 0, 0),
    ]
    assert counts(trace.never_ran) == {"never started": 1}


def test_openb_lists_of_five_columns_have_no_times(read):
    trace = read("name,cpu_milli,memory_mib,num_gpu,gpu_milli\np,4000,100,2,1000\n")
    assert rows(trace, "submit_s duration_s gpu_milli") == [(None, None, 2000)]
    assert noted(trace, "cannot be replayed")


def test_openb_pod_deleted_before_its_start(refusal):
    text = sample("openb-tasks.csv").replace("100,1900,400", "100,300,400")
    assert "line 3, column deletion_time: '300' is before the start" in refusal(text)


def test_spot_requests_are_per_worker_and_hp_outranks_spot(read):
    trace = read(sample("spot-tasks.csv"))
    assert rows(trace, "workers cpu_milli gpu_milli gpu_models priority queue") == [
        (1, 20000, 1000, "A10", 1, "3"),
        (4, 12500, 2000, "H800", 0, "41"),
    ]


def test_spot_nodes_have_unlimited_memory_and_say_so(read):
    trace = read(sample("spot-nodes.csv"))
    assert rows(trace, "cpu_milli memory_mib gpus") == [(128000, None, 1), (192000, None, 8)]
    assert noted(trace, "no memory")


def test_acme_counts_are_totals_over_the_nodes(read):
    assert rows(read(sample("acme.csv")), "workers spread gpu_milli cpu_milli memory_mib") == [
        (4, True, 8000, 120000, 512000),
        (1, True, 0, 2000, 8192),
        (1, True, 8000, 96000, 512000),
    ]


def test_acme_duration_leaves_out_the_wait_and_queue_is_no_name(read):
    trace = read(sample("acme.csv"))
    assert rows(trace, "submit_s recorded_wait_s duration_s queue") == [
        (0, 100, 3600, ""),
        (1800, 5, 20, ""),
        (3600, None, None, ""),
    ]
    assert counts(trace.never_ran) == {"never started": 1}


def test_acme_offsets_may_differ_from_row_to_row(read):
    text = sample("acme.csv").replace("2023-06-13 08:30:00+08:00", "2023-06-13 00:30:00+00:00")
    trace = read(text)
    assert trace.table == read(sample("acme.csv")).table
    assert trace.origin == datetime(2023, 6, 13, tzinfo=UTC)


def test_times_with_and_without_offsets_do_not_mix(refusal):
    text = sample("acme.csv").replace("08:30:00+08:00", "08:30:00")
    assert "line 3, column submit_time: the file mixes local times" in refusal(text)


def test_a_running_acme_job_keeps_its_time_so_far(read):
    text = sample("acme.csv").replace("FAILED", "RUNNING").replace("2023-06-13 09:01:40+08:00", "")
    assert rows(read(text), "duration_s still_running")[0] == (4100, True)  # until 09:10:00


def test_helios_vc_is_the_queue_and_what_it_lacks_is_stated(read):
    trace = read(sample("helios.csv"))
    assert rows(trace, "queue workers gpu_milli memory_mib duration_s") == [
        ("vcOne", 2, 8000, 0, 86400),
        ("vcTwo", 1, 1000, 0, 12),
    ]
    assert trace.origin == datetime(2020, 7, 21, 10)
    assert noted(trace, "no memory")


def test_swf_fields(read):
    trace = read(sample("log.swf"))
    assert rows(trace, "task submit_s recorded_wait_s duration_s workers estimate_s") == [
        ("1", 0, 10, 600, 16, 900),  # requested processors, not allocated ones
        ("2", 50, None, 12.75, 4, None),  # -1 is unknown
        ("3", 70, 0, 0, 1, 60),
        ("4", 90, 5, 4000, 64, 3600),  # it outran its estimate
        ("5", 120, None, None, 32, 7200),
    ]
    assert set(rows(trace, "cpu_milli spread")) == {(1000, False)}
    assert counts(trace.never_ran) == {"never started": 1}
    assert (trace.processors, trace.origin.timestamp()) == (64, 1e9)


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("6 130 0 10 -1 -1 -1 -1 60 -1 1 1 1 -1 1 -1 -1 -1", "unknown number of processors"),
        ("6 -1 0 10 1 -1 -1 1 60 -1 1 1 1 -1 1 -1 -1 -1", "unknown submission time"),
        ("4 90 5 10 1 -1 -1 1 60 -1 2 1 1 -1 1 -1 -1 -1", "part of a job that has its own row"),
    ],
)
def test_swf_rows_that_are_no_task_are_counted(read, row, reason):
    assert counts(read(sample("log.swf") + row).skipped) == {reason: 1}


PARTS = """6 130 7 10 2 -1 -1 2 60 -1 2 1 1 -1 1 -1 -1 -1
6 -1 100 20 2 -1 -1 2 60 -1 2 1 1 -1 1 -1 -1 -1
7 135 0 5 1 -1 -1 1 60 -1 1 1 1 -1 1 -1 -1 -1
6 -1 100 5 2 -1 -1 2 60 -1 {} 1 1 -1 1 -1 -1 -1
"""


@pytest.mark.parametrize("whole", ["", "6 130 7 35 2 -1 -1 2 60 -1 1 1 1 -1 1 -1 -1 -1\n"])
@pytest.mark.parametrize("last_status", [1, 3, 4])
def test_swf_job_in_parts_counts_once_with_all_its_time(read, whole, last_status):
    trace = read(whole + PARTS.format(last_status))
    assert rows(trace, "task submit_s recorded_wait_s duration_s workers") == [
        ("6", 130, 7, 35, 2),
        ("7", 135, 0, 5, 1),
    ]


@pytest.mark.parametrize("more", [" 7", " 0.5 -1 3", " {3,3} q_1d", " ; a remark"])
def test_swf_with_further_fields(read, more):
    clean = PARTS.format(3)
    trace = read(clean.replace("\n", f"{more}\n"))
    assert trace.table == read(clean).table
    assert noted(trace, "Fields past 18 are not read (4 rows)")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("12.75", "12 75", "line 6: has 19 fields, but SWF has 18"),
        ("12.75", "-7", "line 6, column 4 (run_time): '-7' is negative"),
        ("12.75", "soon", "line 6, column 4 (run_time): 'soon' is not a number"),
        ("12.75", "", "line 6: has 17 fields, but SWF has 18"),
    ],
)
def test_swf_bad_rows_are_placed_or_skipped(read, refusal, old, new, message):
    text = sample("log.swf").replace(old, new)
    assert message in refusal(text)
    trace = read(text, skip_bad_rows=True)
    assert (column(trace, "task"), trace.rows_read) == (["1", "3", "4", "5"], 5)
    assert noted(trace, message)
