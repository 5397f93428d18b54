"""A run on the platform, as plain values."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from schedlab_common.wire import gateway_pb2 as wire
from schedlab_core.errors import InputError, suggest

STATES = ("queued", "running", "succeeded", "failed", "cancelled")


@dataclass(frozen=True)
class Run:
    """A run at one moment."""

    id: str
    name: str
    user: str
    state: str
    """`queued`, `running`, `succeeded`, `failed` or `cancelled`. It is not `succeeded` while
    tables or inputs are lost."""
    error: str
    """Why it failed, and what is lost."""
    trials: int
    """How many it has. The next five count them by state."""
    queued: int
    running: int
    succeeded: int
    failed: int
    cancelled: int
    submitted: datetime
    ended: datetime | None
    lost: int
    """How many trials have tables that the platform has lost. Their summaries stay."""
    lost_inputs: tuple[str, ...]
    """The names of the input files that the platform has lost."""

    @classmethod
    def _from_wire(cls, run: wire.Run) -> Self:
        return cls(
            id=run.run_id,
            name=run.name,
            user=run.user,
            state=wire.RunState.Name(run.state).removeprefix("RUN_STATE_").lower(),
            error=run.error,
            trials=run.trials.total,
            **{state: getattr(run.trials, state) for state in STATES},
            submitted=_time(run.times.received_us),
            ended=_time(run.times.ended_us) if run.times.ended_us else None,
            lost=run.trials.lost,
            lost_inputs=tuple(run.lost_inputs),
        )


def has_ended(run: Run) -> bool:
    return run.state not in ("queued", "running")


def trials_done(run: Run) -> int:
    return run.trials - run.queued - run.running


def trial_state(trial: wire.Trial) -> str:
    return wire.TrialState.Name(trial.state).removeprefix("TRIAL_STATE_").lower()


def wire_state(noun: str, state: str) -> str:
    """A run's or a trial's state by its name in the proto."""
    if state not in STATES:
        raise InputError(f"no {noun} is ever {state!r}; {suggest(state, STATES)}")
    return f"{noun}_state_{state}".upper()


def state_with_losses(run: Run) -> str:
    lost = ["tables"] * bool(run.lost) + ["inputs"] * bool(run.lost_inputs)
    return f"{run.state} ({' and '.join(lost)} lost)" if lost else run.state


def took(run: Run) -> str:
    if run.ended is None:
        return ""
    seconds = (run.ended - run.submitted).total_seconds()
    return f"{seconds:.1f} s" if seconds < 600 else f"{seconds / 60:,.0f} min"


def _time(micros: int) -> datetime:
    return datetime.fromtimestamp(micros / 1e6, UTC)
