"""sinfo cuts a value to its column's width, and leaves no mark."""

import re

_DEFAULT_WIDTH = 20
"""Of each column of `sinfo --Format`."""


def full_columns(header: str, line: str, separator: str | None) -> set[int]:
    """The columns that are wider than their title, and that this line's value fills."""
    if separator:
        pairs = zip(header.split(separator), line.split(separator), strict=False)
        return {
            index
            for index, (title, cell) in enumerate(pairs)
            # A space on each side of a title is no width.
            if len(title.strip()) + 2 < len(title) == len(cell.strip()) == len(cell)
        }
    titles = [each.span() for each in re.finditer(r"\S+", header)]
    cells = [each.span() for each in re.finditer(r"\S+", line)]
    if all(start == index * _DEFAULT_WIDTH for index, (start, _) in enumerate(titles)):
        edges = [start + _DEFAULT_WIDTH for start, _ in titles]
        edges[-1] = max(edges[-1], len(header))
    else:
        edges = [start - 1 for start, _ in titles[1:]] + [len(header)]
    lefts = [0] + [end + 1 for _, end in titles]
    return {
        index
        for index, (title, cell) in enumerate(zip(titles, cells, strict=False))
        if cell != title and cell in ((title[0], edges[index]), (lefts[index], title[1]))
    }


def fills_memory_title(header: str, line: str) -> bool:
    """`sinfo --long` makes that column just as wide as its title, too narrow for a terabyte."""
    title = re.search(r"\S MEMORY( \S|$)", header)
    return bool(title and re.match(r" \d{6}( |$)", line[title.start() + 1 :]))
