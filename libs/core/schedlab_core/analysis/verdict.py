"""Whether the simulation comes near enough to the record for its waits to be believed."""

MAX_ERROR = 0.25
"""How far a simulated wait may be from the recorded one, as a share of the recorded one."""
_FLOOR_S = 60
_FLOOR_SHARE = 0.1


def floor_for(mean_run_s: float) -> float:
    """The gap that is too small to matter: a minute, or less where tasks are short."""
    return min(_FLOOR_S, _FLOOR_SHARE * mean_run_s)


def is_off(simulated_s: float, recorded_s: float, floor_s: float = _FLOOR_S) -> bool:
    """Of a mean wait, or a percentile."""
    return abs(simulated_s - recorded_s) > max(MAX_ERROR * recorded_s, floor_s)
