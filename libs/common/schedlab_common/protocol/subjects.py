"""Where simulators and schedulers find each other."""

import re

REPLICAS = "schedlab.scheduler.v1.replicas"
EVENTS = "schedlab.events"

_TRIAL_SUBJECT = re.compile(r"schedlab\.events(\.[A-Za-z0-9_-]{1,128}){1,8}")


def queue_group(policy: str) -> str:
    return _token(policy)


def open_subject(policy: str, scheduler: str | None = None) -> str:
    """With a scheduler, for trials that need features. The first version's replicas, which accept
    whatever they are asked, do not listen there."""
    subject = f"schedlab.scheduler.v1.open.{_token(policy)}"
    return subject if scheduler is None else f"{subject}.{_token(scheduler)}"


def is_trial_subject(subject: str) -> bool:
    """Any other subject would let a replica aim a simulator's requests at the rest of the bus."""
    return _TRIAL_SUBJECT.fullmatch(subject) is not None


def _token(name: str) -> str:
    """A name as one token of a subject, in which dots, spaces and stars mean things."""
    return re.sub(
        r"[^A-Za-z0-9_-]",
        lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()),
        name,
    )
