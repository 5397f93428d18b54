"""How a simulator stops one of its child processes."""

STOP = b""
"""Sent in place of an order."""
STOP_S = 0.3
"""The time that a process has to tell its schedulers, before it ends."""
