"""How a trial over NATS can go wrong, beyond the ways in which it can in process."""

from schedlab_core.errors import SchedlabError, TrialError


class NoReplica(TrialError):
    """No replica took the trial or said that it was busy."""


class Declined(NoReplica):
    """Replicas that claim to meet the trial's need will not take it."""


class PolicyHung(TrialError):
    """The replica lives, but its scheduler or policy makes no progress."""


class MalformedMessage(TrialError):
    """The other side broke the protocol."""


class ReplicaLost(SchedlabError):
    """The replica died, froze or stopped. The trial is worth starting over."""

    def __init__(self, message: str, *, handed_back: bool = False) -> None:
        super().__init__(message)
        self.handed_back = handed_back
        """Whether it stopped on purpose, so that the attempt should not count."""
