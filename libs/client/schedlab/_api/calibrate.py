"""`schedlab.calibrate`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from schedlab._api.runners import open_runner
from schedlab._calibrate.calibrate import run_calibration
from schedlab._calibrate.experiment import calibrated_text
from schedlab._calibrate.saving import check_out, save
from schedlab._calibrate.words import as_data
from schedlab._run.runner import Runner
from schedlab._run.source import open_experiment
from schedlab._run.terminal import progress_of_steps
from schedlab_core.experiment.document import parse_document


class Calibration:
    """A fitted experiment, and how it does on time that it was not fitted to."""

    def __init__(self, data: dict[str, Any], text: str, path: Path | None) -> None:
        self._data = data
        self.path = path
        """The file that was written, if `out` was given."""
        self.experiment: dict[str, Any] = parse_document(text, "calibrated").data
        """For `run` and `search`. Its paths start from the working folder."""
        self.calibrated: bool = data["calibrated"]
        """Whether the check on the held-out half passed."""
        self.cause: str | None = data["cause"]
        """The likely one, if it did not."""
        self.parameters: dict[str, Any] = data["parameters"]
        self.held_out: dict[str, Any] = data["held_out"]
        """The simulated and the recorded waits, with `mean_wait_error` and `p95_wait_error`."""

    def to_dict(self) -> dict[str, Any]:
        """What `schedlab calibrate --json` prints."""
        return self._data | {"path": self.path and str(self.path)}

    def __str__(self) -> str:
        return str(self._data["headline"]) + f" Likely cause: {self.cause}" * bool(self.cause)

    def __repr__(self) -> str:
        return f"<Calibration that {'passed' if self.calibrated else 'failed'}: {self.parameters}>"


def calibrate(
    experiment: str | os.PathLike[str] | Mapping[str, Any],
    *,
    overrides: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    plugins: Sequence[str | os.PathLike[str]] = (),
    gateway: str | None = None,
) -> Calibration:
    """Fit an experiment to the earlier half of its trace's waits, and score it on the later.

    A check that fails raises nothing: see `Calibration.calibrated`.

    Args:
        experiment: As for `run`, and so are `overrides`, `jobs` and `plugins`.
        out: The file to write, with comments. One that is there is moved aside.
        gateway: `HOST:PORT` of a platform to run on. `Client.calibrate` takes a token and TLS.

    Raises:
        InputError: The experiment is wrong, or its trace has no recorded waits.
        TrialError: A trial failed.
    """
    with open_runner(jobs, plugins, gateway) as runner:
        return calibrate_with(runner, experiment, overrides, out)


def calibrate_with(
    runner: Runner,
    experiment: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Mapping[str, Any] | None,
    out: str | os.PathLike[str] | None,
) -> Calibration:
    """What `calibrate` and `Client.calibrate` share."""
    source, path = open_experiment(experiment, overrides or {}), None if out is None else Path(out)
    if path:
        check_out(path, experiment, source)
    with progress_of_steps(quietly=True) as steps:
        outcome = run_calibration(source, runner, steps)
    if path:
        save(calibrated_text(source, outcome, path.parent), path)
    return Calibration(as_data(outcome), calibrated_text(source, outcome, Path()), path)
