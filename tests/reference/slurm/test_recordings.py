"""The scheduler `slurm` against recordings of a real Slurm, as docs/validation.md has it."""

import random
import shutil
from datetime import datetime, timedelta
from functools import cache

import pytest

from benchmarks import slurm_agreement as agreement
from benchmarks import slurm_twin as twin
from benchmarks.slurm_recordings import ALL, rows, unpack
from benchmarks.slurm_states import Replay
from tests.support.command import read_rows

KNOWN_MISSES = {"nested-busy": {"speech"}}

replay_of = cache(Replay)


def long(*names):
    return [pytest.param(name, marks=pytest.mark.long) for name in names]


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("recordings"))


@pytest.mark.parametrize(
    "name",
    [
        "site",
        *long("strict", "backfill", "site-nodes", "site-preempt", "fairshare"),
        *long("nested", "nested-busy", "unlike", "tiers"),
    ],
)
def test_waits_are_near_the_recorded_ones(recordings, tmp_path, name):
    ours = twin.simulated_waits(recordings / name, tmp_path / "run", twin.SEEDS)
    off = twin.off_by(twin.recorded(recordings / name), ours)
    assert abs(off.pop(ALL)) <= twin.MOST_OFF
    misses = {account for account in off if abs(off[account]) > twin.MOST_OFF_BY_ACCOUNT}
    assert misses <= KNOWN_MISSES.get(name, set())


@pytest.mark.long
def test_two_more_nodes_change_the_mean_wait_as_they_did(recordings, tmp_path):
    site = recordings / "site"
    before = twin.simulated_waits(site, tmp_path / "before", twin.SEEDS)
    after = twin.simulated_waits(site, tmp_path / "after", twin.SEEDS, twin.TWO_MORE_NODES)
    real = twin.recorded_change(recordings)
    assert twin.change(before, after) == pytest.approx(real, abs=twin.MOST_POINTS_OFF)


@pytest.mark.parametrize("name", ["site", *long("tiers")])
def test_factors_and_priorities_are_those_of_sshare_and_sprio(recordings, name):
    replay = replay_of(recordings / name)
    assert twin.share(agreement.factors(replay)) >= twin.LEAST_ROWS
    assert twin.share(agreement.priorities(replay)) >= twin.LEAST_ROWS


@pytest.mark.long
def test_a_pass_from_a_recorded_state_starts_what_slurm_started(recordings):
    assert twin.share(agreement.decisions(replay_of(recordings / "site"))) >= twin.LEAST_DECISIONS


def start_after(row, wait_s):
    """The run stays as long as it was."""
    start, end, eligible = (
        datetime.fromisoformat(row[key]) for key in ("Start", "End", "Eligible")
    )
    other = eligible + timedelta(seconds=wait_s)
    row["Start"], row["End"] = (f"{time:%FT%T%z}" for time in (other, other + (end - start)))


def scramble(listed):
    draw, nodes = random.Random(1), [row["NodeList"] for row in listed]
    for row in listed:
        row["NodeList"], row["Priority"] = draw.choice(nodes), str(draw.randrange(1, 20_000))
        start_after(row, draw.randrange(7200))


def blank(listed):
    """A job with no Start at all is one that never ran."""
    for row in listed:
        del row["NodeList"], row["Priority"]
        start_after(row, 0)


@pytest.mark.parametrize("name", ["site", *long("unlike", "tiers")])
def test_recorded_starts_nodes_and_priorities_are_no_input(recordings, tmp_path, name):
    def digest(label, alter):
        exports = shutil.copytree(recordings / name, tmp_path / label)
        listed = rows((exports / "jobs.txt").read_text().splitlines())
        alter(listed)
        lines = ["|".join(reversed(cells)) for cells in (listed[0], *map(dict.values, listed))]
        (exports / "jobs.txt").write_text("\n".join(lines) + "\n")
        (row,) = read_rows(twin.simulate(exports, tmp_path / f"{label}-run", 1) / "summary.csv")
        assert int(row["completed"]) == len({each["JobID"] for each in listed})
        return row["digest"]

    as_recorded = digest("recorded", list)
    assert digest("scrambled", scramble) == as_recorded
    assert digest("blank", blank) == as_recorded
