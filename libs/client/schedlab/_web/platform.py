"""The platform's page."""

from concurrent.futures import ThreadPoolExecutor

from schedlab._web.visit import Page, Visit


def show_platform(visit: Visit) -> Page:
    gateway = visit.gateway
    with ThreadPoolExecutor() as pool:  # each waits out a roll call
        policies, schedulers = pool.submit(gateway.policies), pool.submit(gateway.schedulers)
        platform = gateway.platform()
    # One retry on the next day would dwarf all else.
    means = {each.stage: each.mean_s for each in platform.stages if each.stage != "enqueue"}
    values = {
        "platform": platform,
        "shares": {stage: seconds / (sum(means.values()) or 1) for stage, seconds in means.items()},
        "policies": policies.result(),
        "schedulers": schedulers.result(),
    }
    return Page("platform", values, is_live=True)
