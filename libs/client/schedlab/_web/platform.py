"""The platform's page."""

from concurrent.futures import ThreadPoolExecutor

from schedlab._web.visit import Page, Visit


def show_platform(visit: Visit) -> Page:
    gateway = visit.gateway
    with ThreadPoolExecutor() as pool:  # each waits out a roll call
        policies, schedulers = pool.submit(gateway.policies), pool.submit(gateway.schedulers)
        platform = gateway.platform()
    values = {
        "platform": platform,
        "total_s": sum(stage.mean_s for stage in platform.stages),
        "policies": policies.result(),
        "schedulers": schedulers.result(),
    }
    return Page("platform", values, is_live=True)
