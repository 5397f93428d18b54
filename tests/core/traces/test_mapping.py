"""What `columns` can say of a column: totals, scales, open ends, and units of time."""

import pytest

from tests.support.traces import column, counts, noted, rows

HEADER = "task,submit_s,duration_s,cpu,memory_mib"


def test_totals_are_shared_out_among_the_workers(read):
    trace = read(
        f"{HEADER},gpus,disk_mib,workers\na,0,1,9,1Gi,16,10,2\nb,0,1,1,10,3,0,2\nc,0,1,1,1,0.5,0,2\n",
        columns={ours: {"total": True} for ours in ("cpu", "memory_mib", "gpus", "disk_mib")},
    )
    assert rows(trace, "cpu_milli memory_mib gpu_milli disk_mib") == [
        (4500, 512, 8000, 5),
        (500, 5, 2000, 0),
        (500, 0, 250, 0),
    ]
    assert noted(trace, "do not divide evenly among a job's nodes")


@pytest.mark.parametrize("how", [{"scale": 0.01}, {"unit": "percent"}])
def test_hundredths_make_whole_gpus(read, how):
    text = f"{HEADER},gpus\n" + "".join(f"t,0,1,1,1,{100 * n}\n" for n in range(64))
    assert column(read(text, columns={"gpus": how}), "gpu_milli") == [1000 * n for n in range(64)]


def test_a_scale_goes_with_a_unit(read):
    columns = {"duration_s": {"unit": "m", "scale": 5}, "memory_mib": {"unit": "Gi", "scale": 0.5}}
    assert rows(read(f"{HEADER}\na,0,2,1,3\n", columns=columns), "duration_s memory_mib") == [
        (600, 1536)
    ]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"duration_s": {"total": True}}, "has `total`, which is for cpu, memory_mib"),
        ({"task": {"scale": 2}}, "has `scale`, which is for numbers"),
        ({"cpu": {"open": 0}}, "has `open`, which is for submit_s, start_s, end_s"),
    ],
)
def test_a_setting_that_a_column_cannot_use(refusal, columns, message):
    assert message in refusal(f"{HEADER}\na,0,1,1,1\n", columns=columns)


DATES = [f"2025-03-01 00:00:{second:02}" for second in (10, 20, 40)]
MOMENTS = """task,submit_s,start_s,end_s,cpu,memory_mib
done,{0},{1},{2},1,1
running,{0},{1},{none},1,1
waiting,{0},{none},{none},1,1
cancelled,{0},{none},{2},1,1
"""


@pytest.mark.parametrize(
    ("times", "none", "marks"),
    [
        *(((10, 20, 40), none, None) for none in ("", "Unknown", "NULL")),
        ((10, 20, 40), "-1.0", [0, -1]),
        (DATES, "", None),
        (DATES, "0001-01-01T00:00:00Z", "0001-01-01T00:00:00Z"),
    ],
)
def test_an_open_start_never_ran_and_an_open_end_still_runs(read, times, none, marks):
    columns = {"start_s": {"open": marks}, "end_s": {"open": marks}}
    trace = read(MOMENTS.format(*times, none=none), columns=columns)
    assert rows(trace, "duration_s still_running") == [
        (20, False),
        (20, True),
        (None, False),
        (None, False),
    ]
    assert counts(trace.never_ran) == {"never started": 2}


def test_a_mark_for_no_time_is_not_guessed(refusal):
    message = refusal(MOMENTS.format(10, 20, 40, none=0), columns={"start_s": {}, "end_s": {}})
    assert "line 4, column start_s: '0' is before the submission (if that means none yet" in message


def test_where_the_start_stands_for_the_submission_it_may_be_open_too(read):
    columns = {"submit_s": "start_s", "start_s": "start_s", "end_s": "end_s"}
    trace = read(MOMENTS.format(10, 20, 40, none=""), columns=columns)
    assert rows(trace, "task duration_s") == [("done", 20), ("running", 20)]
    assert counts(trace.skipped) == {"unknown submission time": 2}


@pytest.mark.parametrize(
    ("first", "second", "unit"),
    [
        ("09:00", "33:00", "hh:mm"),
        ("20250301", "20250302", "%Y%m%d"),
        ("202503010930", "202503020930", "%Y%m%d%H%M"),
        ("20250301093005", "20250302093005", "%Y%m%d%H%M%S"),
        ("2503010930", "2503020930", "%y%m%d%H%M"),
        ("45717", "45718", "d"),
        ("1740823200000", "1740909600000", "ms"),
        ("1740823200000000", "1740909600000000", "us"),
    ],
)
def test_a_refusal_names_the_unit_that_reads_the_times_rightly(read, refusal, first, second, unit):
    text = f"{HEADER}\na,{first},1,1,1\nb,{second},1,1,1\nTotal,,2,2,2\n"
    assert f"line 2, column submit_s: '{first}' may be" in refusal(text)
    assert f'unit: "{unit}"' in refusal(text)
    earlier, later = column(read(text, columns={"submit_s": {"unit": unit}}), "submit_s")
    assert later - earlier == 86400


@pytest.mark.parametrize(
    ("unit", "seconds"), [("hh:mm", 5400), ("%H:%M", 5400), ("mm:ss", 90), ("%M:%S", 90)]
)
def test_clocks_of_two_parts_beside_other_spellings(read, refusal, unit, seconds):
    text = f"{HEADER},estimate_s\na,0,1,1,1,01:00:00\nb,0,1,1,1,1:30\nc,0,1,1,1,2h\n"
    assert "line 3, column estimate_s: '1:30' may be hours and minutes" in refusal(text)
    trace = read(text, columns={"estimate_s": {"unit": unit}})
    assert column(trace, "estimate_s") == [3600, seconds, 7200]


def test_an_end_needs_its_unit_as_the_submission_does(refusal):
    text = "task,submit_s,end_s,cpu,memory_mib\na,45717,45718,1,1\nb,45717,45719,1,1\n"
    columns = {"submit_s": {"unit": "d"}, "end_s": {}}
    assert "column end_s: '45718' may be a spreadsheet's day" in refusal(text, columns=columns)


@pytest.mark.parametrize(
    "times",
    [(1740823200, 1740826800), (0, 45717), (45717, 45717), (20250301, 20250399), ("0:00", 5)],
)
def test_plain_seconds_need_no_unit(read, times):
    trace = read("{}\na,{},1,1,1\nb,{},1,1,1\n".format(HEADER, *times))
    assert column(trace, "submit_s") == [0 if each == "0:00" else each for each in times]


def test_seconds_can_be_insisted_on(read):
    text = f"{HEADER}\na,45717,1,1,1\nb,45718,1,1,1\n"
    assert column(read(text, columns={"submit_s": {"unit": "s"}}), "submit_s") == [45717, 45718]


def test_slurm_s_days_show_that_two_parts_are_minutes_and_seconds(read):
    trace = read(f"{HEADER}\na,0,5:30,1,1\nb,0,2-01:00:00,1,1\n")
    assert column(trace, "duration_s") == [330, 49 * 3600]


def test_a_task_with_no_start_and_no_time_on_its_clock_never_ran(read):
    trace = read(
        f"{HEADER},start_s\na,0,0,1,1,\nb,0,9,1,1,\nc,0,0,1,1,5\n", columns={"start_s": {}}
    )
    assert column(trace, "duration_s") == [None, 9, 0]
    assert counts(trace.never_ran) == {"never started": 1}
