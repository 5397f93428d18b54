"""A count with its noun, for messages and reports."""


def counted(count: object, noun: str) -> str:
    """Such as `1 node` or `2 policies`. `count` is an integer, Python's or NumPy's."""
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{count:,} {noun if count == 1 else plural}"
