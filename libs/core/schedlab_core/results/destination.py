"""Where a run's results are to go. Light to import, so that a command can look there first."""

from pathlib import Path


class Destination:
    """Make it when the run starts: results that appear there later are another run's."""

    def __init__(self, path: Path | str, *, is_default: bool = False) -> None:
        self.path = Path(path)
        self.is_default = is_default
        """The user did not name it, and so did not ask for anything to be replaced."""
        self._at_start = self._stamp()

    def was_written_meanwhile(self) -> bool:
        return self._stamp() not in (None, self._at_start)

    def _stamp(self) -> tuple[int, int] | None:
        try:
            summary = (self.path / "summary.parquet").stat()
        except OSError:
            return None
        return summary.st_ino, summary.st_mtime_ns
