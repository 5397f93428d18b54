"""When one task's fate may stand for that of others with the same request.

Near a downtime it depends on their lengths too. Then a walk passes over no kind of task, and
instead tries the first of each group in which all have the same nodes open.
"""

from schedlab_core.compiled import inline_kernel, small_kernel
from schedlab_core.records import NONE
from schedlab_core.scheduling.basic.state import BasicState
from schedlab_core.scheduling.parts.downtime import may_divide
from schedlab_core.scheduling.parts.planner import is_joint
from schedlab_core.scheduling.parts.walk import open_group, pass_over


@small_kernel
def pass_alike(state: BasicState, number: int, longest: int) -> None:
    """Of the tasks like this one, meet only those no longer than this: none for NONE."""
    if not state.drains and not is_joint(state.planner, number):
        pass_over(state.waiting, state.tasks.rows[number]["request"], longest)


@inline_kernel
def group_is_alike(state: BasicState) -> bool:
    """Whether each task of the current group would be placed as its first is."""
    group = state.waiting.groups[state.waiting.group]
    if group["kind"] == NONE or state.per_task:
        return False
    downtime = state.planner.downtime
    return not state.drains or not may_divide(downtime, group["length"], group["longest"])


@small_kernel
def next_to_try(state: BasicState) -> int:
    """Like `open_group`, where the group need not be met again if its first task fails."""
    if state.drains and group_is_alike(state):
        head: int = state.waiting.groups[state.waiting.group]["head"]
        return head
    return open_group(state.waiting)
