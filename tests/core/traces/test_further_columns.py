"""A task file's further columns, from the file to a plugin."""

import io
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest
from openpyxl import Workbook

import schedlab
from schedlab_core.admission.check import Limits, admit
from schedlab_core.engine.plugin_columns import plugin_columns
from schedlab_core.errors import InputError, TooLarge, TrialError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import read_plan
from schedlab_core.memory import MIB, NO_LIMIT, MemoryLimit
from schedlab_core.plugins.plugin import POLICIES
from schedlab_core.tables import TASK_SCHEMA, further_columns
from schedlab_core.traces.read import read_tasks
from schedlab_core.traces.write import write_trace
from schedlab_core.trial import Trial, run_trial
from tests.support.traces import column, noted, sample

HEADER = "task,submit_s,duration_s,cpu,memory_mib"


def further(trace):
    """With None for NaN."""
    columns = plugin_columns(trace.table)
    return {
        name: [None if value != value else value for value in values.tolist()]
        for name, values in columns.items()
        if name not in ("user", "kind")
    }


def with_cells(*cells, name="x", separator=",", cpu="1"):
    rows = [[*HEADER.split(","), name], *(["t", "0", "1", cpu, "1", cell] for cell in cells)]
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "", "-2.5e1", "N/A", "inf"], [1, None, -25, None, np.inf]),
        (["1,5", "1.234,5", "2 000"], [1.5, 1234.5, 2000]),
        (["1", "two", "", "N/A"], ["1", "two", "", "N/A"]),
        (["2025-03-01", "1.2.3"], ["2025-03-01", "1.2.3"]),
        ([" a ", "'=b"], ["a", "=b"]),
        (["9007199254740993", "1"], ["9007199254740993", "1"]),
    ],
)
def test_a_column_is_numbers_if_every_cell_is_one(read, cells, expected):
    assert further(read(with_cells(*cells, separator=";"))) == {"x": expected}


def test_a_stray_word_among_numbers_is_named(read):
    assert noted(read(with_cells("1", "#DIV/0!", "2")), "is no number: x ('#DIV/0!')")


def test_the_decimal_mark_is_that_of_the_file(read):
    assert further(read(with_cells("1,234", separator=";", cpu="0,5"))) == {"x": [1.234]}
    assert further(read(with_cells("1,234", separator=";", cpu="0.5"))) == {"x": [1234]}
    assert further(read(with_cells("0,1", separator=";", cpu="0.5"))) == {"x": ["0,1"]}
    assert further(read(with_cells("1,234;0,5", name="x;y", separator=";")))["x"] == [1.234]
    in_doubt = with_cells("1,234", separator=";")
    assert further(read(in_doubt)) == {"x": ["1,234"]}
    assert noted(read(in_doubt), "`decimal` gives the decimal mark: x.")
    assert further(read(in_doubt, decimal=",")) == {"x": [1.234]}


def test_rows_that_are_left_out_take_their_cells_along(read):
    text = f"{HEADER},x\na,0,1,1,1,1\n,,,,,note\nb,0,1,-1,1,bad\nc,0,1,1,1,3\nTotal,0,3,1,3,sum\n"
    trace = read(text, skip_bad_rows=True)
    assert (column(trace, "task"), further(trace)) == (["a", "c"], {"x": [1, 3]})


def test_typed_tables_and_workbooks(read):
    ours = {"task": ["a", "b"], **{name: [1, 1] for name in HEADER.split(",")[1:]}}
    theirs = {
        "Due Date": [7, None],
        "urgent": [True, False],
        "slack": [timedelta(minutes=1), None],
        "team": pa.array(["x", None]).dictionary_encode(),
        "nested": [{"a": 1}, {"a": 2}],
    }
    trace = read_tasks(pa.table(ours | theirs))
    expected = {"due_date": [7, None], "urgent": [1, 0], "slack": [60, None], "team": ["x", ""]}
    assert further(trace) == expected
    assert noted(trace, "neither numbers nor text: nested.")
    book, saved = Workbook(), io.BytesIO()
    book.active.append([*HEADER.split(","), "x", "y"])
    book.active.append(["a", 0, 1, 1, 1, 2.5, "z"])
    book.save(saved)
    assert further(read(saved.getvalue())) == {"x": [2.5], "y": ["z"]}


def test_nothing_gives_the_record_away(read):
    trace = read(
        "Job,In,Began,Ended,Elapsed,duration_s,end_s,cpu,memory_mib,Team,x,X,tier\n"
        "a,0,5,9,4,4,9,1,1,red,1,2,3\n",
        columns={"task": "Job", "submit_s": "In", "start_s": "Began", "end_s": "Ended"},
        queue_column="Team",
    )
    assert further(trace) == {"tier": [3]}
    assert noted(trace, "may tell when a task really ran: elapsed, end_s.")
    assert noted(trace, "another has the same name: x.")
    assert further(read(with_cells("4", name="run"), columns={"duration_s": "run"})) == {}
    assert not further_columns(read(sample("sacct.txt")).table)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_copy_keeps_them(read, tmp_path, suffix):
    text = with_cells("1,5;=a;1e300", ";'b;", name="x;gpu_type;=big", separator=";")
    original = read(text, columns={"cpu": "cpu"})
    write_trace(original.table, tmp_path / f"copy{suffix}")
    expected = {"x": [1.5, None], "gpu_type": ["=a", "'b"], "=big": [1e300, None]}
    assert further(read_tasks(tmp_path / f"copy{suffix}")) == further(original) == expected


def test_a_name_like_that_of_a_later_column_is_no_error(read):
    assert further(read(with_cells("1", name="max_price"))) == {"max_price": [1]}
    assert noted(read(with_cells("1", name="max_worker")), "if it means max_workers, rename it")


@pytest.mark.parametrize(("key", "value"), [("min_workers", 5), ("max_workers", 3)])
def test_workers_must_lie_within_their_bounds(read, refusal, key, value):
    sound = with_cells("4,", "4,0", "4,4", name=f"workers,{key}")
    assert column(read(sound), key) == [0, 0, 4]
    assert f"line 5, column {key}: '{value}' is" in refusal(f"{sound}t,0,1,1,1,4,{value}\n")
    mix = f"workload:\n  arrivals: burst\n  tasks: 1\n  mix:\n  - {{workers: 4, {key}: {value}}}"
    with pytest.raises(InputError, match=rf"line 6.*mix.0.{key}: {value} is .* than workers \(4\)"):
        read_plan(f"cluster: {{edge: 1}}\n{mix}")


@pytest.fixture
def seen():
    """The tasks that the policy `spy` is shown."""
    tasks = []
    schedlab.policy(name="spy")(lambda nodes, task: tasks.append(task) or nodes.cpu)
    yield tasks
    del POLICIES["spy"]


def planned(tmp_path, text, policy="spy", limit=NO_LIMIT, **workload):
    (tmp_path / "tasks.csv").write_text(text)
    pools = [{"count": 4, "cpu": 1000, "memory_mib": 10**6, "gpus": 8}]
    workload.setdefault("file", "tasks.csv")
    plan = read_plan({"cluster": {"pools": pools}, "workload": workload, "policies": policy})
    return plan, InputBuilder({"tasks.csv": tmp_path / "tasks.csv"}, limit)


def trial_of(*arguments, **workload):
    plan, builder = planned(*arguments, **workload)
    return builder.build(plan[0])


@pytest.mark.parametrize(
    "workload",
    [
        {},
        {"load": 3, "jitter_s": 9, "tasks": 8, "max_duration_s": 3, "estimates": "exact"},
        {"window": {"from_s": 5, "to_s": 9}, "profile": "tasks.csv"},
        {"arrivals": "burst", "tasks": 30},
        {"arrivals": "poisson", "tasks": 30, "rate_per_s": 1},
        {"arrivals": "fill", "demand": 1},
    ],
    ids=["replay", "scaled", "window", "burst", "poisson", "fill"],
)
def test_they_follow_their_rows(tmp_path, seen, workload):
    rows = [f"t,{7 * n % 12},{4 if n else ''},1,{n},1,u{n},k{n},{n},x{n}\n" for n in range(12)]
    text = f"{HEADER},gpus,user,kind,deadline,team\n{''.join(rows)}"
    run_trial(trial_of(tmp_path, text, **workload))
    assert len({task.memory_mib for task in seen}) > 3
    for task in seen:
        n = task.memory_mib
        assert (task.user, task.kind, task.deadline, task.team) == (f"u{n}", f"k{n}", n, f"x{n}")


def test_a_mix_has_users_and_kinds(tmp_path, seen):
    mix = [{"user": "ana", "kind": "bert"}, {}]
    run_trial(trial_of(tmp_path, "", file=None, mix=mix, arrivals="burst", tasks=20))
    assert {(task.user, task.kind) for task in seen} == {("ana", "bert"), ("", "")}


def test_any_name_is_reachable_and_a_wrong_one_gets_a_hint(tmp_path, seen):
    run_trial(trial_of(tmp_path, with_cells("7,8,9", name="number,Cost ($),Deadline")))
    (task,) = seen
    assert (task.number, task["number"], task["Cost ($)"], task["cpu"]) == (0, 7, 8, 1)
    assert getattr(task, "tier", None) is None
    with pytest.raises(KeyError, match="did you mean 'deadline'"):
        task["dedline"]
    schedlab.policy(name="spy")(lambda nodes, task: nodes.cpu * task.dedline)
    with pytest.raises(TrialError, match=r"no column 'dedline'; did you mean 'deadline'.*line"):
        run_trial(trial_of(tmp_path, with_cells("7", name="deadline")))


def test_without_a_plugin_they_are_not_even_read(tmp_path, seen):
    assert trial_of(tmp_path, with_cells("1"), "lrp").tasks.schema == TASK_SCHEMA
    plan, builder = planned(tmp_path, with_cells("1"), "lrp,spy")
    ours, theirs = (Trial(builder.build(spec)).opening.task_columns for spec in plan)
    assert ours == {}
    assert {name: str(values.dtype) for name, values in theirs.items()} == {
        "user": "object",
        "kind": "object",
        "x": "float64",
    }


def test_one_long_text_is_held_once(read):
    values = plugin_columns(read(with_cells("x" * 100_000, *["y"] * 1000)).table)["x"]
    assert (values.nbytes, len({id(value) for value in values})) == (8 * 1001, 2)


def test_their_memory_is_counted(tmp_path, seen):
    names = ",".join(f"c{n}" for n in range(200))
    limit = MemoryLimit(100 * MIB, "the limit is 100 MiB")
    drawn = {"text": with_cells("," * 199, name=names), "arrivals": "burst", "tasks": 20_000}
    assert admit(*planned(tmp_path, policy="lrp", **drawn), Limits(limit))
    with pytest.raises(TooLarge, match="202 columns that plugins see of 20,000 tasks"):
        admit(*planned(tmp_path, **drawn), Limits(limit))
    blanks, limit = with_cells(*["," * 199] * 2000, name=names), MemoryLimit(5 * MIB, "")
    assert trial_of(tmp_path, blanks, "lrp", limit)
    with pytest.raises(TooLarge, match="reading it"):
        trial_of(tmp_path, blanks, "spy", limit)
