import math
from pathlib import Path

from offsets import OFFSETS


def run(settings, seed):
    base = int(Path("data/base.txt").read_text())
    x = math.nan if settings["group"] == "c" else base + OFFSETS[settings["group"]] + (settings["n"] == 3)
    return {
        "x": x,
        "is_int": isinstance(settings["scale"], int),
        "is_text": isinstance(settings["amp"], str),
        "never": math.inf,
        "trace": [x + seed, x],
    }
