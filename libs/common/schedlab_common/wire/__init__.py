"""Stubs that `make generate` writes from protos/. Edit the protos, never the stubs."""
