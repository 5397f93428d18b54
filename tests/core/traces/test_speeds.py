"""Speed tables, and task files that state `work`."""

import gzip
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from schedlab_core.errors import InputError
from schedlab_core.speed_table import MAX_RATES
from schedlab_core.tables import further_columns
from schedlab_core.traces.options import ReadOptions, Window
from schedlab_core.traces.read import read_trace
from schedlab_core.traces.window import cut
from schedlab_core.traces.work import UNTIMED, speed_table
from schedlab_core.traces.write import own_table, write_trace
from tests.support.traces import column, counts, noted, rows, xlsx

SPEEDS = """\
kind,gpu_model,gpus,nodes,rate
bert,A100,1,,10
bert,A100,4,1,34
bert,A100,4,2,30
bert,T4,1,,2.5
ncf,,0.5,,1
"""
ROWS = [
    ("bert", "A100", 1000, 0, 10),
    ("bert", "A100", 4000, 1, 34),
    ("bert", "A100", 4000, 2, 30),
    ("bert", "T4", 1000, 0, 2.5),
    ("ncf", "", 500, 0, 1),
]
HEAD = "task,submit_s,cpu,memory_mib,gpus,workers,kind,work,duration_s\n"
GOOD = "ok,0,1,1,1,1,bert,100,\n"


@pytest.fixture
def timed(read, tmp_path):
    """Reads tasks with the table above."""
    speeds = speed_table(read(SPEEDS))

    def timed(text, speeds=speeds, **options):
        (path := tmp_path / "tasks").write_text(text)
        return read_trace(path, ReadOptions(**options), "tasks", speeds=speeds, runs=True)

    return timed


@pytest.mark.parametrize(
    "content",
    [
        SPEEDS,
        gzip.compress(SPEEDS.encode()),
        SPEEDS.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("utf-16"),
        "Rates\n\n" + SPEEDS.replace("A100", " a100 ").replace("gpu_model", "GPU model"),
        SPEEDS.replace(",,", ",NA,"),
        SPEEDS.replace(",,", ",any,"),
        xlsx(rates=[line.split(",") for line in SPEEDS.splitlines()]),
    ],
    ids=["plain", "gzip", "German", "title", "R", "any", "xlsx"],
)
def test_a_table_is_read_however_it_was_saved(read, content):
    assert rows(read(content), "kind gpu_model gpu_milli nodes rate") == ROWS


def test_models_and_nodes_may_be_absent_and_a_row_may_come_twice(read):
    table = read("rate,kind,gpus,source\n2,a,1,mine\n2,a,1,theirs\n")
    assert rows(table, "kind gpu_model gpu_milli nodes rate") == [("a", "", 1000, 0, 2)] * 2
    assert noted(table, "Columns not read: source")


def test_a_table_converts_to_parquet_and_back(read):
    table, file = read(SPEEDS).table, io.BytesIO()
    pq.write_table(own_table(table), file)
    assert read(file.getvalue()).table == table


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("bert,T4,2,,-1", "column rate: '-1' is negative"),
        ("bert,T4,2,,", "column rate: a blank where a number"),
        ("bert,T4,2,,nan", "column rate: 'nan' where a number"),
        ("bert,T4,2,,inf", "column rate: 'inf' is over the limit of 1e+30"),
        ("bert,T4,2,,1e-200", "write 0 if the task cannot run"),
        ("bert,T4,2,,fast", "'fast' is not a number"),
        ("bert,T4,2,0,1", "column nodes: '0' is under 1"),
        ("bert,T4,2,1.5,1", "not a whole number"),
        ("bert,T4,0,,1", "column gpus: '0' is under 0.001"),
        (",T4,2,,1", "column kind: a blank"),
        ("bert,T4|K80,2,,1", "names several models"),
        ("bert,t4,1,,3", "gives the rate 3.0, and line 5 gives 2.5 for the same kind"),
        ("bert,A100,4,4,0", "line 3 gives 34.0 for the same GPUs on other nodes"),
    ],
)
def test_a_bad_rate_is_refused_with_its_line(refusal, row, words):
    message = refusal(f"{SPEEDS}{row}\n")
    assert message.startswith("input, line 7")
    assert words in message


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ("kind,gpu_type,gpus,nodes,rate", "'gpu_type'; did you mean 'gpu_model'"),
        ("kind,gpu_model,gpus,node,rate", "'node'; did you mean 'nodes'"),
        ("kind,gpu_model,gpus,nodes,rates", "lacks rate (is it 'rates'?)"),
    ],
)
def test_a_misnamed_column_is_refused(tmp_path, header, words):
    (path := tmp_path / "speeds").write_text(f"{header}\nbert,T4,1,1,1\n")
    with pytest.raises(InputError) as error:
        read_trace(path, kind="speeds")
    assert words in str(error.value)


def test_too_many_rates_are_refused(read):
    count = MAX_RATES + 1
    table = pa.table(
        {"kind": pa.repeat("a", count), **dict.fromkeys(("gpus", "rate"), pa.repeat(1, count))}
    )
    with pytest.raises(InputError, match="more than the limit of 1,000,000 rates"):
        read_trace(table)
    diagonal = "".join(f"a,{n},{n},1\n" for n in range(1, 1002))
    with pytest.raises(InputError, match=r"^input: .* more than 1,000,000 pairs"):
        speed_table(read(f"kind,gpus,nodes,rate\n{diagonal}"))


def test_work_takes_its_time_on_the_quickest_model_that_the_task_accepts(timed):
    tasks = timed(
        "task,submit_s,cpu,memory_mib,gpus,workers,kind,work,gpu_models\n"
        "quickest,0,1,1,1,1,bert,100,\n"
        "slower,0,1,1,1,1,bert,100,old\n"
        "between,0,1,1,1,2,bert,180,\n"
        "share,0,1,1,0.5,1,ncf,7,\n"
        "too-large,0,1,1,1,8,bert,100,\n"
        "blank,0,1,1,1,1,bert,,\n",
        gpu_model_names={"old": "tesla-t4"},
    )
    assert column(tasks, "duration_s") == [10, 40, 10, 7, 0, None]
    assert counts(tasks.never_ran) == {"unknown run time": 1}


def test_work_is_mapped_like_any_column(timed):
    columns = {"work": {"column": "ksteps", "scale": 1000}, "kind": {"value": "bert"}}
    text = "task,submit_s,cpu,memory_mib,gpus,ksteps\na,0,1,1,1,2\n"
    assert rows(timed(text, columns=columns), "work duration_s") == [(2000, 200)]
    unmapped = timed(HEAD.replace(",duration_s", "") + GOOD[:-2], columns={"user": "kind"})
    assert rows(unmapped, "work duration_s") == [(100, 10)]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("1,1,bret,100,", "column kind: 'bret' has no row in the speed table; did you mean 'bert'"),
        ("1,1,NCF,,60", "did you mean 'ncf'? Mend it"),
        ("1,1,bert,100,60", "column work: '100' is given together with duration_s"),
        ("1,1,,100,", "has no `kind`"),
        ("0,1,bert,100,", "has no GPUs"),
        ("1,1,bert,-5,", "column work: '-5' is negative"),
        ("1,1,bert,inf,", "is over the limit"),
        ("1,1,bert,1e20,", "takes over 300 years"),
    ],
)
def test_a_task_that_does_not_suit_the_table_is_refused_with_its_line(timed, row, words):
    text = f"{HEAD}{GOOD}bad,0,1,1,{row}\n"
    with pytest.raises(InputError, match=r"^tasks, line 3, ") as error:
        timed(text)
    assert words in str(error.value)
    assert column(timed(text, skip_bad_rows=True), "task") == ["ok"]


def test_a_kind_needs_no_row_if_its_task_has_no_gpus(timed):
    assert column(timed(f"{HEAD}{GOOD}etl,0,1,1,0,1,spark,,60\n"), "duration_s") == [10, 60]


def test_a_least_size_above_the_greatest_is_refused(refusal):
    text = (
        "task,submit_s,duration_s,cpu,memory_mib,workers,min_workers,max_workers\na,0,1,1,1,4,4,2"
    )
    assert "line 2, column min_workers: '4' is more than the task's max_workers" in refusal(text)


def test_work_with_no_table_can_be_looked_at_but_not_run(read, timed):
    assert counts(read(HEAD + GOOD).never_ran) == {UNTIMED: 1}
    with pytest.raises(InputError, match="tasks, line 2: `work` needs a speed table"):
        timed(HEAD + GOOD, speeds=None, skip_bad_rows=True)
    with pytest.raises(InputError, match=r"line 2, column work: .* together with duration_s"):
        read(f"{HEAD}both,0,1,1,1,1,bert,100,60\n")


@pytest.mark.parametrize(("cells", "values"), [("3 4", [3, 4]), ("etl ci", ["etl", "ci"])])
def test_a_file_of_durations_keeps_a_column_work_of_its_own(timed, cells, values):
    first, second = cells.split()
    text = "task,submit_s,duration_s,cpu,memory_mib,work\n"
    text += f"a,0,5,1,1,{first}\n,,,,,\nb,0,6,1,1,{second}"
    tasks = timed(text, speeds=None)
    assert rows(tasks, "duration_s work") == [(5, None), (6, None)]
    assert further_columns(tasks.table)["work"].to_pylist() == values
    assert column(timed(text, queue_column="work"), "queue") == [first, second]


def test_a_window_leaves_a_running_task_the_rest_of_its_work(timed):
    tasks = timed(f"{HEAD}{GOOD}later,5,1,1,1,1,bert,100,\nplain,0,1,1,1,1,bert,,10\n")
    left = rows(cut(tasks, Window(from_s=4)), "task duration_s work")
    assert left == [("ok", 6, 60), ("plain", 6, None), ("later", 10, 100)]


@pytest.mark.parametrize("more", ["", "plain,0,1,1,1,1,bert,,10\n"])
def test_a_copy_states_the_work_and_not_the_time_that_it_takes(timed, tmp_path, more):
    tasks = timed(HEAD + GOOD + more).table
    write_trace(tasks, tmp_path / "copy.csv")
    text = (tmp_path / "copy.csv").read_text(encoding="utf-8-sig")
    assert ("duration_s" in text) == bool(more)
    assert timed(text).table == tasks
