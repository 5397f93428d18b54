"""pyproject.toml, constraints.txt and the imports agree."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions, version

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support.programs import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
# Each is a part of a declared library, which chooses its version.
PARTS = {"llvmlite", "markupsafe", "pydantic_core"}


def by_name(lines):
    return {canonicalize_name(each.name): each for each in map(Requirement, lines)}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_dependency_is_pinned_within_its_bounds():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = by_name(line for line in lines if not line.startswith("#"))
    wanted = by_name(PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dev"])
    assert wanted.keys() <= pins.keys(), "run `make lock`"
    for name, requirement in wanted.items():
        (pin,) = pins[name].specifier
        assert pin.version in requirement.specifier, f"{name}: run `make lock`"


def test_no_numba_is_allowed_past_the_minor_version_that_is_tested():
    tested = Version(version("numba"))
    allowed = by_name(PROJECT["dependencies"])["numba"].specifier
    assert f"{tested.major}.{tested.minor + 1}.0" not in allowed


def test_the_packages_import_only_what_an_install_brings():
    sources = [path for tree in ("libs", "services") for path in (ROOT / tree).rglob("*.py")]
    imported = {name for path in sources for name in imports_of(path)}
    outside = {name for name in imported if not name.startswith("schedlab")}
    declared = by_name(PROJECT["dependencies"] + PROJECT["optional-dependencies"]["gym"]).keys()
    providers = packages_distributions()
    undeclared = {
        name
        for name in outside - sys.stdlib_module_names - PARTS
        if declared.isdisjoint(map(canonicalize_name, providers.get(name, [])))
    }
    assert undeclared == set()
