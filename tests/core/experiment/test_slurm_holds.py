"""When the jobs of a trial arrive under `slurm`, and what they wait for."""

import random
import re

import pytest

from schedlab_core.errors import InputError
from schedlab_core.experiment.slurm_jobs import recorded_runs
from schedlab_core.traces.read import read_trace
from schedlab_core.traces.write import write_trace
from tests.support.sacct import Told, dump, experiment, job, notes_of, tell

PARENTS = [job(1), job(2, State="FAILED"), job("3_0"), job("3_1"), job(5, runs=None)]


def test_a_dependency_is_left_to_the_scheduler_where_the_record_bears_it_out(tmp_path):
    cases = {
        "-d afterok:1": ("0", 0),
        "-d 1": ("0", 0),
        "-d afternotok:2,afterany:1:3_1": ("1,0,3", 0),
        "-d afterok:3": ("2,3", 0),
        "-d afterany:3_*": ("2,3", 0),
        "-d after:1+10:2": ("s0+600,s1", 0),
        "-d afterok:1:2?afterany:3_0": ("0?2", 0),
        "-d afterok:2": ("", 100),  # it failed, so somebody lifted the dependency
        "-d afterany:1:4": ("0", 100),  # not in the dump
        "-d afterany:5": ("", 100),  # it never ran
        "-d afterany:1?afterany:4": ("", 100),
        "-d afterany:99": ("", 100),  # a later job
        "-d expand:1": ("", 100),
        "-d afterok:1 --begin=now+90": ("0", 100),
        "--hold": ("", 100),
        "": ("", 100),
    }
    children = [job(10 + n, 10, line, held=90) for n, line in enumerate(cases)]
    told = tell(tmp_path, [*PARENTS, *children, job(99, 20)])
    found = list(zip(told["dependency"], told["begin"], strict=True))[4:-1]
    assert dict(zip(cases, found, strict=True)) == cases
    assert set(told.seconds("submit")[4:-1]) == {10}


def test_aftercorr_and_singleton(tmp_path):
    jobs = [job(f"1_{n}", JobName="a") for n in (1, 2)]
    jobs += [job(f"3_{n}", 5, "-a 1-3 -d aftercorr:1", held=100, JobName="b") for n in (1, 2, 3)]
    jobs += [job(n, 9, "-d singleton", held=200, JobName="a") for n in (7, 8)]
    jobs += [job(9, 9, "-d singleton", JobName="a", User="bob")]
    told = tell(tmp_path, jobs)
    assert told["dependency"] == ["", "", "0", "1", "", "0,1", "5", ""]
    assert told["begin"] == [0, 0, 0, 0, 105, 0, 0, 0]


def test_a_throttle_explains_all_but_the_first_tasks_hold(tmp_path):
    jobs = [job(f"1_{n}", 0, "--array=0-1%1", held=100 * n) for n in (0, 1)]
    jobs += [job(f"3_{n}", 0, None, held=30 + 100 * n) for n in (0, 1)]
    jobs += [job("3_[2-9%4]", runs=None, line=None)]
    # These have their throttles in their scripts.
    jobs += [job(f"20_{n}", 0, held=100 * n) for n in (0, 1)]
    jobs += [job(f"22_{n}", 0, "-d afterany:1_0", held=100 + 100 * n) for n in (0, 1)]
    told = tell(tmp_path, jobs)
    assert told["array"] == [0, 0, 1, 1, 2, 2, 3, 3]
    assert told["throttle"] == [1, 1, 4, 4, 0, 0, 0, 0]
    assert told["begin"] == [0, 0, 30, 30, 0, 100, 100, 200]


def test_equal_submissions_go_by_id(tmp_path):
    ids = ["10", "9_10", "9_2", "11+1", "8", "11+0"]
    told = tell(tmp_path, [job(each) for each in ids])
    assert told.names == ["8", "9_2", "9_10", "10", "11+0", "11+1"]
    assert told.opening.leaders.tolist() == [-1, -1, -1, -1, 4, 4]


REQUEUED = [
    job(1, 0, waits=5, runs=50, State="PREEMPTED"),
    job(2, 10, runs=70, State="NODE_FAIL"),
    job(3, 20, runs=30, State="PREEMPTED"),  # and cancelled
    job(4, 30, "-d afterok:1:2", held=900),
    job(1, 55, held=120, waits=7, runs=60, State="PREEMPTED"),
    job(2, 80, held=120, waits=3, runs=400),
    job(1, 242, held=120, waits=11, runs=500),
]


def test_preempted_runs_are_joined_and_other_runs_follow_each_other(tmp_path):
    told = tell(tmp_path, REQUEUED)
    assert told.names == ["1", "2", "2", "3", "4"]
    assert told.seconds("submit") == [0, 10, 10, 20, 30]
    assert told.seconds("duration") == [500, 70, 400, 30, 100]
    assert told.seconds("recorded_wait") == [23, 0, 3, 0, 0]
    assert told["dependency"] == ["", "", "1,s1+190", "", "0,1,2"]
    assert told["begin"] == [0] * 5
    assert len(tell(tmp_path, REQUEUED, scheduler="basic").names) == 7


def test_a_window_that_ends_before_the_last_run_still_has_its_duration(tmp_path):
    told = tell(tmp_path, REQUEUED, window={"to_s": 40})
    assert told.seconds("duration") == [500, 70, 30]


@pytest.mark.parametrize("scheduler", ["slurm", "basic"])
def test_components_start_together_despite_false_starts(tmp_path, scheduler):
    jobs = [job("1+0", 0, runs=0, State="PENDING"), job("1+1", 1, waits=300), job(3, 50)]
    jobs += [job("1+0", 2, held=120, waits=179), job(4, 0)]
    told = tell(tmp_path, jobs, scheduler=scheduler, jitter_s=30)
    first = told.names.index("1+1") - (scheduler == "slurm")
    assert sorted(told.names[first : first + 2]) == ["1+0", "1+1"]
    assert told.seconds("duration")[first : first + 2] == [100, 100]
    assert [each for each in told.opening.leaders if each >= 0] == [first, first]
    assert len(told.names) == (4 if scheduler == "slurm" else 5)


CARRIED = [
    job(1, 0, runs=100),
    job(2, 0, runs=1000, NodeList="b1"),
    job(3, 100, waits=900),
    job(4, 200, "-d afterok:1:2", held=800),
    job(5, 300, "-d after:2+10", held=300),
    job(6, 700, NodeList="a1"),
]


def test_a_window_carries_in_what_ran_waited_and_was_held(tmp_path):
    told = tell(tmp_path, CARRIED, window={"from_s": 500})
    assert told.names == ["2", "3", "4", "5", "6"]
    assert told.seconds("submit") == [0, 0, 0, 0, 200]
    assert told["running"] == [True, False, False, False, False]
    assert told["nodes"] == ["2", "", "", "", ""]
    assert told["age"] == [0, 400, 0, 0, 0]
    assert told["dependency"] == ["", "", "0", "", ""]
    assert told["begin"] == [0, 0, 0, 100, 0]


def test_load_shortens_a_recorded_hold_with_the_rest(tmp_path):
    told = tell(tmp_path, [job(1), job(2, 100, held=300), job(3, 200, held=2)], load=2)
    assert (told.seconds("submit"), told["begin"]) == ([0, 50, 100], [0, 200, 0])


def tangle():
    draw, jobs = random.Random(1), []
    for n in range(1, 200, 4):
        kind = draw.choice(["afterok", "afterany", "after", "aftercorr"])
        line = draw.choice(["", "-d singleton", f"-d {kind}:{n - 4 * draw.randint(-1, 3)}"])
        for part in draw.choice([[""], ["_0", "_1", "_2"], ["+0", "+1"]]):
            jobs.append(job(f"{n}{part}", n // 8, line, held=n % 7, waits=n % 5, runs=9))
    return jobs


@pytest.mark.parametrize("more", [{}, {"tasks": 33, "load": 3}, {"window": {"from_s": 12}}])
def test_parents_stay_before_their_children_and_jobs_stay_whole(tmp_path, more):
    builder, plan = experiment(tmp_path, tangle(), seeds=range(4), jitter_s=20, **more)
    unmoved = tell(tmp_path, tangle(), **more)

    def parents(told):
        rows = [map(int, re.findall(r"\d+", text)) for text in told["dependency"]]
        return {name: sorted(each) for name, each in zip(told.names, rows, strict=True)}

    def by_name(told):
        return {name: {told.names[row] for row in rows} for name, rows in parents(told).items()}

    assert sum(map(bool, by_name(unmoved).values())) > 5
    for trial in range(4):
        told = Told(builder.build(plan[trial]))
        assert told.names != unmoved.names
        assert by_name(told) == by_name(unmoved)
        submits = {}
        for row, (name, rows) in enumerate(parents(told).items()):
            leader = told.opening.leaders[row]
            assert all(parent < (row if leader < 0 else leader) for parent in rows)
            submit = told.tasks["submit_us"][row].as_py()
            assert submits.setdefault(re.split("[_+]", name)[0], submit) == submit


def test_drawn_tasks_depend_on_none(tmp_path):
    told = tell(tmp_path, tangle(), arrivals="poisson", tasks=50, rate_per_s=1)
    assert set(told.opening.task_columns) == {
        *("user", "slurm_account", "slurm_partition", "slurm_qos", "slurm_recorded")
    }
    assert not len(told.opening.leaders)


def test_the_recorded_schedule_is_no_input(tmp_path):
    def jobs(wait, **cells):
        times = [0, 1000, *range(2000, 2400, 4)]
        rows = [job(n + 1, at, waits=wait(at), runs=10, **cells) for n, at in enumerate(times)]
        return [*rows, job(200, 2400, "-d afterok:2", held=9, waits=wait(0))]

    # These ends look like those of a dump that begins in mid-stream, but no id is missing.
    late = jobs(lambda at: max(1990 - at, 0), NodeList="b2", Priority="7")[::-1]
    assert "so a replay starts there" in notes_of(tmp_path, late, scheduler="basic")
    assert tell(tmp_path, late).everything() == tell(tmp_path, jobs(lambda _: 0)).everything()
    with_gap = [row | {"JobID": row["JobID"] + "0"} for row in late]
    assert tell(tmp_path, with_gap)["age"][:3] == [1980, 980, 0]


@pytest.mark.parametrize("more", [{}, {"window": {"from_s": 500}}])
def test_a_copy_tells_the_same(tmp_path, more):
    odd = job(40, 600, "-n 6 -p fast,batch --exclusive -x a1 --nice=-3", Constraints="ib|nvme")
    later = [row | {"JobID": f"1{row['JobID']}"} for row in REQUEUED]
    jobs = [*CARRIED, *later, odd, job("50+0", 610), job("50+1", 610, TimelimitRaw="UNLIMITED")]
    told = tell(tmp_path, jobs, **more)
    trace = read_trace(tmp_path / "jobs.txt")
    write_trace(trace.table, tmp_path / "copy.csv", dated=trace)
    copy = read_trace(tmp_path / "copy.csv")
    assert copy.table.equals(trace.table.select(copy.table.column_names))
    assert (copy.origin, copy.utc_offsets) == (trace.origin, ((trace.origin.timestamp(), 3600),))
    assert (
        tell(tmp_path, (tmp_path / "copy.csv").read_text(), **more).everything()
        == told.everything()
    )


def test_every_recorded_run_counts_as_it_was_given(tmp_path):
    given = "billing=9,cpu=5,gres/gpu=3,mem=1001M,node=2"
    (tmp_path / "jobs").write_text(dump([*REQUEUED, job(9, 0, waits=4, AllocTRES=given)]))
    trace = read_trace(tmp_path / "jobs")
    *others, last = recorded_runs(trace).to_pylist()
    assert len(others) == len(REQUEUED)
    assert [last[key] for key in ("cpu", "mem", "node", "gpus", "billing")] == [5, 1001, 2, 3, 9]
    assert [last[key] - trace.origin.timestamp() for key in ("start_s", "end_s")] == [4, 104]


OWN = "task,submit_s,duration_s,cpu,memory_mib,slurm_dependency,slurm_begin_s\n"


def test_our_own_format_states_dependencies_by_name(tmp_path):
    text = OWN + "fit_1,0,9,1,1,,\nfit_2,0,9,1,1,,1m\nplot,5,9,1,1,afterok:fit:typo,\n"
    told = tell(tmp_path, text)
    assert (told["dependency"], told["begin"]) == (["", "", "0,1"], [0, 60, 0])
    assert "lacks is taken to be met (1 name, such as 'typo')" in notes_of(tmp_path, text)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,0,9,1,1,afterok:b,\nb,0,9,1,1,afterok:a,", "a depends on b, which is not submitted"),
        ("a,0,9,1,1,,\nb,0,9,1,1,then:a,", "line 3, column slurm_dependency: 'then:a' is not a"),
    ],
)
def test_dependencies_that_make_no_sense_are_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        tell(tmp_path, OWN + rows)
