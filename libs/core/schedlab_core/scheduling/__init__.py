"""Schedulers decide when a task runs. `scheduler` has the interface, and `registry` lists them."""
