"""The simulator's flags and variables."""

from schedlab_common.settings import Count, Duration, ServiceSettings


class SimulatorSettings(ServiceSettings):
    """Asks a gateway for trials, simulates them, and stores their tables."""

    slots: Count = 4
    """Trials in flight for each scheduler and policy of a run: one computes while others wait."""
    held_trials: Count | None = None
    """The most trials in flight over all runs, by default 8 times --slots. A user gets half."""
    large_trials: Count = 2
    """The most large trials in flight. A user gets one."""
    policy_timeout_s: Duration = 60
    """A trial fails when its scheduler or policy makes no progress for this long."""
    trial_timeout_s: Duration | None = None
    """A trial fails once it has run this long, less any wait for a busy scheduler."""
    scheduler_timeout_s: Duration = 10
    """A trial starts over when its scheduler replica is silent for this long."""
    stop_grace_s: Duration = 5
    """How long trials may go on after SIGTERM, before they are handed back."""
    max_instants: Count | None = None
    """The most instants in a window. It changes speed, and never a result."""

    @property
    def most_trials(self) -> int:
        return self.held_trials or 8 * self.slots
