"""Each limit refuses with its figure. Those too large to reach in a test are lowered."""

import bz2
import gzip
import io
import lzma
import re
import tracemalloc

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from schedlab_core.errors import InputError
from schedlab_core.files import limits
from schedlab_core.traces.formats import bounds
from schedlab_core.traces.read import read_nodes
from tests.support.programs import ROOT
from tests.support.traces import sample, xlsx, zstd

HEADER = "node,cpu,memory_mib\n"


def nodes(count):
    return HEADER + "".join(f"n{n},1,1\n" for n in range(count))


def parquet(**columns):
    data = io.BytesIO()
    pq.write_table(pa.table(columns), data)
    return data.getvalue()


def test_rows(read, refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 100)
    assert read(nodes(100)).rows_read == 100
    assert "more than the limit of 100 rows" in refusal(nodes(101))
    assert "more than the limit of 100 rows" in refusal(parquet(node=range(101)))


@pytest.mark.parametrize("start", [HEADER, "; MaxProcs: 1\n", "NodeName=a CPUTot=1\n"])
def test_line_length(refusal, start):
    text = start + "x" * (limits.MAX_LINE_BYTES + 1) + "\n"
    assert "line 2: longer than the limit of 1,048,576 bytes" in refusal(text)


def test_a_line_just_within_the_limit_is_read(read):
    assert read(HEADER + "x" * (limits.MAX_LINE_BYTES - 4) + ",1,1\n").rows_read == 1


def test_columns(refusal):
    header = HEADER.strip() + "".join(f",c{n}" for n in range(limits.MAX_COLUMNS))
    assert "more than the limit of 1,000 columns" in refusal(header + "\n")


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(InputError, match="more than the limit of 4 GiB"):
        read_nodes(tmp_path / "huge")


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_unpacking_is_stopped_long_before_its_end(refusal, pack):
    ten_gib = pack(b"\n" * 2**24) * 640
    tracemalloc.start()
    try:
        assert "more than the limit of 200 times its size" in refusal(ten_gib[: 2**20])
        assert tracemalloc.get_traced_memory()[1] < 400 * 2**20
    finally:
        tracemalloc.stop()


def test_a_workbook_that_is_small_only_on_disk(refusal, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 0)
    assert "limit of 200 times its size" in refusal(xlsx(nodes=[["x" * 30_000]] * 1000))
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.active["XFD10000"] = 1
    book.save(data)
    assert "limit of 200 times its size" in refusal(data.getvalue())


def test_array_ranges(refusal):
    text = sample("sacct.txt").replace("503|", "503_[1-999999999]|")
    assert "more than the limit of 10,000,000 tasks" in refusal(text)


def test_decompressed_size(refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 5000)
    assert "holds more than the limit" in refusal(gzip.compress(nodes(1000).encode()))


def test_parquet_that_repeats_one_long_text(refusal):
    names = pa.DictionaryArray.from_arrays([0] * 10_000, ["x" * 2**20])
    assert "more than the limit of 4 GiB" in refusal(parquet(node=names))


@pytest.mark.parametrize("ranges", ["n[1-999999999999]", "a[1-9999]b[1-9999]c[1-9999]"])
def test_host_ranges(refusal, ranges):
    assert "more than the limit of 1,000,000 nodes" in refusal(f"NodeName={ranges} CPUs=1\n")


def test_a_host_range_repeats_no_long_text(refusal):
    assert "more than 255 characters" in refusal(f"NodeName={'n' * 10**6}[1-999999] CPUs=1\n")
    assert "limit of 4 GiB" in refusal(f"NodeName=n[1-9999] Gres={'g' * 10**6}\n")


def test_partitions_that_each_name_every_node(refusal, monkeypatch):
    monkeypatch.setattr(bounds, "MAX_MEMBERSHIPS", 1000)
    text = "NodeName=n[1-100]\n" + "".join(f"PartitionName=p{n} Nodes=ALL\n" for n in range(11))
    assert "more than the limit of 1,000 nodes in all" in refusal(text)


@pytest.mark.parametrize("start", ['{"metadata": ', "apiVersion: "])
def test_nesting(refusal, start):
    assert "nested deeper than the limit" in refusal(start + "[\n" * 100_000)


def test_yaml_aliases(refusal):
    laughs = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    assert "has the YAML alias *a0" in refusal(f"apiVersion: &a0 v1\n{laughs}")


def test_document_size(refusal, monkeypatch):
    monkeypatch.setattr(bounds, "MAX_DOCUMENT_BYTES", 100)
    assert "for JSON and YAML" in refusal(sample("kubernetes.json"))


@pytest.mark.timeout(120)
@pytest.mark.parametrize(
    "text",
    [
        HEADER + "a" + "\u0301\u0316" * 250_000 + ",1,1\n",
        "NodeName=a CPUTot=1 RealMemory=1\n" + "".join(f"k{n}=1\n" for n in range(200_000)),
        "JobName|Comment|Extra|JobID|Submit|Start|Elapsed|NCPUS|SubmitLine\n"
        + f"{'x|' * 50_000}1|1740823200|1740823200|1|1{'|x' * 50_000}\n",
    ],
    ids=["accents", "keys", "bars"],
)
def test_what_could_take_quadratic_time_ends(read, text):
    assert read(text).rows_read == 1


def test_the_manual_states_each_limit():
    stated = (ROOT / "docs/traces.md").read_text().partition("## Limits")[2]
    figures = set(re.findall(r"\d[\d,]*\d|\d", stated))
    for name, limit in (vars(limits) | vars(bounds)).items():
        if name.startswith(("MAX_", "FREE_")):
            assert figures & {f"{limit:,}", f"{limit >> 20}", f"{limit >> 30}"} - {"0"}, name
