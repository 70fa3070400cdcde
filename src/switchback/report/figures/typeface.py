"""A cut of matplotlib's typeface that is quick to embed.

Each PDF takes its glyphs from the font file afresh, which takes six times as long with all of DejaVu Sans.
A figure uses the cut or the installed fonts, never both: a PDF lists its fonts in the order of their paths, so its
bytes would depend on where the temporary folder lies.
"""

import os
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
from fontTools import subset
from matplotlib.font_manager import FontEntry, fontManager

CUT = "DejaVu Sans Cut"
_CHARACTERS = [*range(0x20, 0x180), *range(0x391, 0x3CA), *map(ord, "–—‘’“”…−√≈≤≥")]  # Latin, Greek and signs


@cache
def install() -> TemporaryDirectory[str]:
    """Call before forking. The cache holds the folder, which goes when the process ends."""
    os.environ.pop("MPL_IGNORE_SYSTEM_FONTS", None)  # it would hide the cut, and no system font is used anyway
    options = subset.Options(legacy_kern=True, notdef_outline=True)
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
    font = subset.load_font(Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf", options)
    subsetter, folder = subset.Subsetter(options), TemporaryDirectory()
    subsetter.populate(unicodes=_CHARACTERS)
    subsetter.subset(font)
    font.save(path := f"{folder.name}/cut.ttf")
    fontManager.ttflist.append(FontEntry(path, name=CUT, weight=400, size="scalable"))
    return folder


def unnamed_in(svg: bytes) -> bytes:
    """An SVG names its fonts for the viewer, which has no such cut."""
    return svg.replace(f"font-family: '{CUT}', ".encode(), b"font-family: ")
