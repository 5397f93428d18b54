"""Our own format, and other tables mapped to it."""

from datetime import datetime, timedelta

import pyarrow as pa
import pytest

from schedlab_core.errors import InputError
from schedlab_core.traces.read import read_nodes, read_tasks
from schedlab_core.traces.write import write_trace
from schedlab_core.units import NEVER
from tests.support.traces import SAMPLES, column, counts, noted, rows, sample

HEADER = "task,submit_s,duration_s,cpu,memory_mib"


def test_tasks(read):
    names = "task submit_s duration_s cpu_milli memory_mib gpu_milli gpu_models workers spread user"
    assert rows(read(sample("own-tasks.csv")), names) == [
        ("train", 0, 7200.5, 16000, 65536, 4000, "A100|T4", 2, True, "renée"),
        ("notebook", 12.25, 1800, 500, 2048, 250, "T4", 1, False, "bo"),
        ("prepare", 3600, 95, 8000, 16384, 0, "", 1, False, "renée"),
    ]


def test_nodes(read):
    assert rows(read(sample("own-nodes.csv")), "cpu_milli gpus zone labels price disk_mib") == [
        (64000, 8, "Zürich", "ib|ssd", 0.05, None),
        (47500, 4, "Zürich", "ssd", 0.025, None),
        (128000, 0, "São Paulo", "", 0.01, None),
    ]


def test_cells_may_have_units_and_inf_never_ends(read):
    trace = read(f"{HEADER}\na,90m,inf,500m,2Gi\nb,1.5,1-00:00:00,2,1G\n")
    assert rows(trace, "submit_s duration_us cpu_milli memory_mib") == [
        (5400, NEVER, 500, 2048),
        (1.5, 86400_000000, 2000, 954),
    ]


def test_submissions_may_be_dates(read):
    trace = read(sample("dated-tasks.csv"))
    assert column(trace, "submit_s") == [0, 1125005, 2816999]
    assert trace.origin == datetime(2025, 3, 1, 9, 30)


def test_a_blank_duration_is_counted(read):
    assert counts(read(f"{HEADER}\na,0,,1,1\nb,0,5,1,1\n").never_ran) == {"unknown run time": 1}


def test_columns_maps_names_units_and_constants(read):
    trace = read(
        "Job,Queued,Began,Ended,vCPUs,RAM (GB),Team\n"
        "x,13/03/2025 09:00,13/03/2025 09:10,13/03/2025 10:10,4,16,red\n",
        columns={
            "task": "Job",
            **{
                ours: {"column": its, "unit": "%d/%m/%Y %H:%M"}
                for ours, its in [("submit_s", "Queued"), ("start_s", "Began"), ("end_s", "Ended")]
            },
            "cpu": "vcpus",
            "memory_mib": {"column": "RAM (GB)", "unit": "GiB"},
            "gpus": {"value": 1},
            "queue": "Team",
        },
    )
    assert rows(trace, "task recorded_wait_s duration_s cpu_milli memory_mib gpu_milli queue") == [
        ("x", 600, 3600, 4000, 16384, 1000, "red")
    ]


def test_a_mapped_table_needs_no_names(read):
    trace = read("cores,ram\n4,8\n2,8\n", columns={"cpu": "cores", "memory_mib": "ram"})
    assert (trace.kind, rows(trace, "node cpu_milli")) == ("nodes", [("1", 4000), ("2", 2000)])


def test_mapped_epoch_milliseconds(read):
    trace = read(
        "task,at,duration_s,cpu,memory_mib\na,1740823200500,1,1,1\n",
        columns={"submit_s": {"column": "at", "unit": "ms"}},
    )
    assert column(trace, "submit_s") == [1740823200.5]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"cpus": "cpu"}, "columns.cpus is no column of our tasks; did you mean 'cpu'?"),
        ({"duration_s": "length"}, "lacks the column length"),
        ({"duration_s": {"unit": "weeks"}}, "columns.duration_s has the unknown unit 'weeks'"),
    ],
)
def test_bad_mappings(refusal, columns, message):
    assert message in refusal(sample("own-tasks.csv"), columns=columns)


@pytest.mark.parametrize(
    ("key", "value", "why"),
    [
        ("gpus", "1.5", "is neither whole GPUs nor a share of one"),
        ("gpus", "0.0001", "is under the least share"),
        ("gpus", "-1", "is negative"),
        ("workers", "0", "is under 1"),
        ("workers", "2.5", "is not a whole number"),
        ("spread", "maybe", "is neither true nor false"),
        ("disk_mib", "1e+30", "is over the limit"),
        ("estimate_s", "1 week", "is not a number"),
    ],
)
def test_a_bad_value_is_placed_or_skipped(read, refusal, key, value, why):
    text = f'{HEADER},{key}\n"two\nlines",0,1,1,1,\n\nbad,0,1,1,1,{value}\n'
    assert f"input, line 5, column {key}: '{value}' {why}" in refusal(text)
    trace = read(text, skip_bad_rows=True)
    assert (column(trace, "task"), counts(trace.skipped)) == (["two\nlines"], {"bad value": 1})


@pytest.mark.parametrize(
    ("written", "meant"), [("gpu", "gpus"), ("num_gpus", "gpus"), ("estimate", "estimate_s")]
)
def test_a_misspelt_optional_column_is_not_dropped_in_silence(refusal, written, meant):
    assert f"did you mean {meant!r}?" in refusal(f"{HEADER},{written}\na,0,1,1,1,1\n")


def test_other_columns_are_named(read):
    assert noted(read(f"{HEADER},remark\na,0,1,1,1,hello\n"), "only plugins read: remark (text)")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEADER}\n", "lists no tasks; it has no rows"),
        (f"{HEADER},CPU\na,0,1,1,1,2\n", "two columns are named 'cpu'"),
        (f'{HEADER}\n"a,0,1,1,1\nb,0,1,1,1\n', "line 2: a quote opens here"),
        (f"{HEADER}\na,0,1,0,5,1\n", "line 2: has 6 cells, but the header has 5"),
        ("node,cpu,memory_mib\na,1,1\nb,1,1\na,2,2\n", "line 4: the node 'a' is listed already"),
        ("node,cpu,memory_mib,gpus\na,1,1,64\n", "more than the 63 GPUs"),
        ("task,submit_s,duration_s,cpus,memory_mib\n", "lacks the column cpu (is it 'cpus'?)"),
        (b"PK\x05\x06" + bytes(18), "no sound xlsx workbook"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(99), "is not text in UTF-8"),
        ("version https://git-lfs.example/spec/v1\n", "is a Git LFS pointer"),
        (b"\x1f\x8b\x08\x00\x00", "damaged compressed data"),
        (b"PAR1 and no more", "damaged Parquet data"),
        (" \n", "is empty"),
    ],
)
def test_files_that_cannot_be_read(refusal, text, message):
    assert message in refusal(text)


def test_nodes_have_no_queue_column(refusal):
    assert "remove queue_column" in refusal(sample("own-nodes.csv"), queue_column="zone")


def test_swapped_and_missing_files(tmp_path):
    with pytest.raises(InputError, match="are the two files swapped"):
        read_nodes(SAMPLES / "sacct.txt")
    with pytest.raises(InputError, match="no such file"):
        read_tasks(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="cannot be read"):
        read_tasks(tmp_path)


def test_a_typed_table_in_memory():
    table = pa.table(
        {
            "task": [1, 2],
            "submit_s": [datetime(2025, 1, 1), datetime(2025, 1, 2)],
            "duration_s": [timedelta(minutes=1), timedelta(hours=1)],
            "cpu": pa.array([1, 2], pa.int8()),
            "memory_mib": ["1Gi", "2Gi"],
            "gpu_models": [["t4", "a10"], None],
            "queue": pa.array(["a", None]).dictionary_encode(),
        }
    )
    assert rows(read_tasks(table), "task submit_s duration_s memory_mib gpu_models queue") == [
        ("1", 0, 60, 1024, "A10|T4", "a"),
        ("2", 86400, 3600, 2048, "", ""),
    ]


def test_writing_replaces_nothing_and_leaves_no_draft(tmp_path):
    table = read_tasks(SAMPLES / "own-tasks.csv").table
    (tmp_path / "mine.csv").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        write_trace(table, tmp_path / "mine.csv")
    with pytest.raises(InputError, match="which format to write"):
        write_trace(table, tmp_path / "tasks.xlsx")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("mine.csv", "mine")]


def test_a_column_that_starts_with_an_underscore_is_no_misspelling(read):
    trace = read("_id,task,submit_s,duration_s,cpu,memory_mib\n7,t,0,1,1,1\n")
    assert trace.notes == ("Columns that only plugins read: _id (numbers).",)
