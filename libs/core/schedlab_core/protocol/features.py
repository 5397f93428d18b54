"""What a trial may need beyond the first version of the protocol."""

SCHEDULERS = "schedulers"
"""The trial's scheduler is another than `basic`."""
TIMERS = "timers"
SUSPENSION = "suspension"
RESIZING = "resizing"
ORDER_PARAMS = "order-params"

FEATURES = frozenset({SCHEDULERS, TIMERS, SUSPENSION, RESIZING, ORDER_PARAMS})
