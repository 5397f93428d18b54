"""The scheduler protocol over NATS, as docs/protocol.md describes it."""
