"""The built-in policies by name."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from schedlab_core.policies.base import BuiltIn

# Name: the file that holds its POLICY.
_FILES = {
    "bra": "bra",
    "dics": "dics",
    "kcss": "kcss",
    "lrp": "lrp",
    "odcs": "odcs",
    "rccs": "rccs",
    "random": "uniform",
    "dot-product": "dot_product",
    "best-fit": "best_fit",
    "gpu-clustering": "gpu_clustering",
    "gpu-packing": "gpu_packing",
    "fgd": "fgd",
    "least-waste": "least_waste",
    "slurm": "slurm",
    "compact": "compact",
}
BUILT_IN = tuple(_FILES)


def built_in(name: str) -> "BuiltIn":
    definition: BuiltIn = importlib.import_module(f"{__package__}.{_FILES[name]}").POLICY
    return definition
