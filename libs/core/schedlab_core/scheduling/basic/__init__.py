"""The scheduler `basic`: a queue order, a kind of backfill and a kind of preemption."""
