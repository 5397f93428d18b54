"""Logs as one JSON object a line on stderr, with the ids of the run and trial at hand."""

import json
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType

_context: ContextVar[Mapping[str, object]] = ContextVar("log", default=MappingProxyType({}))
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")


@contextmanager
def log_context(**fields: object) -> Iterator[None]:
    """Adds fields, such as `run` and `trial`, to all that this task and its children log."""
    token = _context.set({**_context.get(), **fields})
    try:
        yield
    finally:
        _context.reset(token)


def redact(text: str) -> str:
    """The text without the user and password of any URL in it."""
    return _URL_CREDENTIALS.sub("***@", text)


def describe_error(error: BaseException) -> str:
    """One line on an error that needs no traceback."""
    lines = str(error).strip().splitlines()
    return redact(lines[0]) if lines else type(error).__name__


class _JsonFormatter(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "message": redact(record.getMessage()),
            **_context.get(),
            **{key: value for key, value in vars(record).items() if key not in _STANDARD},
        }
        if record.exc_info:
            entry["traceback"] = redact(self.formatException(record.exc_info))
        return json.dumps(entry, default=str)


def configure_logs(service: str, level: str) -> None:
    """Fields given as `extra` become keys. Libraries are heard from warnings up."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter(service))
    ours = logging.getLevelNamesMapping()[level.upper()]
    logging.basicConfig(level=max(ours, logging.WARNING), handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("common", service):
        logging.getLogger(f"schedlab_{package}").setLevel(ours)
