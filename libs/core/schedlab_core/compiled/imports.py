"""Which of the core's modules a module imports, as their sources tell."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

_PACKAGE = "schedlab_core"
_ROOT = Path(__file__).resolve().parents[2]
_DEFINITION = re.compile(rb"\n\n\n(?:def |class |@)")


def reached_from(*modules: str) -> set[str]:
    """These modules, and all that they import from the core, however indirectly."""
    reached, queue = set(), list(modules)
    while queue:
        if (module := queue.pop()) not in reached:
            reached.add(module)
            queue += _imported_by(module)
    return reached


@cache
def source_of(module: str) -> bytes:
    return _path_of(module).read_bytes()


@cache
def _path_of(module: str) -> Path:
    path = _ROOT.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@cache
def _imported_by(module: str) -> list[str]:
    # `import a.b` binds `a` too, and only the disk tells whether `from a import b` names a module.
    names = {
        name.rsplit(".", up)[0] for name in _names(module) for up in range(name.count(".") + 1)
    }
    return [name for name in names if name.split(".")[0] == _PACKAGE and _is_module(name)]


@cache
def _is_module(name: str) -> bool:
    parent = name.rpartition(".")[0]
    return (not parent or _is_package(parent)) and _path_of(name).is_file()


@cache
def _is_package(module: str) -> bool:
    return _path_of(module).name == "__init__.py"


def _names(module: str) -> Iterator[str]:
    source = source_of(module)
    package = module if _is_package(module) else module.rpartition(".")[0]
    # Every run pays for this parsing, so it stops at the definition after the last import.
    rest = _DEFINITION.search(source, max(source.rfind(b"import"), 0))
    for node in ast.walk(ast.parse(source[: rest.start()] if rest else source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
