"""Remembering what was worked out from a table, for as long as the table lives.

A small trial drawn from a large file would otherwise scan all the file again for each seed.
"""

import weakref
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

import pyarrow as pa

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def once_per_table(
    function: Callable[Concatenate[pa.Table, Arguments], Result],
) -> Callable[Concatenate[pa.Table, Arguments], Result]:
    """Keep each table's last result, and give it again for equal further arguments.

    Callers must not change a result. It must not refer to the table, or that is never freed.
    """
    last: dict[int, tuple[object, Result]] = {}  # by id, since a table has no hash

    @wraps(function)
    def remembering(table: pa.Table, /, *args: Arguments.args, **named: Arguments.kwargs) -> Result:
        if (known := last.get(id(table))) is None or known[0] != (args, named):
            result = function(table, *args, **named)
            if known is None:
                weakref.finalize(table, last.pop, id(table), None)
            known = last[id(table)] = (args, named), result
        return known[1]

    return remembering
