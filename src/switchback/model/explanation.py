"""Why a claim got its verdict, as the terminal, the pages and the Python API all show it."""

from switchback.model.values import Strict


class Evidence(Strict):
    """One fit, group or seed that the claim was decided on."""

    fields: list[str]  # under `Explanation.header`
    met: bool | None  # None if unknown, or if nothing is tested on this row by itself
    decides: bool = False  # the margin is this row's
    is_detail: bool = False  # a fit behind the row above it


class Explanation(Strict):
    sentence: str  # such as "Missed: at stride 1, Δ is −0.0034, which is 0.0066 short of −0.01."
    header: list[str]  # the settings that tell the rows apart, then scores, Δ, every column read, and the threshold
    rows: list[Evidence]
    value: float | None = None  # the estimate, or the measured side of the deciding comparison
