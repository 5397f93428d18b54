"""The `slurm` section."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from schedlab_core.experiment.fields import Name
from schedlab_core.settings.section import Section
from schedlab_core.settings.slurm import OverTimeLimit

FILE_KEYS = ("config", "partitions", "qos", "associations", "reservations", "shares")


class Slurm(Section):
    """What the scheduler `slurm` reads: Slurm's exports, relative to the experiment file."""

    config: Name | None = None
    """`scontrol show config`, or a slurm.conf, which gives the partitions too."""
    partitions: Name | None = None
    """`scontrol show partitions`, or a slurm.conf."""
    qos: Name | None = None
    """`sacctmgr -P show qos`."""
    associations: Name | None = None
    """`sacctmgr -P show assoc`, best with the column ParentName."""
    reservations: Name | None = None
    """`scontrol show reservations`."""
    shares: Name | None = None
    """`sshare -a -P`, for the usage that fair share starts from."""
    cluster: Name | None = None
    """Whose associations to take, where several are listed. By default the config's ClusterName."""
    over_time_limit: OverTimeLimit = "chain"
    """The fate of a job that outlasts a time limit which it did not have in the record."""
    set: Annotated[
        dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)
    ] = Field(default_factory=dict)
    """What-ifs, under Slurm's own names; those of a `partition`, `qos`, `account` or `user` go
    under that word and its name."""

    @property
    def files(self) -> dict[str, str]:
        """The names of the exports that are given, by key."""
        return {key: name for key in FILE_KEYS if (name := getattr(self, key))}
