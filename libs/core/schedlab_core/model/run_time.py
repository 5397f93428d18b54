"""How long a task takes, for the engine and for schedulers' estimates alike.

finish − start = decision delay + set-up + image pull + data transfer + work × factor
"""

from schedlab_core.compiled import inline_kernel, kernel, small_kernel
from schedlab_core.compiled.bits import bit_count
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.fit import accepted_devices
from schedlab_core.model.speed import has_rates, speed_as_placed
from schedlab_core.model.uneven import is_uneven
from schedlab_core.records import NONE, Record, Records
from schedlab_core.units import NEVER

_BITS_PER_MIB = 8.0 * 2**20


@inline_kernel
def time_factor(request: Record, workers: int, slowdown: float) -> float:
    """Return the time that a unit of work takes on this many workers, for a task with no rates."""
    if workers == request["workers"] or is_uneven(request):
        return slowdown
    factor: float = slowdown * request["workers"] / workers
    return factor


@inline_kernel
def size_range(request: Record) -> tuple[int, int]:
    """Return the fewest and the most workers that a task may be given."""
    asked, least = request["workers"], request["min_workers"]
    return min(least, asked) if least else asked, max(request["max_workers"], asked)


@small_kernel
def segment_times(
    cluster: Cluster, request: Record, rows: Records, workers: int, now: int, setup: int
) -> tuple[int, float]:
    """Return when a task that is placed now begins to work, and its time factor.

    The rows give its workers' `node` and `devices`. The slowest sets the pace.
    """
    fetch, slowdown = 0, 1.0
    for at in range(len(rows)):
        row = rows[at]
        fetch = max(fetch, fetch_time(cluster, row["node"], request, now))
        if request["gpus"] and not request["total_gpus"]:  # a total is always met
            used = row["devices"] & accepted_devices(cluster, row["node"], request)
            slowdown = max(slowdown, slowdown_factor(cluster, request, bit_count(used)))
    work_start = later(now + cluster.decision_delay + setup, fetch)
    if has_rates(request):
        return work_start, 1 / speed_as_placed(cluster, request, rows, workers)
    return work_start, time_factor(request, workers, slowdown)


@small_kernel
def finish_time(work_start: int, work: int, factor: float, head_start: float) -> int:
    """Return when this work ends, less `head_start`: the part of a microsecond that is done."""
    if work < NEVER and (factor != 1 or head_start):
        exact = min((work - head_start) * factor, float(NEVER))
        work = max(round(_mend_halves(exact) if head_start else exact), 1)
    return later(work_start, work)


@small_kernel
def work_until(now: int, work_start: int, factor: float, head_start: float) -> tuple[int, float]:
    """Return a segment's work so far, and the part of a microsecond that is left over."""
    elapsed = max(now - work_start, 0)
    if factor == 1:
        return elapsed, head_start
    exact = min(elapsed / factor + head_start, float(NEVER))
    exact = _mend_halves(exact) if head_start else exact
    return int(exact), exact - int(exact)


@small_kernel
def _mend_halves(micros: float) -> float:
    """Remove floating-point error near a whole or a half, so that three thirds make 1."""
    nearest = round(2 * micros) / 2
    return nearest if abs(micros - nearest) < 1e-4 else micros


@inline_kernel
def unpaid_setup(now: int, work_start: int, owed: int) -> int:
    """Return what is left of transmit and restart time, which come last in a start-up."""
    return min(owed, max(work_start - now, 0))


@small_kernel
def least_time(work: int, factor: float) -> int:
    """Return a lower bound on the time of this work, in however many segments."""
    if work >= NEVER or factor == 1:
        return work
    return max(int(min(work * factor, float(NEVER))), 1)


@kernel
def stretch(time: int, factor: float) -> int:
    if factor == 1:
        return min(time, NEVER)
    return round(min(time * factor, float(NEVER)))


@kernel
def later(time: int, delay: int) -> int:
    return min(time + delay, NEVER)


@kernel
def _sending_time(mib: int, mbps: float) -> int:
    return round(min(mib * _BITS_PER_MIB / mbps, float(NEVER)))  # a Mbit/s is a bit a microsecond


@kernel
def pull_time(cluster: Cluster, index: int, request: Record, now: int) -> int:
    if request["image"] == NONE or 0 < cluster.image_ready[index, request["image"]] <= now:
        return 0
    return _sending_time(request["image_mib"], cluster.nodes[index]["bandwidth_mbps"])


@kernel
def fetch_time(cluster: Cluster, index: int, request: Record, now: int) -> int:
    """The image pull and the data transfer of a worker that starts on this node now."""
    time = pull_time(cluster, index, request, now)
    source, target = request["data_zone"], cluster.nodes[index]["zone"]
    if source != NONE:
        time += cluster.latency[source, target]
        time += _sending_time(request["data_mib"], cluster.route_mbps[source, target])
    return min(time, NEVER)


@kernel
def note_image(cluster: Cluster, index: int, request: Record, now: int) -> None:
    """Record when the node will have the image: once the first pull ends, come what may."""
    if request["image"] != NONE and cluster.image_ready[index, request["image"]] == 0:
        pull = pull_time(cluster, index, request, now)
        if pull:
            cluster.image_ready[index, request["image"]] = now + pull


@kernel
def slowdown_factor(cluster: Cluster, request: Record, gpus_held: int) -> float:
    if gpus_held >= request["gpus"]:
        return 1.0
    if gpus_held == 0:
        return cluster.slowdown
    missing: float = (request["gpus"] - gpus_held) / request["gpus"]
    return 1 + (cluster.slowdown - 1) * missing
