"""The gateway's flags and variables."""

from typing import Self

from pydantic import FilePath, model_validator

from schedlab_common.listening import is_loopback
from schedlab_common.settings import Count, Duration, Port, StoreSettings


class GatewaySettings(StoreSettings):
    """Accepts, checks and dispatches runs, and answers queries, over gRPC.

    `schedlab-gateway migrate` only brings the database up to date, and
    `schedlab-gateway copy-files` copies the files of another NATS.
    """

    port: Port = 50051
    """The gRPC port."""
    tokens_file: FilePath | None = None
    """Who may call. Each line is `NAME TOKEN` or `NAME TOKEN admin`."""
    allow_anonymous: bool = False
    """Listen beyond loopback with no tokens."""
    tls_cert: FilePath | None = None
    """The gateway's certificate chain (PEM)."""
    tls_key: FilePath | None = None
    """Its private key (PEM)."""
    local_port: Port | None = None
    """A second port, on 127.0.0.1 and without TLS. Tokens apply."""
    lease_s: Duration = 15
    """How long a simulator may be silent before its trials start over."""
    max_attempts: Count = 5
    """A trial fails on losing this many simulators or schedulers."""
    replica_wait_s: Duration = 60
    """How long trials wait for a suitable scheduler replica. Then they fail."""
    abandoned_s: Duration = 86400
    """How long unused uploads and tables are kept."""
    max_upload_mib: Count = 1024
    """The largest input file."""
    max_trials: Count = 20_000
    """The most trials in a run."""
    max_tasks: Count = 5_000_000
    """The most tasks in a trial."""
    max_nodes: Count = 200_000
    """The most nodes in a trial."""
    max_queues: Count = 20_000
    """The most queues in a trial."""
    max_trial_mib: Count = 10_240
    """The most memory for a trial. That is in its simulator and its scheduler together. Give half
    of what a simulator can spare, since it runs two large trials at once."""
    max_check_s: Duration = 300
    """The longest check of a submission."""
    max_backlog: Count = 100_000
    """The most unfinished trials of all runs. Past it each user may still have a hundredth, up to
    twice the limit in all."""

    @model_validator(mode="after")
    def _safe_to_listen(self) -> Self:
        if bool(self.tls_cert) != bool(self.tls_key):
            raise ValueError("--tls-cert and --tls-key go together; give both")
        if not (self.on_loopback or self.tokens_file or self.allow_anonymous):
            raise ValueError(
                f"anyone who can reach {self.host} could use the gateway; "
                "give --tokens-file, or --allow-anonymous if that is meant"
            )
        return self

    @property
    def on_loopback(self) -> bool:
        return is_loopback(self.host)
