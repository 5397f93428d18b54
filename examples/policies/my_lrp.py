"""The built-in `lrp`, as a plain plugin and as a compiled one."""

import schedlab


@schedlab.policy
def my_lrp(nodes, task):
    """The node with the most CPU and memory free."""
    return -(nodes.cpu_util + nodes.memory_util)


@schedlab.policy(compiled=True)
def compiled_lrp(node, request):
    """The same, one node at a time."""
    return -(node["cpu_util"] + node["memory_util"])
