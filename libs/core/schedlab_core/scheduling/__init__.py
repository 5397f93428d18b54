"""The waiting queue, and the pass that decides when a task starts."""
