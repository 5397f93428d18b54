"""The simulator's flags and variables."""

from schedlab_common.settings import Count, Duration, ServiceSettings


class SimulatorSettings(ServiceSettings):
    """Takes trials from the work queue, simulates them, and stores their tables."""

    slots: Count = 4
    """Trials in flight at once, so that one runs while others wait for their schedulers."""
    policy_timeout_s: Duration = 60
    """A trial fails when its policy makes no progress for this long."""
    scheduler_timeout_s: Duration = 10
    """A trial starts over when its scheduler replica is silent for this long."""
    stop_grace_s: Duration = 5
    """How long trials may go on after SIGTERM, before they are handed back."""
    max_instants: Count | None = None
    """The most instants in a window. It changes speed, and never a result."""
