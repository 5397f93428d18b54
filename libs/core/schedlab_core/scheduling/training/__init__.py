"""Schedulers for training clusters, each written as a user's would be."""
