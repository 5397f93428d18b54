"""The built-in examples."""

from pathlib import Path

from schedlab_core.errors import InputError, suggest

DEFAULT_EXAMPLE = "quickstart"
_FOLDER = Path(__file__).with_name("examples")


def example_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def example_text(name: str) -> str:
    if name not in example_names():
        raise InputError(f"no example is called {name!r}; {suggest(name, example_names())}")
    return (_FOLDER / f"{name}.yaml").read_text(encoding="utf-8")
