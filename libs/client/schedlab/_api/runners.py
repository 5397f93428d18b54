"""Where the Python API runs its trials."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from schedlab._api.run import local_runner
from schedlab._run.runner import Runner
from schedlab_core.errors import InputError


@contextmanager
def open_runner(
    jobs: int | None, plugins: Sequence[str | os.PathLike[str]], gateway: str | None
) -> Iterator[Runner]:
    if gateway is None:
        yield local_runner(jobs, plugins)
        return
    if jobs is not None or plugins:
        raise InputError("jobs and plugins are for runs on this machine; leave out gateway")
    from schedlab._remote.gateway import Gateway
    from schedlab._remote.runner import GatewayRunner

    with Gateway(gateway, None, False, None) as remote, GatewayRunner(remote) as runner:
        yield runner
