"""The example scheduler, which shares no code with schedlab: as it is, and as it was released."""

import ast
import sys
from pathlib import Path

import nats
import numpy as np
import pytest

from schedlab_common.protocol.driver import drive_trial
from schedlab_common.protocol.parts import PART_BYTES
from schedlab_core.errors import TrialError
from schedlab_core.trial import Trial, run_trial
from tests.support.standalone import EXAMPLE, standalone_scheduler
from tests.support.trials import busy_cluster


@pytest.fixture(scope="module", params=["today's", "released"])
def url(request, nats_server, tmp_path_factory):
    folder, released = tmp_path_factory.mktemp("standalone"), request.param == "released"
    with standalone_scheduler(folder, nats_server.url, released=released):
        yield nats_server.url


async def drive(url, **settings):
    trial = Trial(busy_cluster("standalone", **settings))
    async with await nats.connect(url) as nc:
        await drive_trial(nc, trial)
    return trial.result().summary


def test_it_imports_only_nats_and_the_stubs():
    tree = ast.parse(Path(EXAMPLE, "standalone.py").read_text())
    imported = {
        getattr(node, "module", None) or name.name
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in node.names
    }
    assert imported - sys.stdlib_module_names == {"nats", "scheduler_pb2"}


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("when_full", ["wait", "reject"])
async def test_it_gives_the_digest_of_lrp_in_process(url, when_full, seed):
    settings = {"seed": seed, "nodes": 4, "scheduling": {"when_full": when_full}}
    expected = run_trial(busy_cluster("lrp", **settings)).summary
    assert expected["max_wait_s"] > 0 if when_full == "wait" else expected["rejected"] > 30
    assert (await drive(url, **settings))["digest"] == expected["digest"]


async def test_task_columns_do_not_make_its_opening_too_large(url):
    trial = Trial(busy_cluster("standalone", tasks=20))
    notes = np.array([f"{number}" * (PART_BYTES // 20) for number in range(20)], object)
    trial.opening.task_columns["note"] = notes
    async with await nats.connect(url) as nc:
        await drive_trial(nc, trial)
    expected = run_trial(busy_cluster("lrp", tasks=20))
    assert trial.result().summary["digest"] == expected.summary["digest"]


async def test_it_refuses_what_it_does_not_know(url):
    with pytest.raises(TrialError, match="it knows no gangs"):
        await drive(url, gangs=True)
