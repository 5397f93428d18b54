"""Which spellings of GPU models mean the same hardware."""

import re
from collections.abc import Iterable

_MAKERS = {"NVIDIA", "TESLA", "GEFORCE", "QUADRO", "AMD", "INSTINCT"}
_OTHER_HARDWARE = {"MIG", "ME", "GFX", "CPX", "DPX", "QPX", "TPX", "TI", "SUPER", "ADA"}
"""Words that make another device of a model, rather than describe it further."""
_MIG_PROFILE = re.compile(r"\b(?:\dC\.)?\dG\.\d+GB\b")


def alike(name: str, known: Iterable[str]) -> list[str]:
    """`name` if it is known; else the known names that say the same in more or fewer words.

    `a100` is like `NVIDIA-A100-SXM4-80GB`, but not like `A10`; `A100-40GB` is not like either.
    A MIG slice is like its profile, `1g.5gb`, and never like a whole GPU.
    """
    known = list(known)
    if name in known:
        return [name]
    words = _words(name)
    return [other for other in known if _agree(words, _words(other))]


def _words(name: str) -> set[str]:
    name = re.sub(r"\b([RG]TX)[-_ ]?(\d{4})", r"\1\2 ", name.upper().replace("_", " "))
    profiles = _MIG_PROFILE.findall(name)
    name = _MIG_PROFILE.sub("MIG", name)
    name = re.sub(r"(?<=\d)M(\d+)\b", r" \1", name)  # V100M32
    name = re.sub(r"\b(\d+)GI?B?\b", r"\1", name)  # 80GB
    return {*re.findall(r"[^\W_]+", name), *profiles} - _MAKERS


def _agree(words: set[str], others: set[str]) -> bool:
    fewer, more = sorted((words, others), key=len)
    names_a_model = any(
        re.fullmatch(r"[A-Z]+\d+[A-Z]*", word) or _MIG_PROFILE.fullmatch(word) for word in fewer
    )
    return names_a_model and fewer <= more and not (more - fewer) & _OTHER_HARDWARE
