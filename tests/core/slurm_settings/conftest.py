from functools import partial
from pathlib import Path

import pytest

from tests.support.slurm_exports import Exported

SAMPLES = Path(__file__).parent / "samples"
"""From a real Slurm 22.05."""


@pytest.fixture
def exported(tmp_path):
    return partial(Exported, tmp_path)


@pytest.fixture
def samples():
    names = {"associations": "assoc", "shares": "sshare"}
    keys = ("config", "partitions", "qos", "reservations", "jobs", *names)
    texts = {key: (SAMPLES / f"{names.get(key, key)}.txt").read_text() for key in keys}
    return texts | {"nodes": "NodeName=n[01-16] CPUs=64 RealMemory=512000 Gres=gpu:a100:8"}
