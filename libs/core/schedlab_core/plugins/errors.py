"""A plugin's mistakes, as one message that points at the user's own line."""

import inspect
import linecache
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

_METHODS = ("score", "decide", "__call__")


def describe_exception(error: BaseException, filename: str) -> str:
    """The exception, and the last line of that file on the way to it."""
    text = f"{type(error).__name__}: {error}"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == filename]
    if not frames:
        return f"{text} ({Path(filename).name})"
    return f"{text} ({quote_line(filename, frames[-1].lineno or 0)})"


def code_of(target: Callable[..., Any]) -> Any:
    while isinstance(target, partial):
        target = target.func
    if inspect.isclass(target):
        methods = (vars(kind).get(name) for name in _METHODS for kind in target.__mro__)
        target = next(filter(None, methods), target)
    function = inspect.unwrap(target)
    return getattr(function, "__code__", None)


def filename_of(target: Callable[..., Any]) -> str:
    return str(getattr(code_of(target), "co_filename", "a plugin"))


def where_it_returns(target: Callable[..., Any]) -> str:
    """Its `return` line, or its first line if it has several."""
    if (code := code_of(target)) is None:
        return "a plugin"
    lines = sorted({line for *_, line in code.co_lines() if line})
    source = {line: linecache.getline(code.co_filename, line).strip() for line in lines}
    returns = [line for line in lines if source[line].startswith("return")]
    return quote_line(code.co_filename, returns[0] if len(returns) == 1 else code.co_firstlineno)


def quote_line(filename: str, line: int) -> str:
    source = linecache.getline(filename, line).strip()
    return f"{Path(filename).name}, line {line}" + (f": {source}" if source else "")
