"""Schedulers for training clusters."""
