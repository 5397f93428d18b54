"""How much a file may describe, whatever its size. docs/traces.md states each limit."""

MAX_NODES = 1_000_000
"""That the host ranges of one file may expand to."""
MAX_MEMBERSHIPS = 10_000_000
"""Of a node in a partition or a set, in one slurm.conf."""
MAX_DOCUMENT_BYTES = 256 << 20
"""Of JSON and YAML, which take many times their size once parsed."""
MAX_DEPTH = 64
MAX_ARRAY_TASKS = 10_000_000
"""That the ranges of one sacct dump's job arrays may expand to."""
