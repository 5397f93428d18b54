"""Why a task was rejected, failed or never placed."""

NO_CPU = 300
NO_MEMORY = 301
NO_GPU = 302
NO_DISK = 303
NO_LABELS = 304
OVER_QUOTA = 305
REFUSED = 306
TOO_FEW_NODES = 307
BLOCKED = 308
TOO_MANY_RETRIES = 309
NOT_YET_SUBMITTED = 310
GIVEN_UP = 311
NOT_PERMITTED = 312
OVER_TIME_LIMIT = 313
CANCELLED = 314
NO_RATE = 315

REASONS = {
    NO_CPU: "no node has the CPU",
    NO_MEMORY: "no node has the CPU and the memory",
    NO_GPU: "no node with the CPU and memory has the GPUs",
    NO_DISK: "no node with the CPU, memory and GPUs has the disk",
    NO_LABELS: "no node with the resources has the labels",
    OVER_QUOTA: "over its queue's maximum",
    REFUSED: "the policy refused every node that fits",
    TOO_FEW_NODES: "there is room for some of its workers, but not for all",
    BLOCKED: "it fits, but was held back by the policy or an earlier task",
    TOO_MANY_RETRIES: "interrupted more than max_retries times",
    NOT_YET_SUBMITTED: "time ran out before its submission",
    GIVEN_UP: "the scheduler gave it up",
    NOT_PERMITTED: "its partition, QOS, association or reservation does not admit it",
    OVER_TIME_LIMIT: "it needs more than its time limit",
    CANCELLED: "it was preempted or interrupted, and not requeued",
    NO_RATE: "no GPU in the cluster can run it: the speed table has no rate at its size",
}
