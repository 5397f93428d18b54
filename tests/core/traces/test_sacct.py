from datetime import datetime

import pytest

from tests.support.traces import column, counts, noted, rows, sample

JOB = {
    "JobID": "7",
    "JobName": "train",
    "Account": "vision",
    "Partition": "gpu",
    "State": "COMPLETED",
    "Submit": "2025-03-01T10:00:00",
    "Start": "2025-03-01T10:05:00",
    "End": "2025-03-01T11:05:00",
    "Elapsed": "01:00:00",
    "AllocTRES": "cpu=8,gres/gpu=1,mem=64G,node=1",
}


def dump(*changes, order=list, end=""):
    """A row for each dict of changes to JOB. None removes a column."""
    jobs = [JOB | {"JobID": str(7 + n)} | change for n, change in enumerate(changes)]
    keys = order([key for key, value in jobs[0].items() if value is not None])
    return "".join(
        "|".join(row) + end + "\n" for row in [keys, *([j[k] for k in keys] for j in jobs)]
    )


def test_a_dump_as_a_whole(read):
    trace = read(sample("sacct.txt"))
    assert rows(trace, "task submit_s recorded_wait_s duration_s estimate_s still_running") == [
        ("501", 0, 600, 93600, 172800, False),
        ("502_4", 90000, 30, 10800, None, True),
        ("503", 91800, None, None, 3600, False),
    ]
    assert rows(trace, "workers spread cpu_milli memory_mib gpu_milli gpu_models") == [
        (2, True, 16000, 128000, 4000, ""),  # it asked for no model
        (1, True, 4000, 64000, 1000, "V100"),
        (1, True, 2000, 4000, 0, ""),
    ]
    assert rows(trace, "queue user slurm_partition")[0] == ("vision", "ana", "gpu")
    assert counts(trace.skipped) == {"job step": 1}
    assert counts(trace.never_ran) == {"never started": 1}
    assert trace.origin == datetime(2025, 3, 13, 9)


def orders():
    for place in range(len(JOB)):
        yield lambda keys, place=place: keys[place:] + keys[:place]


@pytest.mark.parametrize("end", ["", "|"])
@pytest.mark.parametrize(
    "name", ["plain", "a|b", "a||b|", "two\nlines", "a\nb\n\nc", '"open', "9|x", "# no comment"]
)
def test_any_job_name_in_any_order_of_columns(read, name, end):
    clean = read(dump({}, {}, {})).table
    for order in orders():
        trace = read(dump({}, {"JobName": name}, {}, order=order, end=end))
        assert (trace.table, trace.rows_read) == (clean, 3), order(list(JOB))


def test_an_error_below_a_broken_name_has_the_true_line(refusal):
    message = refusal(dump({"JobName": "a\nb\nc"}, {"Elapsed": "soon"}))
    assert "line 5, column Elapsed: 'soon' is not a number" in message


def test_a_bar_before_a_line_break(read):
    text = dump({}, {"JobName": "a|b\nc"}, order=lambda keys: [*keys[2:], *keys[1::-1]])
    assert read(text).table == read(dump({}, {})).table


def test_a_bar_that_either_of_two_texts_could_own_is_not_guessed(read, refusal):
    text = dump({"WorkDir": "/a|b"})
    assert read(text).table == read(dump({})).table
    text = dump({"Comment": "a|b"}, order=lambda keys: [*keys[:3], keys[-1], *keys[3:-1]])
    assert "line 2: has 12 cells, but the header has 11" in refusal(text)


def test_a_stray_line_where_names_end_the_rows_is_noted(read):
    text = dump({}, order=lambda keys: sorted(keys, key="JobName".__eq__))
    assert noted(read(text + "sacct: error: lost the database\n"), "(1 line, from line 3)")


def test_a_row_cut_short_is_refused_and_swallows_no_other(read, refusal):
    lines = dump({}, {}, {}).splitlines()
    lines[2] = lines[2][:40]
    assert "line 3: has 6 cells, but the header has 10" in refusal("\n".join(lines))
    assert column(read("\n".join(lines), skip_bad_rows=True), "task") == ["7", "9"]


def test_steps_are_skipped_and_array_tasks_are_jobs(read):
    ids = ["5", "5.batch", "5.extern", "5.0", "123_4", "123_4.batch", "123_5", "9+1", "9+1.0"]
    trace = read(dump(*({"JobID": each} for each in ids)))
    assert column(trace, "task") == ["5", "123_4", "123_5", "9+1"]
    assert counts(trace.skipped) == {"job step": 5}


@pytest.mark.parametrize(
    "change",
    [
        {"State": "PENDING", "Start": "Unknown", "End": "Unknown"},
        {"State": "CANCELLED by 1234", "Start": "None"},
        {"State": "CANCELLED by 0", "Start": JOB["End"]},  # as older releases write it
    ],
)
def test_jobs_that_never_started(read, change):
    trace = read(dump({}, change | {"Elapsed": "00:00:00", "AllocTRES": ""}))
    assert rows(trace, "duration_s recorded_wait_s") == [(3600, 300), (None, None)]
    assert counts(trace.never_ran) == {"never started": 1}


def test_a_job_cancelled_as_it_ran_counts(read):
    assert column(read(dump({"State": "CANCELLED by 1234"})), "duration_s") == [3600]


@pytest.mark.parametrize("lacking", [{}, {"State": None}, {"Elapsed": None}])
def test_a_running_job_keeps_its_time_so_far(read, lacking):
    trace = read(dump(lacking, {"State": "RUNNING", "End": "Unknown"}))
    assert rows(trace, "duration_s still_running") == [(3600, False), (3600, True)]


@pytest.mark.parametrize(
    ("key", "text", "seconds"),
    [
        ("Elapsed", "3-04:05:06", 273906),
        ("Elapsed", "04:05:06", 14706),
        ("Elapsed", "05:06", 306),
        ("ElapsedRaw", "306", 306),
    ],
)
def test_durations(read, key, text, seconds):
    assert column(read(dump({"Elapsed": None, key: text})), "duration_s") == [seconds]


@pytest.mark.parametrize(("key", "limit"), [("Timelimit", "01:30:00"), ("TimelimitRaw", "90")])
def test_time_limits(read, key, limit):
    trace = read(dump(*({key: text} for text in (limit, "", "UNLIMITED", "Partition_Limit"))))
    assert column(trace, "estimate_s") == [5400, None, None, None]


@pytest.mark.parametrize(
    "times",
    [
        ("2025-03-30T01:50:00+0100", "2025-03-30T03:10:00+0200"),
        ("2025-03-30T00:50:00Z", "2025-03-30T01:10:00Z"),
        ("1743295800", "1743297000"),
    ],
)
def test_offsets_and_epoch_seconds_span_a_clock_change(read, times):
    trace = read(dump({"Submit": times[0], "Start": times[1], "End": None}))
    assert column(trace, "recorded_wait_s") == [1200]
    assert trace.origin.isoformat() == "2025-03-30T00:50:00+00:00"


def test_elapsed_outranks_local_times_across_a_clock_change(read):
    spring = {"Submit": "2025-03-30T01:30:00", "Start": "2025-03-30T01:30:00"}
    autumn = {"Submit": "2025-10-26T02:50:00", "Start": "2025-10-26T02:10:00"}
    trace = read(
        dump(spring | {"End": "2025-03-30T03:30:00"}, autumn | {"End": "2025-10-26T03:10:00"})
    )
    assert rows(trace, "duration_s recorded_wait_s") == [(3600, 0), (3600, None)]
    assert noted(trace, "clocks go back")


@pytest.mark.parametrize(
    ("entries", "gpus", "models"),
    [
        ("gres/gpu:a100=1,gres/gpu=1", 1, "A100"),
        ("gres/gpu=2", 2, ""),
        ("gres/gpu:a100=2", 2, "A100"),
        ("gres/gpu:a100=1,gres/gpu:v100=2", 3, "A100|V100"),
        ("gres/gpu=1,gres/gpumem=40G,gres/gpuutil=99", 1, ""),
        ("gres/shard=4,license/matlab=1", 0, ""),
    ],
)
def test_gpus_are_counted_once(read, entries, gpus, models):
    trace = read(dump({"AllocTRES": f"billing=9,cpu=8,{entries},node=1"}))
    assert rows(trace, "gpu_milli gpu_models") == [(gpus * 1000, models)]


def test_tres_are_totals_over_the_nodes(read):
    trace = read(dump({"AllocTRES": "cpu=256,gres/gpu=32,mem=2T,node=4"}))
    assert rows(trace, "workers cpu_milli gpu_milli memory_mib") == [(4, 64000, 8000, 524288)]


def test_gpus_that_do_not_divide_are_rounded_up_with_a_note(read):
    trace = read(dump({"AllocTRES": "cpu=2,gres/gpu=3,node=2"}, {"AllocTRES": "cpu=2,node=2"}))
    assert column(trace, "gpu_milli") == [2000, 0]
    assert noted(trace, "do not divide evenly")


@pytest.mark.parametrize(
    ("text", "mib"),
    [("62.50G", 32000), ("3000Mc", 12000), ("64Gn", 65536), ("0n", 0), ("4000", 2000), ("", 0)],
)
def test_requested_memory_of_each_of_two_nodes(read, text, mib):
    trace = read(dump({"AllocTRES": None, "AllocCPUS": "8", "NNodes": "2", "ReqMem": text}))
    assert column(trace, "memory_mib") == [mib]


def test_seconds_that_a_spreadsheet_has_grouped_are_not_guessed(refusal):
    assert "may group thousands" in refusal(dump({"Elapsed": None, "ElapsedRaw": "3.600"}))


def test_columns_of_releases_before_tres(read):
    old = {"AllocTRES": None, "AllocCPUS": "16", "NNodes": "2", "AllocGRES": "gpu:4"}
    assert rows(read(dump(old)), "workers cpu_milli gpu_milli") == [(2, 8000, 2000)]


def test_a_held_job_arrives_when_it_becomes_eligible(read):
    trace = read(dump({"Eligible": JOB["Submit"]}, {"Eligible": "2025-03-01T10:04:00"}))
    assert rows(trace, "submit_s recorded_wait_s") == [(0, 300), (240, 60)]


def test_joined_dumps_list_a_job_once_but_keep_a_requeued_one(read):
    earlier = dump({"State": "RUNNING", "End": "Unknown", "Elapsed": "10:00"})
    later = dump({}, {"JobID": "7", "Submit": "2025-03-01T10:02:00"})
    trace = read(earlier + later)
    assert rows(trace, "submit_s duration_s still_running") == [
        (0, 3600, False),
        (120, 3600, False),
    ]
    assert counts(trace.skipped) == {"repeated header": 1, "listed again further down": 1}


def test_another_column_can_name_the_queue(read, refusal):
    assert column(read(dump({"QOS": "high"}), queue_column="qos"), "queue") == ["high"]
    assert "did you mean 'account'" in refusal(dump({}), queue_column="Acount")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Submit": "2025-02-30T10:00:00"}, "column Submit: '2025-02-30T10:00:00' is not a date"),
        ({"Start": "2025-02-01T10:00:00"}, "column Start: '2025-02-01T10:00:00' is before"),
        ({"AllocTRES": "cpu=lots"}, "column AllocTRES: 'cpu=lots' is not a list such as"),
        ({"AllocTRES": "cpu=8,energy=12+"}, "column AllocTRES: 'cpu=8,energy=12+' is not a list"),
        ({"JobID": "seven"}, "column JobID: 'seven' is not a job's id"),
    ],
)
def test_bad_values_are_placed_or_skipped(read, refusal, change, message):
    assert f"input, line 3, {message}" in refusal(dump({}, change))
    trace = read(dump({}, change), skip_bad_rows=True)
    assert (column(trace, "task"), counts(trace.skipped)) == (["7"], {"bad value": 1})


@pytest.mark.parametrize(
    ("text", "mend"),
    [
        ("JobID    JobName\n-------- ----------\n7        train\n", "--parsable2"),
        (dump({}).partition("\n")[2], "without --noheader"),
        (dump({"Submit": None}), "lacks the column submit"),
    ],
)
def test_other_output_of_sacct_gets_its_mend(refusal, text, mend):
    assert mend in refusal(text)
