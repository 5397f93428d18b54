"""Files as people save them give the clean file's table, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import lzma
import re
import unicodedata
from datetime import datetime, time, timedelta

import openpyxl
import pytest

from tests.support.traces import SAMPLE_NAMES, column, counts, noted, rows, sample, xlsx, zstd

TABLES = [name for name in SAMPLE_NAMES if name.endswith(".csv")] + ["sacct.txt", "sinfo.txt"]
ANY_FILE = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16, big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-le"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "Windows-1252 after a byte-order mark": lambda text: b"\xef\xbb\xbf" + text.encode("cp1252"),
    "accents apart": lambda text: unicodedata.normalize("NFD", text),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode("utf-16")),
    "xz": lambda text: lzma.compress(text.encode()),
    "zstd": lambda text: zstd(text.encode()),
    "pasted into a workbook": lambda text: xlsx(pasted=[[line] for line in text.split("\n")]),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "blank lines at both ends": lambda text: f"\n{text}\n  \n",
}


def saved(table, separator=",", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **dialect).writerows(table)
    return text.getvalue()


def each_cell(change, table):
    return [[change(cell) for cell in row] for row in table]


def with_comma(cell):
    return cell.replace(".", ",") if re.fullmatch(r"\d+\.\d+", cell) else cell


def as_typed(cell):
    return float(cell) if re.fullmatch(r"\d+(\.\d+)?", cell) else cell


ANY_TABLE = {
    "a workbook": lambda table: xlsx(data=each_cell(as_typed, table)),
    "a workbook with notes": lambda table: xlsx(
        notes=[["Ours"]], data=[["March"], [], *table], more=[]
    ),
    "semicolons and decimal commas": lambda table: saved(each_cell(with_comma, table), ";"),
    "tabs": lambda table: saved(table, "\t"),
    "tabs and decimal commas": lambda table: saved(each_cell(with_comma, table), "\t"),
    "every cell in quotes": lambda table: saved(table, quoting=csv.QUOTE_ALL),
    "headers in capitals": lambda table: saved([map(str.upper, table[0]), *table[1:]]),
    "spaces around cells": lambda table: saved(each_cell(lambda cell: f" {cell} ", table)),
    "blank rows": lambda table: saved([*table[:2], [], [""] * len(table[0]), *table[2:]]),
    "a title above": lambda table: saved([["Our cluster, in March", ""], [], *table]),
    "columns reversed": lambda table: saved(row[::-1] for row in table),
    "a separator after each row": lambda table: saved([*row, ""] for row in table),
    "an index column": lambda table: saved([n or "", *row] for n, row in enumerate(table)),
}


@pytest.mark.parametrize("variation", ANY_FILE)
def test_encodings_and_line_ends(read, variation):
    for name in SAMPLE_NAMES:
        assert read(ANY_FILE[variation](sample(name))).table == read(sample(name)).table, name


@pytest.mark.parametrize("variation", ANY_TABLE)
def test_tables_out_of_a_spreadsheet(read, variation):
    for name in TABLES:
        text = sample(name)
        table = list(csv.reader(io.StringIO(text), delimiter="," if ".csv" in name else "|"))
        assert read(ANY_TABLE[variation](table)).table == read(text).table, name


@pytest.mark.parametrize("name", ["own-nodes.csv", "own-tasks.csv", "openb-tasks.csv"])
def test_gpu_models_in_another_case_or_with_spaces(read, name):
    assert read(sample(name).replace("T4", " t4 ")).table == read(sample(name)).table


@pytest.mark.parametrize("stray", [b"\xc3", b"\xe5\x8f", b"\x81"])
def test_a_job_name_cut_in_mid_character_harms_no_other_value(read, stray):
    text = sample("sacct.txt")
    assert read(text.encode().replace(b"sweep", b"sweep" + stray)).table == read(text).table


@pytest.mark.parametrize(
    ("text", "mib"),
    [
        ("node;cpu;memory_mib\na;0,5;16.384\n", 16384),
        ("node\tcpu\tmemory_mib\na\t0,5\t16.384\n", 16384),
        ('node,cpu,memory_mib\na,"0,5",16.384\n', 16384),
        ('node,cpu,memory_mib\na,0.5,"16,384"\n', 16384),
        ("node;cpu;memory_mib\na;1;1.048.576\n", 1048576),
        ("node;cpu;memory_mib\na;1;16\xa0384\n", 16384),
        ("node;cpu;memory_mib\na;1;1,6384E+04\n", 16384),
    ],
)
def test_grouped_digits_where_the_file_shows_its_decimal_mark(read, text, mib):
    assert column(read(text), "memory_mib") == [mib]


@pytest.mark.parametrize(("separator", "mark"), [(";", "."), (";", ","), ("\t", "."), (",", ",")])
def test_a_mark_in_doubt_is_never_guessed(read, refusal, separator, mark):
    text = saved([["node", "cpu", "memory_mib"], ["a", f"1{mark}500", "1"]], separator)
    assert f"line 2, column cpu: the mark in '1{mark}500' may be a decimal mark" in refusal(text)
    assert column(read(text, decimal=mark), "cpu_milli") == [1500]
    assert column(read(text, decimal=",."[mark == ","]), "cpu_milli") == [1500_000]


@pytest.mark.parametrize("date", ["01/03/2025 09:30", "1.3.2025 09:30", "45717.4"])
def test_a_date_in_doubt_is_never_guessed(refusal, date):
    text = sample("helios.csv").replace("2020-07-21 10:00:00", date)
    assert f"line 2, column submit_time: {date!r} is not a date" in refusal(text)


@pytest.mark.parametrize("cell", ["--1", "0x10", "1-1"])
def test_what_is_nearly_a_plain_integer_is_no_number(refusal, cell):
    line = "1 0 0 {} 1 -1 -1 1 9 -1 1 1 1 -1 -1 -1 -1 -1\n"
    assert f"{cell!r} is not a number" in refusal(line.format(5) + line.format(cell))


def test_a_late_accent_in_a_long_file(read):
    text = "node,cpu,memory_mib\n" + "".join(f"n{n},1,1\n" for n in range(50_000)) + "Zürich€,1,1\n"
    for data in (text.encode(), text.encode("cp1252"), unicodedata.normalize("NFD", text)):
        assert column(read(data), "node")[-1] == "Zürich€"


def test_a_workbook_s_dates_and_lengths_of_time(read):
    trace = read(
        xlsx(
            tasks=[
                ["task", "submit_s", "duration_s", "cpu", "memory_mib"],
                [1, datetime(2025, 3, 1, 9), time(1, 30), 1.234, 1],
                [2, datetime(2025, 3, 2), timedelta(days=2, seconds=5), 1, 1],
            ]
        )
    )
    assert rows(trace, "task submit_s duration_s cpu_milli") == [
        ("1", 0, 5400, 1234),
        ("2", 15 * 3600, 172805, 1000),
    ]


def test_of_two_worksheets_that_can_be_read_neither_is_guessed(read, refusal):
    header = ["node", "cpu", "memory_mib"]
    book = xlsx(old=[header, ["a", 1, 1]], new=[header, ["b", 1, 1], [], ["c", "x", 1]])
    assert "has the worksheets 'old', 'new'; choose one with `sheet:`" in refusal(book)
    assert column(read(book, sheet="old"), "node") == ["a"]
    assert "line 4, column cpu" in refusal(book, sheet="new")
    assert "did you mean 'new'?" in refusal(book, sheet="neww")
    assert "remove `sheet`" in refusal(sample("own-nodes.csv"), sheet="old")


TASKS = "task,submit_s,duration_s,cpu,memory_mib,gpus\na,{},60,2,1024,1\nb,{},60,2,1024,0.5\n"


@pytest.mark.parametrize("submit", [(0, 5), ("2025-03-01 09:00", "2025-03-01 10:00")])
@pytest.mark.parametrize(
    "row",
    [
        *("Total,5,120,4,2048,1.5", "TOTAL:,,120,,,", "Grand Total,,,,,", "Sum,0,00:02:00,4,1,1"),
        *(
            ",,120,4,2048,1.5",
            ",Total,120,4,2048,1.5",
            "Total (2),,120,4,2048,1.5",
            "Subtotal,,120,4,,",
            "All jobs,,120,4,2048,1.5",
            "Total,2",
        ),
    ],
)
def test_a_row_of_totals_need_be_no_sound_task(read, submit, row):
    trace = read(f"{TASKS.format(*submit)}{row}\n")
    assert trace.table == read(TASKS.format(*submit)).table
    assert counts(trace.skipped) == {"row of totals": 1}


@pytest.mark.parametrize(
    "row", ["all reduce,5,70,2,512,1", "total,5,70,2,512,1", "sum,9,70,4,512,1"]
)
def test_a_task_may_be_named_like_a_row_of_totals(read, row):
    assert read(TASKS.format(0, 5) + row).table.num_rows == 3


def test_the_label_of_totals_may_stand_in_a_column_that_is_not_read(read):
    text, columns = (
        "Host,Cores,RAM\nn1,64,512\nn2,32,256\n{},96,768\n\n",
        {"cpu": "Cores", "memory_mib": "RAM"},
    )
    assert column(read(text.format("Cluster total"), columns=columns), "cpu_milli") == [
        64000,
        32000,
    ]
    assert column(read(text.format("n3"), columns=columns), "cpu_milli") == [64000, 32000, 96000]


def test_a_workbook_s_cells_are_read_as_shown(refusal):
    header = ["node", "cpu", "memory_mib", "gpus"]
    assert "column gpus: '=B2/4' is not a number" in refusal(xlsx(n=[header, ["a", 8, 1, "=B2/4"]]))
    book, data = (
        openpyxl.load_workbook(io.BytesIO(xlsx(n=[header, ["a", 0.5, 1, 0]]))),
        io.BytesIO(),
    )
    book.active["B2"].number_format = "0%"
    book.save(data)
    assert "column cpu: '50%' is not a number" in refusal(data.getvalue())


def test_a_row_of_totals_is_no_node(read):
    text = "node,cpu,memory_mib\na,4,8\nb,4,8\n"
    assert counts(read(text + "Total,8,16\n").skipped) == {"row of totals": 1}
    assert column(read(text + "c,8,16\ntotal,2,2\n"), "node") == ["a", "b", "c", "total"]


def test_queues_spelt_almost_alike_are_pointed_out(read):
    text = sample("own-tasks.csv").replace("speech", "Vision")
    assert noted(read(text), "'vision' and 'Vision' are spelt almost alike")
