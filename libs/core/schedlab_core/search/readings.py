"""What the trials of a search have measured so far."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from schedlab_core.records import Floats

Setting: TypeAlias = tuple[int, ...]
"""For each varied key, the place of its value in its range."""
Simulate: TypeAlias = Callable[[Mapping[Setting, range]], Mapping[Setting, Floats]]
"""From the places of seeds to a row of measures for each. A measure with no value is NaN."""


class OutOfTrials(Exception):
    """The next step would pass the limit on trials."""


class Readings(Mapping[Setting, Floats]):
    """A row a seed for each setting. All take the same seeds in one order, so rows are paired."""

    def __init__(self, simulate: Simulate, most_rows: int) -> None:
        self._simulate, self._rows_left = simulate, most_rows
        self._rows: dict[Setting, Floats] = {}
        self.checks = 0
        """The settings that were tried only to test a presumption."""

    def mirrored(self, shape: Sequence[int]) -> "Readings":
        """The same along reversed ranges. What is added to it is added to these."""

        def mirror(setting: Setting) -> Setting:
            return tuple(size - 1 - place for size, place in zip(shape, setting, strict=True))

        def simulate(wanted: Mapping[Setting, range]) -> dict[Setting, Floats]:
            self.extend({mirror(each): seeds.stop for each, seeds in wanted.items()})
            return {each: self[mirror(each)][seeds.start :] for each, seeds in wanted.items()}

        other = Readings(simulate, self._rows_left)
        other._rows = {mirror(each): rows for each, rows in self.items()}
        return other

    def seeds(self, setting: Setting) -> int:
        return len(self._rows.get(setting, ()))

    def extend(self, seeds: Mapping[Setting, int]) -> None:
        """Bring each setting up to so many seeds, in one step."""
        wanted = {each: range(self.seeds(each), count) for each, count in seeds.items()}
        count = sum(map(len, wanted.values()))
        if count > self._rows_left:
            raise OutOfTrials
        self._rows_left -= count
        for setting, rows in self._simulate(wanted).items():
            self._rows[setting] = np.vstack([self._rows.get(setting, rows[:0]), rows])

    def __getitem__(self, setting: Setting) -> Floats:
        return self._rows[setting]

    def __iter__(self) -> Iterator[Setting]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)
