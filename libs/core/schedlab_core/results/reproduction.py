"""Whether one results folder has all the results of another."""

from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

# A trial's number changes when a policy or a seed is added, and wall-clock time with every run.
_NOT_RESULTS = ("trial", "decision_us")


def has_results(folder: Path) -> bool:
    """Whether a trial succeeded there. A damaged folder may have one that did."""
    try:
        return bool(pq.read_metadata(folder / "summary.parquet").num_rows)
    except (OSError, pa.ArrowException):
        return any(folder.glob("*/*.parquet")) or (folder / "summary.csv").exists()


def reproduces(later: Path, earlier: Path) -> bool:
    """Whether each earlier trial is among the later ones, with its labels, digest and measures."""
    if (earlier / "profile.csv").exists() and not (later / "profile.csv").exists():
        return False
    try:
        return all(
            _contains(_read(later / name), _read(earlier / name))
            for name in ("summary.parquet", "queues.parquet")
        )
    except (OSError, pa.ArrowException):
        return False


def _read(path: Path) -> pa.Table:
    with pq.ParquetFile(path) as file:
        return file.read()


def _contains(later: pa.Table, earlier: pa.Table) -> bool:
    names = [name for name in earlier.column_names if name not in _NOT_RESULTS]
    return set(names) <= set(later.column_names) and _rows(earlier, names) <= _rows(later, names)


def _rows(table: pa.Table, names: list[str]) -> Counter[tuple[object, ...]]:
    return Counter(zip(*(table[name].to_pylist() for name in names), strict=True))
