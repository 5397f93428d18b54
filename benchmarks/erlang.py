"""The M/M/c queue in closed form."""

import math


def chance_of_waiting(servers: int, offered: float) -> float:
    """Erlang's C formula. `offered` is the arrival rate times the mean service time."""
    waiting = offered**servers / math.factorial(servers) * servers / (servers - offered)
    return waiting / (waiting + sum(offered**k / math.factorial(k) for k in range(servers)))


def mean_wait(servers: int, arrival_rate: float, service_s: float) -> float:
    offered = arrival_rate * service_s
    return chance_of_waiting(servers, offered) * service_s / (servers - offered)


def p95_wait(servers: int, arrival_rate: float, service_s: float) -> float:
    """The waits of those who wait are exponential."""
    offered = arrival_rate * service_s
    tail = math.log(chance_of_waiting(servers, offered) / 0.05)
    return max(tail, 0) * service_s / (servers - offered)


def servers_for(measure: str, limit_s: float, arrival_rate: float, service_s: float) -> int:
    wait = {"mean_wait_s": mean_wait, "p95_wait_s": p95_wait}[measure]
    servers = math.floor(arrival_rate * service_s) + 1
    while wait(servers, arrival_rate, service_s) > limit_s:
        servers += 1
    return servers
