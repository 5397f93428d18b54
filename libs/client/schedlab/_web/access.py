"""How the pages reach the gateway, as one user."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from schedlab._remote.gateway import Gateway


@dataclass(frozen=True)
class Access:
    address: str | None
    tls: bool
    ca_file: Path | None
    token: str | None = field(default=None, repr=False)

    def with_token(self, token: str | None) -> "Access":
        return replace(self, token=token)

    def connect(self) -> Gateway:
        """A client that does not wait for the gateway, since a page must say that it is away."""
        gateway = Gateway(self.address, self.token, self.tls, self.ca_file)
        gateway.connection.patience_s = 0
        return gateway
