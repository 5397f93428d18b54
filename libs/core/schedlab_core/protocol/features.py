"""What a trial may need beyond the first version of the protocol."""

SCHEDULERS = "schedulers"
"""The trial's scheduler is another than `basic`."""
TIMERS = "timers"
SUSPENSION = "suspension"
RESIZING = "resizing"
ORDER_PARAMS = "order-params"
OWN_CLOCK = "own-clock"
"""A decision may fall between the instants of a window."""
HOLDS = "holds"
"""A START may say for how long its task was not eligible."""
AMOUNTS = "amounts"
"""A worker may hold more than it asks, and that of an uneven task less."""
TOGETHER = "together"
DOWNTIME = "downtime"
GPU_LAYOUTS = "gpu-layouts"
SPEEDS = "speeds"
"""Some tasks have rates, and keep to one GPU model that can run them."""
COUNTS = "counts"
"""A row of a START may stand for several workers. No trial needs it: an opening offers it."""
RUN_AHEAD = "run-ahead"
"""Windows may be open (`cursor.py`). No trial needs it: it is used wherever it is granted."""

FEATURES = frozenset(
    {SCHEDULERS, TIMERS, SUSPENSION, RESIZING, ORDER_PARAMS}
    | {OWN_CLOCK, HOLDS, AMOUNTS, TOGETHER, DOWNTIME, GPU_LAYOUTS, SPEEDS, COUNTS, RUN_AHEAD}
)
