"""A plain SimPy model of a trial, written from the documented rules and not from the engine.

It imports nothing of schedlab, caches nothing and works everything out afresh, so that it is easy
to check by eye. The tests compare the engine with it, and the benchmarks use it as their baseline.
"""
