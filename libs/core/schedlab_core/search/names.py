"""Short names for keys and settings."""

import re
from collections.abc import Iterable, Mapping

from schedlab_core.analysis.swept import spell_values
from schedlab_core.analysis.visible import visible


def short_keys(keys: Iterable[str]) -> list[str]:
    """Such as `a100.count` and `pools.0.count`. Other keys stay whole."""
    return [visible(re.sub(r"^cluster\.(pools\.(?!\d+\.)|(?=pools))", "", key)) for key in keys]


def spelt(key: str, value: float) -> str:
    return spell_values(key, [value])[0]


def label_of(setting: Mapping[str, float]) -> str:
    pairs = zip(short_keys(setting), setting.items(), strict=True)
    return ", ".join(f"{short} = {spelt(key, value)}" for short, (key, value) in pairs)
