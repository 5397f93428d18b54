"""What a trial needs of a scheduler replica."""

from typing import NamedTuple

from schedlab_core.scheduling.registry import BUILT_IN_SCHEDULERS
from schedlab_core.settings.trial import BASIC


class Need(NamedTuple):
    """One replica must host both the policy and the scheduler, and grant all the features."""

    policy: str
    scheduler: str = BASIC
    features: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        """For messages. It leaves `basic` out."""
        policy = f"policy {self.policy!r}"
        return policy if self.scheduler == BASIC else f"scheduler {self.scheduler!r} with {policy}"

    @property
    def name_and_features(self) -> str:
        listed = f" (features: {', '.join(sorted(self.features))})" if self.features else ""
        return self.name + listed

    @property
    def command(self) -> str:
        """Starts a replica that meets it."""
        plugin = "" if self.scheduler in BUILT_IN_SCHEDULERS else " --plugin FILE"
        return f"schedlab-scheduler --policy {self.policy}{plugin}"
