import json

import pytest

import schedlab
from schedlab._local import pool, runner
from schedlab_core.memory import GIB, VARIABLE
from tests.support.command import invoke
from tests.support.oversized import CASES, GANGS, LIMIT_MIB, experiment, from_file, with_column


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(content, files=None):
        for name, data in {"big.json": json.dumps(content).encode(), **(files or {})}.items():
            (tmp_path / name).write_bytes(data)
        return set(tmp_path.iterdir())

    return write


@pytest.mark.parametrize("command", ["run", "validate"])
def test_gangs_that_no_machine_holds_are_refused_by_default(write, tmp_path, command):
    before = write(GANGS | {"seeds": 2, "workload": GANGS["workload"] | {"tasks": 100_000}})
    status, _, error = invoke(command, "big.json")
    assert status == 2
    assert error.startswith("error: big.json, line 1: workload.mix: a trial would take about")
    assert all(part in error for part in ("50,000,000,000 workers", VARIABLE, "take fewer tasks"))
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("case", CASES)
def test_each_excess_is_refused_and_named(write, tmp_path, monkeypatch, case):
    monkeypatch.setenv(VARIABLE, str(LIMIT_MIB))
    make, parts = CASES[case]
    before = write(*make())
    status, _, error = invoke("run", "big.json")
    assert status == 2
    assert all(part in error for part in [*parts, f"the limit is 1.0 GiB ({VARIABLE})"]), error
    assert set(tmp_path.iterdir()) == before


def test_the_limit_can_be_lowered_and_raised(monkeypatch):
    gangs = experiment(tasks=10, shape={"workers": 5000})
    monkeypatch.setenv(VARIABLE, "10")
    with pytest.raises(schedlab.InputError, match="50,000 workers; the limit is 10 MiB"):
        schedlab.run(gangs)
    monkeypatch.setenv(VARIABLE, "100")
    assert schedlab.run(gangs).summary["completed"].to_pylist() == [10]
    monkeypatch.setenv(VARIABLE, "8G")
    with pytest.raises(schedlab.InputError, match="give a whole number of MiB"):
        schedlab.run(gangs)


def test_the_summaries_of_a_whole_run_are_counted(write, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(LIMIT_MIB))
    content, files = from_file(with_column("queue", 1000))
    write(content | {"seeds": 1000}, files)
    assert "sum up 1,000 trials and their queues" in invoke("validate", "big.json").err


@pytest.mark.parametrize(
    ("free_gib", "asked", "expected"), [(64, None, 16), (4, None, 2), (0.1, None, 1), (4, 8, 8)]
)
def test_by_default_no_more_trials_run_at_once_than_memory_holds(
    monkeypatch, free_gib, asked, expected
):
    def stop(job, jobs, *_, **__):
        raise SystemExit(jobs)

    monkeypatch.setattr(pool, "_usable_cores", lambda: 16)
    monkeypatch.setattr(pool, "available_memory", lambda: free_gib * GIB)
    monkeypatch.setattr(runner, "Pool", stop)
    with pytest.raises(SystemExit) as chosen:
        schedlab.run(experiment(shape={"workers": 2000}, seeds=20), jobs=asked)  # 1 GiB each
    assert chosen.value.code == expected
