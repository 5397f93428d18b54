"""Policies choose where a task runs. One a file; `registry` lists them."""
