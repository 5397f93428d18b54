"""Writing a trial's tables as Parquet."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

_DISTINCT = ("task", "task_row", "finish_time_fairness")


def write_parquet(table: pa.Table, target: Path | pa.NativeFile) -> None:
    """With Arrow's defaults, writing takes as long as simulating.

    Most of that goes on dictionaries of values that never repeat, and on statistics.
    """
    repeating = [
        f"{field.name}.list.element" if pa.types.is_list(field.type) else field.name
        for field in table.schema
        if field.name not in _DISTINCT and not field.name.endswith("_s")
    ]
    pq.write_table(table, target, use_dictionary=repeating, write_statistics=["trial"])
