"""What the engine tells a scheduler."""

from schedlab_core.records import record

# Kinds of event. Within an instant: finishes, node changes and their interruptions, submissions.
TASK_SUBMITTED = 1  # also a task's return to the queue
TASK_FINISHED = 2
TASK_INTERRUPTED = 3  # a fault stopped it, and its resources are free
NODE_FAILED = 4
NODE_REPAIRED = 5
GPU_FAILED = 6
GPU_REPAIRED = 7
LINK_FAILED = 8
LINK_REPAIRED = 9
TIMER = 10  # the scheduler's timer or tick is due; last in its instant
END = 11  # no event, but the last row of an open window: it lists all that comes before this time

EVENT = record(
    "time kind task"
    " node gpu"  # node changes
    " request setup estimate bound work"  # submissions
)
"""`setup` passes before work starts; `estimate` is the expected work, before any slowdown;
`bound` is at most the run time, wherever the task is placed; `work` is the true work, given only to
a scheduler that runs ahead. Fields that a kind lacks are 0."""
