"""`schedlab-scheduler`."""

import asyncio
import logging

from schedlab_common.service import Service, run_service
from schedlab_common.settings import Count, Duration, Names, Paths, ServiceSettings

log = logging.getLogger("schedlab_scheduler")


class SchedulerSettings(ServiceSettings):
    """Hosts schedulers and policies for simulators. Run any number of replicas."""

    policy: Names = []  # noqa: RUF012
    """The policies to host. By default all, or those of a --plugin that adds no scheduler."""
    plugin: Paths = []  # noqa: RUF012
    """Python files that define schedulers, policies or queue orders. Restart after editing one."""
    all_policies: bool = False
    """Host built-in and installed policies beside those of --plugin."""
    trials: Count = 32
    """The most trials at once. Past that, it answers `busy`. The last quarter is kept for runs and
    users that have none here. Those who wait get turns by user, and then by run."""
    plugin_trials: Count = 1
    """The most trials of each plugin scheduler or policy at once. Each takes a process."""
    idle_s: Duration = 20
    """A trial is dropped when its simulator is silent this long."""
    stop_grace_s: Duration = 5
    """How long trials may go on after SIGTERM. Then they are handed back."""


def _load_policies(settings: SchedulerSettings) -> list[str]:
    from schedlab_core import warm_up
    from schedlab_core.plugins.loading import load_plugins
    from schedlab_core.plugins.policies import describe, policy_names
    from schedlab_core.scheduling.orders.registry import BUILT_IN_ORDERS
    from schedlab_core.scheduling.registry import scheduler_names

    installed = load_plugins([])
    installed_schedulers = scheduler_names()
    added = [name for name in load_plugins(settings.plugin) if name not in installed]
    if scheduler_names() != installed_schedulers:
        added = []  # a scheduler can be paired with any policy
    chosen = [] if settings.all_policies else settings.policy or added
    policies = list(dict.fromkeys(chosen or policy_names()))
    for name in policies:
        describe(name)  # refuses an unknown name
    hosted = [*policies, *BUILT_IN_ORDERS, *scheduler_names()]
    if not warm_up.is_compiled(hosted):
        log.info("compiling kernels; later starts will not")
    warm_up.compile_kernels([*hosted, warm_up.EASY, warm_up.RECLAIM, warm_up.PLANNER])
    return policies


async def serve(settings: SchedulerSettings, service: Service) -> None:
    policies = await asyncio.to_thread(_load_policies, settings)
    # Here, so that --help and bad flags are quick.
    from schedlab_scheduler.replica import Limits, Replica

    limits = Limits(settings.trials, settings.plugin_trials, settings.idle_s)
    replica = Replica(await service.connect(), service.replica, policies, settings.plugin, limits)
    await replica.start()
    log.info("hosting", extra={"policies": policies, "schedulers": replica.schedulers})
    await service.run_until_stopped(replica.drop_idle_trials())
    await replica.stop(settings.stop_grace_s)


def main() -> None:
    run_service("scheduler", SchedulerSettings, serve)


if __name__ == "__main__":
    main()
