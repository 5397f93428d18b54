"""A small copy of the figures' font, for PDF.

Each PDF embeds the glyphs that it uses. Cutting those from the whole of DejaVu Sans, with its
shaping rules for a dozen scripts, takes as long as all the rest of the drawing.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from fontTools import subset
from fontTools.ttLib import TTFont
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.text import Text

_LETTERS = frozenset([*map(chr, range(0x20, 0x7F)), *"\xa0µ±×−–…"])


@contextmanager
def small_font() -> Iterator[Path]:
    """The cut-down font in a temporary file, since Matplotlib reads fonts only from files."""
    with TemporaryDirectory(prefix="schedlab-", ignore_cleanup_errors=True) as folder:
        path = Path(folder, "font.ttf")
        path.write_bytes(_cut_font())
        yield path


def use_font(figure: Figure, font: Path) -> None:
    """For each label whose letters it has. Others keep the whole font."""
    for label in figure.findobj(Text):
        if _LETTERS.issuperset(label.get_text().replace("\n", "")):
            label.get_fontproperties().set_file(font)


@cache
def _cut_font() -> bytes:
    options = subset.Options(hinting=False, legacy_kern=True, glyph_names=True, name_IDs=["*"])
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
    cutter, cut = subset.Subsetter(options), io.BytesIO()
    cutter.populate(unicodes=map(ord, _LETTERS))
    with TTFont(str(findfont(FontProperties(family="DejaVu Sans"))), recalcTimestamp=False) as font:
        cutter.subset(font)
        font.save(cut)
    return cut.getvalue()
