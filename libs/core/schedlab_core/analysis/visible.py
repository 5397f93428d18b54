"""Users' text, made fit to show."""

import unicodedata


def visible(text: object) -> str:
    """Users' text with control characters spelt out: SVG cannot hold them, nor a reader see."""
    if (plain := str(text)).isprintable():
        return plain
    return "".join(
        repr(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs", "Cn") else char
        for char in plain
    )
