"""Public traces that `schedlab fetch` downloads, and that experiments then name."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from schedlab_core.errors import InputError, suggest
from schedlab_core.files.slurm_conf import with_includes


@dataclass(frozen=True)
class Dataset:
    title: str
    url: str
    """Of the folder that holds its files."""
    terms: str
    sha256: Mapping[str, str]
    """By file name."""


_OPENB_SUMS = """
5a85c2af79c66a1efff8bbcbda430400aae56d8431370d738480967e1a9c6b15 openb_node_list_all_node.csv
2beca64b4d3dfa342036a34b56a495c6cef9225db836c81f541282cb1df320b5 openb_node_list_gpu_node.csv
747f43247bffc2b0bb081d7f61f0705ca8d390dafc0b647e642c92f3baf3ba1e openb_pod_list_cpu050.csv
bec1c33fbdde61fd463877534ec79b393aec73e1cbb22d55fab9f166ac480982 openb_pod_list_cpu100.csv
b7e9d8a1a601da84d6e0b4110b19ef5001be5e4796d33e7b82f166ba95161f87 openb_pod_list_cpu200.csv
134c21ff96d57533df8a37b67632972884fec9396e77cd0898ddc370cc8e607d openb_pod_list_cpu250.csv
1ee7ed79c27a3b0861cda8ddba86a004c6aba904caafa329a76ae93ca63834a8 openb_pod_list_default.csv
12dbc07d6a49bf8641e2275a2ff5bf7be74b5df7d148d531e135b140b95f9a3d openb_pod_list_gpushare100.csv
d83ce79a4eb6987524bedbb0c65e41aed3a36bf6c1b78b86234c3687a07e1d40 openb_pod_list_gpushare40.csv
d31809628128a1f24491086eda4af3e23882b9213d3ef57a56ee2d1af69492fe openb_pod_list_gpushare60.csv
88b6649369ced40d0fde287d2498ea61ff4b05fccba8bdc95daf6042f2f8431e openb_pod_list_gpushare80.csv
2dc7e4cb9480484f08539720b433a9ec9ab5d76b396f3f7557c53a2ff78a7611 openb_pod_list_gpuspec10.csv
6b9b89ab8913c1c074e994e98f548cf1a872fc5f76f2442ca8cd514a478b00a9 openb_pod_list_gpuspec20.csv
9d030679a2ccd7e27a7ec9ff15baff34480d22a0012515691fc187e3f35ee68c openb_pod_list_gpuspec25.csv
eca4f746db1e5b25864ad021b55ece3943e101a3ebd4574d09dcb95c46117652 openb_pod_list_gpuspec33.csv
d9ec6f6c74fb980cc0b81239470c6353fceea077ea9abd610003b604c7cc2b01 openb_pod_list_multigpu20.csv
a5e479c6444b1d83eef848159cf00c3cfa13441b2d1e2c113c391b91f1cc5b11 openb_pod_list_multigpu30.csv
32c9e8731ca07ef96108aa65f2a289bb9aacb47f642ed9e3789f99b242df60eb openb_pod_list_multigpu40.csv
206f2f5959db30ecb7c44e7f13197c8ec50b7a35558ad3777cc3662ef0fe5373 openb_pod_list_multigpu50.csv
"""

DATASETS = {
    "openb": Dataset(
        title="Alibaba's 2023 GPU trace",
        url="https://raw.githubusercontent.com/alibaba/clusterdata/"
        "7a6c496e4f4b6ce6150be8f881cb051bf2abff42/cluster-trace-gpu-v2023/csv/",
        terms="Alibaba publishes this trace for research and study; see "
        "https://github.com/alibaba/clusterdata. If you use it, cite Weng et al., "
        '"Beware of Fragmentation", USENIX ATC 2023.',
        sha256={line.split()[1]: line.split()[0] for line in _OPENB_SUMS.strip().splitlines()},
    )
}


def dataset_folder(dataset: str) -> Path:
    cache = os.environ.get("SCHEDLAB_CACHE_DIR") or user_cache_path("schedlab")
    return Path(cache) / "datasets" / dataset


def locate(name: str) -> Path | None:
    """The fetched file that a name such as `openb/FILE` means; None if it names no dataset."""
    dataset, _, file = name.partition("/")
    if dataset not in DATASETS or not file:
        return None
    files = DATASETS[dataset].sha256
    if file not in files:
        raise InputError(f"{name}: the dataset {dataset} has no such file; {suggest(file, files)}")
    path = dataset_folder(dataset) / file
    if not path.is_file():
        raise InputError(f"{name}: not downloaded yet; run `schedlab fetch {dataset}`")
    return path


def find_file(name: str) -> Path:
    """The file at this path, or else the fetched file of this name."""
    return with_includes(Path(name)) if os.path.exists(name) else locate(name) or Path(name)
