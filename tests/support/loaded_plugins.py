"""Plugins in the tests' own process, for a while."""

import contextlib

from schedlab_core.plugins import loading, plugin

_REGISTRIES = (plugin.POLICIES, plugin.ORDERS, plugin.SCHEDULERS, loading._loaded)


@contextlib.contextmanager
def loaded_plugins(*paths):
    before = [known.copy() for known in _REGISTRIES]
    try:
        loading.load_plugins(paths)
        yield
    finally:
        for known, earlier in zip(_REGISTRIES, before, strict=True):
            known.clear()
            known.update(earlier)
