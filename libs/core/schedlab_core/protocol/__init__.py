"""What the engine and a scheduler say to each other, in process and on the wire alike.

Quantities are integers: microseconds, millicores, MiB, thousandths of a GPU. Tasks are numbered
in order of submission; nodes, requests, queues and names by their place in the `Opening`.
"""
