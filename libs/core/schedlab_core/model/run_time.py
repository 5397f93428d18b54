"""finish − start = decision delay + set-up + image pull + data transfer + work × factor."""

from schedlab_core.compiled import kernel
from schedlab_core.model.cluster import Cluster
from schedlab_core.records import NONE, Record
from schedlab_core.units import NEVER

_BITS_PER_MIB = 8.0 * 2**20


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
    """A node has an image once the first pull there ends, whatever becomes of that task."""
    if request["image"] != NONE and cluster.image_ready[index, request["image"]] == 0:
        pull = pull_time(cluster, index, request, now)
        if pull:
            cluster.image_ready[index, request["image"]] = now + pull


@kernel
def slowdown_factor(cluster: Cluster, request: Record, gpus_held: int) -> float:
    if gpus_held == request["gpus"]:
        return 1.0
    if gpus_held == 0:
        return cluster.slowdown
    missing: float = (request["gpus"] - gpus_held) / request["gpus"]
    return 1 + (cluster.slowdown - 1) * missing
