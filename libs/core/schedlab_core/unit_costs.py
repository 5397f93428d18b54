"""The bytes that each unit of a trial takes at its peak, in the simulator and scheduler together.

`python -m benchmarks memory` compares the count that these give with what trials really take.
"""

TASK = 750
TASK_ROW = 170
"""The part of that which is its row of the input."""
PLACEMENT = 580
"""A worker in one segment, or several that share a row."""
WORKER_GPU = 18
SPARE_WORKER = 40
"""One that an uneven task may be given beyond those that it asks for. If it is, that is history."""
SLURM_TASK = 700
SLURM_PLACEMENT = 150
SLURM_NODE = 400
"""What the scheduler `slurm` adds to each of these."""
SLURM_USER = 6000
"""A user in an account, with a QOS and a partition: the association, and its limits."""
SLURM_NODE_SET = 16
"""A node, for each distinct constraint or list of nodes that jobs give."""
PYTHON_TASK = 700
PYTHON_NODE = 1100
"""What a scheduler in Python adds to each: its columns, and further copies of the cluster."""
NODE = 1100
NODE_GPU = 20
"""For as many GPUs as the widest node has, and as the widest request asks for."""
MIXED_GPU = 64
"""For as many GPUs as the widest node has, if any node is mixed: tables by device."""
REQUEST = 650
"""A distinct one, with the bounds that the waiting queue keeps for it."""
QUEUE = 6000
SUMMARY_ROW = 4000
"""A trial's or a queue's, which a run in process keeps until it ends."""
TEXT = 3
"""A byte of a name or a label, in each row that repeats it."""
CELL = 70
"""A task's value in a column that plugins see, with its copies on the way to a replica."""
CELL_TEXT = 150
"""A distinct text in such a column."""
CELL_TEXT_BYTE = 10
"""A byte of that text. Python may take four for each, on either side of the wire."""
ORDER_KEY = 450
"""The key that a plugin's order gives a waiting task, if it is a short tuple."""
NODE_TEXT = 6
RATE = 250
"""Of a speed table, for one GPU model of the cluster."""
SCORE = 8
"""A node's score for a request, which the scheduler keeps."""
NODE_IMAGE = 24
ZONE_PAIR = 48
ROUTE = 300
SET_PAIR = 4
"""A set of labels that tasks ask for, with one that nodes have. Likewise of GPU models."""
DEMAND_CELL = 32
"""Of the tables that fragmentation is read from."""
FAULT = 1200
INTERVAL = 250
"""Of the timeline."""
