"""The simulator's flags and variables."""

from schedlab_common.settings import Count, Duration, ServiceSettings


class SimulatorSettings(ServiceSettings):
    """Asks a gateway for trials, simulates them, and stores their tables."""

    slots: Count = 4
    """Trials in flight for each scheduler and policy of a run. One computes while others wait.
    More help with sparse traces, a distant NATS, or over four replicas of a slow plugin."""
    held_trials: Count | None = None
    """The most trials in flight, by default 8 times --slots. A user gets half, and past a quarter
    only for runs that have none here."""
    large_trials: Count = 2
    """The most trials of over 150 MiB in flight. A user gets one."""
    policy_timeout_s: Duration = 60
    """A trial fails when its scheduler or policy hangs this long."""
    trial_timeout_s: Duration | None = None
    """A trial fails once it has run this long. A wait for a busy scheduler does not count. Its
    run's other trials on this simulator start over, at no cost."""
    scheduler_timeout_s: Duration = 10
    """A trial starts over when its scheduler replica is silent this long."""
    stop_grace_s: Duration = 5
    """How long trials may go on after SIGTERM. Then they are handed back."""
    max_instants: Count | None = None
    """The most instants in a window. It changes speed, and never a result."""

    @property
    def most_trials(self) -> int:
        return self.held_trials or 8 * self.slots
