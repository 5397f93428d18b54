"""Checks the relative links of a Markdown page, with the anchors that GitHub gives headings."""

import re
from collections import Counter
from urllib.parse import unquote, urlsplit

_BLOCK = re.compile(r"^```.*?^```$", re.MULTILINE | re.DOTALL)
_CODE = re.compile(r"`[^`]*`")
_LINK = re.compile(r"\]\(([^)\s]+)")
_HEADING = re.compile(r"^#+ (.+)", re.MULTILINE)


def broken_links(page):
    """The targets, as they are written, that name no file or no heading in it."""
    targets = _LINK.findall(_CODE.sub("", _prose(page)))
    return [target for target in targets if not _resolves(urlsplit(target), page)]


def _resolves(target, page):
    if target.scheme:
        return True
    file = page.parent / unquote(target.path) if target.path else page
    if not target.fragment:
        return file.exists()
    return file.is_file() and target.fragment in _anchors(file)


def _anchors(page):
    headings = _HEADING.findall(_prose(page))
    counts = Counter(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)
    return {*counts, *(f"{name}-{n}" for name, count in counts.items() for n in range(1, count))}


def _prose(page):
    return _BLOCK.sub("", page.read_text(encoding="utf-8"))
