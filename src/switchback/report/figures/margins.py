"""Every study's `margins` figure: how far each verdict is from changing."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from switchback.model import wording
from switchback.report.figures import style
from switchback.lifecycle.recorded import RecordedStudy

_VERDICT_COLOURS = {"hit": style.BLUE, "miss": style.VERMILION, "unjudgeable": style.GREY}


def draw(study: RecordedStudy) -> tuple[Figure, str]:
    claims = study.judged["claims"]
    figure = Figure((6.0, 1.2 + 0.24 * len(claims)), layout="constrained")
    axes = figure.subplots()
    thin = [study.lock.claims[name].thin for name in claims]
    seeds = [
        (seed["margin"], row)
        for row, claim in enumerate(claims.values())
        for seed in claim.get("per_seed", {}).values()
        if seed["margin"] is not None
    ]
    widths = [claim["margin"] or 0.0 for claim in claims.values()]
    note = style.signed_scale(axes, "x", widths + [margin for margin, _ in seeds], max(thin))
    rows = range(len(claims))
    axes.barh(rows, [2 * size for size in thin], 1.0, [-size for size in thin], color=style.BAND)
    axes.barh(rows, widths, 0.55, color=[_VERDICT_COLOURS[claim["verdict"]] for claim in claims.values()])
    axes.axvline(0, color="black", linewidth=0.6)
    axes.use_sticky_edges = False
    axes.set_yticks(rows, [f"{style.short(name, 24)}  {claim['verdict']}" for name, claim in claims.items()])
    axes.set_ylim(len(claims) - 0.5, -0.5)
    axes.tick_params(left=False)
    for row, claim in enumerate(claims.values()):
        text = wording.signed(claim["margin"]) if claim["margin"] is not None else "no margin"
        axes.text(1.02, row, text, transform=axes.get_yaxis_transform(), va="center")
    axes.set_xlabel("margin (in the units of what the claim compares)" + note)
    entries: list = [("thin", Patch(color=style.BAND))]
    if seeds:
        dot: dict[str, Any] = {"color": "black", "marker": "o", "markersize": 3, "linestyle": ""}
        axes.plot(*zip(*seeds, strict=True), **dot)
        entries.append(("one seed", style.key(dot)))
    style.legend_below(figure, entries)
    return figure, "How far the deciding value would have to move to change each verdict."
