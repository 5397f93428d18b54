"""Fitting an experiment to the waits that its trace recorded."""
