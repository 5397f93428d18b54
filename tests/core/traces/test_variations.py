"""Files as people save them give the clean file's table, or a message that names the cause."""

import csv
import io
import re
import unicodedata

import pytest

from tests.support.traces import SAMPLE_NAMES, column, counts, noted, sample

TABLES = [name for name in SAMPLE_NAMES if name.endswith(".csv")] + ["sacct.txt", "sinfo.txt"]
ANY_FILE = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16, big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-le"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "accents apart": lambda text: unicodedata.normalize("NFD", text),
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


ANY_TABLE = {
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


def test_a_spreadsheet_s_day_numbers_are_pointed_out(read):
    text = "task,submit_s,duration_s,cpu,memory_mib\na,{},1,1,1\nb,45730.4,1,1,1\n"
    assert noted(read(text.format(45717.4)), "day numbers")
    assert not read(text.format(0)).notes


def test_a_row_of_totals_is_no_node(read):
    text = "node,cpu,memory_mib\na,4,8\nb,4,8\n"
    assert counts(read(text + "Total,8,16\n").skipped) == {"row of totals": 1}
    assert column(read(text + "c,8,16\ntotal,2,2\n"), "node") == ["a", "b", "c", "total"]


def test_queues_spelt_almost_alike_are_pointed_out(read):
    text = sample("own-tasks.csv").replace("speech", "Vision")
    assert noted(read(text), "'vision' and 'Vision' are spelt almost alike")
