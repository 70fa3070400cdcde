"""The figures' font: which characters it has, how wide they are, and a cut of it that is quick to embed."""

import atexit
import io
import shutil
import tempfile
import unicodedata
from functools import cache
from pathlib import Path

import matplotlib
from fontTools import subset
from matplotlib.font_manager import FontProperties
from matplotlib.ft2font import FT2Font, LoadFlags

SIZE = 9  # points
_WHOLE = Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"
_USUAL = {*map(chr, range(0x20, 0x7F)), *"Δθε±×÷·°−∞√²…–‘’"}


@cache
def _face() -> FT2Font:
    return FT2Font(io.BytesIO(_WHOLE.read_bytes()))


@cache
def _advance(character: str) -> float | None:
    """In points; None if the font lacks it."""
    if not (index := _face().get_char_index(ord(character))):
        return None
    _face().set_size(SIZE, 72)
    return _face().load_glyph(index, LoadFlags.NO_HINTING).linearHoriAdvance / 65536


def lacks(character: str) -> bool:
    return _advance(character) is None


def width(text: str) -> float:
    """A character that the viewer's own fonts must supply is taken to be as wide as an emoji."""
    return sum(1.25 * SIZE if (advance := _advance(character)) is None else advance for character in text)


def cleaned(text: str, *, spell: bool) -> str:
    """On one line, with code points for what XML cannot hold and, if `spell`, for what the font lacks."""
    return "".join(
        f"[U+{ord(c):04X}]" if unicodedata.category(c) in ("Cc", "Cs", "Cn") or (spell and lacks(c)) else c
        for c in " ".join(text.split())
    )


def wrapped(text: str, room: float, most: int) -> list[str]:
    """At most `most` lines, each no wider than `room`."""
    lines: list[str] = []
    while text and len(lines) < most:
        is_last, end, used = len(lines) == most - 1, 0, 0.0
        while end < len(text) and (used := used + width(text[end])) <= room + 1e-6:
            end += 1
        if end < len(text) and is_last:
            return [*lines, text[: max(end - 3, 1)] + "…"]
        if end < len(text) and (space := text.rfind(" ", 0, end + 1)) > 0:
            units = text.rfind(" (", end // 4, end)  # keep units in one piece
            end = units if units > 0 and ")" not in text[units:space] else space
        lines.append(text[: max(end, 1)])
        text = text[max(end, 1) :].lstrip()
    return lines


def font_for(text: str) -> FontProperties:
    """Named by its file, so that no installed font is consulted and matplotlib's list of fonts is left alone."""
    cut = _cut(frozenset(c for c in set(text) - _USUAL if not lacks(c)))
    return FontProperties(family=["DejaVu Sans", "sans-serif"], size=SIZE, fname=cut)


@cache
def _cut(unusual: frozenset[str]) -> Path:
    """Each PDF takes its glyphs from the font file afresh, which is several times slower with the whole font."""
    options = subset.Options(notdef_outline=True, hinting=False)
    options.drop_tables += ["GDEF", "GPOS", "GSUB", "MATH", "FFTM", "kern"]
    subsetter, path = subset.Subsetter(options), Path(tempfile.mkdtemp()) / "cut.ttf"
    atexit.register(shutil.rmtree, path.parent, ignore_errors=True)
    subsetter.populate(text="".join(sorted(_USUAL | unusual)))
    with subset.load_font(_WHOLE, options, dontLoadGlyphNames=True) as font:
        subsetter.subset(font)
        font.save(path)
    return path
