"""Schedulers that users write in Python, with `@schedlab.scheduler`."""
