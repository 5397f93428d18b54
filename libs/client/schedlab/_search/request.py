"""A search as the user asks for it, checked as far as it can be without the experiment."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from schedlab._run.source import Source
from schedlab_core.errors import InputError
from schedlab_core.experiment.document import parse_document
from schedlab_core.experiment.experiment import MAX_SEEDS
from schedlab_core.search.evidence import FEWEST_FOR_INTERVAL
from schedlab_core.search.keys import Range, Vary, parse_ranges
from schedlab_core.search.targets import Target, parse_target

MAX_TRIALS = 5000


@dataclass(frozen=True)
class Request:
    ranges: Sequence[Range]
    targets: Sequence[Target]
    minimize: str | None = None
    maximize: str | None = None
    scenario: str | None = None
    max_seeds: int | None = None
    max_trials: int | None = None
    exhaustive: bool = False

    def open(self, opener: Callable[[Mapping[str, Any]], Source]) -> Source:
        """`opener` takes further overrides. The file may leave the varied keys out, or at 0."""
        try:
            return opener({})
        except InputError:
            with suppress(InputError, IndexError):
                ends = {
                    key: parse_document(str(parts[1]), "").data for key, parts, _ in self.ranges
                }
                return opener(ends)
            raise


def read_request(vary: Vary, targets: Sequence[str] | str, **options: Any) -> Request:
    parsed = [parse_target(text) for text in ([targets] if isinstance(targets, str) else targets)]
    request = Request(
        parse_ranges(vary), list({each[:3]: each for each in parsed}.values()), **options
    )
    if not parsed:
        raise InputError("no target is given; add one, as in --target 'p95_wait_s<=1h'")
    if request.max_seeds is not None and not FEWEST_FOR_INTERVAL <= request.max_seeds <= MAX_SEEDS:
        raise InputError(
            f"--max-seeds {request.max_seeds}: give from {FEWEST_FOR_INTERVAL}, the fewest that "
            f"show how much is chance, to {MAX_SEEDS:,}"
        )
    return request
