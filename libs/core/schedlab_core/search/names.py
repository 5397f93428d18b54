"""Short names for keys and settings."""

from collections.abc import Iterable, Mapping

from schedlab_core.analysis.cells import visible
from schedlab_core.analysis.swept import spell_values


def short_keys(keys: Iterable[str]) -> list[str]:
    """Such as `a100.count` and `workload.load`, unless that leaves two alike."""
    whole = list(keys)
    ends = [key.split(".")[-3:] for key in whole]
    short = [".".join(end if end[1:2] and end[1].isdecimal() else end[-2:]) for end in ends]
    return list(map(visible, short if len(set(short)) == len(short) else whole))


def spelt(key: str, value: float) -> str:
    return spell_values(key, [value])[0]


def label_of(setting: Mapping[str, float]) -> str:
    pairs = zip(short_keys(setting), setting.items(), strict=True)
    return ", ".join(f"{short} = {spelt(key, value)}" for short, (key, value) in pairs)
