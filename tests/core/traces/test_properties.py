import gzip
import io
import tempfile
import unicodedata
from contextlib import suppress
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from schedlab_core.errors import InputError
from schedlab_core.tables import FURTHER, NODE_SCHEMA, TASK_SCHEMA, node_table, task_table
from schedlab_core.traces import summary
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.read import read_trace
from schedlab_core.traces.slurm_columns import DECLARED
from schedlab_core.traces.write import own_table, write_trace
from schedlab_core.units import NEVER
from tests.support.traces import SAMPLE_NAMES, SAMPLES, counts


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


# Reading trims the spaces around a cell, joins accents, and has one kind of line end.
letters = st.sampled_from("=+-@'\",;|#\n\t <>\\1.aé字") | st.characters(
    codec="utf-8", exclude_characters="\0\r"
)
texts = st.text(letters, max_size=8).map(
    lambda text: unicodedata.normalize("NFC", text).strip(" \t\xa0")
)
names = texts.filter(bool)
lists = st.sets(st.sampled_from(["A100", "T4", "=X", "É"])).map(lambda s: "|".join(sorted(s)))
micros, sizes = st.integers(0, 10**15), st.integers(0, 10**12)
TASK = {
    **dict.fromkeys(("queue", "user", "kind", "image", "data_zone", "slurm_partition"), texts),
    **dict.fromkeys(("gpu_models", "labels"), lists),
    **dict.fromkeys(("cpu_milli", "memory_mib", "disk_mib", "image_mib", "data_mib"), sizes),
    **dict.fromkeys(("submit_us", "transmit_us"), micros),
    **dict.fromkeys(("duration_us", "estimate_us"), micros | st.none() | st.just(NEVER)),
    **dict.fromkeys(("spread", "still_running"), st.booleans()),
    **dict.fromkeys(("gres_shard", "gres_mps"), sizes),
    "task": names,
    "work": st.none(),  # it excludes a duration, so WORKING has it
    "recorded_wait_us": micros | st.none(),
    "gpu_milli": st.integers(0, 1000) | st.integers(1, 64).map(lambda gpus: gpus * 1000),
    "workers": st.integers(10, 10**6),
    "min_workers": st.integers(0, 10),
    "max_workers": st.just(0) | st.integers(10**6, 10**7),
    "priority": st.integers(-(2**31), 2**31),
}
WORKING = TASK | {
    "work": st.floats(0, 1e30),
    "duration_us": st.none(),
    "kind": names,
    "gpu_milli": st.integers(1, 1000),
}
NODE = {
    **dict.fromkeys(("memory_mib", "disk_mib", "gres_shard", "gres_mps"), sizes | st.none()),
    "node": names,
    "cpu_milli": sizes,
    "gpus": st.integers(0, 63),
    "gpu_model": st.sampled_from(["", "A100", "-X"]),
    "bandwidth_mbps": st.floats(0.001, 1e9),
    "zone": texts,
    **dict.fromkeys(("labels", "features"), lists),
    "weight": st.integers(0, 2**32 - 1) | st.none(),
    "price": st.floats(0, 1e6),
    "hourly_cost": st.none() | st.floats(0, 1e6),
}


def tables(make, columns, name):
    records = st.lists(
        st.fixed_dictionaries(columns), min_size=1, max_size=4, unique_by=lambda row: row[name]
    )
    return records.map(lambda rows: make(**{key: [row[key] for row in rows] for key in columns}))


def written_and_read(table, suffix):
    with tempfile.TemporaryDirectory() as folder:
        write_trace(table, Path(folder, f"trace{suffix}"))
        return read_trace(Path(folder, f"trace{suffix}")).table


def test_every_column_is_generated():
    assert (set(TASK), set(NODE)) == (set(TASK_SCHEMA.names), set(NODE_SCHEMA.names))


@seeded(100)
@given(
    tables(task_table, TASK, "task")
    | tables(task_table, WORKING, "task")
    | tables(node_table, NODE, "node")
)
def test_our_format_reads_back_as_it_was_written(table):
    for suffix in (".csv", ".parquet"):
        assert written_and_read(table, suffix).to_pylist() == table.to_pylist()


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_every_format_converts_to_ours_with_no_loss(suffix):
    for name in SAMPLE_NAMES:
        table = read_trace(SAMPLES / name).table
        assert written_and_read(table, suffix) == table, name


@pytest.mark.parametrize("seconds", [(45717, 45718.5), (2025030109, 2025030110)])
def test_seconds_that_look_like_dates_read_back_too(seconds):
    table = task_table(task=["a", "b"], submit_us=[int(each * 1e6) for each in seconds])
    assert written_and_read(table, ".csv") == written_and_read(table, ".parquet") == table


def _originals():
    files = [(SAMPLES / name).read_bytes() for name in SAMPLE_NAMES]
    parquet = io.BytesIO()
    pq.write_table(own_table(read_trace(SAMPLES / "own-tasks.csv").table), parquet)
    return [*files, gzip.compress(files[0], mtime=0), parquet.getvalue()]


DEBRIS = [
    *(bytes([code]) for code in b"\0\n\r\t \"',;|:=-+.[]{}()#\\*&%/09e\xff"),
    *(b"", b"-1", b"1e999", b"nan", b"inf", b"9" * 30, b"0000", b"9999", b"null", b"Unknown"),
    *("é".encode(), "٣".encode(), "\u2028".encode(), b"\xef\xbb\xbf", b"[1-3]", b"true"),
]


@st.composite
def mutants(draw, originals=st.sampled_from(_originals())):  # noqa: B008
    data, random = draw(originals), draw(st.randoms(use_true_random=True))
    for _ in range(random.randint(1, 3)):
        at, source = random.randint(0, len(data)), random.randint(0, len(data))
        piece = random.choice([random.choice(DEBRIS)] * 3 + [data[source : source + 40]])
        data = data[:at] + piece + data[at + random.choice([0, 0, 1, 1, 2, 5, 30, 10**6]) :]
    return data


def is_read_soundly_or_refused(data, skip_bad_rows):
    with tempfile.TemporaryDirectory() as folder, suppress(InputError):
        Path(folder, "input").write_bytes(data)
        trace = read_trace(Path(folder, "input"), ReadOptions(skip_bad_rows=skip_bad_rows))
        trace.table.validate(full=True)
        ours = [
            field
            for field in trace.table.schema
            if not field.name.startswith(FURTHER) and field.name not in DECLARED
        ]
        assert ours == list(NODE_SCHEMA if trace.kind == "nodes" else TASK_SCHEMA)
        assert trace.rows_read == trace.table.num_rows + sum(counts(trace.skipped).values())
        for row in trace.table.select([field.name for field in ours]).to_pylist():
            numbers = [v for k, v in row.items() if isinstance(v, int | float) and k != "priority"]
            assert all(0 <= number <= NEVER for number in numbers), row
        (summary.describe_nodes if trace.kind == "nodes" else summary.describe_tasks)(trace)


@pytest.mark.filterwarnings("error")
@pytest.mark.timeout(120)
@seeded(600)
@given(mutants(), st.booleans())
def test_a_damaged_file_gives_a_table_or_a_message(data, skip_bad_rows):
    is_read_soundly_or_refused(data, skip_bad_rows)


@pytest.mark.long
@pytest.mark.filterwarnings("error")
@seeded(10_000)
@given(mutants(), st.booleans())
def test_many_more_damaged_files(data, skip_bad_rows):
    is_read_soundly_or_refused(data, skip_bad_rows)
