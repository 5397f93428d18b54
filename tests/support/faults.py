"""Kills and freezes every part of a platform while it works, and checks that nothing was lost.

    python -m tests.support.faults --faults 100 --seed 1

The seed fixes which part is hit, how, after what pause and for how long. What the part is doing at
that moment is up to the machine.
"""

import argparse
import contextlib
import io
import random
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pyarrow.parquet as pq

import schedlab
from schedlab_common.wire import gateway_pb2 as wire
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import read_plan
from schedlab_core.trial import run_trial
from tests.support.platform import PATIENCE_S, Platform, ServiceProcess
from tests.support.servers import PostgresServer, wait_until

PARTS = ("gateway", "metrics", "simulator", "scheduler", "nats", "postgresql")
LEASE_S = 3
NODES = "node,cpu,memory_mib,gpus\n" + "".join(f"n{number},32,131072,4\n" for number in range(8))
SWEEP = {
    "name": "under-faults",
    "cluster": {"file": "nodes.csv"},
    "workload": {
        "mix": [
            {
                "weight": 3,
                "cpu": 2,
                "memory_mib": 4096,
                "gpus": 0.5,
                "duration_s": {"exponential": 60},
            },
            {
                "weight": 1,
                "cpu": 8,
                "memory_mib": 16384,
                "gpus": 2,
                "duration_s": {"exponential": 300},
            },
        ],
        "arrivals": "poisson",
        "offered_load": 0.9,
    },
    "policies": ["lrp", "best-fit"],
    "sweep": {"workload.tasks": [100, 2000]},
    "seeds": [1, 2],
}
# A primary key alone would let a second result overwrite the first unseen.
_COUNT_EVERY_STORE = """
    CREATE TABLE stored (run_id text, trial integer);
    CREATE FUNCTION note_stored() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN INSERT INTO stored VALUES (NEW.run_id, NEW.trial); RETURN NULL; END';
    CREATE TRIGGER note_stored AFTER UPDATE OF summary ON trials
        FOR EACH ROW WHEN (NEW.summary IS NOT NULL) EXECUTE FUNCTION note_stored();
"""


@dataclass(frozen=True)
class Fault:
    part: str
    replica: int
    signal: str
    after_s: float
    """From the start of its wave."""
    for_s: float


@dataclass
class Verdict:
    faults: Counter
    runs: int
    trials: int
    restarted_trials: int
    slowest_recovery_s: float
    problems: list


def draw_waves(count, seed, longest_freeze_s):
    """Waves of one to three faults that overlap. Every twelve hit each part in each way once."""
    draw, faults = random.Random(seed), []
    while len(faults) < count:
        kinds = [(part, signal) for part in PARTS for signal in ("SIGKILL", "SIGSTOP")]
        for part, signal in draw.sample(kinds, len(kinds)):
            for_s = draw.uniform(0, 2) if signal == "SIGKILL" else draw.uniform(1, longest_freeze_s)
            faults.append(Fault(part, draw.randrange(2), signal, draw.uniform(0, 1.5), for_s))
    waves, room = [], 0
    for fault in faults[:count]:
        if not room or any(other.part == fault.part for other in waves[-1]):
            waves.append([])
            room = draw.randint(1, 3)
        waves[-1].append(fault)
        room -= 1
    return waves


def run_suite(count, seed, longest_freeze_s=15, say=lambda line: None, keep_logs=None):
    waves = draw_waves(count, seed, longest_freeze_s)
    with contextlib.ExitStack() as stack:
        postgres = stack.enter_context(PostgresServer())
        platform = Platform(
            simulators=2,
            schedulers=[{"policy": SWEEP["policies"]}] * 2,
            database_url=postgres.create_database(),
            gateway={"lease_s": LEASE_S},
        )
        stack.enter_context(platform)
        if keep_logs:
            stack.callback(_copy_logs, platform, keep_logs)
        with psycopg.connect(platform.database_url) as database:
            database.execute(_COUNT_EVERY_STORE)
        users = stack.enter_context(Users(platform))
        replicas = {
            "gateway": [platform.gateway],
            "metrics": [platform.metrics],
            "simulator": platform.simulators,
            "scheduler": platform.schedulers,
            "nats": [platform.nats],
            "postgresql": [postgres],
        }

        def strike(fault):
            _inflict(fault, replicas[fault.part][fault.replica % len(replicas[fault.part])])

        _wait_for_work(platform, users)
        recoveries = []
        for wave in waves:
            with ThreadPoolExecutor(len(wave)) as threads:
                list(threads.map(strike, wave))
            healed = time.monotonic()
            _wait_for_work(platform, users)
            recoveries.append(time.monotonic() - healed)
            hits = ", ".join(f"{each.signal} {each.part} {each.for_s:.1f} s" for each in wave)
            say(f"{hits}: at work again after {recoveries[-1]:.1f} s")
        run_ids = users.finish()
        trials = [trial for run_id in run_ids for trial in platform.trials(run_id)]
        return Verdict(
            faults=Counter((fault.part, fault.signal) for wave in waves for fault in wave),
            runs=len(run_ids),
            trials=len(trials),
            restarted_trials=sum(trial.attempts > 1 for trial in trials),
            slowest_recovery_s=max(recoveries),
            problems=list(_audit(platform, run_ids)),
        )


class Users(contextlib.AbstractContextManager):
    """Two clients that each submit one sweep after another, and never try a call twice."""

    def __init__(self, platform):
        self._platform = platform
        self._enough = threading.Event()
        self._run_ids, self._errors = [], []
        self._threads = [
            threading.Thread(target=self._work, args=[name], daemon=True) for name in ("ann", "bo")
        ]
        for thread in self._threads:
            thread.start()

    def __exit__(self, *_):
        self._enough.set()

    def check(self):
        if self._errors:
            raise self._errors[0]

    def finish(self):
        """Return the ids of the runs that were accepted, once they have ended."""
        self._enough.set()
        wait_until(lambda: not any(t.is_alive() for t in self._threads), "runs to end", PATIENCE_S)
        self.check()
        return self._run_ids

    def _work(self, name):
        nodes = self._platform.folder / f"{name}.csv"
        try:
            with schedlab.Client(self._platform.gateway.address, user=name) as client:
                while not self._enough.is_set():
                    # Blank lines give each run a file of its own to upload.
                    nodes.write_text(NODES + "\n" * len(self._run_ids))
                    run_id = client.submit(SWEEP, nodes=nodes)
                    self._run_ids.append(run_id)
                    client.wait(run_id)
        except Exception as error:
            self._errors.append(error)


def _inflict(fault, server):
    time.sleep(fault.after_s)
    if fault.signal == "SIGSTOP":
        server.freeze()
        time.sleep(fault.for_s)
        server.thaw()
    else:
        assert server.running, f"the {fault.part} had died by itself:\n{server.log()}"
        server.kill()
        time.sleep(fault.for_s)
        server.start(wait=False) if isinstance(server, ServiceProcess) else server.start()


def _wait_for_work(platform, users):
    """Until every service is ready and trials are being stored, so that no fault hits thin air."""
    for service in platform.services:
        service.wait_until_ready()

    def stored():
        users.check()
        return platform.sql("SELECT count(*) FROM stored")[0][0]

    before = stored()
    wait_until(lambda: stored() > before + 2, "trials to be stored", PATIENCE_S, interval=0.2)


def _audit(platform, run_ids):
    (nodes := platform.folder / "nodes.csv").write_text(NODES)
    builder = InputBuilder({"nodes.csv": nodes})
    expected = [run_trial(builder.build(spec), spec.number) for spec in read_plan(SWEEP)]
    digests = {result.summary["digest"] for result in expected}
    assert len(digests) == len(expected), "one trial's result could pass for another's"

    held = sorted(run_id for (run_id,) in platform.sql("SELECT run_id FROM runs"))
    if held != sorted(run_ids):
        yield f"runs lost or made twice: {set(held) ^ set(run_ids)}"
    stores = Counter(map(tuple, platform.sql("SELECT run_id, trial FROM stored")))
    for run_id in set(run_ids) & set(held):
        run = platform.run(run_id)
        if run.state != wire.RUN_STATE_SUCCEEDED:
            yield f"run {run_id} is {wire.RunState.Name(run.state)}: {run.error}"
            continue
        tables = platform.table(run_id, "placements")
        for trial, result in zip(platform.trials(run_id), expected, strict=True):
            which = f"trial {trial.trial} of run {run_id}"
            if (times := stores[run_id, trial.trial]) != 1:
                yield f"{which} was stored {times} times"
            if trial.summary.digest != result.summary["digest"]:
                yield f"{which} has another digest"
            placements = pq.read_table(io.BytesIO(tables[trial.trial]))
            if not placements.equals(result.tables["placements"]):
                yield f"{which} has other placements"


def _copy_logs(platform, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for number, service in enumerate(platform.services):
        (folder / f"{number}-{service.name}.log").write_text(service.log())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--logs", type=Path, help="a folder to keep the services' logs in")
    options = parser.parse_args()
    started = time.monotonic()
    verdict = run_suite(
        options.faults,
        options.seed,
        say=lambda line: print(line, flush=True),
        keep_logs=options.logs,
    )
    print(f"\n{verdict.faults.total()} faults in {time.monotonic() - started:.0f} s:")
    for part in PARTS:
        kills, freezes = verdict.faults[part, "SIGKILL"], verdict.faults[part, "SIGSTOP"]
        print(f"  {part}: killed {kills} times, frozen {freezes}")
    print(f"{verdict.runs} runs, {verdict.trials} trials, {verdict.restarted_trials} started over.")
    print(f"The slowest recovery took {verdict.slowest_recovery_s:.1f} s.")
    print("\n".join(verdict.problems) or "No run lost, no trial stored twice, no digest changed.")
    sys.exit(bool(verdict.problems))


if __name__ == "__main__":
    main()
