"""Kills and freezes every part of a platform while it works, and checks that nothing was lost.

    python -m tests.support.faults --faults 100 --seed 1

NATS is a cluster of three, whose servers also lose their disks; --nats-servers 1 gives a lone one.
The seed fixes which part is hit, how, after what pause and for how long. What the part is doing at
that moment is up to the machine.
"""

import argparse
import contextlib
import io
import random
import statistics
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import grpc
import psycopg
import pyarrow.parquet as pq

import schedlab
from schedlab_common.streams import BLOBS, REPORTS
from schedlab_common.wire import gateway_pb2 as wire
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import read_plan
from schedlab_core.results.schema import TABLES
from schedlab_core.trial import run_trial
from tests.support.platform import PATIENCE_S, Platform, ServiceProcess
from tests.support.servers import NatsCluster, NatsServer, PostgresServer, wait_until

PARTS = ("gateway", "metrics", "simulator", "scheduler", "nats", "postgresql")
LOST_DISK = "lost disk"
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
# A gateway takes such a mark back once it finds the file again.
_NOTE_EVERY_LOSS = """
    CREATE TABLE called_lost (what text);
    CREATE FUNCTION note_lost() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN INSERT INTO called_lost VALUES (TG_TABLE_NAME); RETURN NULL; END';
    CREATE TRIGGER note_lost AFTER UPDATE OF lost ON trials
        FOR EACH ROW WHEN (NEW.lost IS NOT NULL) EXECUTE FUNCTION note_lost();
    CREATE TRIGGER note_lost AFTER UPDATE OF lost ON inputs
        FOR EACH ROW WHEN (NEW.lost IS NOT NULL) EXECUTE FUNCTION note_lost();
"""


@dataclass(frozen=True)
class Fault:
    part: str
    replica: int
    """In a NATS cluster, 0 is the server that leads the files, and 1 the one that leads reports."""
    kind: str
    after_s: float
    """From the start of its wave."""
    for_s: float


@dataclass
class Verdict:
    faults: Counter
    runs: int
    trials: int
    restarted_trials: int
    tables: int
    slowest_recovery_s: float
    without_a_server_s: list
    """For each lost disk, the time until a run was submitted and finished without its server."""
    problems: list


def kinds_of_fault(parts, clustered):
    kinds = [(part, kind) for part in parts for kind in ("SIGKILL", "SIGSTOP")]
    return kinds + [("nats", LOST_DISK)] * 2 * clustered


def draw_waves(count, seed, kinds, longest_freeze_s):
    """Waves of one to three faults that overlap, on different parts. The kinds take turns."""
    draw, faults = random.Random(seed), []
    while len(faults) < count:
        for part, kind in draw.sample(kinds, len(kinds)):
            for_s = draw.uniform(1, longest_freeze_s) if kind == "SIGSTOP" else draw.uniform(0, 2)
            replica = draw.randrange(3 if part == "nats" else 2)
            faults.append(Fault(part, replica, kind, draw.uniform(0, 1.5), for_s))
    waves, room = [], 0
    for fault in faults[:count]:
        if not room or any(other.part == fault.part for other in waves[-1]):
            waves.append([])
            room = draw.randint(1, 3)
        waves[-1].append(fault)
        room -= 1
    return waves


def run_suite(
    count, seed, *, clustered, parts=PARTS, longest_freeze_s=15, say=print, keep_logs=None
):
    waves = draw_waves(count, seed, kinds_of_fault(parts, clustered), longest_freeze_s)
    with contextlib.ExitStack() as stack:
        postgres = stack.enter_context(PostgresServer())
        nats = stack.enter_context(NatsCluster() if clustered else NatsServer())
        nats_servers = nats.servers if clustered else [nats]
        platform = Platform(
            nats=nats,
            simulators=2,
            schedulers=[{"policy": SWEEP["policies"]}] * 2,
            database_url=postgres.create_database(),
            gateway={"lease_s": LEASE_S},
        )
        stack.enter_context(platform)
        if keep_logs:
            stack.callback(_copy_logs, platform.services, nats_servers, keep_logs)
        with psycopg.connect(platform.database_url) as database:
            database.execute(_COUNT_EVERY_STORE + _NOTE_EVERY_LOSS)
        users = stack.enter_context(Users(platform))
        replicas = {
            "gateway": [platform.gateway],
            "metrics": [platform.metrics],
            "simulator": platform.simulators,
            "scheduler": platform.schedulers,
            "nats": nats_servers,
            "postgresql": [postgres],
        }

        recoveries, without_a_server_s = [], []

        def strike(fault):
            time.sleep(fault.after_s)
            server = replicas[fault.part][fault.replica % len(replicas[fault.part])]
            if clustered and fault.part == "nats" and fault.replica < 2:
                server = nats.leader((BLOBS, REPORTS.stream)[fault.replica])
            assert server.running, f"the {fault.part} had died by itself:\n{server.log()}"
            if fault.kind == LOST_DISK:
                without_a_server_s.append(_lose_disk(server, users))
                return f"{fault.kind} {server.name} {without_a_server_s[-1]:.1f} s"
            _inflict(fault, server)
            return f"{fault.kind} {getattr(server, 'name', fault.part)} {fault.for_s:.1f} s"

        _wait_for_work(platform, users)
        for wave in waves:
            with ThreadPoolExecutor(len(wave)) as threads:
                hits = ", ".join(threads.map(strike, wave))
            healed = time.monotonic()
            _wait_for_work(platform, users)
            recoveries.append(time.monotonic() - healed)
            if clustered:
                nats.wait_until_caught_up()
            say(f"{hits}: at work again after {recoveries[-1]:.1f} s")
        run_ids = users.finish()
        trials = [trial for run_id in run_ids for trial in platform.trials(run_id)]
        return Verdict(
            faults=Counter((fault.part, fault.kind) for wave in waves for fault in wave),
            runs=len(run_ids),
            trials=len(trials),
            restarted_trials=sum(trial.attempts > 1 for trial in trials),
            tables=len(trials) * len(TABLES),
            slowest_recovery_s=max(recoveries),
            without_a_server_s=without_a_server_s,
            problems=[*_audit(platform, users), *(_compare_copies(nats) if clustered else ())],
        )


class Users(contextlib.AbstractContextManager):
    """Two clients that each submit a sweep, wait for it and read a table, again and again. They
    never try a call twice."""

    def __init__(self, platform):
        self._platform = platform
        self._enough = threading.Event()
        self.uploads = {}
        """The text of each accepted run's input, by run."""
        self.rows_read = {}
        """How many placements were read just after each run had ended, by run."""
        self.last_whole_run_began = 0.0
        self._errors = []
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
        return list(self.uploads)

    def _work(self, name):
        nodes = self._platform.folder / name / "nodes.csv"
        nodes.parent.mkdir()
        try:
            with schedlab.Client(self._platform.gateway.address, user=name) as client:
                while not self._enough.is_set():
                    # Blank lines give each run a file of its own to upload.
                    began, text = time.monotonic(), NODES + "\n" * len(self.uploads)
                    nodes.write_text(text)
                    run_id = client.submit(SWEEP, nodes=nodes)
                    self.uploads[run_id] = text
                    client.wait(run_id)
                    self.rows_read[run_id] = len(client.table(run_id, "placements"))
                    self.last_whole_run_began = max(self.last_whole_run_began, began)
        except Exception as error:
            self._errors.append(error)


def _lose_disk(server, users):
    """Keep the server down until a whole run has gone through without it. Return how long."""
    server.lose_disk()
    lost = time.monotonic()

    def has_gone_through():
        users.check()
        return users.last_whole_run_began > lost

    wait_until(has_gone_through, f"a run to go through without {server.name}", PATIENCE_S)
    down_s = time.monotonic() - lost
    server.start()
    return down_s


def _inflict(fault, server):
    if fault.kind == "SIGSTOP":
        server.freeze()
        time.sleep(fault.for_s)
        server.thaw()
    else:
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


def _audit(platform, users):
    run_ids = list(users.uploads)
    (nodes := platform.folder / "nodes.csv").write_text(NODES)
    builder = InputBuilder({"nodes.csv": nodes})
    expected = [run_trial(builder.build(spec), spec.number) for spec in read_plan(SWEEP)]
    digests = {result.summary["digest"] for result in expected}
    assert len(digests) == len(expected), "one trial's result could pass for another's"

    held = sorted(run_id for (run_id,) in platform.sql("SELECT run_id FROM runs"))
    if held != sorted(run_ids):
        yield f"runs lost or made twice: {set(held) ^ set(run_ids)}"
    for what, times in platform.sql("SELECT what, count(*) FROM called_lost GROUP BY what"):
        yield f"the files of {what} were called lost {times} times"
    stores = Counter(map(tuple, platform.sql("SELECT run_id, trial FROM stored")))
    for run_id in set(run_ids) & set(held):
        run = platform.run(run_id)
        if run.state != wire.RUN_STATE_SUCCEEDED:
            yield f"run {run_id} is {wire.RunState.Name(run.state)}: {run.error}"
            continue
        if users.rows_read[run_id] != sum(len(each.tables["placements"]) for each in expected):
            yield f"run {run_id} gave {users.rows_read[run_id]} placements just after its end"
        try:
            tables = {name: platform.table(run_id, name) for name in TABLES}
            parts = platform.stub.ReadInput(wire.ReadInputRequest(run_id=run_id, name="nodes.csv"))
            if b"".join(part.data for part in parts).decode() != users.uploads[run_id]:
                yield f"run {run_id} has another input"
        except grpc.RpcError as error:
            yield f"run {run_id} cannot be read: {error.details()}"
            continue
        for trial, result in zip(platform.trials(run_id), expected, strict=True):
            which = f"trial {trial.trial} of run {run_id}"
            if (times := stores[run_id, trial.trial]) != 1:
                yield f"{which} was stored {times} times"
            if trial.summary.digest != result.summary["digest"]:
                yield f"{which} has another digest"
            for name in TABLES:
                if trial.trial not in tables[name]:
                    yield f"{which} has lost its {name} table"
                elif not _same(tables[name][trial.trial], result.tables[name]):
                    yield f"{which} has another {name} table"


def _same(stored, table):
    return pq.read_table(io.BytesIO(stored)).equals(table)


def _compare_copies(cluster):
    """Reads show only the leader's copy."""

    def held():
        states = [server.streams()[BLOBS]["state"] for server in cluster.servers]
        return {(state["messages"], state["bytes"], state["last_seq"]) for state in states}

    try:
        wait_until(lambda: len(held()) == 1, "the copies to agree")
    except TimeoutError:
        yield f"the NATS servers hold different files (chunks, bytes, last number): {held()}"


def _copy_logs(services, nats_servers, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for number, service in enumerate(services):
        (folder / f"{number}-{service.name}.log").write_text(service.log())
    for number, server in enumerate(nats_servers, 1):
        (folder / f"nats-{number}.log").write_text(server.log())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--nats-servers", type=int, choices=(1, 3), default=3)
    parser.add_argument("--logs", type=Path, help="a folder to keep the services' logs in")
    options = parser.parse_args()
    started = time.monotonic()
    verdict = run_suite(
        options.faults,
        options.seed,
        clustered=options.nats_servers > 1,
        say=lambda line: print(line, flush=True),
        keep_logs=options.logs,
    )
    print(f"\n{verdict.faults.total()} faults in {time.monotonic() - started:.0f} s:")
    for part in PARTS:
        kills, freezes = verdict.faults[part, "SIGKILL"], verdict.faults[part, "SIGSTOP"]
        print(f"  {part}: killed {kills} times, frozen {freezes}")
    print(f"{verdict.runs} runs, {verdict.trials} trials, {verdict.restarted_trials} started over.")
    print(f"The slowest recovery took {verdict.slowest_recovery_s:.1f} s.")
    if times := verdict.without_a_server_s:
        print(
            f"A NATS server lost its disk {len(times)} times. A new run was done without it "
            f"after {statistics.median(times):.1f} s (median), and {max(times):.1f} s at most."
        )
    print(
        "\n".join(verdict.problems)
        or f"No run lost, no trial stored twice, no digest changed, and all {verdict.tables} "
        "tables and every input read back whole."
    )
    sys.exit(bool(verdict.problems))


if __name__ == "__main__":
    main()
